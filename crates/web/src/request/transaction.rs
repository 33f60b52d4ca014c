//! A write whose response depends on its commit. The handler borrows the transaction and cannot
//! commit it. The pipeline commits once the handler has succeeded, and only then sends the
//! response.

use std::ops::DerefMut;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use gangway_core::db::{Database, FromRow, Migrations, ReadTx, WriteTx};
use gangway_core::{Clock, sql};
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, MutexGuard};

use crate::{Cookies, Error, Host, Principal};

/// The tables of operations and forms, which the kernel adds to every database.
pub const MIGRATIONS: Migrations = Migrations::new(
    "web",
    &[
        include_str!("../../migrations/001_operations.sql"),
        include_str!("../../migrations/002_forms.sql"),
    ],
);

const REMEMBERED_FOR: Duration = Duration::from_hours(24);
pub(crate) const MAX_RESPONSE_BYTES: usize = 1024 * 1024;

/// The transaction of a route that declares [`transaction`](crate::Route::transaction). It commits
/// if the handler's status is below 400. After an error, a panic, a missed deadline or a failed
/// commit, nothing is written and no cookie is set.
#[derive(Clone)]
pub struct Transaction(Arc<Inner>);

struct Inner {
    db: Database,
    clock: Clock,
    operation: Option<Operation>,
    progress: Mutex<TransactionState>,
}

#[derive(Default)]
struct TransactionState {
    open: Option<WriteTx>,
    /// The response of a request with the same key that committed while this one waited to begin.
    earlier: Option<Response>,
}

impl Transaction {
    pub(crate) fn new(db: Database, clock: Clock, operation: Option<Operation>) -> Self {
        Self(Arc::new(Inner { db, clock, operation, progress: Mutex::default() }))
    }

    /// Begins the transaction, or returns the one that is open. Other writers wait from here on, so
    /// do slow work first.
    ///
    /// # Errors
    /// If the database fails, or a request with the same `Idempotency-Key` has already done the
    /// work. Pass the error on with `?`: in the second case, the client gets that request's
    /// response.
    pub async fn begin(&mut self) -> Result<impl DerefMut<Target = WriteTx> + Send, Error> {
        let Inner { db, clock, operation, progress } = &*self.0;
        let mut progress = progress.lock().await;
        if progress.open.is_none() {
            let mut tx = db.write().await?;
            if let Some(operation) = operation {
                progress.earlier = operation.response(&mut tx, clock).await?;
            }
            progress.open = progress.earlier.is_none().then_some(tx);
        }
        MutexGuard::try_map(progress, |progress| progress.open.as_mut()).map_err(|_| {
            Error::internal("a request with this Idempotency-Key has already committed")
        })
    }

    /// The stored response to an earlier request with the same `Idempotency-Key`, if there is one.
    pub(crate) async fn stored_response(&self) -> Result<Option<Response>, Error> {
        let Some(operation) = &self.0.operation else { return Ok(None) };
        operation.response(&mut self.0.db.read().await?, &self.0.clock).await
    }

    pub(crate) async fn settle(
        self,
        response: Response,
        cookies: &Cookies,
    ) -> Result<Response, Error> {
        let TransactionState { open, earlier } = std::mem::take(&mut *self.0.progress.lock().await);
        let is_refusal = response.status().as_u16() >= 400;
        match (earlier, open) {
            (None, None) => Ok(response),
            (None, Some(mut tx)) if !is_refusal => {
                let response = match &self.0.operation {
                    Some(operation) => operation.record(&mut tx, response, &self.0.clock).await?,
                    None => response,
                };
                tx.commit().await?;
                Ok(response)
            }
            (earlier, _) => {
                cookies.forget_unsettled();
                let mut response = earlier.unwrap_or(response);
                response.headers_mut().remove(axum::http::header::SET_COOKIE);
                Ok(response)
            }
        }
    }
}

/// A write that has an `Idempotency-Key`. Its response is stored by the transaction that makes the
/// write, so one never exists without the other, on any number of instances.
pub(crate) struct Operation {
    id: [u8; 32],
    request: [u8; 32],
}

#[derive(FromRow)]
struct StoredResponse {
    request: [u8; 32],
    status: u16,
    content_type: Option<Vec<u8>>,
    location: Option<Vec<u8>>,
    body: Vec<u8>,
}

impl Operation {
    /// Reads the request's `Idempotency-Key`. Anonymous callers share one set of keys, so a short
    /// key is refused: it could match another caller's.
    pub(crate) fn of(head: &Parts, host: &Host, body: &[u8]) -> Result<Option<Self>, Error> {
        let key = head.headers.get("idempotency-key").map_or(&[][..], HeaderValue::as_bytes);
        if key.is_empty() {
            return Ok(None);
        }
        if !(16..=128).contains(&key.len()) {
            return Err(Error::bad_request("invalid_operation_id")
                .message("An Idempotency-Key has 16 to 128 characters."));
        }
        let principal = head.extensions.get::<Option<Principal>>().and_then(Option::as_ref);
        let caller = principal.map(|it| format!("{} {}", it.id, it.tenant)).unwrap_or_default();
        let route = format!("{} {} {}", host.name(), head.method, head.uri.path());
        Ok(Some(Self {
            id: digest(&[caller.as_bytes(), route.as_bytes(), key]),
            // The hash includes the key, so that someone with a copy of the database cannot test
            // guesses at the body.
            request: digest(&[key, head.uri.query().unwrap_or_default().as_bytes(), body]),
        }))
    }

    async fn response(&self, tx: &mut ReadTx, clock: &Clock) -> Result<Option<Response>, Error> {
        let find = sql!(
            "SELECT request, status, content_type, location, body FROM web_operations
             WHERE id = $1 AND expires_at > $2",
            self.id,
            clock.now()
        );
        let Some(StoredResponse { request, status, content_type, location, body }) =
            tx.optional(find).await?
        else {
            return Ok(None);
        };
        if request != self.request {
            return Err(Error::new(StatusCode::UNPROCESSABLE_ENTITY, "operation_id_reused")
                .message("This Idempotency-Key was used for a different request."));
        }
        let mut response = Response::builder().status(status).header("idempotent-replayed", "true");
        for (name, value) in [(CONTENT_TYPE, content_type), (LOCATION, location)] {
            if let Some(value) = value {
                response = response.header(name, value);
            }
        }
        response.body(Body::from(body)).map(Some).map_err(Error::internal)
    }

    /// Stores the response, without its cookies, because they are credentials.
    async fn record(
        &self,
        tx: &mut WriteTx,
        response: Response,
        clock: &Clock,
    ) -> Result<Response, Error> {
        let (head, body) = response.into_parts();
        let body = to_bytes(body, MAX_RESPONSE_BYTES).await.map_err(Error::internal)?;
        let header = |name| head.headers.get(name).map(|value| value.as_bytes().to_vec());
        tx.execute(sql!("DELETE FROM web_operations WHERE expires_at <= $1", clock.now())).await?;
        tx.execute(sql!(
            "INSERT INTO web_operations (id, request, status, content_type, location, body, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
            self.id,
            self.request,
            head.status.as_u16(),
            header(CONTENT_TYPE),
            header(LOCATION),
            body[..],
            clock.after(REMEMBERED_FOR)
        ))
        .await?;
        Ok(Response::from_parts(head, body.into()))
    }
}

fn digest(parts: &[&[u8]]) -> [u8; 32] {
    let add = |hash: Sha256, part: &&[u8]| {
        hash.chain_update((part.len() as u64).to_be_bytes()).chain_update(part)
    };
    parts.iter().fold(Sha256::new(), add).finalize().into()
}
