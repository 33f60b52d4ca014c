//! The settings that every process reads.

pub(crate) mod guards;

use gangway_core::brand::CUSTOMER_FILE;
use gangway_core::config::{APP_ENV, Key};
use gangway_core::crypto::Passwords;
use gangway_core::log::{LOG_FORMAT, LOG_LEVEL};
use gangway_core::settings;
use gangway_web::CookieKey;
use gangway_web::host::HTTP_KEYS;

pub(crate) const ALLOWED_HOSTS: &str = "ALLOWED_HOSTS";
pub(crate) const PUBLIC_ORIGIN: &str = "PUBLIC_ORIGIN";

settings! {
    const KEYS;
    /// The apps to run, comma-separated. The default is all of them, unless one is shown here. An
    /// app that is off needs no settings.
    pub(crate) APPS: Vec<String>;
    /// sqlite:///absolute/path.db, or postgres://user:password@host/database.
    pub(crate) DATABASE_URL: String [required, secret];
    /// An SQLite file's absolute path, in place of DATABASE_URL.
    pub(crate) ORDER_STORE_FILE: String;
}

/// The settings of the kernel and of the crates under it, in the order of a new env file.
pub(crate) fn common_keys() -> Vec<Key> {
    let (origin, http) = HTTP_KEYS.split_at(1);
    let secrets = &[Passwords::PEPPER, CookieKey::SETTING];
    let last = &[CUSTOMER_FILE.key, LOG_LEVEL.key, LOG_FORMAT.key];
    [&[APP_ENV.key], origin, KEYS, secrets, http, last].concat()
}
