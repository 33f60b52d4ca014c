//! `doctor`: makes every check that `serve` makes and more, and suggests a fix for each failure. It
//! works beside a running service, and creates no SQLite file.

use std::panic::AssertUnwindSafe;
use std::path::Path;

use anyhow::Context as _;
use futures_util::FutureExt;
use gangway_core::config::{Config, Env, Environment, Faults, Key};
use gangway_core::db::{Access, DatabaseUrl};
use gangway_core::{Clock, Random};
use gangway_web::{Check, Context, Output, Verdict};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::project::{self, Index};
use crate::service::plan::Plan;
use crate::settings::{self, DATABASE_URL, is_generated};
use crate::storage::{self, DocumentsConfig, StorageConfig, StoreUrl};
use crate::{Kernel, text};

const FINDING_WIDTH: usize = 64;

impl Kernel {
    pub(crate) async fn doctor(
        &self,
        env: Result<Env, Faults>,
        output: Output,
    ) -> anyhow::Result<()> {
        let project = self.cargo_project().or_else(project::root);
        let mut checks = project.as_deref().map(Index::examine_all).unwrap_or_default();
        let examined = match env {
            // A project that does not compile can still be examined, by another binary.
            Ok(env) if project.is_some() && !self.is_project && env.files().is_empty() => {
                checks.push(Check::skip("settings", "`cargo run -- doctor` checks them too."));
                Some(())
            }
            Ok(env) => self.examine(&env, &mut checks).await,
            Err(faults) => {
                checks.extend(self.failures(&faults));
                None
            }
        };
        if examined.is_none() {
            checks.push(Check::skip("the rest", "It depends on what has failed."));
        }
        output.text(as_text(&checks).trim_end())?;
        output.json(&as_json(&checks))?;
        let failures = checks.iter().filter(|it| has_failed(it)).count();
        anyhow::ensure!(failures == 0, "{failures} of {} checks failed", checks.len());
        Ok(())
    }

    /// Returns `None` if a failure prevented the remaining checks.
    async fn examine(&self, env: &Env, checks: &mut Vec<Check>) -> Option<()> {
        let mut config = Config::new(env.clone());
        let plan = self.read_plan(&mut config);
        let (mut of_files, former) =
            (examine_files(&config, &self.keys()), self.examine_former_settings(env));
        of_files.retain(|check| former.iter().all(|it| it.subject != check.subject));
        checks.extend(of_files.into_iter().chain(former));
        checks.extend(self.compare_with_siblings(env));
        let mut plan = config.finish(plan).map_err(|it| checks.extend(self.failures(&it))).ok()?;
        let names = text::list(plan.apps.iter().map(|app| app.name()));
        checks.push(Check::pass("settings", format!("Valid for {names}.")));
        checks.extend(examine_environment(env, &plan.storage));
        checks.push(port(plan.http.listen_on()).await);

        let store_keys = self.document_app().map(|(_, keys)| [keys.url, keys.mirror_url]);
        let failed = |why: String| {
            let key = store_keys.into_iter().flatten().find(|key| why.starts_with(key.name));
            let key = key.unwrap_or(DATABASE_URL.key).name;
            let remedy = format!("Correct {key}, or see that this user may open what it names.");
            Check::fail("database", why, remedy)
        };
        let is_on = |it: &&mut DocumentsConfig| plan.apps.iter().any(|app| app.name() == it.app);
        let documents = plan.storage.documents.as_mut().filter(is_on);
        let documents = documents.and_then(|it| examine_store(it, plan.storage.environment));
        let documents = documents.transpose();
        let documents = documents.map_err(|why| checks.push(failed(format!("{why:#}")))).ok()?;
        let stand_in = replace_missing_file(&mut plan.storage.url);
        let stand_in = stand_in.map_err(|why| checks.push(failed(format!("{why:#}")))).ok()?;
        let (sources, mut databases) = ((Clock::system(), Random::system()), Vec::new());
        let opened = plan.storage.open(&plan.apps, Access::Guest, sources, &mut databases).await;
        let examined = match opened {
            Ok(shared) => {
                let finding =
                    if stand_in.is_some() { "`serve` will create it." } else { "It opens." };
                checks.push(Check::pass("database", finding));
                checks.extend(documents.as_ref().map(|(check, _)| check.clone()));
                self.examine_apps(plan, env, &shared, checks).await
            }
            Err(fatal) => {
                checks.push(failed(fatal.to_string()));
                None
            }
        };
        storage::close(databases).await;
        examined
    }

    async fn examine_apps(
        &self,
        plan: Plan,
        env: &Env,
        shared: &Context,
        checks: &mut Vec<Check>,
    ) -> Option<()> {
        let before = checks.len();
        for app in &plan.apps {
            let check = app.clone().configure_check(&mut Config::new(env.clone()))?;
            let found =
                AssertUnwindSafe(check(storage::context_for(shared, &**app))).catch_unwind().await;
            let bug = |_| vec![Check::fail(app.name(), "Its checks panicked.", "Report the bug.")];
            checks.extend(found.unwrap_or_else(bug));
        }
        // An app's start would only repeat what its checks have found.
        if checks[before..].iter().any(has_failed) {
            return None;
        }
        checks.push(match plan.wire(shared, self.code_prefix).await {
            Ok(wired) => {
                let (parts, routes) =
                    (wired.manifest.components.len(), wired.manifest.routes.len());
                Check::pass(
                    "start-up",
                    format!("{parts} components and {routes} routes are valid."),
                )
            }
            Err(fatal) if fatal.stage() == "STARTUP" => {
                Check::fail("start-up", fatal, "Fix the app's code, or leave it out of APPS.")
            }
            Err(fatal) => {
                Check::fail("start-up", fatal, "Correct the setting that the error is about.")
            }
        });
        Some(())
    }

    fn failures(&self, faults: &Faults) -> Vec<Check> {
        let (keys, program) = (self.keys(), self.program.get_name());
        let names_a_key =
            |why: &str| why.split([' ', ',']).any(|it| keys.iter().any(|key| key.name == it));
        let remedy = |subject: &str, why: &str| match keys.iter().find(|key| key.name == subject) {
            _ if why.starts_with("is set twice") => "Delete one of the two lines.".to_owned(),
            // A new secret would invalidate what the old one has signed or hashed.
            Some(key) if is_generated(key) => {
                format!("Put back the one in use. If none is, empty it and run `{program} init`.")
            }
            Some(Key { about, .. }) if names_a_key(why) => {
                format!("Change it, or the other setting. {about}")
            }
            Some(Key { about, .. }) => format!("Give it one valid value. {about}"),
            None if ["--env-file", "BLURT_ENV_FILE"].contains(&subject) => {
                format!("Name a readable text file; `{program} init` writes one.")
            }
            None => "Correct it, and run this again.".to_owned(),
        };
        faults
            .iter()
            .map(|(subject, why)| Check::fail(subject, why, remedy(subject, why)))
            .collect()
    }
}

/// The line to print if an app's own document store opens, and the temporary folder that replaces
/// its SQLite file if that does not exist yet.
fn examine_store(
    documents: &mut DocumentsConfig,
    environment: Environment,
) -> Option<anyhow::Result<(Check, Option<TempDir>)>> {
    let (url, subject) = (documents.own.as_mut()?, format!("{} store", documents.app));
    let check = if url.is_emulated() && environment != Environment::Dev {
        let finding = format!("{}, which loses all data when it stops.", url.engine());
        Check::warn(subject, finding, "Unset FIRESTORE_EMULATOR_HOST.")
    } else {
        Check::pass(subject, url.engine())
    };
    let Some(mut database) = url.database().cloned() else { return Some(Ok((check, None))) };
    let stand_in = replace_missing_file(&mut database).context(documents.keys.url.name);
    *url = StoreUrl::Sql(database);
    Some(stand_in.map(|stand_in| (check, stand_in)))
}

/// Points `url` at a temporary file if its own file does not exist yet. Creating the real one now
/// might give it the wrong owner.
fn replace_missing_file(url: &mut DatabaseUrl) -> anyhow::Result<Option<TempDir>> {
    let Some(file) = url.file().filter(|file| !file.exists()) else { return Ok(None) };
    let folder = file.parent().unwrap_or(file);
    let stand_in = TempDir::new_in(folder)
        .map_err(|why| anyhow::anyhow!("cannot create {}: {}", file.display(), why.kind()))?;
    let text = format!("sqlite://{}", stand_in.path().join("trial.db").display());
    *url = text.parse().map_err(anyhow::Error::msg)?;
    Ok(Some(stand_in))
}

async fn port((host, port): (&str, u16)) -> Check {
    match TcpListener::bind((host, port)).await {
        Ok(_) => Check::pass("port", format!("{port} is free on {host}.")),
        Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => {
            let remedy = "Nothing, if that is this service. Otherwise choose another PORT.";
            Check::warn("port", format!("Something listens on {host}, port {port}."), remedy)
        }
        Err(error) => {
            let remedy = "Set HOST to an address of this computer, and PORT to 1024 or more.";
            Check::fail("port", format!("Cannot listen on {host}, port {port}: {error}"), remedy)
        }
    }
}

fn has_failed(check: &Check) -> bool {
    matches!(check.verdict, Verdict::Failure { .. })
}

/// The settings must already have been read from `config`, so that it knows which keys exist.
fn examine_files(config: &Config, keys: &[Key]) -> Vec<Check> {
    let env = config.env();
    let mut checks: Vec<_> = env.files().iter().map(|path| privacy(path, keys)).collect();
    for unknown in config.unknown_keys() {
        let remedy = unknown.meant.map(|meant| format!("Did you mean {meant}?"));
        let remedy = remedy.unwrap_or("Remove it, unless another program reads it.".to_owned());
        checks.push(Check::warn(unknown.name, "Unknown setting, so it is ignored.", remedy));
    }
    checks
}

fn examine_environment(
    env: &Env,
    StorageConfig { environment, brand, .. }: &StorageConfig,
) -> [Check; 2] {
    let environment = if *environment == Environment::Prod && settings::has_local_origin(env) {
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

fn as_text(checks: &[Check]) -> String {
    let mut rows = vec![["Result", "Check", "Finding"].map(String::from)];
    for Check { subject, finding, verdict, .. } in checks {
        let (result, remedy) = result_and_remedy(verdict);
        let mut lines = text::wrap(finding, FINDING_WIDTH).into_iter();
        rows.push([result.to_owned(), subject.clone(), lines.next().unwrap_or_default()]);
        let remedy = remedy.map(|remedy| text::wrap(&format!("Remedy: {remedy}"), FINDING_WIDTH));
        let lines = lines.chain(remedy.into_iter().flatten());
        rows.extend(lines.map(|line| [String::new(), String::new(), line]));
    }
    text::plain(&rows)
}

fn as_json(checks: &[Check]) -> Value {
    let row = |Check { subject, finding, verdict, .. }: &Check| {
        let (result, remedy) = result_and_remedy(verdict);
        let result = result.to_lowercase();
        json!({"check": subject, "result": result, "finding": finding, "remedy": remedy})
    };
    checks.iter().map(row).collect()
}

fn result_and_remedy(verdict: &Verdict) -> (&'static str, Option<&str>) {
    match verdict {
        Verdict::Pass => ("ok", None),
        Verdict::Skipped => ("skipped", None),
        Verdict::Warning { remedy } => ("warning", Some(remedy)),
        Verdict::Failure { remedy } => ("FAILED", Some(remedy)),
    }
}
