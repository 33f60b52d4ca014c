//! The URL of a document store, which may be SQL or Firestore.

use std::sync::Arc;

use gangway_accounts::store::{SqlStore, Verbatim};
use gangway_core::config::{Config, Env};
use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::ledger::ArchiveFolder;
use gangway_core::store::Journal;
use gangway_core::{Clock, Random};
#[cfg(feature = "firestore")]
use gangway_firestore::{Firestore, FirestoreUrl};
use gangway_web::Context;

/// `sqlite://…`, `postgres://…` or `firestore://PROJECT[/DATABASE]`. No password prints.
#[derive(Clone, Debug)]
pub(crate) enum StoreUrl {
    Sql(DatabaseUrl),
    #[cfg(feature = "firestore")]
    Firestore(FirestoreUrl),
}

/// An open store.
pub(crate) struct Opened {
    pub(crate) documents: Arc<dyn Verbatim>,
    pub(crate) journal: Arc<dyn Journal>,
    /// Its database, if it is SQL. The caller must close it.
    pub(crate) database: Option<Database>,
}

impl StoreUrl {
    /// Reads `key`, which may be unset.
    pub(crate) fn read(config: &mut Config, key: &str) -> Option<Self> {
        let env = config.env().clone();
        config.optional_with(key, |text| Self::parse(text, &env))
    }

    /// `env` says how Firestore is reached.
    #[cfg_attr(not(feature = "firestore"), expect(unused_variables))]
    pub(crate) fn parse(text: &str, env: &Env) -> Result<Self, String> {
        match text.split_once("://").map(|(scheme, _)| scheme) {
            Some("sqlite" | "postgres" | "postgresql") => Ok(Self::Sql(text.parse()?)),
            #[cfg(feature = "firestore")]
            Some("firestore") => FirestoreUrl::parse(text, env).map(Self::Firestore),
            #[cfg(not(feature = "firestore"))]
            Some("firestore") => Err("needs a binary built with `--features firestore`".into()),
            _ => Err("must start with sqlite://, postgres:// or firestore://".into()),
        }
    }

    /// Its SQL database, if it is one.
    pub(crate) fn database(&self) -> Option<&DatabaseUrl> {
        match self {
            Self::Sql(url) => Some(url),
            #[cfg(feature = "firestore")]
            Self::Firestore(_) => None,
        }
    }

    /// Whether it is an emulator, which loses its data when it stops.
    pub(crate) fn is_emulated(&self) -> bool {
        match self {
            Self::Sql(_) => false,
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => url.is_emulated(),
        }
    }

    /// Whether both lead to the same data, however they are spelt.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Sql(one), Self::Sql(other)) => one.is_same_database(other),
            #[cfg(feature = "firestore")]
            (Self::Firestore(one), Self::Firestore(other)) => one.is_same_database(other),
            #[cfg(feature = "firestore")]
            _ => false,
        }
    }

    /// Its URL in a canonical form, with no password.
    pub(crate) fn place(&self) -> String {
        match self {
            Self::Sql(url) => url.place(),
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => url.place(),
        }
    }

    /// What it is, in words that are safe to print.
    pub(crate) fn engine(&self) -> String {
        match self {
            Self::Sql(url) => {
                url.file().map_or("PostgreSQL".into(), |file| format!("SQLite {}", file.display()))
            }
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => url.to_string(),
        }
    }

    /// An SQL store is given `archive`, the folder of its ledger's old entries.
    pub(crate) async fn open(
        &self,
        access: Access,
        (clock, random): (Clock, Random),
        archive: Option<ArchiveFolder>,
    ) -> anyhow::Result<Opened> {
        match self {
            Self::Sql(url) => {
                let db = Database::open(url, access, &[SqlStore::MIGRATIONS]).await?;
                let db = db.with_archive(archive);
                let documents = Arc::new(SqlStore::new(&Context::new(db.clone(), clock, random)?));
                Ok(Opened { documents, journal: Arc::new(db.clone()), database: Some(db) })
            }
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => {
                let store = Arc::new(Firestore::open(url, access, clock, random).await?);
                Ok(Opened { documents: store.clone(), journal: store, database: None })
            }
        }
    }
}
