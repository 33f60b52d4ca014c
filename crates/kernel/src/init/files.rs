//! Env files on disk. One is private from its first byte, and never seen half written.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context as _, Result};
use gangway_core::config::{Draft, Env};
use tempfile::NamedTempFile;

use crate::guards::share_a_database;

const LOCK: &str = ".init.lock";

/// Another env file that names the same database.
pub(super) struct Partner {
    pub(super) path: PathBuf,
    pub(super) env: Env,
    pub(super) draft: Draft,
    pub(super) is_changed: bool,
}

impl fmt::Display for Partner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// Makes the folder if need be. Two runs at once would each make a pepper for one database.
pub(super) fn lock_folder_of(path: &Path) -> Result<NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    match tempfile::Builder::new().prefix(LOCK).rand_bytes(0).tempfile_in(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => anyhow::bail!(
            "another `init` is at work here. If none is, remove {}",
            folder.join(LOCK).display()
        ),
        lock => lock.with_context(|| format!("cannot write in {}", folder.display())),
    }
}

/// The readable `*.env` files beside `path` that name the database of `env`, in order of name.
pub(super) fn sharing_a_database(path: &Path, env: &Env) -> Vec<Partner> {
    let entries = fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| path.with_file_name(entry.file_name())).collect();
    paths.retain(|it| it != path && it.extension().is_some_and(|it| it == "env") && it.is_file());
    paths.sort();
    let partner = |path: PathBuf| {
        let draft = Draft::read(&path).ok()??;
        Some(Partner { env: draft.env().ok()?, path, draft, is_changed: false })
    };
    paths.into_iter().filter_map(partner).filter(|it| share_a_database(env, &it.env)).collect()
}

pub(super) fn write(path: &Path, draft: &Draft) -> Result<()> {
    replace(path, &draft.text()).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, text: &str) -> Result<()> {
    // A link stays a link.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    // When root rotates a secret, the service must still be able to read its file.
    #[cfg(unix)]
    if let Ok(earlier) = path.metadata() {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(&file, Some(earlier.uid()), None)?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}
