//! Keeps dev, stage and prod apart. Their files lie side by side as `dev.env`, `stage.env` and
//! `prod.env`, and the usual accident is a line, or a whole file, copied from one to another.

use std::net::IpAddr;
use std::path::PathBuf;

use gangway_core::config::{Config, Env, Environment, Faults, Key, Source};
use gangway_core::db::DatabaseUrl;
use url::Url;

use crate::keys::{DATABASE_URL, PUBLIC_ORIGIN};

/// Records a fault for each way in which this environment reaches into another.
pub(crate) fn enforce(config: &mut Config, environment: Environment, keys: &[Key]) {
    let env = config.env().clone();
    if environment == Environment::Dev
        && let Some(sign) = sign_of_deployment(config)
    {
        let why = format!("is dev, which shows visitors the causes of errors, but {sign}");
        config.fault(Environment::KEY, why);
    }
    // A file that cannot be read is often one that this user is rightly kept out of.
    for (path, other) in counterparts(&env, environment) {
        let (Ok(other), path) = (other, path.display()) else { continue };
        if share_a_database(&env, &other) {
            let why = format!("is the database of {path} too; prod must have one of its own");
            config.fault(DATABASE_URL, why);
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
    let Some(file) = env.files().first() else { return Vec::new() };
    let file_of = |environment| file.with_file_name(format!("{environment}.env"));
    // With no APP_ENV, a `dev.env` runs as strictly as prod, but does not claim to be it.
    if env.get(Environment::KEY).is_none() && *file != file_of(Environment::Prod) {
        return Vec::new();
    }
    let is_prod = |environment| environment == Environment::Prod;
    let others = Environment::ALL.into_iter().filter(|&it| is_prod(it) != is_prod(environment));
    let paths = others.map(file_of).filter(|path| path.exists());
    paths.map(|path| (path.clone(), Env::read_file(&path))).collect()
}

pub(crate) fn share_a_database(one: &Env, other: &Env) -> bool {
    let [one, other] = [one, other].map(|env| DatabaseUrl::read(&mut Config::new(env.clone())));
    one.zip(other).is_some_and(|(one, other)| one.is_same_database(&other))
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
    let origin = env.get(PUBLIC_ORIGIN).and_then(|origin| Url::parse(origin).ok());
    origin.as_ref().and_then(Url::host_str).is_none_or(is_local)
}

fn sign_of_deployment(config: &Config) -> Option<&'static str> {
    if !has_local_origin(config.env()) {
        return Some("PUBLIC_ORIGIN is not this computer");
    }
    let is_exposed = config.env().get("HOST").is_some_and(|host| !is_local(host));
    is_exposed.then_some("HOST lets other computers in")
}

fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || host.ends_with(".localhost") || address.is_ok_and(|ip| ip.is_loopback())
}
