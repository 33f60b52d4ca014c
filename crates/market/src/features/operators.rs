//! Operators, the directory of their instances, and the probes that check those instances.

mod probes;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{DbError, FromRow, ReadTx, WriteTx};
use gangway_core::worker::Job;
use gangway_core::{Timestamp, async_trait, sql, urls};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Fatal, Response, State, TypedJson};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::{Host, Url};

use self::probes::{FAILURES_BEFORE_REMOVAL, Prober, Report};
use super::fees::earnings::{self, Earnings};
use super::memo::Memo;
use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::profiles::{self, reserved};
use super::{Batch, Feature, Hooks, LiveView, MarketState, Wiring, ensure_upgraded};
use crate::log::table;
use crate::protocol::http::{self, Header, cache_control};
use crate::protocol::payload::{Checked, Field, Object, require};
use crate::protocol::query::Params;
use crate::protocol::sse::{self, SseEvent, Subscriber};
use crate::protocol::text::{is_base32, is_lower_alphanumeric, is_made_of, trim, utf16_len};
use crate::protocol::wire::{Raw, Time};

/// Every directory starts with Morphit's first instance, registered on 2026-04-18.
const SEED_INSTANCE: (&str, &str, i64) = ("https://morphit.io", "morphit", 1_776_470_400_000);

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_operators"),
        table!(derived "market_instances"),
        table!(local "market_probes"),
    ],
    ops: &[Handler::of::<Registration>()],
    hooks: Some(&OperatorHooks),
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let market = wiring.market.clone();
    let routes = [
        http::get("/v1/instances", list)
            .query::<Wanted>()
            .summary("The instances that the chain lists"),
        http::stream("/v1/instances/stream", subscribe)
            .summary("The directory, and then its changes"),
    ];
    wiring.view(Directory::new(market.clone()), routes);
    let route = http::report("/v1/operators", operators).summary("The newest operators");
    wiring.add(Memo::new(&market), [route]);
    if market.settings.probes_instances {
        let prober = Prober::new(market, urls::is_public_address).map_err(Fatal::startup)?;
        wiring.job(Job::leased(Prober::LEASE, wiring.context.lease(Prober::LEASE), prober));
    }
    Ok(())
}

struct OperatorHooks;

#[async_trait]
impl Hooks for OperatorHooks {
    async fn seed(&self, tx: &mut WriteTx) -> Result<(), DbError> {
        let (origin, operator, since) = SEED_INSTANCE;
        let insert = sql!(
            "INSERT INTO market_instances (origin, operator_account, registered_at)
             VALUES ($1, $2, $3)",
            origin,
            operator,
            since
        );
        tx.execute(insert).await.map(drop)
    }
}

/// The cloud metadata service. The protocol rejects it with the reason `loopback`.
const METADATA_ADDRESS: Ipv4Addr = Ipv4Addr::new(169, 254, 169, 254);
const METADATA_NAME: &str = "metadata.google.internal";

/// `morphit_operator_register_v1`: names an operator, and lists their instance in the directory.
pub(crate) struct Registration {
    pub tag: String,
    pub display_name: String,
    pub contact_url: Option<String>,
    pub origin: Option<String>,
}

impl Op for Registration {
    const ID: &str = "morphit_operator_register_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let tag = tag(payload.field("tag"))?;
        let name = payload.field("display_name");
        name.require(utf16_len(name.string()?) <= 256, "too_long")?;
        let display_name = profiles::display_name(name)?;
        name.require(!display_name.is_empty(), "too_short")?;
        let contact = payload.field("contact_url");
        let contact_url =
            url(contact, |_| false)?.and(contact.as_str()).map(|it| trim(it).to_owned());
        let origin = origin(payload.field("origin"))?;
        let is_allowed = reserved::allows_operator_name(&display_name, sent.signer);
        name.require(is_allowed, "impersonates_reserved")?;
        Ok(Self { tag, display_name, contact_url, origin })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let facts = sql!(
            "SELECT (SELECT tag FROM market_operators WHERE account = $1),
                 EXISTS (SELECT 1 FROM market_operators WHERE tag = $2)",
            context.signer,
            self.tag
        );
        let (own_tag, is_tag_taken): (Option<String>, bool) = batch.tx.one(facts).await?;
        match own_tag {
            Some(tag) => require(tag == self.tag, "tag_immutable")?,
            None => require(!is_tag_taken, "tag_already_claimed")?,
        }

        let upsert = sql!(
            "INSERT INTO market_operators (account, tag, display_name, contact_url, registered_at)
             VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (account) DO UPDATE SET display_name = $3, contact_url = $4",
            context.signer,
            self.tag,
            self.display_name,
            self.contact_url,
            context.time,
        );
        batch.tx.execute(upsert).await?;
        if let Some(origin) = &self.origin {
            let unlist = sql!(
                "DELETE FROM market_instances WHERE operator_account = $1 AND origin <> $2",
                context.signer,
                origin
            );
            batch.tx.execute(unlist).await?;
            let list = sql!(
                "INSERT INTO market_instances (origin, operator_account, registered_at)
                 SELECT $1, $2, $3 WHERE NOT EXISTS (
                     SELECT 1 FROM market_instances
                     WHERE substr(origin, 1, 255) = substr($1, 1, 255) AND origin = $1)",
                origin,
                context.signer,
                context.time,
            );
            batch.tx.execute(list).await?;
        }
        Ok(())
    }
}

fn tag(field: Field<'_>) -> Checked<String> {
    let tag = field.string()?;
    field.require(!tag.is_empty(), "too_short")?;
    field.require(utf16_len(tag) <= 64, "too_long")?;
    let is_plain = is_made_of(tag, .., |c| is_lower_alphanumeric(c) || "._-".contains(c));
    field.require(is_plain, "invalid_chars")?;
    field.require(!reserved::NAMES.contains(&tag), "reserved")?;
    Ok(tag.to_owned())
}

fn url(field: Field<'_>, allows_http: fn(&str) -> bool) -> Checked<Option<Url>> {
    let text = field.optional(Field::string)?.map(trim).filter(|text| !text.is_empty());
    let Some(text) = text else { return Ok(None) };
    field.require(utf16_len(text) <= 2048, "too_long")?;
    let url = Url::parse(text).map_err(|_| field.fault("not_url"))?;
    let is_allowed_http = url.scheme() == "http" && url.host_str().is_some_and(allows_http);
    field.require(url.scheme() == "https" || is_allowed_http, "bad_scheme")?;
    field.require(!urls::has_credentials(&url), "has_userinfo")?;
    Ok(Some(url))
}

fn origin(field: Field<'_>) -> Checked<Option<String>> {
    let Some(url) = url(field, is_hidden_service)? else { return Ok(None) };
    field.require(url.path() == "/", "has_path")?;
    field.require(url.query().is_none_or(str::is_empty), "has_query")?;
    field.require(url.fragment().is_none_or(str::is_empty), "has_fragment")?;
    match url.host().and_then(not_public) {
        Some(why) => Err(field.fault(why)),
        None => Ok(Some(urls::origin(&url))),
    }
}

/// These networks encrypt their own traffic, so the protocol allows plain http on them.
fn is_hidden_service(host: &str) -> bool {
    host.strip_suffix(".onion").is_some_and(|key| is_made_of(key, 56..=56, is_base32))
        || host.ends_with(".i2p")
        || host.ends_with(".loki")
}

/// Why `host` is not public, if it is not. These rules decide a verdict, so they must not change.
/// Probes use the stricter rules of `gangway_core::urls`.
fn not_public(host: Host<&str>) -> Option<&'static str> {
    let is_pseudo =
        |name: &str| [".local", ".localhost", ".internal"].iter().any(|it| name.ends_with(it));
    match host {
        Host::Domain("localhost" | METADATA_NAME) | Host::Ipv4(METADATA_ADDRESS) => {
            Some("loopback")
        }
        Host::Ipv4(ip) if ip.is_loopback() || ip.is_unspecified() => Some("loopback"),
        Host::Ipv6(ip) if ip.is_loopback() || ip.is_unspecified() => Some("loopback"),
        Host::Ipv4(ip) if ip.is_private() => Some("private"),
        Host::Ipv6(ip) if ip.is_unique_local() => Some("private"),
        Host::Ipv4(ip) if ip.is_link_local() => Some("link_local"),
        Host::Ipv6(ip) if ip.segments()[0] == 0xfe80 => Some("link_local"),
        Host::Domain(name) if name == "broadcasthost" || is_pseudo(name) => Some("pseudo_tld"),
        _ => None,
    }
}

/// The most operators, and the most instances, in a response. Anyone can register for free.
const MAX_LISTED: usize = 500;

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Operator)]
struct Operator {
    account: String,
    tag: String,
    display_name: String,
    contact_url: Option<String>,
    registered_at: Time,
    /// Always true.
    is_active: bool,
    /// Only this instance's own operator has these, once it has earned something.
    #[row(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    stats: Option<Earnings>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Operators)]
struct Operators {
    #[schema(value_type = Vec<Operator>)]
    operators: Raw,
}

async fn operators(State(memo): State<Arc<Memo<Raw>>>) -> Result<TypedJson<Operators>, Error> {
    Ok(TypedJson(Operators { operators: memo.get(|tx, _| newest_operators(tx)).await? }))
}

async fn newest_operators(mut tx: ReadTx) -> Result<Raw, Error> {
    ensure_upgraded(&mut tx).await?;
    let newest = sql!(
        "SELECT *, 1 = 1 AS is_active FROM market_operators ORDER BY registered_at DESC LIMIT $1",
        MAX_LISTED
    );
    let mut operators: Vec<Operator> = tx.all(newest).await?;
    if let Some((account, earnings)) = earnings::of_operator(&mut tx).await?
        && let Some(own) = operators.iter_mut().find(|it| it.account == account)
    {
        own.stats = Some(earnings);
    }
    Ok(Raw::of(&http::as_many_as_fit(operators)))
}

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

/// Reads the directory, newest instance first. If it is too long, the instances that answer are
/// kept before the others, and the old before the new, so that a flood of listings displaces none.
async fn instances(tx: &mut ReadTx) -> Result<Vec<Instance>, DbError> {
    let listed = sql!(
        "SELECT i.*, o.tag AS operator_tag, o.display_name AS operator_display_name,
                COALESCE(p.report, '{}') AS report, p.probed_at AS last_probed_at,
                COALESCE(p.status, 'never') AS status,
                COALESCE(p.consecutive_failures, 0) AS consecutive_failures
         FROM market_instances i
         LEFT JOIN market_probes p USING (operator_account, origin, registered_at)
         LEFT JOIN market_operators o ON o.account = i.operator_account
         WHERE COALESCE(p.consecutive_failures, 0) < $1
         ORDER BY COALESCE(p.consecutive_failures, 1) > 0, i.registered_at LIMIT $2",
        FAILURES_BEFORE_REMOVAL,
        MAX_LISTED
    );
    let mut instances: Vec<Instance> = http::as_many_as_fit(tx.all(listed).await?);
    instances.sort_by_cached_key(|it| (Reverse(it.registered_at), it.origin.clone()));
    Ok(instances)
}

/// The order in which instances are listed. `syncing` comes last, and is not a valid filter.
const STATUSES: [&str; 6] = ["good", "quiet", "stale", "mismatch", "unreachable", "never"];

#[derive(Deserialize, IntoParams)]
struct Wanted {
    /// `good`, `quiet`, `stale`, `mismatch`, `unreachable` or `never`. Anything else is ignored.
    status: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Directory)]
struct DirectoryResponse {
    version: u8,
    directory_updated_at: Time,
    instances: Vec<Instance>,
}

async fn list(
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

async fn subscribe(State(directory): State<Arc<Directory>>) -> Result<Response, Error> {
    directory.market.ensure_caught_up()?;
    let ((subscriber, events), mut cache) = (sse::open(), directory.cache.lock());
    sse::enlist(&mut cache.readers, subscriber, |subscriber| subscriber);
    Ok(events.after(SseEvent::new("snapshot", &cache.response(directory.market.clock.now()))))
}

/// The directory in memory. Its stream's readers are sent each difference.
struct Directory {
    market: Arc<MarketState>,
    cache: Mutex<DirectoryCache>,
}

impl Directory {
    fn new(market: Arc<MarketState>) -> Self {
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
