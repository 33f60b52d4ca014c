//! What an app gives the kernel, and what it gets back. Every chosen app is configured before any
//! is started, and all are started before the first request or step.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use gangway_core::alert::Alerts;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Environment, Key};
use gangway_core::db::{Database, Migrations};
use gangway_core::lease::Lease;
use gangway_core::ledger::Ledger;
use gangway_core::outbound::Outbound;
use gangway_core::outbox::Outbox;
use gangway_core::store::Journal;
use gangway_core::worker::Job;
use gangway_core::{Clock, Random, async_trait};
use parking_lot::Mutex;

use crate::console::Section;
use crate::host::Guards;
use crate::probe::Probe;
use crate::{Authenticator, BlockList, Check, Command, Component, Fatal, Manifest, Reading, Route};

const SHARED_DATABASE: &str = "shared";

/// A part of a service that `APPS` can turn on. One that is off is never configured or started.
#[async_trait]
pub trait App: Send + Sync + 'static {
    /// Its name in `APPS`.
    const NAME: &'static str;

    /// What it does, in a few words, for the boot manifest.
    const ABOUT: &'static str = "";

    /// Whether, on SQLite, it keeps its tables, ledger and leases in a file of its own, so that
    /// its writes never hold up another app's. On both engines it is then a tenant of its own.
    const OWN_SQLITE_FILE: bool = false;

    /// Its checked configuration.
    type Settings: Send + 'static;

    /// Describes the settings that it reads, in the order in which `init` should write them.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Reads its settings, with no I/O. Read every key before the first `?`, so that all faults
    /// are reported together.
    fn configure(&self, config: &mut Config) -> Option<Self::Settings>;

    /// Its schema, applied before it starts.
    fn migrations(&self) -> Vec<Migrations> {
        Vec::new()
    }

    /// Proves what config alone cannot, and hands over its routes and jobs. Spawns nothing, and
    /// changes nothing that a running instance relies on: `routes` and `doctor` call it too.
    async fn start(&self, settings: Self::Settings, context: Context) -> Result<Parts, Fatal>;

    /// Its lines in `doctor`'s table. It runs beside `serve`, and must change nothing.
    async fn check(&self, _settings: Self::Settings, _context: Context) -> Vec<Check> {
        Vec::new()
    }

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
    /// Messages that follow a commit in `db`.
    pub outbox: Outbox,
    /// Calls for a person.
    pub alerts: Alerts,
    /// The HTTP client.
    pub outbound: Outbound,
    /// Dev, stage or prod.
    pub environment: Environment,
    /// Whose site this is.
    pub brand: Arc<Brand>,
    pub(crate) databases: Arc<[(&'static str, Database)]>,
    pub(crate) journals: Arc<[(&'static str, Arc<dyn Journal>)]>,
    pub(crate) offers: Arc<Mutex<Vec<Offer>>>,
    pub(crate) manifest: Arc<OnceLock<Arc<Manifest>>>,
}

type Offer = Box<dyn Any + Send>;

impl Context {
    /// A context around an open database. The kernel makes its own; this is for tests.
    pub fn new(db: Database, clock: Clock, random: Random) -> Result<Self, Fatal> {
        let outbound = Outbound::new()
            .map_err(|error| Fatal::startup(format!("cannot set up the HTTP client: {error}")))?;
        let ledger = Ledger::new(clock.clone(), random.clone());
        Ok(Self {
            alerts: Alerts::new(clock.clone()),
            outbox: Outbox::new(clock.clone(), random.clone()),
            environment: Environment::default(),
            brand: Arc::new(Brand::named("localhost")),
            databases: Arc::new([(SHARED_DATABASE, db.clone())]),
            journals: Arc::new([(SHARED_DATABASE, Arc::new(db.clone()) as Arc<dyn Journal>)]),
            offers: Arc::default(),
            manifest: Arc::default(),
            db,
            clock,
            random,
            ledger,
            outbound,
        })
    }

    /// Every open database: the one that apps share, named `shared`, then those that apps keep
    /// to themselves, under their names. Each has a ledger of its own.
    pub fn databases(&self) -> &[(&'static str, Database)] {
        &self.databases
    }

    /// Every ledger with its outbox: that of each database, by the same name and in the same order,
    /// and that of a store that is not SQL.
    pub fn journals(&self) -> &[(&'static str, Arc<dyn Journal>)] {
        &self.journals
    }

    /// What the process is made of. `None` until every app has started.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.manifest.get().map(Arc::as_ref)
    }

    /// Takes every `T` that the apps before this one [offered](Parts::offer).
    pub fn take_offers<T: Any>(&self) -> Vec<T> {
        let mut offers = self.offers.lock();
        let taken = offers.extract_if(.., |offer| offer.is::<T>());
        taken.filter_map(|offer| offer.downcast().ok().map(|offer| *offer)).collect()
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
    pub(crate) guards: Guards,
    pub(crate) jobs: Vec<Job>,
    pub(crate) components: Vec<Component>,
    pub(crate) offers: Vec<Offer>,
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

    /// Says who is signed in, for every app's routes. At most one app may.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.guards.authenticators.push(Arc::new(authenticator));
        self
    }

    /// Turns the addresses on `list` away from every app's routes.
    pub fn block_list(mut self, list: BlockList) -> Self {
        self.guards.block_lists.push(list);
        self
    }

    /// Adds to the operator's console, if some app has an authenticator.
    pub fn console(self, section: Section) -> Self {
        self.offer(section)
    }

    /// Adds background work.
    pub fn job(mut self, job: Job) -> Self {
        self.jobs.push(job);
        self
    }

    /// Adds an entry to the boot manifest.
    pub fn component(mut self, component: Component) -> Self {
        self.components.push(component);
        self
    }

    /// Reports health and metrics under `name`. `read` runs at most once a second, and only when
    /// someone asks. It may look at memory and the database, but must call no other service. If it
    /// fails or takes over 2 s, the part counts as degraded.
    pub fn probe<F>(self, name: &'static str, read: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = anyhow::Result<Reading>> + Send + 'static,
    {
        self.offer(Probe { name, read: Arc::new(move || read().boxed()) })
    }

    /// Leaves `value`, such as an outbox handler, for a part that starts later to
    /// [take](Context::take_offers). The kernel's own parts start last.
    pub fn offer<T: Any + Send>(mut self, value: T) -> Self {
        self.offers.push(Box::new(value));
        self
    }
}
