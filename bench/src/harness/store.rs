//! A blank database that lasts for one run.

use anyhow::{Context, Result};
use gangway_kernel::core::db::{Access, Database, DatabaseUrl};
use gangway_test_postgres::{Postgres, programs};
use tempfile::TempDir;

use super::free_address;

pub(crate) enum Store {
    Sqlite(TempDir),
    /// It runs with `fsync` off, which flatters work that commits often.
    Postgres(Postgres),
}

impl Store {
    pub(crate) const BOTH: [fn() -> Result<Self>; 2] = [Self::sqlite, Self::postgres];

    pub(crate) fn sqlite() -> Result<Self> {
        folder_on_disk().map(Self::Sqlite)
    }

    pub(crate) fn postgres() -> Result<Self> {
        let programs = programs().context("PostgreSQL is not installed")?;
        Postgres::start(programs, free_address()?.port()).map(Self::Postgres)
    }

    pub(crate) fn engine(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(_) => "PostgreSQL",
        }
    }

    pub(crate) fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => {
                format!("sqlite://{}", folder.path().join("store.db").display())
            }
            Self::Postgres(server) => server.url(),
        }
    }

    /// Opens it as a command would. `own_file` names an app that has one on SQLite.
    pub(crate) async fn open(&self, own_file: Option<&str>) -> Result<Database> {
        let url: DatabaseUrl = self.url().parse().map_err(anyhow::Error::msg)?;
        let url = own_file.and_then(|app| url.file_for(app)).unwrap_or(url);
        Ok(Database::open(&url, Access::Guest, &[]).await?)
    }
}

/// A folder beside this program, because the temporary folder may be in memory, where `fsync` costs
/// nothing.
pub(crate) fn folder_on_disk() -> Result<TempDir> {
    Ok(TempDir::with_prefix_in("bench-", std::env::current_exe()?.with_file_name(""))?)
}
