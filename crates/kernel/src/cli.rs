//! The command line. Whatever fails, the process ends with one fatal record and status 1; a usage
//! error ends with clap's help and status 2.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches, value_parser};
use futures_util::future::LocalBoxFuture;
use gangway_core::config::{Config, Env};
use gangway_core::db::Access;
use gangway_core::log::Logging;
use gangway_core::{Clock, Random};
use gangway_web::Fatal;

use crate::apps::AnyApp;
use crate::plan::{self, Ground};
use crate::{Kernel, Launch, signal};

const ENV_FILE: &str = "env-file";

type Run = Box<dyn FnOnce(ArgMatches) -> LocalBoxFuture<'static, anyhow::Result<()>> + Send + Sync>;

/// A subcommand that the binary added.
pub(crate) struct OwnCommand {
    pub(crate) definition: clap::Command,
    pub(crate) run: Run,
}

impl Kernel {
    /// Runs the subcommand that the process's arguments name. Return its result from `main`.
    #[must_use]
    pub fn run(mut self) -> ExitCode {
        let (name, arguments) = self
            .definition()
            .get_matches()
            .remove_subcommand()
            .expect("clap requires a subcommand");
        let own = self.commands.iter().position(|own| own.definition.get_name() == name);
        let env = match own {
            Some(_) => Ok(logging_env()),
            None => Env::load(arguments.get_one::<PathBuf>(ENV_FILE).map(PathBuf::as_path)),
        };
        let mut config = Config::new(env.clone().unwrap_or_else(|_| logging_env()));
        let logging = Logging::read(&mut config, Clock::system());
        logging.install();
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "A bug caused a panic")));

        let (prefix, other_stage) =
            (self.code_prefix, if name == "serve" { "RUNTIME" } else { "COMMAND" });
        let outcome = block_on(async {
            let env = env.map_err(Fatal::config)?;
            match own {
                Some(index) => (self.commands.swap_remove(index).run)(arguments).await,
                None if name == "serve" => self.serve(env).await,
                None => self.run_app_command(&name, arguments, config).await,
            }
        });
        let Err(error) = outcome else { return ExitCode::SUCCESS };
        let stage = error.downcast_ref().map_or(other_stage, Fatal::stage);
        logging.fatal(&format!("{prefix}-{stage}"), &format!("{error:#}"));
        ExitCode::FAILURE
    }

    fn definition(&self) -> clap::Command {
        let env_file = Arg::new(ENV_FILE)
            .long(ENV_FILE)
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .global(true)
            .help("Read settings from this file, in place of the one that BLURT_ENV_FILE names");
        let serve = clap::Command::new("serve").about("Run the service");
        let of_apps = self.all_apps().into_iter().flat_map(|app| app.command_definitions());
        self.program
            .clone()
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands([serve].into_iter().chain(of_apps).map(|command| command.arg(&env_file)))
            .subcommands(self.commands.iter().map(|own| &own.definition))
    }

    async fn serve(self, env: Env) -> anyhow::Result<()> {
        let mut signal = std::pin::pin!(signal::listen().map_err(Fatal::startup)?);
        tokio::select! {
            running = self.start(Launch::new(env)) => running?.until(signal).await,
            () = &mut signal => Ok(()),
        }
    }

    async fn run_app_command(
        &self,
        name: &str,
        arguments: ArgMatches,
        mut config: Config,
    ) -> anyhow::Result<()> {
        let offers = |app: &Arc<dyn AnyApp>| {
            app.command_definitions().iter().any(|command| command.get_name() == name)
        };
        let app = self.all_apps().into_iter().find(offers).expect("clap knows only these");
        // An app's command works while the app is off. A built-in one concerns those that are on.
        let is_built_in = !self.apps.iter().any(|other| Arc::ptr_eq(other, &app));
        let apps = if is_built_in { self.chosen_apps(&mut config) } else { vec![app.clone()] };
        let ground = Ground::read(&mut config);
        let command = app.configure_command(name, arguments, &mut config);
        let (ground, command) = config.finish(ground.zip(command)).map_err(Fatal::config)?;

        let (sources, mut databases) = ((Clock::system(), Random::system()), Vec::new());
        let outcome = match ground.open(&apps, Access::Guest, sources, &mut databases).await {
            Ok(shared) => command(plan::lend(&shared, &*app)).await,
            Err(fatal) => Err(fatal.into()),
        };
        plan::close(databases).await;
        outcome
    }
}

/// All that can be known about logging without an env file.
fn logging_env() -> Env {
    let keys = ["LOG_LEVEL", "LOG_FORMAT"].into_iter();
    keys.filter_map(|key| Some((key, std::env::var(key).ok()?))).collect()
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new().map_err(Fatal::startup)?;
    let outcome = runtime.block_on(work);
    // A plain drop would wait for a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}
