//! The one way in which a command writes a file.
//!
//! A mistyped path must destroy nothing. So a file takes the place only of nothing, of an empty
//! file, or of an earlier file of its own kind, and never of a device, a FIFO, a socket or a
//! folder. It appears whole or not at all. A symbolic link stays, and its target is replaced.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

/// A kind of file that a command writes.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// What an error calls it, such as "an earlier export".
    pub name: &'static str,
    /// Whether only its owner may read it, from its first byte.
    pub is_private: bool,
    /// Whether the regular file at a path is of this kind.
    pub recognizes: fn(&Path) -> bool,
}

impl Kind {
    /// Makes `bytes` the content of the file at `path`.
    ///
    /// # Errors
    ///
    /// As [`begin`](Self::begin) and [`Replacement::finish`].
    pub fn write(self, path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let mut file = self.begin(path)?;
        file.write_all(bytes.as_ref())?;
        file.finish()
    }

    /// Begins a file that is written piece by piece.
    ///
    /// # Errors
    ///
    /// If something else is at `path`, or if its folder cannot be written.
    pub fn begin(self, path: &Path) -> io::Result<Replacement> {
        let earlier = self.earlier(path)?;
        let path = if earlier.is_some() { path.canonicalize()? } else { path::absolute(path)? };
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let draft = match self.is_private {
            true => NamedTempFile::new_in(folder)?,
            false => tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?,
        };
        match earlier {
            // When root rotates a secret, the service must still be able to read its file.
            #[cfg(unix)]
            Some(earlier) if self.is_private => {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(&draft, Some(earlier.uid()), None)?;
            }
            Some(earlier) => draft.as_file().set_permissions(earlier.permissions())?,
            None => {}
        }
        Ok(Replacement { kind: self, draft, path })
    }

    /// The file that would be replaced.
    fn earlier(self, path: &Path) -> io::Result<Option<Metadata>> {
        let earlier = regular_or_absent(path)?;
        if earlier.as_ref().is_some_and(|it| it.len() > 0 && !(self.recognizes)(path)) {
            return Err(io::Error::other(format!("it exists, and is not {}", self.name)));
        }
        Ok(earlier)
    }
}

/// A file that is being written. If it is dropped unfinished, nothing has changed.
#[derive(Debug)]
#[must_use = "the file appears only when it is finished"]
pub struct Replacement {
    kind: Kind,
    draft: NamedTempFile,
    path: PathBuf,
}

impl Replacement {
    /// Syncs the file, and gives it its name.
    ///
    /// # Errors
    ///
    /// If the disk fails, or if something else has come to be at its path.
    pub fn finish(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.kind.earlier(&self.path)?;
        self.draft.persist(&self.path)?;
        Ok(())
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.flush()
    }
}

/// The regular file at `path`, if there is one. Call it before opening a file that is changed in
/// place, since opening a FIFO waits for ever.
///
/// # Errors
///
/// If anything else is there, such as a device or a link to nothing.
pub fn regular_or_absent(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => Ok(Some(found)),
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a link to nothing")),
        Err(_) => Ok(None),
    }
}

/// Whether the file at `path` begins with `prefix`, for [`Kind::recognizes`].
pub fn starts_with(path: &Path, prefix: impl AsRef<[u8]>) -> bool {
    let mut start = vec![0; prefix.as_ref().len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == prefix.as_ref()
}
