//! The one crate that an app's binary needs. It knows nothing of what its apps do.
//!
//! ```
//! use gangway_kernel::Kernel;
//! use gangway_kernel::core::{async_trait, config::Config};
//! use gangway_kernel::project::TestSite;
//! use gangway_kernel::web::{App, Context, Fatal, Gate, Json, Parts, Route, State};
//!
//! struct Shop;
//!
//! #[async_trait]
//! impl App for Shop {
//!     const NAME: &'static str = "shop";
//!     type Settings = u32;
//!
//!     fn configure(&self, config: &mut Config) -> Option<u32> {
//!         Some(config.within("SHOP_LOAVES", 1..=100, 12))
//!     }
//!
//!     async fn start(&self, loaves: u32, _: Context) -> Result<Parts, Fatal> {
//!         let stock = async |State(loaves): State<u32>| Json(loaves);
//!         Ok(Parts::new().routes(loaves, [Route::get("/api/stock", Gate::Open, stock)]))
//!     }
//! }
//!
//! /// A `main` that returns `kernel().run()` has `serve`, `init`, `doctor` and the rest.
//! fn kernel() -> Kernel {
//!     Kernel::new().name("shop").version("1.0.0").code_prefix("SHOP").app(Shop)
//! }
//!
//! # #[tokio::main]
//! # async fn main() {
//! let site = TestSite::start(kernel()).await;
//! assert_eq!(site.visitor().get("/api/stock").await.text, "12");
//! # }
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | Declare routes and pages | [`web::Route`], [`web::Gate`], [`web::Page`], [`web::console`] |
//! | Read settings | [`core::config`] |
//! | Store, audit and mail | [`core::db`], [`core::ledger`], [`core::outbox`] |
//! | Work in the background | [`core::worker`], [`core::schedule`], [`core::lease`] |
//! | Sign people in | [`accounts`] |
//! | Take payments | [`pay`] |
//! | Keep uploaded files | [`files`] |
//! | Manage a table in the console | [`resource`] |
//! | Test a whole site | [`project`], or [`Kernel::start`] |

#![warn(missing_docs)]

mod apps;
mod built_in;
mod cli;
pub mod project;
pub mod resource;
mod service;
mod settings;
mod storage;
mod text;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use gangway_web::App;
pub use service::boot::{Launch, Running, stop_signal};

pub use {
    gangway_accounts as accounts, gangway_core as core, gangway_files as files, gangway_pay as pay,
    gangway_web as web,
};

/// A binary's apps and commands.
#[must_use]
pub struct Kernel {
    program: clap::Command,
    code_prefix: &'static str,
    default_apps: Option<&'static str>,
    is_project: bool,
    documents_node_names: bool,
    presets: Vec<(&'static str, &'static str)>,
    apps: Vec<Arc<dyn apps::AnyApp>>,
    commands: Vec<OwnCommand>,
}

type Run =
    Box<dyn FnOnce(clap::ArgMatches) -> LocalBoxFuture<'static, anyhow::Result<()>> + Send + Sync>;

/// A subcommand that the binary added.
struct OwnCommand {
    definition: clap::Command,
    run: Run,
}

impl Kernel {
    /// A kernel with no apps.
    pub fn new() -> Self {
        Self {
            program: clap::Command::new("gangway"),
            code_prefix: "KERNEL",
            default_apps: None,
            is_project: false,
            documents_node_names: false,
            presets: Vec::new(),
            apps: Vec::new(),
            commands: Vec::new(),
        }
    }

    /// The program's name, for `--help` and `--version`.
    pub fn name(self, name: &'static str) -> Self {
        Self { program: self.program.name(name), ..self }
    }

    /// What `--version` prints.
    pub fn version(self, version: &'static str) -> Self {
        Self { program: self.program.version(version), ..self }
    }

    /// The first line of `--help`.
    pub fn about(self, about: &'static str) -> Self {
        Self { program: self.program.about(about), ..self }
    }

    /// The prefix of the codes in the log, as in `SHOP-CONFIG`. The default is `KERNEL`.
    pub fn code_prefix(self, code_prefix: &'static str) -> Self {
        Self { code_prefix, ..self }
    }

    /// The comma-separated apps that run when `APPS` is not set. The default is all of them.
    pub fn default_apps(self, names: &'static str) -> Self {
        Self { default_apps: Some(names), ..self }
    }

    /// Lists `BLURT_ENV_FILE` and `ORDER_STORE_FILE` in help and in new env files, for operators
    /// who come from the Node service. Every binary reads both, whether or not it lists them.
    #[doc(hidden)]
    pub fn document_node_names(self) -> Self {
        Self { documents_node_names: true, ..self }
    }

    /// Adds an app. Apps start in the order in which they were added.
    pub fn app(mut self, app: impl App) -> Self {
        self.apps.push(Arc::new(app));
        self
    }

    /// Adds a subcommand that needs no config or database, with the arguments and help text of
    /// `A`. If it fails, its error is printed and the process exits with status 1.
    pub fn command<A, F>(
        mut self,
        name: &'static str,
        run: impl FnOnce(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: clap::Parser,
        F: Future<Output = anyhow::Result<()>>,
    {
        self.commands.push(OwnCommand {
            definition: A::command().name(name),
            run: Box::new(|matches| {
                async move { run(A::from_arg_matches(&matches)?).await }.boxed_local()
            }),
        });
        self
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::new()
    }
}
