//! What an app gives the kernel, and what it gets back. Every chosen app is configured before any
//! is started, and all are started before the first request or step.

mod command;
mod former;
mod manifest;
mod parts;
mod probe;

use std::sync::{Arc, OnceLock};

use gangway_core::alert::Alerts;
use gangway_core::brand::{Brand, TenantBrands};
use gangway_core::config::{Config, Env, Environment, Key};
use gangway_core::db::{Database, Migrations};
use gangway_core::lease::Lease;
use gangway_core::ledger::Ledger;
use gangway_core::outbound::Outbound;
use gangway_core::outbox::Outbox;
use gangway_core::store::Journal;
use gangway_core::store::documents::{OpenStores, StoreKeys};
use gangway_core::{Clock, Random, Tenant, async_trait};

pub use self::command::{Command, Output};
pub use self::former::FormerSetting;
pub use self::manifest::{Component, ComponentState, Manifest};
pub use self::parts::{BlockList, Contents, Guards, Offer, Parts, SellingApp};
pub use self::parts::{for_every_tenant, job_name};
pub use self::probe::{Gauge, Health, Probe, Reading};
use crate::{Check, Fatal, People};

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

    /// Whether it keeps the data of several tenants apart. If not, it answers only on the default
    /// tenant's hosts. If so, a handler takes a [`HostTenant`](crate::HostTenant), and
    /// [`Context::db`] begins no transaction until [`Database::for_tenant`] names a tenant.
    const SERVES_TENANTS: bool = false;

    /// The settings that can place its documents outside the shared database. The kernel opens
    /// those stores, gives them to the app in [`Context::document_stores`], and covers their
    /// ledgers and outboxes. At most one app of a binary may have this.
    const DOCUMENT_STORE: Option<StoreKeys> = None;

    /// Its parsed and validated settings.
    type Settings: Send + 'static;

    /// Describes the settings that it reads, in the order in which `init` should write them.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Reads its settings, with no I/O. Returns `None` only after recording a fault in `config`.
    /// Read every key before the first `?`, so that all faults are reported together.
    fn configure(&self, config: &mut Config) -> Option<Self::Settings>;

    /// What becomes of each setting in `env` that belongs to a program which this app replaces.
    fn former_settings(&self, _env: &Env) -> Vec<FormerSetting> {
        Vec::new()
    }

    /// Its schema, applied before it starts.
    fn migrations(&self) -> Vec<Migrations> {
        Vec::new()
    }

    /// Checks what needs I/O, such as a node's chain id, and returns the app's routes and jobs. It
    /// must not spawn tasks or change anything that a running instance relies on, because the
    /// `routes` and `doctor` commands call it too.
    ///
    /// # Errors
    /// A [`Fatal`] stops the process before it serves any request.
    async fn start(&self, settings: Self::Settings, context: Context) -> Result<Parts, Fatal>;

    /// Its lines in `doctor`'s table. This may run while `serve` does, so it must change nothing.
    async fn check(&self, _settings: Self::Settings, _context: Context) -> Vec<Check> {
        Vec::new()
    }

    /// Subcommands for the binary. They may run while `serve` does, and [`App::start`] is not
    /// called first.
    fn commands(&self) -> Vec<Command<Self::Settings>> {
        Vec::new()
    }
}

const SHARED_DATABASE: &str = "shared";

/// The services that the kernel gives an app. Cheap to clone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Context {
    /// The database, migrated.
    pub db: Database,
    /// The current time. Tests can control it.
    pub clock: Clock,
    /// Random bytes for tokens and ids. Tests can seed it.
    pub random: Random,
    /// The audit trail in `db`.
    pub ledger: Ledger,
    /// Messages that are delivered after their transaction in `db` commits.
    pub outbox: Outbox,
    /// Alerts for the operator.
    pub alerts: Alerts,
    /// The HTTP client.
    pub outbound: Outbound,
    /// Dev, stage or prod.
    pub environment: Environment,
    /// The site's name, logo and contacts.
    pub brand: Arc<Brand>,
    /// What each tenant other than the default one wears in its place.
    pub tenant_brands: TenantBrands,
    /// Users' names and addresses.
    pub people: People,
    pub(crate) databases: Arc<[(&'static str, Database)]>,
    pub(crate) journals: Arc<[(&'static str, Arc<dyn Journal>)]>,
    pub(crate) document_stores: Option<Arc<OpenStores>>,
    pub(crate) manifest: Arc<OnceLock<Arc<Manifest>>>,
}

impl Context {
    /// A context around an open database. The kernel makes its own; this is for tests.
    ///
    /// # Errors
    /// If the HTTP client cannot be set up.
    pub fn new(db: Database, clock: Clock, random: Random) -> Result<Self, Fatal> {
        let outbound = Outbound::new()
            .map_err(|error| Fatal::startup(format!("cannot set up the HTTP client: {error}")))?;
        let ledger = Ledger::new(clock.clone(), random.clone());
        Ok(Self {
            alerts: Alerts::new(clock.clone()),
            outbox: Outbox::new(clock.clone(), random.clone()),
            environment: Environment::default(),
            brand: Arc::new(Brand::named("localhost")),
            tenant_brands: TenantBrands::default(),
            people: People::default(),
            databases: Arc::new([(SHARED_DATABASE, db.clone())]),
            journals: Arc::new([(SHARED_DATABASE, Arc::new(db.clone()) as Arc<dyn Journal>)]),
            document_stores: None,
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

    /// The components and routes of this process. `None` until every app has started.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.manifest.get().map(Arc::as_ref)
    }

    /// The stores of the app that has a [`DOCUMENT_STORE`](super::App::DOCUMENT_STORE), if it is
    /// on.
    pub fn document_stores(&self) -> Option<&OpenStores> {
        self.document_stores.as_deref()
    }

    /// A handle that can acquire the lease `name`, for
    /// [`Job::leased`](gangway_core::worker::Job::leased).
    pub fn lease(&self, name: &'static str) -> Lease {
        Lease::new(name, self.db.or_tenant(&Tenant::default()), self.clock.clone())
    }
}
