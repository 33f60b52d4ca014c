//! The command line. A failure ends the process with status 1: `serve` logs one `FATAL` record, and
//! any other command prints a plain message. A usage error prints clap's help, with status 2.

mod doctor;
mod former;
mod init;
mod manifest;
pub(crate) mod moving;
mod siblings;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Args, CommandFactory, FromArgMatches, Subcommand, value_parser};
use gangway_core::config::{Config, Env, Faults, Service};
use gangway_core::log::Logging;
use gangway_core::{Clock, Random};
use gangway_web::{Fatal, Output};

use crate::apps::AnyApp;
use crate::built_in::store;
use crate::project::{self, DEV_ENV_FILE};
use crate::{Kernel, Launch, stop_signal, storage, text};

const ENV_FILE: &str = "env-file";
const SERVICES: &str = "services";

/// The commands that look at the service that `serve` would run, and print what they find.
const REPORTS: [(&str, &str); 3] = [
    ("doctor", "Check the settings and all that they name, with a remedy for each failure"),
    ("routes", "List the routes that `serve` would answer, with their gates"),
    ("manifest", "Print the boot manifest as Markdown"),
];

impl Kernel {
    /// Runs the subcommand that the process's arguments name. Return its result from `main`.
    #[must_use]
    pub fn run(mut self) -> ExitCode {
        let (project, mut words) = (self.cargo_project(), Vec::from_iter(std::env::args_os()));
        if project.is_some() && words.len() == 1 {
            words.push("serve".into());
        }
        let (name, arguments) = self
            .command_line()
            .get_matches_from(words)
            .remove_subcommand()
            .expect("clap requires a subcommand");
        let own = self.commands.iter().position(|own| own.definition.get_name() == name);
        let env = if own.is_some() || name == "init" {
            Ok(logging_env())
        } else {
            load(&arguments, project.map(|root| root.join(DEV_ENV_FILE)))
        };
        let mut config = Config::new(env.clone().unwrap_or_else(|_| logging_env()));
        let logging = Logging::read(&mut config, Clock::system());
        if Output::is_json_in(&arguments) || REPORTS.iter().any(|(report, _)| *report == name) {
            logging.install_quietly();
        } else {
            logging.install();
        }
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "A bug caused a panic")));

        let prefix = self.code_prefix;
        let outcome = block_on(async {
            // A release build never names the stand-ins, so the linker leaves them out.
            #[cfg(dev_profile)]
            let (env, _stand_ins) = match env {
                Ok(env) if self.is_project => match project::Providers::start_for(&env).await? {
                    Some(providers) => (Ok(providers.complete(env)), Some(providers)),
                    None => (Ok(env), None),
                },
                env => (env, None),
            };
            let output = || Output::from_arg_matches(&arguments);
            match (own, &*name, env) {
                (Some(index), ..) => (self.commands.swap_remove(index).run)(arguments).await,
                (_, name, _) if self.is_foreign_to_project(name, &arguments) => anyhow::bail!(
                    "this folder is a project, with settings and tables of its own. Run \
                     `cargo run -- {name} …` here, or run this from another folder"
                ),
                (_, "init", _) => self.init(&FromArgMatches::from_arg_matches(&arguments)?),
                (_, "doctor", env) => self.doctor(env, output()?).await,
                (.., Err(faults)) => Err(Fatal::config(faults).into()),
                (_, "serve", Ok(env)) => self.serve(env, &logging).await,
                (_, "routes", Ok(env)) => self.show_routes(env, output()?).await,
                (_, "manifest", Ok(env)) => self.show_manifest(env, output()?).await,
                (_, "store", _) if is_move(&arguments) => {
                    self.move_store(moving::Action::from_arg_matches(&arguments)?, config).await
                }
                (.., Ok(env)) => self.run_app_command(&name, arguments, env).await,
            }
        });
        let Err(error) = outcome else { return ExitCode::SUCCESS };
        if name == "serve" {
            let stage = error.downcast_ref().map_or("RUNTIME", Fatal::stage);
            logging.fatal(&format!("{prefix}-{stage}"), &format!("{error:#}"));
        } else {
            eprintln!("error: {}", format!("{error:#}").replace(char::is_control, " "));
        }
        ExitCode::FAILURE
    }

    /// Whether a binary other than the project's own was run inside a project. It does not know the
    /// project's settings, so it can only check the generated files.
    fn is_foreign_to_project(&self, command: &str, arguments: &ArgMatches) -> bool {
        let reads_settings = || command != "doctor" || arguments.contains_id(ENV_FILE);
        !self.is_project && project::root().is_some() && reads_settings()
    }

    /// Every command and flag, for making completions or man pages.
    pub fn command_line(&self) -> clap::Command {
        let env_file = Arg::new(ENV_FILE)
            .long(ENV_FILE)
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .global(true)
            .help(if self.documents_node_names {
                "Read settings from this file, in place of the one that BLURT_ENV_FILE names"
            } else {
                "Read settings from this file"
            });
        let services = Arg::new(SERVICES)
            .long(SERVICES)
            .value_name("LIST")
            .value_delimiter(',')
            .value_parser(str::parse::<Service>)
            .help("Only these of website, webapp, admin and api, each with its overlay file");
        let serve = clap::Command::new("serve").about("Run the service");
        let reports = REPORTS
            .map(|(name, about)| Output::augment_args(clap::Command::new(name)).about(about));
        let of_service = [serve].into_iter().chain(reports).map(|command| command.arg(&services));
        let of_apps = self.all_apps().into_iter().flat_map(|app| app.command_definitions());
        self.program
            .clone()
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommand(init::Arguments::command().name("init"))
            .subcommands(of_service.chain(of_apps).map(|command| command.arg(&env_file)))
            .mut_subcommand("store", moving::Action::augment_subcommands)
            .subcommands(self.commands.iter().map(|own| &own.definition))
    }

    async fn serve(self, env: Env, logging: &Logging) -> anyhow::Result<()> {
        let mut signal = std::pin::pin!(stop_signal().map_err(Fatal::startup)?);
        let title = self.title();
        let running = tokio::select! {
            running = self.start(Launch::new(env)) => running?,
            () = &mut signal => return Ok(()),
        };
        if io::stdout().is_terminal() && !logging.is_json() {
            println!(
                "{}",
                manifest::dashboard(&title, running.manifest(), running.public_origin())
            );
        }
        running.until(signal).await
    }

    async fn show_routes(&self, env: Env, output: Output) -> anyhow::Result<()> {
        let manifest = self.plan(env)?.manifest(self.code_prefix).await?;
        output.text(manifest::routes(&manifest).trim_end())?;
        Ok(output.json(&manifest::routes_json(&manifest))?)
    }

    async fn show_manifest(&self, env: Env, output: Output) -> anyhow::Result<()> {
        let manifest = self.plan(env)?.manifest(self.code_prefix).await?;
        output.text(manifest::markdown(&self.title(), &manifest).trim_end())?;
        Ok(output.json(&manifest::manifest_json(&self.title(), &manifest))?)
    }

    fn title(&self) -> String {
        self.program.render_version().trim().to_owned()
    }

    async fn run_app_command(
        &self,
        name: &str,
        arguments: ArgMatches,
        env: Env,
    ) -> anyhow::Result<()> {
        let mut config = Config::new(env);
        Logging::read(&mut config, Clock::system());
        let offers = |app: &Arc<dyn AnyApp>| {
            app.command_definitions().iter().any(|command| command.get_name() == name)
        };
        let app = self.all_apps().into_iter().find(offers).expect("clap knows only these");
        // An app's command works while the app is off. A built-in one concerns those that are on.
        let is_built_in = !self.apps.iter().any(|other| Arc::ptr_eq(other, &app));
        let apps = if is_built_in { self.chosen_apps(&mut config) } else { vec![app.clone()] };
        let storage = self.read_storage(&mut config);
        let command = app.configure_command(name, arguments, &mut config);
        let (storage, (access, command)) =
            config.finish(storage.zip(command)).map_err(Fatal::config)?;

        let (sources, mut databases) = ((Clock::system(), Random::system()), Vec::new());
        let outcome = async {
            let shared = storage.open(&apps, access, sources, &mut databases).await?;
            if !["store", "ledger"].contains(&name) {
                store::refuse_if_moving(&shared).await.map_err(Fatal::preflight)?;
            }
            command(storage::context_for(&shared, &*app)).await
        }
        .await;
        storage::close(databases).await;
        outcome
    }
}

fn is_move(arguments: &ArgMatches) -> bool {
    arguments.subcommand_name().is_some_and(moving::Action::has_subcommand)
}

/// Loads the settings, with the overlays of the services that `--services` or `SERVICES` selects.
/// `usual` is the env file to read if none is named.
fn load(arguments: &ArgMatches, usual: Option<PathBuf>) -> Result<Env, Faults> {
    let mut file = arguments.get_one::<PathBuf>(ENV_FILE).map(PathBuf::as_path);
    let mut base = Env::load(file)?;
    if base.files().is_empty() && usual.is_some() {
        file = usual.as_deref();
        base = Env::load(file)?;
    }
    let services: Vec<Service> = match arguments.try_get_many(SERVICES) {
        Ok(Some(flagged)) => flagged.copied().collect(),
        _ => Config::new(base.clone()).list("SERVICES", ""),
    };
    if services.is_empty() {
        return Ok(base);
    }
    let env = Env::load_for(file, &services)?;
    let is_flagged = arguments.try_contains_id(SERVICES).unwrap_or(false);
    Ok(if is_flagged { env.with("SERVICES", text::list(services)) } else { env })
}

/// The logging settings in the process's environment, for when no env file is read.
fn logging_env() -> Env {
    Env::of_process().iter().filter(|(key, _)| ["LOG_LEVEL", "LOG_FORMAT"].contains(key)).collect()
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new().map_err(Fatal::startup)?;
    let outcome = runtime.block_on(work);
    // A plain drop would wait for a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}
