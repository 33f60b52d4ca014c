//! Which database to open. Paths are absolute, so that a service started from another folder
//! cannot quietly begin again with an empty store.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use url::Url;

use crate::config::{Config, Secret};

/// `sqlite:///absolute/path` or `postgres://…`. A PostgreSQL URL never prints.
#[derive(Clone, Debug)]
pub struct DatabaseUrl {
    pub(super) engine: Engine,
    pub(crate) durable: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Engine {
    Sqlite(PathBuf),
    Postgres(Secret),
}

impl DatabaseUrl {
    /// Reads `DATABASE_URL`, or `ORDER_STORE_FILE`. Exactly one must be set.
    pub fn read(config: &mut Config) -> Option<Self> {
        let why = match (config.is_set("DATABASE_URL"), config.is_set("ORDER_STORE_FILE")) {
            (true, false) => return config.required("DATABASE_URL"),
            (false, true) => return config.required_with("ORDER_STORE_FILE", Self::sqlite),
            (true, true) => "cannot be set together with ORDER_STORE_FILE",
            (false, false) => "is required, unless ORDER_STORE_FILE names an SQLite file",
        };
        config.fault("DATABASE_URL", why);
        None
    }

    /// For an app that wants an SQLite file of its own: `store.db` gives `store.<app>.db`.
    /// `None` on PostgreSQL, where apps share the database.
    pub fn file_for(&self, app: &str) -> Option<Self> {
        let Engine::Sqlite(path) = &self.engine else { return None };
        let own =
            path.with_extension(app).with_added_extension(path.extension().unwrap_or_default());
        Some(Self { engine: Engine::Sqlite(own), durable: self.durable })
    }

    fn sqlite(path: &str) -> Result<Self, &'static str> {
        if !Path::new(path).is_absolute() {
            return Err("must name a file by its absolute path");
        }
        Ok(Self { engine: Engine::Sqlite(path.into()), durable: true })
    }
}

impl FromStr for DatabaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once("://") {
            Some(("sqlite", path)) if path.contains('?') => Err("takes no options for SQLite"),
            Some(("sqlite", path)) => Self::sqlite(path),
            Some(("postgres" | "postgresql", _)) => match Url::parse(text) {
                Ok(_) => Ok(Self { engine: Engine::Postgres(Secret::new(text)), durable: true }),
                Err(_) => Err("is not a valid URL; percent-encode any symbols in the password"),
            },
            _ => Err("must start with sqlite:// or postgres://"),
        }
    }
}
