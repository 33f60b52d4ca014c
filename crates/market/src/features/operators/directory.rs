//! The directory: the instances that the chain lists, with the results of probes.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, async_trait, sql};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Response, State, TypedJson};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::probes::{FAILURES_BEFORE_REMOVAL, Report};
use crate::features::{LiveView, MarketState};
use crate::protocol::http::{Header, cache_control};
use crate::protocol::query::Params;
use crate::protocol::sse::{self, SseEvent, Subscriber};
use crate::protocol::wire::Time;

#[derive(Clone, Debug, PartialEq, Eq, FromRow, Serialize, ToSchema)]
#[schema(as = market::Instance)]
pub(crate) struct Instance {
    pub origin: String,
    operator_account: String,
    operator_tag: Option<String>,
    operator_display_name: Option<String>,
    #[row(json)]
    #[serde(flatten)]
    report: Report,
    pub status: String,
    registered_at: Time,
    last_probed_at: Option<Time>,
    consecutive_failures: u32,
}

/// Reads the directory, newest instance first.
pub(super) async fn instances(tx: &mut ReadTx) -> Result<Vec<Instance>, DbError> {
    let listed = sql!(
        "SELECT i.*, o.tag AS operator_tag, o.display_name AS operator_display_name,
                COALESCE(p.report, '{}') AS report, p.probed_at AS last_probed_at,
                COALESCE(p.status, 'never') AS status,
                COALESCE(p.consecutive_failures, 0) AS consecutive_failures
         FROM market_instances i
         LEFT JOIN market_operators o ON o.account = i.operator_account
         LEFT JOIN market_probes p USING (operator_account, origin, registered_at)
         WHERE COALESCE(p.consecutive_failures, 0) < $1",
        FAILURES_BEFORE_REMOVAL
    );
    let mut instances: Vec<Instance> = tx.all(listed).await?;
    instances.sort_by_cached_key(|it| (Reverse(it.registered_at), it.origin.clone()));
    Ok(instances)
}

/// The order in which instances are listed. `syncing` comes last, and is not a valid filter.
const STATUSES: [&str; 6] = ["good", "quiet", "stale", "mismatch", "unreachable", "never"];

#[derive(Deserialize, IntoParams)]
pub(super) struct Wanted {
    /// `good`, `quiet`, `stale`, `mismatch`, `unreachable` or `never`. Anything else is ignored.
    status: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Directory)]
pub(super) struct DirectoryResponse {
    version: u8,
    directory_updated_at: Time,
    instances: Vec<Instance>,
}

pub(super) async fn list(
    State(directory): State<Arc<Directory>>,
    uri: Uri,
) -> Result<(Header, TypedJson<DirectoryResponse>), Error> {
    let Wanted { status } = Params::of(&uri).reversed().read()?;
    directory.market.ensure_caught_up()?;
    let rank = |status: &str| STATUSES.iter().position(|known| *known == status);
    let mut response = directory.cache.lock().response(directory.market.clock.now());
    if let Some(wanted) = status.filter(|status| rank(status).is_some()) {
        response.instances.retain(|instance| instance.status == wanted);
    }
    response.instances.sort_by_key(|instance| rank(&instance.status).unwrap_or(STATUSES.len()));
    Ok((cache_control("public, max-age=60"), TypedJson(response)))
}

pub(super) async fn subscribe(State(directory): State<Arc<Directory>>) -> Result<Response, Error> {
    directory.market.ensure_caught_up()?;
    let ((subscriber, events), mut cache) = (sse::open(), directory.cache.lock());
    sse::enlist(&mut cache.readers, subscriber, |subscriber| subscriber);
    Ok(events.after(SseEvent::new("snapshot", &cache.response(directory.market.clock.now()))))
}

/// The directory in memory. Its stream's readers are sent each difference.
pub(super) struct Directory {
    market: Arc<MarketState>,
    cache: Mutex<DirectoryCache>,
}

impl Directory {
    pub(super) fn new(market: Arc<MarketState>) -> Self {
        Self { market, cache: Mutex::default() }
    }
}

#[async_trait]
impl LiveView for Directory {
    async fn reload(&self, tx: &mut ReadTx, _: u32) -> Result<(), DbError> {
        self.refresh(tx).await
    }

    async fn advance(&self, tx: &mut ReadTx, _: u32, _: u32) -> Result<(), DbError> {
        self.refresh(tx).await
    }

    async fn refresh(&self, tx: &mut ReadTx) -> Result<(), DbError> {
        let instances = instances(tx).await?;
        self.cache.lock().update(instances);
        Ok(())
    }

    /// Probe results change between blocks.
    fn refresh_interval(&self) -> Duration {
        Duration::from_secs(5)
    }
}

#[derive(Default)]
struct DirectoryCache {
    /// The newest first.
    instances: Vec<Instance>,
    readers: Vec<Subscriber>,
}

impl DirectoryCache {
    fn response(&self, now: Timestamp) -> DirectoryResponse {
        let instances = self.instances.clone();
        DirectoryResponse { version: 1, directory_updated_at: Time(now), instances }
    }

    fn update(&mut self, instances: Vec<Instance>) {
        let old = std::mem::replace(&mut self.instances, instances);
        let mut gone: HashMap<_, _> = old.iter().map(|it| (&it.origin, it)).collect();
        let mut frames = Vec::new();
        for instance in &self.instances {
            let event = match gone.remove(&instance.origin) {
                None => "instance_added",
                Some(was) if was != instance => "instance_updated",
                Some(_) => continue,
            };
            frames.push(SseEvent::new(event, instance));
        }
        let removed = old.iter().filter(|it| gone.contains_key(&it.origin));
        frames.extend(
            removed.map(|it| SseEvent::new("instance_removed", &json!({"origin": it.origin}))),
        );
        self.readers.retain(|subscriber| frames.iter().all(|frame| subscriber.send(frame)));
    }
}
