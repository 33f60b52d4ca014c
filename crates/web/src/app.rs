//! What an app gives the kernel, and what it gets back. Every chosen app is configured before any
//! is started, and all are started before the first request or step.

use gangway_core::alert::Alerts;
use gangway_core::config::Config;
use gangway_core::db::{Database, Migrations};
use gangway_core::lease::Lease;
use gangway_core::ledger::Ledger;
use gangway_core::outbound::Outbound;
use gangway_core::worker::Job;
use gangway_core::{Clock, Random, async_trait};

use crate::{Command, Fatal, Route};

/// A part of a service that `APPS` can turn on. One that is off is never configured or started.
#[async_trait]
pub trait App: Send + Sync + 'static {
    /// Its name in `APPS`.
    const NAME: &'static str;

    /// Whether, on SQLite, it keeps its tables, ledger and leases in a file of its own, so that
    /// its writes never hold up another app's.
    const OWN_SQLITE_FILE: bool = false;

    /// Its checked configuration.
    type Settings: Send + 'static;

    /// Reads its settings, with no I/O. Read every key before the first `?`, so that all faults
    /// are reported together.
    fn configure(&self, config: &mut Config) -> Option<Self::Settings>;

    /// Its schema, applied before it starts.
    fn migrations(&self) -> Vec<Migrations> {
        Vec::new()
    }

    /// Proves what config alone cannot, and hands over its routes and jobs. Spawns nothing.
    async fn start(&self, settings: Self::Settings, context: Context) -> Result<Parts, Fatal>;

    /// Subcommands for the binary. They run beside `serve`, without [`App::start`].
    fn commands(&self) -> Vec<Command<Self::Settings>> {
        Vec::new()
    }
}

/// What the kernel lends an app. Cheap to clone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Context {
    /// The database, migrated.
    pub db: Database,
    /// The time.
    pub clock: Clock,
    /// Tokens and ids.
    pub random: Random,
    /// The audit trail in `db`.
    pub ledger: Ledger,
    /// Calls for a person.
    pub alerts: Alerts,
    /// The HTTP client.
    pub outbound: Outbound,
}

impl Context {
    /// A context around an open database. The kernel makes its own; this is for tests.
    pub fn new(db: Database, clock: Clock, random: Random) -> Result<Self, Fatal> {
        let outbound = Outbound::new()
            .map_err(|error| Fatal::startup(format!("cannot set up the HTTP client: {error}")))?;
        let ledger = Ledger::new(clock.clone(), random.clone());
        Ok(Self { alerts: Alerts::new(clock.clone()), db, clock, random, ledger, outbound })
    }

    /// A contender for the lease `name`, for [`Job::leased`].
    pub fn lease(&self, name: &'static str) -> Lease {
        Lease::new(name, self.db.clone(), self.clock.clone())
    }
}

/// What a started app hands over.
#[derive(Default)]
#[must_use]
pub struct Parts {
    pub(crate) routes: Vec<Route>,
    pub(crate) jobs: Vec<Job>,
}

impl Parts {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds routes whose handlers take `State<S>`.
    pub fn routes<S>(mut self, state: S, routes: impl IntoIterator<Item = Route<S>>) -> Self
    where
        S: Clone + Send + Sync + 'static,
    {
        self.routes.extend(routes.into_iter().map(|route| route.with_state(state.clone())));
        self
    }

    /// Adds background work.
    pub fn job(mut self, job: Job) -> Self {
        self.jobs.push(job);
        self
    }
}
