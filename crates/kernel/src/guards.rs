//! Keeps dev, stage and prod apart. Their files lie side by side as `dev.env`, `stage.env` and
//! `prod.env`, and the usual accident is a line, or a whole file, copied from one to another.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gangway_accounts::store;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment, Faults, Key, Source};
use gangway_core::db::DatabaseUrl;
use gangway_core::urls::is_local_host;
use url::Url;

use crate::keys::{ALLOWED_HOSTS, DATABASE_URL, PUBLIC_ORIGIN};
use crate::store::location::StoreUrl;

const SERVICE_ORIGINS: [&str; 3] = ["WEBAPP_ORIGIN", "ADMIN_ORIGIN", "API_ORIGIN"];

/// Records a fault for each way in which this environment reaches into another.
pub(crate) fn enforce(config: &mut Config, environment: Environment, keys: &[Key], brand: &Brand) {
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
    for (path, other) in counterparts(&env, environment) {
        let other = match other {
            Ok(other) => other,
            Err(_) if is_off_limits(&path) => continue,
            Err(faults) => {
                let why = format!("must be valid, to show that prod shares nothing ({faults})");
                config.fault(&path.display().to_string(), why);
                continue;
            }
        };
        let path = path.display();
        for key in shared_stores(&env, &other) {
            let why = format!("is the database of {path} too; prod must have one of its own");
            config.fault(key, why);
        }
        for key in shared_secrets(&env, &other, keys).filter(|key| is_generated(key)) {
            config.fault(key.name, format!("is the same in {path}; prod must have its own"));
        }
    }
}

/// The files beside this one that it must share nothing with: prod's, or for prod the other two.
pub(crate) fn counterparts(
    env: &Env,
    environment: Environment,
) -> Vec<(PathBuf, Result<Env, Faults>)> {
    let is_other = |path: &PathBuf| path.exists() && env.files().first() != Some(path);
    let paths = files_apart(env, environment).into_iter().filter(is_other);
    paths.map(|path| (path.clone(), Env::read_file(&path))).collect()
}

/// A user is often, and rightly, kept out of another environment's file.
pub(crate) fn is_off_limits(path: &Path) -> bool {
    File::open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

fn files_apart(env: &Env, environment: Environment) -> Vec<PathBuf> {
    let Some(file) = env.files().first() else { return Vec::new() };
    let file_of = |environment| file.with_file_name(format!("{environment}.env"));
    // With no APP_ENV, a `dev.env` runs as strictly as prod, but does not claim to be it.
    if env.get(Environment::KEY).is_none() && *file != file_of(Environment::Prod) {
        return Vec::new();
    }
    let is_prod = |environment| environment == Environment::Prod;
    let others = Environment::ALL.into_iter().filter(|&it| is_prod(it) != is_prod(environment));
    others.map(file_of).collect()
}

pub(crate) fn share_a_database(one: &Env, other: &Env) -> bool {
    !shared_stores(one, other).is_empty()
}

/// The keys of `one` that name a store which `other` uses too.
fn shared_stores(one: &Env, other: &Env) -> Vec<&'static str> {
    let [one, other] = [one, other].map(|env| {
        let mut config = Config::new(env.clone());
        let shared = DatabaseUrl::read(&mut config).map(StoreUrl::Sql);
        let of_accounts = [store::URL.name, store::MIRROR_URL.name];
        let of_accounts = of_accounts.map(|key| (key, StoreUrl::read(&mut config, key)));
        let stores = [(DATABASE_URL, shared)].into_iter().chain(of_accounts);
        stores.filter_map(|(key, url)| Some((key, url?))).collect::<Vec<_>>()
    });
    let is_shared = |url: &StoreUrl| other.iter().any(|(_, theirs)| theirs.is_same(url));
    one.iter().filter(|(_, url)| is_shared(url)).map(|(key, _)| *key).collect()
}

pub(crate) fn shared_secrets<'a>(
    one: &'a Env,
    other: &'a Env,
    keys: &'a [Key],
) -> impl Iterator<Item = &'a Key> {
    let is_shared =
        |key: &&Key| one.get(key.name).is_some_and(|it| other.get(key.name) == Some(it));
    keys.iter().filter(|key| key.is_secret).filter(is_shared)
}

pub(crate) fn is_generated(key: &Key) -> bool {
    matches!(key.source, Source::GeneratedPerFile | Source::GeneratedPerDatabase)
}

pub(crate) fn has_local_origin(env: &Env) -> bool {
    is_local_origin(env, PUBLIC_ORIGIN)
}

fn is_local_origin(env: &Env, key: &str) -> bool {
    let origin = env.get(key).and_then(|origin| Url::parse(origin).ok());
    origin.as_ref().and_then(Url::host_str).is_none_or(is_local)
}

fn sign_of_deployment(env: &Env, brand: &Brand) -> Option<String> {
    let mut origins = [PUBLIC_ORIGIN].into_iter().chain(SERVICE_ORIGINS);
    if let Some(key) = origins.find(|key| !is_local_origin(env, key)) {
        return Some(format!("{key} is not this computer"));
    }
    let mut allowed = env.get(ALLOWED_HOSTS).unwrap_or_default().split(',').map(str::trim);
    if allowed.any(|host| !host.is_empty() && !is_local(host)) {
        return Some(format!("{ALLOWED_HOSTS} has a host that is not this computer"));
    }
    if let Some(site) = brand.sites.iter().find(|site| !is_local(&site.host)) {
        let host = &site.host;
        return Some(format!("customer.json has the site {host}; give dev its own CUSTOMER_FILE"));
    }
    let is_exposed = env.get("HOST").is_some_and(|host| !is_local(host));
    is_exposed.then(|| "HOST lets other computers in".to_owned())
}

pub(crate) fn is_local(host: &str) -> bool {
    is_local_host(&host.to_ascii_lowercase())
}
