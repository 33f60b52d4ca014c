//! Runs one handler within its deadline, and commits its transaction.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};

use super::queue::Turn;
use crate::route::Handle;
use crate::{Cookies, Error, Transaction};

/// A handler with its request. It borrows nothing, so it can outlive its connection.
pub(super) struct Call {
    pub(super) handler: Handle<()>,
    pub(super) request: Request,
    pub(super) transaction: Option<Transaction>,
    pub(super) cookies: Cookies,
    pub(super) deadline: Instant,
    pub(super) turn: Option<Turn>,
}

impl Call {
    /// The commit has no deadline, because a commit that is cancelled may still have happened.
    pub(super) async fn run(self) -> Result<Response, Error> {
        let Self { handler, mut request, transaction, cookies, deadline, turn: _turn } = self;
        let Some(transaction) = transaction else {
            return in_time(deadline, handler(request, ()).map(Ok)).await;
        };
        Box::pin(async move {
            if let Some(response) = in_time(deadline, transaction.stored_response()).await? {
                return Ok(response);
            }
            request.extensions_mut().insert(transaction.clone());
            let response = in_time(deadline, handler(request, ()).map(Ok)).await?;
            Ok(transaction.settle(response, &cookies).await.into_response())
        })
        .await
    }
}

pub(super) async fn in_time<T>(
    by: Instant,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |late| Error::new(StatusCode::SERVICE_UNAVAILABLE, "timeout").caused_by(late);
    timeout_at(by, work).await.map_err(late)?
}
