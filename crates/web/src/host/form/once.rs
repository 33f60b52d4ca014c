//! Makes a form act once, on any number of instances.
//!
//! Two requests are the same submission if one browser sends the same bytes to the same address.
//! Those bytes hold the stamp of one showing of a page, so the same words on a fresh page are a new
//! submission. A submission has two rows in `web_forms`:
//!
//! | Row | Lasts | Means |
//! | --- | --- | --- |
//! | The mark | As long as a CSRF token | It has acted, or may have. |
//! | The response, empty at first | A minute | A repeat waits for it, and then gets a copy. |
//!
//! Both are written before the handler runs, and removed if it refuses the form.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use futures_util::FutureExt;
use gangway_core::db::{Database, DbError};
use gangway_core::trace::Trace;
use gangway_core::{Id, sql};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_util::task::TaskTracker;

use super::{RowKey, is_refusal};
use crate::Error;
use crate::host::endpoint::Call;
use crate::request::csrf::{self, Tokens};
use crate::request::transaction::MAX_RESPONSE_BYTES;

const REPEATED_FOR: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(40);
const EMPTY: &[u8] = &[];

pub(super) struct Submission {
    db: Database,
    tokens: Tokens,
    mark: [u8; 32],
    response: RowKey,
}

pub(super) enum Claim {
    First,
    Repeat(Response),
}

#[derive(Serialize, Deserialize)]
struct StoredResponse {
    status: u16,
    headers: Vec<(String, String)>,
    cookies: Vec<String>,
    body: String,
    /// The only session that may see it again. A page may hold secrets, and a redirect does not.
    session: Option<Id>,
}

impl Submission {
    /// `None` if the browser cannot be told from others.
    pub(super) fn new(db: &Database, tokens: &Tokens, target: &str, body: &[u8]) -> Option<Self> {
        let body = const_hex::encode(Sha256::digest(body));
        let secret = format!("{body} {target} {}", tokens.browser()?);
        Some(Self {
            db: db.clone(),
            tokens: tokens.clone(),
            mark: tokens.key.pseudonym(&format!("a form's mark {secret}")),
            response: RowKey::new(&tokens.key, &secret),
        })
    }

    /// Takes the right to act for up to `time`, or else waits for the request that has it.
    pub(super) async fn claim(&self, time: Duration) -> Result<Claim, Error> {
        loop {
            if let Some(response) = self.earlier().await? {
                return Ok(Claim::Repeat(response));
            }
            if self.insert_rows(time).await? {
                return Ok(Claim::First);
            }
        }
    }

    /// The answer to a repeat, or `None` if this submission has not acted.
    pub(super) async fn earlier(&self) -> Result<Option<Response>, Error> {
        loop {
            let (mut tx, now) = (self.db.read().await?, self.tokens.clock.now());
            let row = |id| {
                sql!("SELECT sealed FROM web_forms WHERE id = $1 AND expires_at > $2", id, now)
            };
            if tx.optional::<Vec<u8>>(row(self.mark)).await?.is_none() {
                return Ok(None);
            }
            let sealed: Option<Vec<u8>> = tx.optional(row(self.response.id)).await?;
            drop(tx);
            if !sealed.as_ref().is_some_and(Vec::is_empty) {
                let copy = sealed.and_then(|it| self.copy(self.response.open(&it)?));
                return Ok(Some(copy.unwrap_or_else(already_sent)));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Runs the handler in a task of its own, and stores its response. At a second click the
    /// browser hangs up on the first, which would otherwise be cancelled halfway.
    pub(super) async fn act(self, call: Call, tasks: &TaskTracker) -> Result<Response, Error> {
        let trace = Trace::current().unwrap_or_else(|| Trace::start(&self.tokens.random));
        let work = async move {
            let outcome = AssertUnwindSafe(call.run()).catch_unwind().await;
            let (outcome, stored) = match outcome {
                Ok(Ok(response)) if is_refusal(&response) => {
                    (Ok(Ok(response)), self.release().await)
                }
                Ok(Ok(mut response)) => {
                    let sealed = self.seal(&mut response).await;
                    (Ok(Ok(response)), self.finish(sealed).await)
                }
                // After a missed deadline or a panic, it is not known whether the form has acted.
                unknown => (unknown, self.finish(None).await),
            };
            if let Err(error) = stored {
                tracing::warn!(%error, "Cannot store how a form ended, so a repeat will be refused");
            }
            outcome
        };
        let outcome = tasks.spawn(trace.scope(work)).await.map_err(Error::internal)?;
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Returns `false` if another request has inserted them first.
    async fn insert_rows(&self, time: Duration) -> Result<bool, DbError> {
        let (mut tx, clock) = (self.db.write().await?, &self.tokens.clock);
        tx.execute(sql!("DELETE FROM web_forms WHERE expires_at <= $1", clock.now())).await?;
        let insert = sql!(
            "INSERT INTO web_forms (id, sealed, expires_at) VALUES ($1, $3, $4), ($2, $3, $5)
             ON CONFLICT DO NOTHING",
            self.mark,
            self.response.id,
            EMPTY,
            clock.after(csrf::LIFETIME),
            clock.after(time * 2),
        );
        let is_first = tx.execute(insert).await? == 2;
        if is_first {
            tx.commit().await?;
        }
        Ok(is_first)
    }

    async fn release(&self) -> Result<(), DbError> {
        let mut tx = self.db.write().await?;
        let (mark, response) = (self.mark, self.response.id);
        tx.execute(sql!("DELETE FROM web_forms WHERE id IN ($1, $2)", mark, response)).await?;
        tx.commit().await
    }

    async fn finish(&self, sealed: Option<Vec<u8>>) -> Result<(), DbError> {
        let (mut tx, id) = (self.db.write().await?, self.response.id);
        tx.execute(match sealed {
            Some(sealed) => sql!(
                "UPDATE web_forms SET sealed = $2, expires_at = $3 WHERE id = $1",
                id,
                sealed,
                self.tokens.clock.after(REPEATED_FOR)
            ),
            None => sql!("DELETE FROM web_forms WHERE id = $1", id),
        })
        .await?;
        tx.commit().await
    }

    /// `None` if the body is a stream, or too large.
    async fn seal(&self, response: &mut Response) -> Option<Vec<u8>> {
        response.body().size_hint().exact().filter(|&size| size <= MAX_RESPONSE_BYTES as u64)?;
        let body = to_bytes(std::mem::take(response.body_mut()), usize::MAX).await.ok()?;
        *response.body_mut() = body.clone().into();
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let headers = response.headers().iter();
        Some(self.response.seal(&StoredResponse {
            status: response.status().as_u16(),
            headers: headers.map(|(name, value)| (name.to_string(), text(value))).collect(),
            cookies: self.tokens.cookies.unsettled().iter().map(text).collect(),
            body: BASE64.encode(body),
            session: self.tokens.session.filter(|_| !response.status().is_redirection()),
        }))
    }

    fn copy(&self, stored: StoredResponse) -> Option<Response> {
        if stored.session.is_some() && stored.session != self.tokens.session {
            return None;
        }
        let mut response = Response::builder().status(stored.status);
        for (name, value) in stored.headers {
            response = response.header(name, value);
        }
        let response = response.body(Body::from(BASE64.decode(stored.body).ok()?)).ok()?;
        self.tokens.cookies.set_again(stored.cookies.iter().filter_map(|line| line.parse().ok()));
        Some(response)
    }
}

fn already_sent() -> Response {
    let message = "This form has been used already, and has expired. Nothing was done again.";
    Error::new(StatusCode::CONFLICT, "already_sent").message(message).into_response()
}
