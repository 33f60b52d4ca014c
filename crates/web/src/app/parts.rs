//! What an app gives the kernel.

use std::sync::Arc;

use futures_util::FutureExt;
use gangway_core::outbox::{Handler, Handlers};
use gangway_core::worker::Job;

use super::SellingApp;
use crate::console::Section;
use crate::host::Guards;
use crate::probe::Probe;
use crate::{Authenticator, BlockList, Component, Reading, Route};

/// What a started app hands over.
#[derive(Default)]
#[must_use]
pub struct Parts {
    pub(crate) routes: Vec<Route>,
    pub(crate) guards: Guards,
    pub(crate) jobs: Vec<Job>,
    pub(crate) components: Vec<Component>,
    pub(crate) sections: Vec<Section>,
    pub(crate) sellers: Vec<Arc<dyn SellingApp>>,
    pub(crate) handlers: Vec<(&'static str, Arc<dyn Handler>)>,
    pub(crate) chores: Vec<Job>,
    pub(crate) probes: Vec<Probe>,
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
    pub fn console(mut self, section: Section) -> Self {
        self.sections.push(section);
        self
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
    pub fn probe<F>(
        mut self,
        name: &'static str,
        read: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = anyhow::Result<Reading>> + Send + 'static,
    {
        self.probes.push(Probe { name, read: Arc::new(move || read().boxed()) });
        self
    }

    /// Has the kernel serve `/v1/pay` for `seller`. Apps call `Cashier::mount`, which calls this.
    #[doc(hidden)]
    pub fn seller(mut self, seller: impl SellingApp) -> Self {
        self.sellers.push(Arc::new(seller));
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

/// What [`Parts::offer`] accepts: outbox handlers, a console section, or a chore.
pub trait Offer {
    /// Adds it to `parts`.
    fn add_to(self, parts: Parts) -> Parts;
}

impl Offer for Handlers {
    fn add_to(self, mut parts: Parts) -> Parts {
        parts.handlers.extend(self);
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
        parts.chores.push(self);
        parts
    }
}
