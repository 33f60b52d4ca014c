//! The settings that every process reads, and the guards that stop a process from running in the
//! wrong environment. The guards read no file but the process's own.

use std::path::PathBuf;

use gangway_core::brand::{Brand, CUSTOMER_FILE};
use gangway_core::config::{APP_ENV, Config, Env, Environment, Key, Source};
use gangway_core::crypto::{Passwords, ROTATED_SECRETS};
use gangway_core::db::DATABASE_KEYS;
pub(crate) use gangway_core::db::{DATABASE_URL, ORDER_STORE_FILE};
use gangway_core::log::{LOG_FORMAT, LOG_LEVEL};
use gangway_core::settings;
use gangway_core::urls::is_local_host;
use gangway_web::CookieKey;
use gangway_web::host::{HTTP_KEYS, POLICY_KEYS};
use url::Url;

pub(crate) const ALLOWED_HOSTS: &str = "ALLOWED_HOSTS";
pub(crate) const PUBLIC_ORIGIN: &str = "PUBLIC_ORIGIN";

settings! {
    const KEYS;
    /// The apps to run, comma-separated. The default is all of them, unless one is shown here. An
    /// app that is off needs no settings.
    pub(crate) APPS: Vec<String>;
}
const SERVICE_ORIGINS: [&str; 3] = ["WEBAPP_ORIGIN", "ADMIN_ORIGIN", "API_ORIGIN"];

/// The settings of the kernel and of the crates under it, in the order of a new env file.
pub(crate) fn common_keys() -> Vec<Key> {
    let (origin, http) = HTTP_KEYS.split_at(1);
    let secrets = &[Passwords::PEPPER, ROTATED_SECRETS.key, CookieKey::SETTING];
    let last = &[CUSTOMER_FILE.key, LOG_LEVEL.key, LOG_FORMAT.key];
    [&[APP_ENV.key], origin, KEYS, DATABASE_KEYS, secrets, http, POLICY_KEYS, last].concat()
}

/// Records a fault if dev can be reached from other computers, or if `APP_ENV` contradicts the
/// name of the env file.
pub(crate) fn guard_environment(config: &mut Config, environment: Environment, brand: &Brand) {
    let env = config.env().clone();
    if environment == Environment::Dev
        && let Some(sign) = sign_of_deployment(&env, brand)
    {
        let why = format!("is dev, which shows visitors the causes of errors, but {sign}");
        config.fault(Environment::KEY, why);
    }
    if let Some(file) = env.files().first()
        && files_apart(&env, environment).contains(file)
    {
        let why = format!("is {environment}, but the settings are those of {}", file.display());
        config.fault(Environment::KEY, why);
    }
}

/// The sibling files of the environments that must be kept apart from this one: `prod.env`, or for
/// prod, `dev.env` and `stage.env`. They may not exist.
pub(crate) fn files_apart(env: &Env, environment: Environment) -> Vec<PathBuf> {
    let Some(file) = env.files().first() else { return Vec::new() };
    let file_of = |environment| file.with_file_name(format!("{environment}.env"));
    // A `dev.env` with no APP_ENV runs with prod's rules, but is not treated as prod's file.
    if env.get(Environment::KEY).is_none() && *file != file_of(Environment::Prod) {
        return Vec::new();
    }
    let is_prod = |environment| environment == Environment::Prod;
    let others = Environment::ALL.into_iter().filter(|&it| is_prod(it) != is_prod(environment));
    others.map(file_of).collect()
}

pub(crate) fn is_generated(key: &Key) -> bool {
    matches!(key.source, Source::GeneratedPerFile | Source::GeneratedPerDatabase)
}

pub(crate) fn has_local_origin(env: &Env) -> bool {
    is_local_origin(env, PUBLIC_ORIGIN)
}

fn is_local_origin(env: &Env, key: &str) -> bool {
    let origin = env.get(key).and_then(|origin| Url::parse(origin).ok());
    origin.as_ref().and_then(Url::host_str).is_none_or(is_local_host)
}

fn sign_of_deployment(env: &Env, brand: &Brand) -> Option<String> {
    let mut origins = [PUBLIC_ORIGIN].into_iter().chain(SERVICE_ORIGINS);
    if let Some(key) = origins.find(|key| !is_local_origin(env, key)) {
        return Some(format!("{key} is not this computer"));
    }
    let mut allowed = env.get(ALLOWED_HOSTS).unwrap_or_default().split(',').map(str::trim);
    if allowed.any(|host| !host.is_empty() && !is_local_host(host)) {
        return Some(format!("{ALLOWED_HOSTS} has a host that is not this computer"));
    }
    if let Some(site) = brand.sites.iter().find(|site| !is_local_host(&site.host)) {
        let host = &site.host;
        return Some(format!("customer.json has the site {host}; give dev its own CUSTOMER_FILE"));
    }
    let is_exposed = env.get("HOST").is_some_and(|host| !is_local_host(host));
    is_exposed.then(|| "HOST lets other computers in".to_owned())
}
