//! Opens an SQLite file, and copies a live one without holding up its writers. Opening first
//! checks, without writing, that the file is a Gangway database, and then takes the owner lock.
//!
//! Only SQLite itself ever opens an existing file. POSIX drops all of a process's locks on a file
//! when any one of its descriptors closes, and SQLite guards against that only for its own.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{ErrorCode, OpenFlags};
use tokio::runtime::Handle;

use super::driver::{Target, blocking};
use super::pool::Pool;
use super::{Access, Database, DatabaseUrl, DbError, MAX_READERS, OpenError, restore};
use crate::{file, sql};

/// "GWAY", in the file's header.
const APPLICATION_ID: i32 = 0x4757_4159;

pub(super) async fn connect(
    path: &Path,
    access: Access,
    durable: bool,
) -> Result<Database, OpenError> {
    let file_error = |error| OpenError::File(path.to_owned(), error);
    file::regular_or_absent(path).map_err(file_error)?;
    if access == Access::Inspector && is_blank(path).map_err(file_error)? {
        return Err(OpenError::Missing(path.display().to_string()));
    }
    create_if_missing(path).map_err(file_error)?;
    // Two names for one file must lead to one lock.
    let path = &path.canonicalize().map_err(file_error)?;
    let is_new = is_blank(path).map_err(file_error)?;
    if !is_new && !is_ours(path).await? {
        return Err(OpenError::Foreign(path.display().to_string()));
    }
    let owner_lock = (access == Access::Owner).then(|| lock(path)).transpose()?;
    if is_new {
        // Marked before WAL is on, so that the mark is in the file itself, where `is_ours` looks.
        let mut connection = Target::Sqlite(path.clone()).connect().await?;
        let mark = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA journal_mode = WAL");
        connection.script(mark.into()).await?;
        connection.close().await?;
    }
    let pool = |size, setup| Pool::new(Target::Sqlite(path.clone()), size, setup);
    // `secure_delete` zeroes what is deleted, so that erased personal data leaves the file too.
    let writer_setup = if durable {
        "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;
         PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
    } else {
        "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA synchronous = OFF"
    };
    let db =
        Database::new(pool(MAX_READERS, "PRAGMA query_only = ON"), pool(1, writer_setup), access);
    *db.owner_lock.lock() = owner_lock;
    Ok(db)
}

fn is_blank(path: &Path) -> io::Result<bool> {
    Ok(!path.try_exists()? || path.metadata()?.len() == 0)
}

fn create_if_missing(path: &Path) -> io::Result<()> {
    match create_private(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// An empty file that only its owner can read.
pub(super) fn create_private(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path).map(drop)
}

/// `immutable` keeps SQLite from replaying another program's journal or creating files beside it.
/// `writable_schema` lets it read the header of a file whose checkpoint was interrupted by a crash.
async fn is_ours(path: &Path) -> Result<bool, DbError> {
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{path}?immutable=1");
    blocking(&Handle::current(), move || {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let id = rusqlite::Connection::open_with_flags(uri, flags).and_then(|file| {
            file.execute_batch("PRAGMA writable_schema = ON")?;
            file.query_row("PRAGMA application_id", [], |row| row.get::<_, i32>(0))
        });
        match id {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => Ok(false),
            id => Ok(id? == APPLICATION_ID),
        }
    })
    .await
}

/// Takes the owner lock. The operating system releases it however the process ends.
pub(super) fn lock(database: &Path) -> Result<File, OpenError> {
    let path = database.with_added_extension("lock");
    let open = |_| File::options().append(true).create(true).open(&path);
    let file = file::regular_or_absent(&path).and_then(open);
    let file = file.map_err(|error| OpenError::File(path.clone(), error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(database.to_owned())),
        Err(TryLockError::Error(error)) => Err(OpenError::File(path, error)),
    }
}

impl Database {
    /// Writes all committed data to the new file `to`, syncs it, and checks it. Returns the copy,
    /// open and [marked](restore) as a backup.
    ///
    /// # Errors
    ///
    /// If this is not SQLite, if `to` exists or cannot be written, or if the copy is damaged. The
    /// caller must then remove any partial file.
    pub async fn back_up(&self, to: &Path) -> Result<Self> {
        ensure!(self.is_sqlite(), "only an SQLite file can be copied");
        let name = to.to_str().context("the path is not UTF-8")?;
        let url = DatabaseUrl::sqlite(name).map_err(anyhow::Error::msg)?;
        create_private(to)?;
        // The readers' connections cannot write any file, and the writer's may be busy.
        let mut connection = self.readers.target.connect().await?;
        let written = connection.execute(sql!("VACUUM INTO $1", name).into_statement()?).await;
        connection.close().await?;
        written?;
        File::options().write(true).open(to)?.sync_all()?;

        let copy = Self::open(&url, Access::Inspector, &[]).await?;
        if let Err(error) = copy.finish_backup().await {
            copy.close().await;
            return Err(error);
        }
        Ok(copy.with_archive(self.archive.clone()))
    }

    async fn finish_backup(&self) -> Result<()> {
        self.check_integrity().await.context("the copy is damaged")?;
        restore::mark(self).await?;
        // The file must be whole without its write-ahead log.
        ensure!(self.scrub().await?, "another program has the copy open");
        Ok(())
    }

    pub(super) async fn check_integrity(&self) -> Result<()> {
        let mut tx = self.read().await?;
        let verdict: String = tx.one(sql!("SELECT * FROM pragma_integrity_check")).await?;
        ensure!(verdict == "ok", verdict);
        let orphaned = sql!(r#"SELECT "table" FROM pragma_foreign_key_check"#);
        match tx.optional::<String>(orphaned).await? {
            Some(table) => bail!("a row of {table} refers to one that is missing"),
            None => Ok(()),
        }
    }
}
