//! What `doctor` asks of the env files themselves. None of it stops `serve`.

use std::path::Path;

use gangway_core::config::{Config, Env, Environment, Key, Source};
use gangway_web::Check;

use crate::keys::DATABASE_URL;
use crate::plan::Ground;
use crate::{guards, init};

/// `config` must have been read from already, so that it knows which keys are real.
pub(super) fn examine(config: &Config, keys: &[Key]) -> Vec<Check> {
    let env = config.env();
    let mut checks: Vec<_> = env.files().iter().map(|path| privacy(path, keys)).collect();
    for unknown in config.unknown_keys() {
        let remedy = unknown.meant.map(|meant| format!("Did you mean {meant}?"));
        let remedy = remedy.unwrap_or("Remove it, unless another program reads it.".to_owned());
        checks.push(Check::warn(unknown.name, "No such setting, so it is ignored.", remedy));
    }
    for key in keys.iter().filter(|key| key.source == Source::GeneratedPerDatabase) {
        for path in init::disagreeing_on(key.name, env) {
            let finding = format!("{} uses the same database with another value.", path.display());
            let remedy = "Empty the value that no stored data depends on, then run `init`.";
            checks.push(Check::fail(key.name, finding, remedy));
        }
    }
    let environment = Environment::read(&mut Config::new(env.clone()));
    for (path, other) in guards::counterparts(env, environment) {
        let (is_off_limits, path) = (guards::is_off_limits(&path), path.display());
        if is_off_limits {
            let remedy = "Run `doctor` on that file, as a user who may read it.";
            checks.push(Check::warn("isolation", format!("Cannot compare with {path}."), remedy));
        }
        let Ok(other) = other else { continue };
        let shared: Vec<_> = guards::shared_secrets(env, &other, keys).collect();
        if shared.is_empty() && !guards::share_a_database(env, &other) {
            checks
                .push(Check::pass("isolation", format!("No database or secret is in {path} too.")));
        }
        // The guards have refused the other kinds.
        let given =
            shared.iter().filter(|key| !guards::is_generated(key) && key.name != DATABASE_URL);
        checks.extend(given.map(|key| {
            Check::warn(key.name, format!("It is the same in {path}."), "Give prod its own.")
        }));
    }
    checks
}

pub(super) fn examine_ground(env: &Env, Ground { environment, brand, .. }: &Ground) -> [Check; 2] {
    let environment = if *environment == Environment::Prod && guards::has_local_origin(env) {
        let remedy = "Set PUBLIC_ORIGIN to the site's address, or APP_ENV to dev.";
        Check::warn("environment", "prod, but PUBLIC_ORIGIN is this computer.", remedy)
    } else {
        Check::pass("environment", environment)
    };
    let brand = match &brand.file {
        Some(file) => format!("{}, from {}.", brand.name, file.display()),
        None => "None: there is no customer.json.".to_owned(),
    };
    [environment, Check::pass("brand", brand)]
}

fn privacy(path: &Path, keys: &[Key]) -> Check {
    let holds_secret =
        |env: Env| keys.iter().any(|key| key.is_secret && env.get(key.name).is_some());
    if is_public(path) && Env::read_file(path).is_ok_and(holds_secret) {
        let finding = format!("Every user here can read {}.", path.display());
        return Check::warn("env file", finding, format!("chmod 600 {}", path.display()));
    }
    Check::pass("env file", path.display())
}

#[cfg(unix)]
fn is_public(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;

    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o004 != 0)
}

#[cfg(not(unix))]
fn is_public(_: &Path) -> bool {
    false
}
