//! What an app gives the kernel.

use std::any::Any;
use std::sync::Arc;

use futures_util::FutureExt;
use gangway_core::worker::Job;

use super::Offer;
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
    /// [take](super::Context::take_offers). The kernel's own parts start last.
    pub fn offer<T: Any + Send>(mut self, value: T) -> Self {
        self.offers.push(Box::new(value));
        self
    }
}
