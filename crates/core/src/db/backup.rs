//! A copy of a live SQLite file, as of one moment. Making it holds up no writer.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};

use super::{Access, Database, DatabaseUrl, restore, sqlite};
use crate::sql;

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
        sqlite::create_private(to)?;
        // The readers' connections cannot write any file, and the writer's may be busy.
        let mut connection = self.readers.connect().await?;
        let written = connection.execute(sql!("VACUUM INTO $1", name).into_statement()?).await;
        connection.close().await?;
        written.map_err(super::DbError::from)?;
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
