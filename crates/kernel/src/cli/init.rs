//! `init`: writes an env file, or completes one. An existing secret is kept unless `--rotate`
//! replaces it. A file is private from its first byte, and is never seen half written.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use gangway_core::config::{Config, Draft, Env, Environment, Key, Source};
use gangway_core::crypto::{ROTATED_SECRETS, fingerprint};
use gangway_core::db::DatabaseUrl;
use gangway_core::{Random, file};
use tempfile::NamedTempFile;

use super::siblings::{SiblingFile, folder_of};
use crate::Kernel;
use crate::settings::{
    ALLOWED_HOSTS, APPS, DATABASE_URL, ORDER_STORE_FILE, PUBLIC_ORIGIN, has_local_origin,
    is_generated,
};
use crate::text::wrap;

const ENV_FILE: file::Kind =
    file::Kind { name: "an env file", is_private: true, recognizes: |it| Draft::read(it).is_ok() };

/// Write a commented env file with fresh secrets, or fill the gaps in one
#[derive(Default, clap::Parser)]
pub(crate) struct Arguments {
    /// The file to write [default: env/ENV.env]
    #[arg(long, value_name = "FILE")]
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
    /// Take settings from the env file of a program that this one replaces; may be repeated
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Replace these secrets; with no KEY, all that no stored data depends on
    #[arg(long, value_name = "KEY", num_args = 0..)]
    rotate: Option<Vec<String>>,
}

/// A group of settings, under its title.
type Section = (String, Vec<Key>);

impl Kernel {
    pub(crate) fn init(&self, arguments: &Arguments) -> Result<()> {
        let usual = format!("env/{}.env", arguments.environment.unwrap_or_default());
        let path = arguments.env_file.clone().or_else(Env::named_file).unwrap_or(usual.into());
        print!("{}", self.complete_file(&path, arguments)?);
        Ok(())
    }

    /// Does what `init --env-file <path>` does, and prints nothing.
    ///
    /// # Errors
    /// If the file is malformed or cannot be written, or if it disagrees on a secret with another
    /// file that uses the same database.
    pub fn write_env_file(&self, path: &Path) -> Result<()> {
        self.complete_file(path, &Arguments::default()).map(drop)
    }

    /// Returns what to tell the operator.
    fn complete_file(&self, path: &Path, arguments: &Arguments) -> Result<String> {
        let former = self.translate(&arguments.from)?;
        file::regular_or_absent(path).with_context(|| format!("cannot use {}", path.display()))?;
        let _lock = lock_folder_of(path)?;
        let earlier = Draft::read(path)?;
        let before = earlier.as_ref().map(Draft::text);
        let mut draft = earlier.unwrap_or_default();

        let found =
            if before.is_some() { draft.env()? } else { Env::from_iter(self.presets.clone()) };
        let given = former.laid_under(arguments.laid_over(found, before.is_none(), path)?);
        let mut config = Config::new(given.clone());
        let apps = self.chosen_apps(&mut config);
        config.optional::<DatabaseUrl>(DATABASE_URL.key.name);
        config.finish(Some(()))?;
        let of_apps = apps.iter().map(|app| (app.name().to_owned(), app.described_keys()));
        let sections: Vec<Section> =
            [("service".to_owned(), self.kernel_keys())].into_iter().chain(of_apps).collect();
        let keys = complete(&mut draft, &sections, &given)?;

        let secrets: Vec<_> = keys.iter().copied().filter(is_generated).collect();
        let mut siblings = self.siblings_on_database(path, &given);
        let report = arguments.fill(&mut draft, &secrets, &mut siblings)?;
        let is_changed = before.as_ref() != Some(&draft.text());
        if is_changed {
            write(path, &draft)?;
        }
        for sibling in siblings.iter().filter(|sibling| sibling.is_changed) {
            write(&sibling.path, &sibling.draft)?;
        }

        let verb = if is_changed { "Wrote" } else { "Nothing to change in" };
        let next = former.report() + &self.what_is_next(path, &draft.env()?, &keys);
        Ok(format!("{verb} {}\n{}\n{next}", path.display(), crate::text::plain(&report)))
    }

    fn what_is_next(&self, path: &Path, env: &Env, keys: &[Key]) -> String {
        let list = |title: &str, is_listed: &dyn Fn(&Key) -> bool| {
            let names = keys.iter().filter(|key| is_listed(key));
            let lines: String = names.map(|key| format!("  {}\n", key.name)).collect();
            if lines.is_empty() { lines } else { format!("{title}:\n{lines}\n") }
        };
        format!(
            "{}{}Check it with: {} doctor --env-file {}\n",
            list("Fill in by hand", &|key| is_missing(key, env)),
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
            env =
                env.with(DATABASE_URL.key.name, store).with(PUBLIC_ORIGIN, "http://localhost:4000");
        }
        for (key, value) in [
            (Environment::KEY, environment.map(Environment::as_str)),
            (APPS.key.name, self.apps.as_deref()),
            (DATABASE_URL.key.name, self.database.as_deref()),
        ] {
            let Some(value) = value else { continue };
            let is_writable = !value.contains(char::is_control) && !value.contains('"');
            ensure!(is_writable, "{key} cannot hold a double quote or a control character");
            let is_free = env.get(key).is_none_or(|old| old == value);
            ensure!(is_free, "{} has another value for {key}. Edit it by hand", path.display());
            env = env.with(key, value);
        }
        Ok(env)
    }

    /// Keeps, copies or generates each secret. Returns a row of the report for each.
    fn fill(
        &self,
        draft: &mut Draft,
        secrets: &[Key],
        siblings: &mut [SiblingFile],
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
            let siblings = if is_stored { &mut *siblings } else { &mut [] };
            let fresh = const_hex::encode(random.bytes::<32>());
            let (value, outcome) = match (env.get(name), agreed(name, &env, siblings)) {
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
            if is_rotated && is_stored {
                note_rotation(draft, name, &value)?;
                siblings
                    .iter_mut()
                    .try_for_each(|it| note_rotation(&mut it.draft, name, &value))?;
            }
            if env.get(name) != Some(&value) {
                draft.set(name, &value)?;
            }
            report.push([String::new(), name.to_owned(), outcome]);
            for sibling in siblings.iter_mut().filter(|it| it.env.get(name) != Some(&value)) {
                sibling.draft.set(name, &value)?;
                sibling.is_changed = true;
                report.push([String::new(), name.to_owned(), format!("copied to {sibling}")]);
            }
        }
        Ok(report)
    }
}

/// Lets the service start with `secret`, though its database was made with another.
fn note_rotation(draft: &mut Draft, name: &str, secret: &str) -> Result<()> {
    let (env, key) = (draft.env()?, ROTATED_SECRETS.key.name);
    // The note on another secret stays, since the service may not have started with that one yet.
    let others =
        env.iter().filter(|(other, _)| *other != name).map(|(_, value)| fingerprint(value));
    let noted = others.filter(|other| env.get(key).is_some_and(|noted| noted.contains(other)));
    draft.set(key, &Vec::from_iter(noted.chain([fingerprint(secret)])).join(","))?;
    Ok(())
}

/// The value of `key` in the sibling files, and one file that has it. Fails if they disagree.
fn agreed(key: &str, own: &Env, siblings: &[SiblingFile]) -> Result<Option<(String, String)>> {
    let mut held = siblings.iter().filter_map(|sibling| Some((sibling.env.get(key)?, sibling)));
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

const PREFACE: &str = "This file holds secrets: keep it private, and out of version control. A \
    setting that is commented out shows its default. The process's environment overrides any line.";

/// Writes every setting into a new file, or the missing required ones into an existing file.
/// Returns the keys, without repeats.
fn complete(draft: &mut Draft, sections: &[Section], given: &Env) -> Result<Vec<Key>> {
    let (is_new, earlier) = (draft.text().is_empty(), draft.env().unwrap_or_default());
    let mut written: Vec<Key> = Vec::new();
    if is_new {
        comment(draft, PREFACE);
    }
    for (title, keys) in sections {
        if is_new && !keys.is_empty() {
            draft.push(format!("\n# {:-<78}", format!("---- {title} ")));
        }
        for key in keys {
            if written.iter().any(|other| other.name == key.name) {
                continue;
            }
            written.push(*key);
            let value = given.get(key.name);
            let is_needed = value.is_some() || is_generated(key) || is_missing(key, given);
            if !draft.has(key.name) && (is_new || is_needed) {
                introduce(draft, key, is_needed);
            }
            if let Some(value) = value.filter(|_| earlier.get(key.name).is_none()) {
                draft.set(key.name, value)?;
            }
        }
    }
    Ok(written)
}

fn is_missing(key: &Key, env: &Env) -> bool {
    let is_replaced = *key == DATABASE_URL.key && env.get(ORDER_STORE_FILE.key.name).is_some();
    let is_required =
        key.source == Source::Required || (key.name == ALLOWED_HOSTS && is_public(env));
    is_required && env.get(key.name).is_none() && !is_replaced
}

/// Whether the site is, or is likely to be, on a host that the default `ALLOWED_HOSTS` lacks.
fn is_public(env: &Env) -> bool {
    match env.get(PUBLIC_ORIGIN) {
        Some(_) => !has_local_origin(env),
        None => Environment::read(&mut Config::new(env.clone())) != Environment::Dev,
    }
}

fn introduce(draft: &mut Draft, Key { name, about, source, .. }: &Key, is_needed: bool) {
    draft.push("");
    let required = if *source == Source::Required { "Required. " } else { "" };
    comment(draft, &format!("{required}{about}"));
    draft.push(match source {
        Source::Optional(default) if !is_needed => format!("#{name}={default}"),
        _ => format!("{name}="),
    });
}

fn comment(draft: &mut Draft, text: &str) {
    wrap(text, 78).into_iter().for_each(|line| draft.push(format!("# {line}")));
}

const LOCK: &str = ".init.lock";

/// Creates and locks the folder. Two runs at once would generate two peppers for one database.
fn lock_folder_of(path: &Path) -> Result<NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    match tempfile::Builder::new().prefix(LOCK).rand_bytes(0).tempfile_in(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => anyhow::bail!(
            "another `init` is running in this folder. If none is, remove {}",
            folder.join(LOCK).display()
        ),
        lock => lock.with_context(|| format!("cannot write in {}", folder.display())),
    }
}

fn write(path: &Path, draft: &Draft) -> Result<()> {
    ENV_FILE.write(path, draft.text()).with_context(|| format!("cannot write {}", path.display()))
}
