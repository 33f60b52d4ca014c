//! How opening and using a database fail. No message quotes a URL, which may hold a password.

use std::path::PathBuf;

/// A statement or a transaction failed. If the engine refused, the transaction is over.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DbError {
    /// A row with the same key or unique value exists.
    #[error("duplicate row: {0}")]
    Duplicate(String),
    /// The named lease has a new holder. The old one must forget what it holds in memory.
    #[error("the lease `{0}` has passed to another holder")]
    LeaseLost(&'static str),
    /// A move between stores has closed the database. The text says why.
    #[error("this database {0}")]
    Shut(&'static str),
    /// The handle came from [`without_tenant`](super::Database::without_tenant).
    #[error("this app serves several tenants, so it must name one with `Database::for_tenant`")]
    NoTenant,
    /// A value does not fit its parameter, or a stored one does not fit its type.
    #[error("{0}")]
    Value(String),
    /// The ledger's cold archive cannot be read or written.
    #[error("ledger archive: {0}")]
    Archive(String),
    /// The engine refused, or could not be reached. After a commit, the outcome is unknown.
    #[error("database: {0}")]
    Engine(String),
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => Self::Duplicate(cause.message().into()),
            Some(cause) => Self::Engine(cause.message().into()),
            None => Self::Engine(error.to_string()),
        }
    }
}

impl From<rusqlite::Error> for DbError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi::{SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
        match (error.sqlite_extended_error_code(), error) {
            (Some(SQLITE_CONSTRAINT_PRIMARYKEY | SQLITE_CONSTRAINT_UNIQUE), error) => {
                Self::Duplicate(error.to_string())
            }
            // Its own text would quote the whole statement.
            (_, rusqlite::Error::SqlInputError { msg, .. }) => Self::Engine(msg),
            (_, error) => Self::Engine(error.to_string()),
        }
    }
}

/// The database cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The named file or schema holds another program's data.
    #[error(
        "{0} is not a Gangway database, and was left untouched. To switch, let the old program \
         finish its open work, keep its data as an archive, and point DATABASE_URL at a \
         new file or an empty database"
    )]
    Foreign(String),
    /// The named file or schema does not exist or is empty, so there is nothing to inspect.
    #[error(
        "{0} does not exist or was never set up. Check DATABASE_URL; `serve` sets up a new database"
    )]
    Missing(String),
    /// The PostgreSQL database cannot hold every character. Nothing was changed.
    #[error(
        "the PostgreSQL database `{name}` has the encoding {encoding}, and was left untouched. \
         Gangway needs UTF8. Make a new database with `createdb --encoding=UTF8 --locale=C \
         --template=template0 NEW`, copy any data with `pg_dump --encoding=UTF8 {name} | psql \
         NEW`, and name the new database in the URL"
    )]
    #[non_exhaustive]
    Encoding {
        /// The database's name.
        name: String,
        /// Its encoding, such as `LATIN1`.
        encoding: String,
    },
    /// Another process owns this SQLite file.
    #[error(
        "another `serve` is using {0}. Stop it first, or use PostgreSQL to run several instances"
    )]
    InUse(PathBuf),
    /// The database is part of a move between stores, and must not be served.
    #[error("this database {0}")]
    Moving(&'static str),
    /// The SQLite file or its lock cannot be opened.
    #[error("cannot open {0}: {1}")]
    File(PathBuf, std::io::Error),
    /// A migration cannot be applied, or does not match the one that was. Nothing was changed.
    #[error("migration {number} of `{app}` {why}")]
    #[non_exhaustive]
    Migration {
        /// The app that it belongs to.
        app: &'static str,
        /// Its number, from 1.
        number: usize,
        /// What is wrong.
        why: String,
    },
    /// The engine refused, or could not be reached.
    #[error(transparent)]
    Db(#[from] DbError),
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Db(error.into())
    }
}
