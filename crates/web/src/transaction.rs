//! A write whose reply depends on its commit. The handler borrows the transaction and cannot
//! commit it; the pipeline does, once it holds a successful reply, and sends that reply only then.

mod operation;

use std::ops::DerefMut;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use gangway_core::Clock;
use gangway_core::db::{Database, WriteTx};
use tokio::sync::{Mutex, MutexGuard};

pub use self::operation::MIGRATIONS;
pub(crate) use self::operation::Operation;
use crate::extract::from_pipeline;
use crate::{Cookies, Error};

/// The write of a route that declares [`transaction`](crate::Route::transaction). It commits if
/// the handler's status is below 400. After a refusal, a panic, a missed deadline or a failed
/// commit, nothing was written and no cookie is set.
#[derive(Clone)]
pub struct Transaction(Arc<Inner>);

struct Inner {
    db: Database,
    clock: Clock,
    operation: Option<Operation>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    open: Option<WriteTx>,
    /// The reply of a twin request that committed while this one waited to begin.
    earlier: Option<Response>,
}

impl Transaction {
    pub(crate) fn new(db: Database, clock: Clock, operation: Option<Operation>) -> Self {
        Self(Arc::new(Inner { db, clock, operation, progress: Mutex::default() }))
    }

    /// Begins the transaction, or goes on with it. Other writers wait from here on, so do slow
    /// work first. Pass its error on with `?`: it may mean that a retry has done the work.
    pub async fn begin(&mut self) -> Result<impl DerefMut<Target = WriteTx> + Send, Error> {
        let Inner { db, clock, operation, progress } = &*self.0;
        let mut progress = progress.lock().await;
        if progress.open.is_none() {
            let mut tx = db.write().await?;
            if let Some(operation) = operation {
                progress.earlier = operation.reply(&mut tx, clock).await?;
            }
            progress.open = progress.earlier.is_none().then_some(tx);
        }
        MutexGuard::try_map(progress, |progress| progress.open.as_mut())
            .map_err(|_| Error::internal("the operation is done already"))
    }

    /// The reply that this operation got before, if it did.
    pub(crate) async fn earlier_reply(&self) -> Result<Option<Response>, Error> {
        let Some(operation) = &self.0.operation else { return Ok(None) };
        operation.reply(&mut self.0.db.read().await?, &self.0.clock).await
    }

    pub(crate) async fn settle(
        self,
        reply: Response,
        cookies: &Cookies,
    ) -> Result<Response, Error> {
        let Progress { open, earlier } = std::mem::take(&mut *self.0.progress.lock().await);
        let is_refusal = reply.status().as_u16() >= 400;
        match (earlier, open) {
            (None, None) => Ok(reply),
            (None, Some(mut tx)) if !is_refusal => {
                let reply = match &self.0.operation {
                    Some(operation) => operation.record(&mut tx, reply, &self.0.clock).await?,
                    None => reply,
                };
                tx.commit().await?;
                Ok(reply)
            }
            (earlier, _) => {
                cookies.forget_unsettled();
                let mut reply = earlier.unwrap_or(reply);
                reply.headers_mut().remove(axum::http::header::SET_COOKIE);
                Ok(reply)
            }
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Transaction {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        from_pipeline(parts)
    }
}
