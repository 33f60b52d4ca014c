//! `init`: writes an env file, or completes one. A secret that is there stays, unless it is rotated
//! by name or with all the others that no stored data depends on.

mod files;
mod template;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use gangway_core::Random;
use gangway_core::config::{Config, Draft, Env, Environment, Key, Source};
use gangway_core::db::DatabaseUrl;

use crate::Kernel;
use crate::guards::is_generated;
use crate::keys::{DATABASE_URL, OF_THE_KERNEL, PUBLIC_ORIGIN};

/// Write a commented env file with fresh secrets, or fill the gaps in one
#[derive(Default, clap::Parser)]
pub(crate) struct Arguments {
    /// The file to write [default: env/ENV.env]
    #[arg(long, value_name = "FILE", env = "BLURT_ENV_FILE", hide_env_values = true)]
    env_file: Option<PathBuf>,
    /// dev, stage or prod [default: the one in the file's name, or else prod]
    #[arg(long = "env", value_name = "ENV")]
    environment: Option<Environment>,
    /// The apps that will run, comma-separated
    #[arg(long)]
    apps: Option<String>,
    /// The database: sqlite:///absolute/path.db or postgres://…
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Replace these secrets; with no KEY, all that no stored data depends on
    #[arg(long, value_name = "KEY", num_args = 0..)]
    rotate: Option<Vec<String>>,
}

/// A group of settings, under its title.
type Section = (String, Vec<Key>);

impl Kernel {
    pub(crate) fn init(&self, arguments: &Arguments) -> Result<()> {
        let usual = format!("env/{}.env", arguments.environment.unwrap_or_default());
        let path = arguments.env_file.clone().unwrap_or(usual.into());
        print!("{}", self.complete_file(&path, arguments)?);
        Ok(())
    }

    /// Does what `init --env-file <path>` does, and prints nothing.
    pub fn write_env_file(&self, path: &Path) -> Result<()> {
        self.complete_file(path, &Arguments::default()).map(drop)
    }

    /// Returns what to tell the operator.
    fn complete_file(&self, path: &Path, arguments: &Arguments) -> Result<String> {
        let _lock = files::lock_folder_of(path)?;
        let earlier = Draft::read(path)?;
        let before = earlier.as_ref().map(Draft::text);
        let mut draft = earlier.unwrap_or_default();

        let found =
            if before.is_some() { draft.env()? } else { Env::from_iter(self.presets.clone()) };
        let given = arguments.laid_over(found, before.is_none(), path)?;
        let mut config = Config::new(given.clone());
        let apps = self.chosen_apps(&mut config);
        config.optional::<DatabaseUrl>(DATABASE_URL);
        config.finish(Some(()))?;
        let of_apps = apps.iter().map(|app| (app.name().to_owned(), app.described_keys()));
        let sections: Vec<Section> =
            [("service".to_owned(), OF_THE_KERNEL.to_vec())].into_iter().chain(of_apps).collect();
        let keys = template::complete(&mut draft, &sections, &given);

        let secrets: Vec<_> = keys.iter().copied().filter(is_generated).collect();
        let mut partners = files::sharing_a_database(path, &given);
        let report = arguments.fill(&mut draft, &secrets, &mut partners)?;
        let is_changed = before.as_ref() != Some(&draft.text());
        if is_changed {
            files::write(path, &draft)?;
        }
        for partner in partners.iter().filter(|partner| partner.is_changed) {
            files::write(&partner.path, &partner.draft)?;
        }

        let verb = if is_changed { "Wrote" } else { "Nothing to change in" };
        let next = self.what_is_next(path, &draft.env()?, &keys);
        Ok(format!("{verb} {}\n{}\n{next}", path.display(), crate::table::plain(&report)))
    }

    fn what_is_next(&self, path: &Path, env: &Env, keys: &[Key]) -> String {
        let list = |title: &str, is_listed: &dyn Fn(&Key) -> bool| {
            let names = keys.iter().filter(|key| is_listed(key));
            let lines: String = names.map(|key| format!("  {}\n", key.name)).collect();
            if lines.is_empty() { lines } else { format!("{title}:\n{lines}\n") }
        };
        format!(
            "{}{}Check it with: {} doctor --env-file {}\n",
            list("Fill in by hand", &|key| template::is_missing(key, env)),
            list("Look over the default of", &|key| key.needs_review
                && env.get(key.name).is_none()),
            self.program.get_name(),
            path.display(),
        )
    }
}

impl Arguments {
    /// The file's settings, with those that the arguments give.
    fn laid_over(&self, mut env: Env, is_new: bool, path: &Path) -> Result<Env> {
        let named = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        let environment = self.environment.or(is_new.then(|| named.unwrap_or_default()));
        if environment == Some(Environment::Dev) && is_new {
            let store = std::path::absolute(path.with_extension("db"))?;
            let store = self.database.clone().unwrap_or(format!("sqlite://{}", store.display()));
            env = env.with(DATABASE_URL, store).with(PUBLIC_ORIGIN, "http://localhost:4000");
        }
        for (key, value) in [
            (Environment::KEY, environment.map(Environment::as_str)),
            ("APPS", self.apps.as_deref()),
            (DATABASE_URL, self.database.as_deref()),
        ] {
            let Some(value) = value else { continue };
            let is_writable = !value.contains(char::is_control) && !value.contains('"');
            ensure!(is_writable, "{key} cannot hold a double quote or a control character");
            let is_free = env.get(key).is_none_or(|old| old == value);
            ensure!(is_free, "{} already sets {key} otherwise; edit it by hand", path.display());
            env = env.with(key, value);
        }
        Ok(env)
    }

    /// Gives each secret its value, and says what became of it.
    fn fill(
        &self,
        draft: &mut Draft,
        secrets: &[Key],
        partners: &mut [files::Partner],
    ) -> Result<Vec<[String; 3]>> {
        let names: Vec<_> = secrets.iter().map(|key| key.name).collect();
        if let Some(name) =
            self.rotate.iter().flatten().find(|name| !names.contains(&name.as_str()))
        {
            bail!("--rotate {name}: the secrets that can be made are {}", names.join(", "));
        }
        let (env, random, mut report) = (draft.env()?, Random::system(), Vec::new());
        for &Key { name, source, .. } in secrets {
            let is_stored = source == Source::GeneratedPerDatabase;
            let is_rotated = self.rotate.as_ref().is_some_and(|names| {
                names.iter().any(|named| named == name) || (names.is_empty() && !is_stored)
            });
            let partners = if is_stored { &mut *partners } else { &mut [] };
            let fresh = hex::encode(random.bytes::<32>());
            let (value, outcome) = match (env.get(name), agreed(name, &env, partners)) {
                _ if is_rotated => (fresh, "rotated".to_owned()),
                (_, Err(disagreement)) => return Err(disagreement),
                (Some(old), _) if self.rotate.is_some() && is_stored => (
                    old.to_owned(),
                    "kept, since stored data depends on it; name it to rotate it".into(),
                ),
                (Some(old), _) => (old.to_owned(), "kept".to_owned()),
                (None, Ok(Some((value, from)))) => (value, format!("copied from {from}")),
                (None, Ok(None)) => (fresh, "generated".to_owned()),
            };
            if env.get(name) != Some(&value) {
                draft.set(name, &value);
            }
            report.push([String::new(), name.to_owned(), outcome]);
            for partner in partners.iter_mut().filter(|it| it.env.get(name) != Some(&value)) {
                partner.draft.set(name, &value);
                partner.is_changed = true;
                report.push([String::new(), name.to_owned(), format!("copied to {partner}")]);
            }
        }
        Ok(report)
    }
}

/// The value that the files on this database give `key`, and one of them that does.
fn agreed(key: &str, own: &Env, partners: &[files::Partner]) -> Result<Option<(String, String)>> {
    let mut held = partners.iter().filter_map(|partner| Some((partner.env.get(key)?, partner)));
    let Some(first) = held.clone().next() else { return Ok(None) };
    let expected = own.get(key).unwrap_or(first.0);
    match held.find(|(value, _)| *value != expected) {
        Some((_, other)) => bail!(
            "{other} uses the same database with another {key}. Empty the value that no stored \
             data depends on and run this again, or replace all with --rotate {key}"
        ),
        None => Ok(Some((first.0.to_owned(), first.1.to_string()))),
    }
}

/// The files beside `env`'s own that use its database with another value of `key`.
pub(crate) fn disagreeing_on(key: &str, env: &Env) -> Vec<PathBuf> {
    let partners = env.files().first().map(|path| files::sharing_a_database(path, env));
    let differs = |other: &Env| other.get(key).zip(env.get(key)).is_some_and(|(a, b)| a != b);
    partners.into_iter().flatten().filter(|it| differs(&it.env)).map(|it| it.path).collect()
}
