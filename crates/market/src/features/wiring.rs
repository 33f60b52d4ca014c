//! What a feature hands over to be served: routes, jobs, and the views behind its streams.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::worker::Job;
use gangway_core::{Timestamp, async_trait};
use gangway_graphene::operations::CustomJson;
use gangway_web::{Context, Dialect, Parts, Route};

use super::MarketState;

/// Collects what the features serve.
pub(crate) struct Wiring<'a> {
    pub market: Arc<MarketState>,
    pub context: &'a Context,
    /// Gives every API route Morphit's headers and error bodies.
    pub dialect: Arc<dyn Dialect>,
    pub parts: Parts,
    pub views: Vec<Arc<dyn LiveView>>,
}

impl Wiring<'_> {
    /// Adds API routes whose handlers take the [`MarketState`].
    pub(crate) fn routes<const N: usize>(&mut self, routes: [Route<Arc<MarketState>>; N]) {
        self.add(self.market.clone(), routes);
    }

    /// Keeps `view` up to date, and adds API routes whose handlers take it as their state.
    pub(super) fn view<V: LiveView, const N: usize>(
        &mut self,
        view: V,
        routes: [Route<Arc<V>>; N],
    ) {
        let view = Arc::new(view);
        self.views.push(view.clone());
        self.add(view, routes);
    }

    pub(super) fn job(&mut self, job: Job) {
        self.parts = std::mem::take(&mut self.parts).job(job);
    }

    fn add<S: Send + Sync + 'static, const N: usize>(
        &mut self,
        state: Arc<S>,
        routes: [Route<Arc<S>>; N],
    ) {
        let routes = routes.map(|route| route.dialect(self.dialect.clone()));
        self.parts = std::mem::take(&mut self.parts).routes(state, routes);
    }
}

/// State in memory that follows the tables, such as the subscribers of a stream.
///
/// A stream starts with a snapshot, and its events have no ids. Events may repeat, and a client
/// that loses its connection starts again from a snapshot. One task calls all these methods, and
/// calls `reload` or `advance` again if it fails.
#[async_trait]
pub(crate) trait LiveView: Send + Sync + 'static {
    /// Reads everything, at the start and after a rebuild. The tables are at `block`.
    async fn reload(&self, _: &mut ReadTx, _block: u32) -> Result<(), DbError> {
        Ok(())
    }

    /// Takes in what changed after block `from`, through block `to`.
    async fn advance(&self, tx: &mut ReadTx, from: u32, to: u32) -> Result<(), DbError>;

    /// Looks at an op of a block that is not final. It must store nothing, since a fork may drop
    /// the block.
    async fn preview(
        &self,
        _: &mut ReadTx,
        _: &CustomJson,
        _time: Timestamp,
    ) -> Result<(), DbError> {
        Ok(())
    }

    /// Does periodic work, such as removing what has expired.
    async fn refresh(&self, tx: &mut ReadTx) -> Result<(), DbError>;

    fn refresh_interval(&self) -> Duration {
        Duration::from_mins(1)
    }

    /// Ends its streams, because no events lead from the old tables to the new ones.
    fn disconnect(&self) {}
}
