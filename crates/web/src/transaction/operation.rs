//! Operation ids. The reply to a write is stored by the transaction that makes the write, so there
//! is never one without the other, on any number of instances.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use gangway_core::db::{Migrations, ReadTx, WriteTx};
use gangway_core::{Clock, sql};
use sha2::{Digest, Sha256};

use crate::{Error, Host, Principal};

/// The table of operations, which the kernel adds to every database.
pub const MIGRATIONS: Migrations =
    Migrations::new("web", &[include_str!("../../migrations/001_operations.sql")]);

const REMEMBERED_FOR: Duration = Duration::from_hours(24);
const MAX_REPLY_BYTES: usize = 1024 * 1024;

pub(crate) struct Operation {
    id: [u8; 32],
    request: [u8; 32],
}

type Stored = ([u8; 32], u16, Option<Vec<u8>>, Option<Vec<u8>>, Vec<u8>);

impl Operation {
    /// The request's `Idempotency-Key`. Anonymous callers share one space of ids, so a short one
    /// could be another's.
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
            // With the key in it, a copy of the database does not help to guess a body.
            request: digest(&[key, head.uri.query().unwrap_or_default().as_bytes(), body]),
        }))
    }

    pub(super) async fn reply(
        &self,
        tx: &mut ReadTx,
        clock: &Clock,
    ) -> Result<Option<Response>, Error> {
        let find = sql!(
            "SELECT request, status, content_type, location, body FROM web_operations
             WHERE id = $1 AND expires_at > $2",
            self.id,
            clock.now()
        );
        let stored: Option<Stored> = tx.optional(find).await?;
        let Some((request, status, content_type, location, body)) = stored else { return Ok(None) };
        if request != self.request {
            return Err(Error::new(StatusCode::UNPROCESSABLE_ENTITY, "operation_id_reused")
                .message("This Idempotency-Key was used for a different request."));
        }
        let mut reply = Response::builder().status(status).header("idempotent-replayed", "true");
        for (name, value) in [(CONTENT_TYPE, content_type), (LOCATION, location)] {
            if let Some(value) = value {
                reply = reply.header(name, value);
            }
        }
        reply.body(Body::from(body)).map(Some).map_err(Error::internal)
    }

    /// Cookies are left out, since they are credentials.
    pub(super) async fn record(
        &self,
        tx: &mut WriteTx,
        reply: Response,
        clock: &Clock,
    ) -> Result<Response, Error> {
        let (head, body) = reply.into_parts();
        let body = to_bytes(body, MAX_REPLY_BYTES).await.map_err(Error::internal)?;
        let header = |name| head.headers.get(name).map(|value| value.as_bytes().to_vec());
        tx.execute(sql!("DELETE FROM web_operations WHERE expires_at <= $1", clock.now())).await?;
        tx.execute(sql!(
            "INSERT INTO web_operations VALUES ($1, $2, $3, $4, $5, $6, $7)",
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
