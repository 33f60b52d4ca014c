//! `sync`: moves a project to the kernel's newest commit, if it builds and passes its tests there.

mod manifest;
mod patches;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use gangway_kernel::stop_signal;

use self::manifest::Manifest;
use crate::tool::{self, cargo};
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
    match patches::find(root, &url).await {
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
            Some(bytes) => fs::write(&self.path, bytes),
            None => fs::remove_file(&self.path),
        };
        restored.with_context(|| format!("cannot put {} back", self.path.display()))
    }
}
