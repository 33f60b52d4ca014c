//! The other env files in the folder of this one. A common mistake is to copy a line, or a whole
//! file, between `dev.env`, `stage.env` and `prod.env`. `doctor` warns of that. It never stops a
//! start, since a service must not depend on a file that it does not use.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use gangway_core::config::{Config, Draft, Env, Environment, Source};
use gangway_core::db::DatabaseUrl;
use gangway_web::Check;

use crate::Kernel;
use crate::settings::{self, DATABASE_URL};
use crate::storage::StoreUrl;

/// Another env file that names the same database.
pub(super) struct SiblingFile {
    pub(super) path: PathBuf,
    pub(super) env: Env,
    pub(super) draft: Draft,
    pub(super) is_changed: bool,
}

impl fmt::Display for SiblingFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

impl Kernel {
    /// The lines of `doctor` about the files beside the one that `env` was read from.
    pub(super) fn compare_with_siblings(&self, env: &Env) -> Vec<Check> {
        let Some(own) = env.files().first() else { return Vec::new() };
        let (keys, mut checks) = (self.keys(), Vec::new());
        for sibling in self.siblings_on_database(own, env) {
            for key in keys.iter().filter(|key| key.source == Source::GeneratedPerDatabase) {
                if sibling.env.get(key.name).zip(env.get(key.name)).is_some_and(|(a, b)| a != b) {
                    let finding = format!("{sibling} uses the same database with another value.");
                    let remedy = "Empty the value that no stored data depends on, then run `init`.";
                    checks.push(Check::warn(key.name, finding, remedy));
                }
            }
        }
        let environment = Environment::read(&mut Config::new(env.clone()));
        for path in settings::files_apart(env, environment) {
            if path.exists() && path != *own {
                checks.extend(self.check_isolation(env, &path));
            }
        }
        checks
    }

    /// Warns of each database and secret that `env` shares with the file at `path`.
    fn check_isolation(&self, env: &Env, path: &Path) -> Vec<Check> {
        let (other, path) = (Env::read_file(path), path.display());
        let other = match other {
            Ok(other) => other,
            Err(faults) => {
                let remedy = "Run `doctor` on that file, as a user who may read it.";
                let finding = format!("Cannot compare with {path}: {faults}");
                return vec![Check::warn("isolation", finding, remedy)];
            }
        };
        let stores = self.shared_stores(env, &other);
        let is_shared = |key: &&str| env.get(key).is_some_and(|it| other.get(key) == Some(it));
        let secrets = self.keys().into_iter().filter(|key| key.is_secret).map(|key| key.name);
        let secrets = secrets.filter(is_shared).filter(|key| !stores.contains(key));
        let findings =
            (stores.iter().map(|key| (*key, format!("It is the database of {path} too."))))
                .chain(secrets.map(|key| (key, format!("It is the same in {path}."))));
        let warn = |(key, finding)| Check::warn(key, finding, "Give prod its own.");
        let mut checks: Vec<_> = findings.map(warn).collect();
        if checks.is_empty() {
            checks
                .push(Check::pass("isolation", format!("No database or secret is in {path} too.")));
        }
        checks
    }

    /// The readable `*.env` files beside `path` that name a database of `env`, in order of name.
    pub(super) fn siblings_on_database(&self, path: &Path, env: &Env) -> Vec<SiblingFile> {
        let entries = fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|it| path.with_file_name(it.file_name())).collect();
        paths.retain(|it| {
            it != path && it.extension().is_some_and(|it| it == "env") && it.is_file()
        });
        paths.sort();
        let read = |path: PathBuf| {
            let draft = Draft::read(&path).ok()??;
            Some(SiblingFile { env: draft.env().ok()?, path, draft, is_changed: false })
        };
        let siblings = paths.into_iter().filter_map(read);
        siblings.filter(|it| !self.shared_stores(env, &it.env).is_empty()).collect()
    }

    /// The settings of `one` that name a store which `other` uses too.
    fn shared_stores(&self, one: &Env, other: &Env) -> Vec<&'static str> {
        let [one, other] = [one, other].map(|env| {
            let mut config = Config::new(env.clone());
            let shared = (DATABASE_URL.key.name, DatabaseUrl::read(&mut config).map(StoreUrl::Sql));
            let keys = self.document_app().into_iter().flat_map(|(_, it)| [it.url, it.mirror_url]);
            let of_documents = keys.map(|key| (key.name, StoreUrl::read(&mut config, key.name)));
            let stores = [shared].into_iter().chain(of_documents);
            stores.filter_map(|(key, url)| Some((key, url?))).collect::<Vec<_>>()
        });
        let is_shared = |url: &StoreUrl| other.iter().any(|(_, theirs)| theirs.is_same(url));
        one.iter().filter(|(_, url)| is_shared(url)).map(|(key, _)| *key).collect()
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}
