//! The seam through which a simulator fails a write, or cuts the writer off, at a point of its choice.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;

use super::DbError;

/// Where a write transaction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WritePoint {
    /// A statement is about to run.
    Statement,
    /// Every statement has run, and none is durable.
    BeforeCommit,
    /// The changes are durable, and the writer has not been told.
    AfterCommit,
}

/// Sees every write of a [`Database`](super::Database). A deployment has none.
#[async_trait]
pub trait Interceptor: Debug + Send + Sync {
    /// An error reaches the writer as the engine's own would.
    async fn pass(&self, point: WritePoint) -> Result<(), DbError>;
}

#[derive(Clone, Debug, Default)]
pub(super) struct Intercept(pub Option<Arc<dyn Interceptor>>);

impl Intercept {
    pub(super) async fn pass(&self, point: WritePoint) -> Result<(), DbError> {
        match &self.0 {
            Some(interceptor) => interceptor.pass(point).await,
            None => Ok(()),
        }
    }
}
