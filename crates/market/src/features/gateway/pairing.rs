//! Signing in from another device: a mailbox that carries one encrypted bundle, once.
//!
//! Mailboxes are rows, so the two devices may reach different instances. One job looks for the
//! bundles of all who wait on this instance, so many waiters cost no more queries than one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream;
use gangway_core::db::{Database, DbError, FromRow, WriteTx};
use gangway_core::worker::{Job, Wake, Worker};
use gangway_core::{Clock, Timestamp, async_trait, sql};
use gangway_web::axum::body::Bytes;
use gangway_web::axum::response::sse::{Event, KeepAlive, Sse};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, IntoResponse, Path, Response, State, StatusCode, TypedJson};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::oneshot;

use super::json_object;
use crate::features::Wiring;
use crate::protocol::http::{self, LOOKUPS};
use crate::protocol::query::invalid;
use crate::protocol::sse::KEEPALIVE_EVERY;
use crate::protocol::text::{is_lower_hex, is_made_of, utf16_len};

const LIFETIME: Duration = Duration::from_mins(5);
const MAX_MAILBOXES: u32 = 10_000;
const MAX_BUNDLE_UNITS: usize = 4_096;
/// How soon a bundle that was delivered to another instance is noticed.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How soon an expired mailbox is deleted while no one waits.
const TIDY_EVERY: Duration = Duration::from_secs(30);

pub(super) fn serve(wiring: &mut Wiring<'_>) {
    let (db, clock) = (wiring.market.db.clone(), wiring.market.clock.clone());
    let mailboxes =
        Arc::new(Mailboxes { db, clock, waiters: Mutex::default(), changed: Wake::new() });
    wiring
        .job(Job::local("market.pairing", Courier(mailboxes.clone())).woken_by(&mailboxes.changed));
    let deliver = http::post("/v1/login-pairing/{pid}/deliver", deliver);
    // Unlike other streams it has a rate limit, because opening it writes to the database.
    let wait = http::stream("/v1/login-pairing/{pid}/wait", wait).rate_limit(LOOKUPS);
    wiring.add(
        mailboxes,
        [
            deliver.summary("Leaves a bundle for another device"),
            wait.summary("Waits for that bundle"),
        ],
    );
}

struct Mailboxes {
    db: Database,
    clock: Clock,
    waiters: Mutex<HashMap<String, Waiter>>,
    changed: Wake,
}

/// Dropping it tells the device that its mailbox has expired.
struct Waiter {
    bundle: oneshot::Sender<String>,
    expires_at: Timestamp,
}

#[derive(FromRow)]
struct Mailbox {
    bundle: Option<String>,
    has_waiter: bool,
    expires_at: Timestamp,
}

impl Mailboxes {
    /// Finds the mailbox `pid`, or opens it.
    async fn open(&self, tx: &mut WriteTx, pid: &str) -> Result<Mailbox, Error> {
        let now = self.clock.now();
        delete_expired(tx, now).await?;
        let found = sql!("SELECT * FROM market_mailboxes WHERE pid = $1", pid);
        if let Some(mailbox) = tx.optional(found).await? {
            return Ok(mailbox);
        }
        if tx.one::<u32>(sql!("SELECT COUNT(*) FROM market_mailboxes")).await? >= MAX_MAILBOXES {
            return Err(occupied("Too many devices are being paired. Try again in a few minutes."));
        }
        let insert = sql!(
            "INSERT INTO market_mailboxes (pid, has_waiter, expires_at) VALUES ($1, 0, $2) RETURNING *",
            pid,
            now + LIFETIME
        );
        Ok(tx.one(insert).await?)
    }
}

async fn delete_expired(tx: &mut WriteTx, now: Timestamp) -> Result<u64, DbError> {
    tx.execute(sql!("DELETE FROM market_mailboxes WHERE expires_at <= $1", now)).await
}

/// Takes the bundle, if there is one, and closes its mailbox.
async fn collect(tx: &mut WriteTx, pid: &str) -> Result<Option<String>, DbError> {
    let delete = sql!(
        "DELETE FROM market_mailboxes WHERE pid = $1 AND bundle IS NOT NULL RETURNING bundle",
        pid
    );
    tx.optional(delete).await
}

fn check(pid: &str) -> Result<(), Error> {
    let is_valid = is_made_of(pid, 64..=64, is_lower_hex);
    is_valid.then_some(()).ok_or_else(|| invalid("A pairing's id", "64 lower-case hex digits"))
}

pub(crate) fn read_bundle(pid: &str, body: &[u8]) -> Result<String, Error> {
    let bundle = String::from_utf8_lossy(body);
    if utf16_len(&bundle) > MAX_BUNDLE_UNITS {
        let why = "A bundle has at most 4096 characters.";
        return Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, "bad_request").message(why));
    }
    if json_object(body)?.get("pid").is_none_or(|inner| *inner != *pid) {
        return Err(invalid("The body's pid", "the same as the path's"));
    }
    Ok(bundle.into_owned())
}

pub(crate) fn bundle_event(bundle: &str) -> Event {
    Event::default().event("bundle").data(bundle.replace("\r\n", "\n"))
}

fn occupied(why: &str) -> Error {
    Error::new(StatusCode::SERVICE_UNAVAILABLE, "rate_limited").message(why)
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Delivered)]
struct Delivered {
    ok: bool,
}

async fn deliver(
    State(mailboxes): State<Arc<Mailboxes>>,
    Path(pid): Path<String>,
    body: Bytes,
) -> Result<TypedJson<Delivered>, Error> {
    check(&pid)?;
    let bundle = read_bundle(&pid, &body)?;
    let mut tx = mailboxes.db.write().await?;
    if mailboxes.open(&mut tx, &pid).await?.bundle.is_some() {
        let why = "This mailbox already holds a bundle.";
        return Err(Error::new(StatusCode::CONFLICT, "bad_request").message(why));
    }
    tx.execute(sql!("UPDATE market_mailboxes SET bundle = $2 WHERE pid = $1", pid, &*bundle))
        .await?;
    tx.commit().await?;
    mailboxes.changed.wake();
    Ok(TypedJson(Delivered { ok: true }))
}

async fn wait(
    State(mailboxes): State<Arc<Mailboxes>>,
    Path(pid): Path<String>,
) -> Result<Response, Error> {
    check(&pid)?;
    let mut tx = mailboxes.db.write().await?;
    let Mailbox { has_waiter, expires_at, .. } = mailboxes.open(&mut tx, &pid).await?;
    if has_waiter {
        return Err(occupied("Another device already waits at this mailbox."));
    }
    tx.execute(sql!("UPDATE market_mailboxes SET has_waiter = 1 WHERE pid = $1", pid)).await?;
    tx.commit().await?;

    let (bundle, delivery) = oneshot::channel();
    mailboxes.waiters.lock().insert(pid, Waiter { bundle, expires_at });
    mailboxes.changed.wake();
    let event = stream::once(async {
        Ok::<_, Infallible>(match delivery.await {
            Ok(bundle) => bundle_event(&bundle),
            Err(_) => Event::default().event("expired").data("{}"),
        })
    });
    Ok(Sse::new(event).keep_alive(KeepAlive::new().interval(KEEPALIVE_EVERY)).into_response())
}

/// Takes bundles to the devices that wait on this instance, and ends what has expired.
struct Courier(Arc<Mailboxes>);

#[async_trait]
impl Worker for Courier {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let Mailboxes { db, clock, waiters, .. } = &*self.0;
        let now = clock.now();
        waiters.lock().retain(|_, waiter| waiter.expires_at > now && !waiter.bundle.is_closed());
        let due = sql!(
            "SELECT pid, expires_at FROM market_mailboxes WHERE bundle IS NOT NULL AND has_waiter = 1
             UNION ALL SELECT pid, expires_at FROM market_mailboxes WHERE expires_at <= $1",
            now
        );
        let mut due: Vec<(String, Timestamp)> = db.read().await?.all(due).await?;
        due.retain(|(pid, expires_at)| *expires_at <= now || waiters.lock().contains_key(pid));
        if !due.is_empty() {
            let (mut tx, mut collected) = (db.write().await?, Vec::new());
            delete_expired(&mut tx, now).await?;
            for (pid, _) in due.into_iter().filter(|(_, expires_at)| *expires_at > now) {
                collected.extend(collect(&mut tx, &pid).await?.map(|bundle| (pid, bundle)));
            }
            // The waiters are taken first, because the commit frees their ids for new waiters.
            let waiter = |(pid, bundle)| Some((waiters.lock().remove(&pid)?, bundle));
            let deliveries: Vec<_> = collected.into_iter().filter_map(waiter).collect();
            tx.commit().await?;
            deliveries.into_iter().for_each(|(waiter, bundle)| _ = waiter.bundle.send(bundle));
        }
        Ok(if waiters.lock().is_empty() { TIDY_EVERY } else { LOOK_EVERY })
    }
}
