//! What an app gets from the kernel.

use std::sync::{Arc, OnceLock};

use gangway_core::alert::Alerts;
use gangway_core::brand::Brand;
use gangway_core::config::Environment;
use gangway_core::db::Database;
use gangway_core::lease::Lease;
use gangway_core::ledger::Ledger;
use gangway_core::outbound::Outbound;
use gangway_core::outbox::Outbox;
use gangway_core::store::Journal;
use gangway_core::store::documents::OpenStores;
use gangway_core::{Clock, Random};

use crate::{Fatal, Manifest};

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

    /// The stores of the app that has a [`DOCUMENT_STORE`](super::App::DOCUMENT_STORE), if it is on.
    pub fn document_stores(&self) -> Option<&OpenStores> {
        self.document_stores.as_deref()
    }

    /// A handle that can acquire the lease `name`, for
    /// [`Job::leased`](gangway_core::worker::Job::leased).
    pub fn lease(&self, name: &'static str) -> Lease {
        Lease::new(name, self.db.clone(), self.clock.clone())
    }
}
