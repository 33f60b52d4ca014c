//! The kernel's pin in a project's `Cargo.toml`. Moving it changes no other byte.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use toml_edit::{Document, Item};

pub(super) struct Manifest {
    path: PathBuf,
    document: Document<String>,
}

impl Manifest {
    pub(super) fn read(root: &Path) -> Result<Self> {
        let path = root.join("Cargo.toml");
        let text = fs::read_to_string(&path).context("cannot read Cargo.toml")?;
        Ok(Self { path, document: Document::parse(text).context("Cargo.toml is malformed")? })
    }

    /// The kernel's repository and revision.
    pub(super) fn pin(&self) -> Result<(String, String)> {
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
    pub(super) fn move_pin(&self, commit: &str) -> Result<()> {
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
        fs::write(&self.path, text).context("cannot write Cargo.toml")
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
