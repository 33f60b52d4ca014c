//! `sync`: moves a project to the kernel's newest commit, if it builds and passes its tests there.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use gangway_kernel::project::SOURCE_FILE;
use gangway_kernel::stop_signal;
use serde::Deserialize;
use toml_edit::{Document, Item};

use crate::tool::{self, cargo, git};
use crate::upstream::Upstream;

/// Move the project in this folder to the kernel's newest commit, if it passes its tests there
#[derive(clap::Parser)]
pub(crate) struct Arguments;

pub(crate) async fn run(_: Arguments) -> Result<()> {
    let root = &crate::project_root()?;
    let manifest = Manifest::read(root)?;
    let (stop, hang_up) = (stop_signal()?, hang_up()?);
    let saved = ["Cargo.toml", "Cargo.lock"].map(|file| Saved::take(root.join(file)));
    let saved = saved.into_iter().collect::<Result<Vec<_>>>()?;
    let outcome = tokio::select! {
        outcome = advance(root, manifest) => outcome,
        () = stop => Err(anyhow!("interrupted")),
        () = hang_up => Err(anyhow!("the terminal was closed")),
    };
    // Cargo may rewrite the lock file even when it is only asked about patches.
    if !matches!(outcome, Ok(true)) {
        saved.iter().try_for_each(Saved::put_back)?;
    }
    outcome.map(drop).context("the project is as it was")
}

/// Resolves when the terminal is closed, which would otherwise end the process with the pin moved.
#[cfg(unix)]
fn hang_up() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut signal = signal(SignalKind::hangup())?;
    Ok(async move { _ = signal.recv().await })
}

#[cfg(windows)]
fn hang_up() -> Result<impl Future<Output = ()>> {
    let mut signal = tokio::signal::windows::ctrl_close()?;
    Ok(async move { _ = signal.recv().await })
}

/// Returns whether the pin has moved.
async fn advance(root: &Path, manifest: Manifest) -> Result<bool> {
    let (url, pinned) = manifest.pin()?;
    // Go on even if Cargo cannot fetch the old pin, since moving the pin may fix that.
    match find_patches(root, &url).await {
        Ok(patches) if patches.is_empty() => {}
        Ok(patches) => {
            patches.iter().for_each(|patch| eprintln!("Warning: {patch}."));
            eprintln!("Kernel bugs are fixed upstream, at {url}, so that every project gains.");
        }
        Err(error) => eprintln!("Warning: cannot look for patches to the kernel: {error:#}."),
    }
    let upstream = Upstream::fetch(&url).await?;
    let newest = &upstream.newest;
    match upstream.commit(&pinned).await {
        Some(pinned) if pinned == *newest => {
            println!("The kernel is at its newest commit, {newest:.12}.");
            return Ok(false);
        }
        Some(pinned) => {
            let lost = upstream.commits(newest, &pinned).await?;
            if !lost.is_empty() {
                eprintln!("Warning: the newest kernel lacks these commits of yours:\n{lost}");
            }
            println!("New in the kernel:\n{}", upstream.commits(&pinned, newest).await?);
        }
        None => eprintln!("Warning: {url} has no commit {pinned:.12}, so none can be listed."),
    }
    manifest.move_pin(newest)?;
    for step in ["build", "test"] {
        let outcome = tool::run(&mut cargo(root, &[step])).await;
        outcome.with_context(|| format!("with the kernel at {newest:.12}"))?;
    }
    println!(
        "Moved the kernel from {pinned:.12} to {newest:.12}. Commit Cargo.toml and Cargo.lock."
    );
    Ok(true)
}

/// A file's earlier content, or `None` if it did not exist.
struct Saved {
    path: PathBuf,
    bytes: Option<Vec<u8>>,
}

impl Saved {
    fn take(path: PathBuf) -> Result<Self> {
        let bytes = path.exists().then(|| fs::read(&path)).transpose();
        Ok(Self { bytes: bytes.with_context(|| format!("cannot read {}", path.display()))?, path })
    }

    fn put_back(&self) -> Result<()> {
        let restored = match &self.bytes {
            bytes if fs::read(&self.path).ok() == *bytes => Ok(()),
            Some(bytes) => SOURCE_FILE.write(&self.path, bytes),
            None => fs::remove_file(&self.path),
        };
        restored.with_context(|| format!("cannot put {} back", self.path.display()))
    }
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_members: Vec<String>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    /// `None` for a folder.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// A sentence for each patch to the kernel from `url`. Cargo is asked, since a patch can also lie
/// in any `.cargo/config.toml` above the project.
async fn find_patches(root: &Path, url: &str) -> Result<BTreeSet<String>> {
    let ask = ["metadata", "--quiet", "--format-version=1", "--filter-platform=host-tuple"];
    let metadata = tool::read(&mut cargo(root, &ask)).await?;
    let Metadata { packages, workspace_members } = serde_json::from_str(&metadata)?;
    let of_kernel =
        |it: &Package| it.name.starts_with("gangway-") && !workspace_members.contains(&it.id);
    let (pinned, mut patches) = (format!("git+{}", url.trim_end_matches('/')), BTreeSet::new());
    for Package { name, source, manifest_path, .. } in packages.into_iter().filter(of_kernel) {
        let folder = manifest_path.parent().unwrap_or(root);
        let is_pinned = |source: &str| {
            source.split('?').next().map(|it| it.trim_end_matches('/')) == Some(&pinned)
        };
        match source {
            Some(source) if is_pinned(&source) => {
                let status = ["status", "--porcelain", "--", "."];
                if !tool::read(&mut git(folder, &status)).await?.is_empty() {
                    patches.insert(format!("{name} was edited in {}", folder.display()));
                }
            }
            source => {
                let source = source.unwrap_or_else(|| folder.display().to_string());
                patches.insert(format!("{name} is patched, with {source}"));
            }
        }
    }
    Ok(patches)
}

/// A project's `Cargo.toml`. Moving the kernel's pin in it changes no other byte.
struct Manifest {
    path: PathBuf,
    document: Document<String>,
}

impl Manifest {
    fn read(root: &Path) -> Result<Self> {
        let path = root.join("Cargo.toml");
        let text = fs::read_to_string(&path).context("cannot read Cargo.toml")?;
        Ok(Self { path, document: Document::parse(text).context("Cargo.toml is malformed")? })
    }

    /// The kernel's repository and revision.
    fn pin(&self) -> Result<(String, String)> {
        let kernel = self.document.get("dependencies").and_then(|it| it.get("gangway-kernel"));
        let field = |name| Some(kernel?.get(name)?.as_str()?.to_owned());
        let form = r#"gangway-kernel = { git = "URL", rev = "COMMIT" }"#;
        match (field("git"), field("rev"), field("path")) {
            (Some(url), Some(revision), None) => Ok((url, revision)),
            (.., Some(path)) => bail!(
                "the kernel is a local copy, in {path}. Send its changes upstream, where its bugs \
                 are fixed, and then write {form}"
            ),
            _ => bail!("Cargo.toml pins no kernel; its [dependencies] need {form}"),
        }
    }

    /// Pins every dependency from the kernel's repository to `commit`, since they share types.
    fn move_pin(&self, commit: &str) -> Result<()> {
        let (url, _) = self.pin()?;
        let tables = ["dependencies", "dev-dependencies", "build-dependencies"];
        let tables = tables.iter().filter_map(|name| self.document.get(name)?.as_table_like());
        let mut pins: Vec<_> = tables
            .flat_map(|table| table.iter())
            .filter(|(_, it)| it.get("git").and_then(Item::as_str) == Some(&url))
            .filter_map(|(_, dependency)| dependency.get("rev")?.span())
            .collect();
        pins.sort_by_key(|span| span.start);
        let mut text = self.document.raw().to_owned();
        for span in pins.into_iter().rev() {
            text.replace_range(span, &format!("\"{commit}\""));
        }
        SOURCE_FILE.write(&self.path, text).context("cannot write Cargo.toml")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project_with(manifest: &str) -> (tempfile::TempDir, Manifest) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
        let manifest = Manifest::read(folder.path()).unwrap();
        (folder, manifest)
    }

    #[test]
    fn the_pin_moves_however_it_is_written_and_nothing_else_does() {
        let text = "\u{feff}[dev-dependencies] # ours\r\n\
            gangway-core = { git = 'file:///k', rev = \"OLD\" }\r\n\
            other = { git = 'file:///other', rev = 'old' }\r\n\
            [dependencies.gangway-kernel]\r\nrev   = \"OLD\" # pinned\r\ngit = \"file:///k\"\r\n";
        let (folder, manifest) = project_with(text);

        manifest.move_pin("new").unwrap();

        let moved = fs::read_to_string(folder.path().join("Cargo.toml")).unwrap();
        assert_eq!(moved, text.replace("OLD", "new"));
    }

    #[test]
    fn a_copy_of_the_kernel_is_refused() {
        let (_, manifest) = project_with("[dependencies]\ngangway-kernel.path = 'vendor/kernel'");
        assert!(manifest.pin().unwrap_err().to_string().contains("local copy, in vendor/kernel"));
    }
}
