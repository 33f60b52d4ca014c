//! Makes a form act once, on any number of instances.
//!
//! Two requests are the same submission if one browser sends the same bytes to the same address.
//! Those bytes hold the stamp of one showing of a page, so the same words on a fresh page are a new
//! submission. A submission has two rows in `web_forms`:
//!
//! | Row | Lasts | Means |
//! | --- | --- | --- |
//! | The mark | As long as a CSRF token | It has acted or, while the mark is empty, may have. |
//! | The response, empty at first | A minute | A repeat waits for it, and then gets a copy. |
//!
//! Both are written before the handler runs, and removed if it refuses the form.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use futures_util::FutureExt;
use gangway_core::db::{Database, DbError};
use gangway_core::trace::Trace;
use gangway_core::{Id, sql};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::task::JoinError;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::{RowKey, is_refusal};
use crate::Error;
use crate::host::call::{Call, in_time};
use crate::request::csrf::{self, Tokens};
use crate::request::transaction::MAX_RESPONSE_BYTES;

const REPEATED_FOR: Duration = Duration::from_mins(1);
/// The time that a request gets after its deadline to store how it ended.
const RECORDING: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(40);
const EMPTY: &[u8] = &[];
const DONE: &[u8] = b"done";
pub(super) const ALREADY_SENT: &str = "already_sent";

pub(super) struct Submission {
    db: Database,
    tokens: Tokens,
    mark: [u8; 32],
    response: RowKey,
}

enum Ending {
    Refused,
    /// With its sealed response, if that can be stored.
    Done(Option<Vec<u8>>),
    /// The handler missed its deadline or panicked, perhaps after it had acted.
    Unknown,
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

    /// Calls the handler, unless this is a repeat. It runs in a task of its own: at a second click
    /// the browser hangs up on the first, which would otherwise be cancelled halfway.
    pub(super) async fn serve(self, call: Call, tasks: &TaskTracker) -> Result<Response, Error> {
        let trace = Trace::current().unwrap_or_else(|| Trace::start(&self.tokens.random));
        let work = async move {
            match in_time(call.deadline, self.claim(call.deadline)).await? {
                Some(copy) => Ok(copy),
                None => self.act(call).await,
            }
        };
        match tasks.spawn(trace.scope(work)).await.map_err(JoinError::try_into_panic) {
            Ok(outcome) => outcome,
            Err(Ok(panic)) => resume_unwind(panic),
            Err(Err(cancelled)) => Err(Error::internal(cancelled)),
        }
    }

    /// Takes the right to act until `deadline`, or else answers as [`earlier`](Self::earlier) does.
    async fn claim(&self, deadline: Instant) -> Result<Option<Response>, Error> {
        loop {
            let copy = self.earlier().await?;
            if copy.is_some() || self.insert_rows(deadline - Instant::now()).await? {
                return Ok(copy);
            }
        }
    }

    /// A copy of the first response, once there is one. `None` if this submission has not acted.
    ///
    /// # Errors
    /// 409 if it has acted, or may have, and there is no response to show.
    pub(super) async fn earlier(&self) -> Result<Option<Response>, Error> {
        loop {
            let (mut tx, now) = (self.db.read().await?, self.tokens.clock.now());
            let row = |id| {
                sql!("SELECT sealed FROM web_forms WHERE id = $1 AND expires_at > $2", id, now)
            };
            let Some(mark) = tx.optional::<Vec<u8>>(row(self.mark)).await? else { return Ok(None) };
            let sealed: Option<Vec<u8>> = tx.optional(row(self.response.id)).await?;
            drop(tx);
            if mark == DONE {
                let copy = sealed.and_then(|it| self.copy(self.response.open(&it)?));
                let why =
                    "This form has been used already, and has expired. Nothing was done again.";
                return copy.map(Some).ok_or_else(|| conflict(ALREADY_SENT, why));
            }
            if sealed.is_none() {
                let why = "This form was interrupted. Check whether it took effect before you send it again.";
                return Err(conflict("interrupted", why));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn act(&self, call: Call) -> Result<Response, Error> {
        let mut outcome = AssertUnwindSafe(call.run()).catch_unwind().await;
        let ending = match &mut outcome {
            Ok(Ok(response)) if is_refusal(response) => Ending::Refused,
            Ok(Ok(response)) => Ending::Done(self.seal(response).await),
            _ => Ending::Unknown,
        };
        if let Err(error) = self.record(ending).await {
            tracing::warn!(%error, "Cannot store how a form ended, so a repeat will be refused");
        }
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
            clock.after(time + RECORDING),
        );
        let is_first = tx.execute(insert).await? == 2;
        if is_first {
            tx.commit().await?;
        }
        Ok(is_first)
    }

    async fn record(&self, ending: Ending) -> Result<(), DbError> {
        let remove = |id| sql!("DELETE FROM web_forms WHERE id = $1", id);
        let fill = |id, sealed: &[u8], time| {
            let end = self.tokens.clock.after(time);
            sql!("UPDATE web_forms SET sealed = $2, expires_at = $3 WHERE id = $1", id, sealed, end)
        };
        let (mark, response) = (self.mark, self.response.id);
        let statements = match ending {
            Ending::Refused => vec![remove(mark), remove(response)],
            Ending::Unknown => vec![remove(response)],
            Ending::Done(sealed) => vec![
                fill(mark, DONE, csrf::LIFETIME),
                fill(response, &sealed.unwrap_or_default(), REPEATED_FOR),
            ],
        };
        let mut tx = self.db.write().await?;
        for statement in statements {
            tx.execute(statement).await?;
        }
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

fn conflict(code: &'static str, why: &str) -> Error {
    Error::new(StatusCode::CONFLICT, code).message(why)
}
