//! What an app gives the kernel.

use std::any::Any;
use std::net::IpAddr;
use std::sync::Arc;

use askama::Template;
use futures_util::FutureExt;
use gangway_core::db::Database;
use gangway_core::ledger::{Eraser, Erasures, Projection, Projector};
use gangway_core::outbox::{Handler, Handlers};
use gangway_core::worker::Job;
use gangway_core::{Id, Tenant, async_trait};
use ipnet::IpNet;
use parking_lot::RwLock;

use super::probe::Probe;
use crate::console::Section;
use crate::{Authenticator, Component, Context, Inset, Layout, Reading, Route, Verifier};

/// The routes, jobs and other parts that [`App::start`](crate::App::start) returns.
#[derive(Default)]
#[must_use]
pub struct Parts(Contents);

impl Parts {
    /// An empty set of parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds routes whose handlers take `State<S>`.
    pub fn routes<S>(mut self, state: S, routes: impl IntoIterator<Item = Route<S>>) -> Self
    where
        S: Clone + Send + Sync + 'static,
    {
        self.0.routes.extend(routes.into_iter().map(|route| route.with_state(state.clone())));
        self
    }

    /// Sets the authenticator for every app's routes. The start fails if two apps set one.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.0.guards.authenticators.push(Arc::new(authenticator));
        self
    }

    /// Blocks the addresses on `list` from every app's routes.
    pub fn block_list(mut self, list: BlockList) -> Self {
        self.0.guards.block_lists.push(list);
        self
    }

    /// Adds to the operator's console, if some app has an authenticator.
    pub fn console(mut self, section: Section) -> Self {
        self.0.sections.push(section);
        self
    }

    /// Puts the sign-in and account pages inside the template that `frame` returns, on the default
    /// tenant's website. They stay [closed](Route::closed), so a browser loads none of the layout's
    /// scripts, styles, fonts or images from other origins there. The start fails if two apps set
    /// one.
    ///
    /// ```
    /// use gangway_web::{Inset, Parts};
    ///
    /// #[derive(askama::Template)]
    /// #[template(ext = "html", source = r#"<html lang="{{ page.language }}">
    ///     <title>{{ page.title }}</title>{{ page.head }}<main>{{ page.content }}</main>"#)]
    /// struct Framed {
    ///     page: Inset,
    /// }
    ///
    /// let parts = Parts::new().layout(|page| Framed { page });
    /// ```
    pub fn layout<T: Template>(
        mut self,
        frame: impl Fn(Inset) -> T + Send + Sync + 'static,
    ) -> Self {
        self.0.layouts.push(Layout::new(frame));
        self
    }

    /// Adds background work.
    pub fn job(mut self, job: Job) -> Self {
        self.0.jobs.push(job);
        self
    }

    /// Adds an entry to the boot manifest.
    pub fn component(mut self, component: Component) -> Self {
        self.0.components.push(component);
        self
    }

    /// Reports health and metrics under `name`. `read` runs at most once a second, and only when
    /// someone asks. It may look at memory and the database, but must call no other service. If it
    /// fails or takes over 2 s, the part counts as degraded.
    pub fn probe<F>(
        mut self,
        name: &'static str,
        read: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = anyhow::Result<Reading>> + Send + 'static,
    {
        self.0.probes.push(Probe { name, read: Arc::new(move || read().boxed()) });
        self
    }

    /// Has the outbox relay deliver the messages of `channel` to `handler`.
    pub fn outbox_handler(self, channel: &'static str, handler: impl Handler) -> Self {
        self.offer(Handlers::from([(channel, Arc::new(handler) as Arc<dyn Handler>)]))
    }

    /// Feeds `projection` with the entries of every ledger in the app's database, as a
    /// [chore](Self::chore).
    pub fn projection<P: Projection>(self, context: &Context, projection: P) -> Self {
        let ledgers = Arc::new(context.db.or_tenant(&Tenant::default()));
        self.chore(Job::local(P::NAME, Projector::new(ledgers, projection)))
    }

    /// Calls `eraser` for each user who is erased, as a [chore](Self::chore).
    pub fn on_erasure<E: Eraser>(self, context: &Context, eraser: E) -> Self {
        let eraser = Arc::new(eraser);
        // During a move two stores have the entry, and `Erasures` acts on the first that it meets.
        context.journals().iter().fold(self, |parts, (store, journal)| {
            let erasures = Erasures::new(context.db.clone(), eraser.clone());
            let projector = Projector::new(journal.clone(), erasures);
            parts.chore(Job::local(job_name(E::NAME, store), projector))
        })
    }

    /// Adds a job with no lease that can catch up at any time. It runs in the background, or, with
    /// `WORKERS=http`, only when `POST /worker/<its name>` is called.
    pub fn chore(self, job: Job) -> Self {
        self.offer(job)
    }

    /// Has the kernel serve `/v1/pay` for `seller`. Apps call `Cashier::mount`, which calls this.
    #[doc(hidden)]
    pub fn seller(mut self, seller: impl SellingApp) -> Self {
        self.0.sellers.push(Arc::new(seller));
        self
    }

    /// Hands `value` to the part of the kernel that uses it, which runs once every app has started.
    ///
    /// ```compile_fail
    /// gangway_web::Parts::new().offer("The kernel has no use for text.");
    /// ```
    pub fn offer(self, value: impl Offer) -> Self {
        value.add_to(self)
    }
}

/// `parts`, with its routes and console pages on every tenant's hosts.
#[doc(hidden)]
pub fn for_every_tenant(Parts(contents): Parts) -> Parts {
    let routes = contents.routes.into_iter().map(Route::for_every_tenant).collect();
    let sections = contents.sections.into_iter().map(Section::for_every_tenant).collect();
    Parts(Contents { routes, sections, ..contents })
}

/// The name of the job that does `work` for the store called `store`.
#[doc(hidden)]
pub fn job_name(work: &'static str, store: &str) -> &'static str {
    match store {
        super::SHARED_DATABASE => work,
        // Leaked once for each store, and needed for the life of the process.
        app => format!("{work}.{app}").leak(),
    }
}

/// What [`Parts::offer`] accepts: outbox handlers, a console section, or a chore.
pub trait Offer {
    /// Adds it to `parts`.
    fn add_to(self, parts: Parts) -> Parts;
}

impl Offer for Handlers {
    fn add_to(self, mut parts: Parts) -> Parts {
        parts.0.handlers.extend(self);
        parts
    }
}

impl Offer for Section {
    fn add_to(self, parts: Parts) -> Parts {
        parts.console(self)
    }
}

impl Offer for Job {
    fn add_to(self, mut parts: Parts) -> Parts {
        parts.0.chores.push(self);
        parts
    }
}

/// The contents of one or more [`Parts`], for the kernel.
#[doc(hidden)]
#[derive(Default)]
pub struct Contents {
    pub routes: Vec<Route>,
    pub guards: Guards,
    pub jobs: Vec<Job>,
    pub components: Vec<Component>,
    pub sections: Vec<Section>,
    pub sellers: Vec<Arc<dyn SellingApp>>,
    pub handlers: Vec<(&'static str, Arc<dyn Handler>)>,
    pub chores: Vec<Job>,
    pub probes: Vec<Probe>,
    pub layouts: Vec<Layout>,
}

impl Contents {
    /// Adds everything that an app has handed over.
    pub fn add(&mut self, parts: Parts) {
        let Contents {
            routes,
            guards,
            jobs,
            components,
            sections,
            sellers,
            handlers,
            chores,
            probes,
            layouts,
        } = parts.0;
        self.routes.extend(routes);
        self.guards.authenticators.extend(guards.authenticators);
        self.guards.block_lists.extend(guards.block_lists);
        self.jobs.extend(jobs);
        self.components.extend(components);
        self.sections.extend(sections);
        self.sellers.extend(sellers);
        self.handlers.extend(handlers);
        self.chores.extend(chores);
        self.probes.extend(probes);
        self.layouts.extend(layouts);
    }
}

/// The checks that apps add to every route.
#[derive(Default)]
#[doc(hidden)]
pub struct Guards {
    pub authenticators: Vec<Arc<dyn Authenticator>>,
    pub block_lists: Vec<BlockList>,
}

/// Address ranges that get 403 `blocked`. An app registers one with
/// [`Parts::block_list`](crate::Parts::block_list), and keeps a clone to update while serving.
#[derive(Clone, Debug, Default)]
pub struct BlockList(Arc<RwLock<Vec<IpNet>>>);

impl BlockList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Blocks these ranges, and no others, from the next request on.
    pub fn replace(&self, ranges: impl IntoIterator<Item = IpNet>) {
        // Keep them sorted and disjoint, so that a lookup is one binary search.
        let mut ranges = IpNet::aggregate(&ranges.into_iter().collect());
        ranges.sort_unstable();
        *self.0.write() = ranges;
    }

    /// Whether `address` is blocked.
    pub fn contains(&self, address: IpAddr) -> bool {
        let ranges = self.0.read();
        let after = ranges.partition_point(|range| range.network() <= address);
        ranges[..after].last().is_some_and(|range| range.contains(&address))
    }
}

/// What the shared routes under `/v1/pay` need from an app that takes payments. Only `gangway-pay`
/// implements this. As a [`Handler`], it receives the outbox messages about its own checkouts.
#[async_trait]
pub trait SellingApp: Handler + Any {
    /// The app's name.
    fn app(&self) -> &'static str;

    /// The database that holds its checkouts.
    fn db(&self) -> &Database;

    /// Checks the signature of a webhook from `provider`. `None` if that provider is off.
    fn webhook_verifier(&self, provider: &str) -> Option<Arc<dyn Verifier>>;

    /// Handles a webhook whose signature has been checked.
    async fn on_webhook(&self, provider: &str, body: &[u8]) -> anyhow::Result<()>;

    /// Asks the provider for the state of a checkout, and records it.
    async fn refresh_checkout(&self, id: Id) -> anyhow::Result<()>;

    /// Tries again to reach each provider that was unreachable.
    async fn retry_providers(&self);
}
