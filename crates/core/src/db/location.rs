//! Which database to open. Paths are absolute, so that a service started from another folder
//! cannot quietly begin again with an empty store.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::Tenant;
use crate::base::text::is_invisible;
use crate::config::{Config, Key, Secret};

crate::settings! {
    pub const DATABASE_KEYS;
    /// sqlite:///absolute/path.db, or postgres://user:password@host/database.
    pub DATABASE_URL: DatabaseUrl [required, secret];
    /// An SQLite file's absolute path, in place of DATABASE_URL.
    pub ORDER_STORE_FILE: DatabaseUrl, with DatabaseUrl::sqlite;
}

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
        for key in [DATABASE_URL.key.name, ORDER_STORE_FILE.key.name] {
            Self::refuse_untidy_file(config, key);
        }
        match (DATABASE_URL.is_set(config), ORDER_STORE_FILE.is_set(config)) {
            (_, false) => return config.required(DATABASE_URL.key.name),
            (false, true) => return ORDER_STORE_FILE.read(config),
            _ => DATABASE_URL.fault(config, "cannot be set together with ORDER_STORE_FILE"),
        }
        None
    }

    /// Records a fault if `key` was tidied, and a file has the untidy name. Release 0.1.0 made such
    /// files, and the tidy name would start an empty database beside it.
    pub fn refuse_untidy_file(config: &mut Config, key: &str) {
        let given = config.env().before_tidying(key).unwrap_or_default();
        let path = Path::new(given.strip_prefix("sqlite://").unwrap_or(given));
        if path.is_file() {
            let why = format!(
                "ends in white space, and so does the name of the database {path:?}. Rename that \
                 file and those beside it, or move them away if they are not the data you want"
            );
            config.fault(key, why);
        }
    }

    /// For an app that wants an SQLite file of its own: `store.db` gives `store.<app>.db`.
    /// `None` on PostgreSQL, where apps share the database.
    pub fn file_for(&self, app: &str) -> Option<Self> {
        let Engine::Sqlite(path) = &self.engine else { return None };
        let own =
            path.with_extension(app).with_added_extension(path.extension().unwrap_or_default());
        Some(Self { engine: Engine::Sqlite(own), durable: self.durable })
    }

    /// The SQLite file. `None` on PostgreSQL.
    pub fn file(&self) -> Option<&Path> {
        let Engine::Sqlite(path) = &self.engine else { return None };
        Some(path)
    }

    /// Whether both URLs lead to the same tables, whatever their spelling and user.
    pub fn is_same_database(&self, other: &Self) -> bool {
        self.place() == other.place()
    }

    /// The location of its tables, in a normal form and with no user or password.
    pub fn place(&self) -> String {
        match &self.engine {
            Engine::Sqlite(path) => format!("sqlite://{}", real_path(path).display()),
            Engine::Postgres(url) => format!("postgres://{}", place(url).unwrap_or_default()),
        }
    }

    pub(super) fn sqlite(path: &str) -> Result<Self, &'static str> {
        if !Path::new(path).is_absolute() {
            return Err("must name a file by its absolute path");
        }
        // Such a name looks like another, so it would start an empty database beside the real one.
        if path.contains(char::is_control) || path.ends_with(is_invisible) {
            return Err("has a line break or an invisible character in the file's name");
        }
        if path.ends_with(|last: char| last.is_whitespace() || "\"'".contains(last)) {
            return Err("ends in a space or a quote, which would be part of the file's name");
        }
        Ok(Self { engine: Engine::Sqlite(path.into()), durable: true })
    }
}

/// Resolves symbolic links, as far as the path exists.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((folder, name)) => real_path(folder).join(name),
        None => path.to_owned(),
    })
}

/// The server, the database, and the options, which can choose a schema.
fn place(url: &Secret) -> Option<String> {
    let url: PgConnectOptions = url.expose().parse().ok()?;
    let host = url.get_host().to_ascii_lowercase().replace("localhost", "127.0.0.1");
    let database = url.get_database().unwrap_or(url.get_username());
    Some(format!("{host}:{}/{database} {}", url.get_port(), url.get_options().unwrap_or_default()))
}

/// The driver ignores an option that it does not know, and would then check no certificate.
fn is_misspelt_tls_option(name: &str) -> bool {
    let is_known = matches!(
        name.replace('-', "").as_str(),
        "sslmode" | "sslrootcert" | "sslca" | "sslcert" | "sslkey"
    );
    let name = name.to_lowercase();
    !is_known && (name.starts_with("ssl") || name.starts_with("tls"))
}

impl FromStr for DatabaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once("://") {
            Some(("sqlite", path)) if path.contains('?') => Err("takes no options for SQLite"),
            Some(("sqlite", path)) => Self::sqlite(path),
            Some(("postgres" | "postgresql", _)) => match Url::parse(text) {
                Ok(url) if url.query_pairs().any(|(name, _)| is_misspelt_tls_option(&name)) => {
                    Err("has an unknown TLS option; use sslmode, sslrootcert, sslcert or sslkey")
                }
                Ok(_) => Ok(Self { engine: Engine::Postgres(Secret::new(text)), durable: true }),
                Err(_) => Err("is not a valid URL; percent-encode any symbols in the password"),
            },
            _ => Err("must start with sqlite:// or postgres://"),
        }
    }
}

crate::settings! {
    const ARCHIVE_KEYS;
    /// The folder that `ledger archive` moves old entries to. Back it up with the database.
    LEDGER_ARCHIVE_DIR: ArchiveFolder,
        with |text| ArchiveFolder::new(text).ok_or("must name a folder by its absolute path");
}

/// The folder of the ledger's cold archive. See
/// [`Database::with_archive`](crate::db::Database::with_archive).
#[derive(Clone, Debug)]
pub struct ArchiveFolder(std::sync::Arc<PathBuf>);

impl ArchiveFolder {
    /// Its setting.
    pub const KEY: Key = ARCHIVE_KEYS[0];

    /// `None` unless `path` is absolute.
    pub fn new(path: impl Into<PathBuf>) -> Option<Self> {
        Some(path.into()).filter(|path| path.is_absolute()).map(|path| Self(path.into()))
    }

    /// Reads [`KEY`](Self::KEY).
    pub fn read(config: &mut Config) -> Option<Self> {
        LEDGER_ARCHIVE_DIR.read(config)
    }

    /// The tenant's subfolder. The suffix keeps a tenant named `..` from leaving the folder.
    pub(crate) fn of(&self, tenant: &Tenant) -> PathBuf {
        self.0.join(format!("{tenant}.ledger"))
    }
}
