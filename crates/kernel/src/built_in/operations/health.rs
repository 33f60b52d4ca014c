//! `/live`, `/ready`, `/health` and `/status`. They are public, so they give states and never
//! reasons. All requests within one second share one reading.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use futures_util::FutureExt;
use futures_util::future::join_all;
use gangway_core::db::Database;
use gangway_core::moving::ensure_servable;
use gangway_core::{Clock, Tenant, Timestamp};
use gangway_web::host::Probe;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Context, Gate, Health, Reading, Route, State, StatusCode, TypedJson};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::storage::TenantLedger;

const FRESH_FOR: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) type Readings = BTreeMap<&'static str, Reading>;

pub(super) struct Monitor {
    probes: Vec<Probe>,
    databases: Vec<Database>,
    /// A ledger in an app's own document store, which may not be SQL.
    documents: Option<TenantLedger>,
    latest: Mutex<Option<(Instant, Arc<Readings>)>>,
    environment: &'static str,
    clock: Clock,
    pub(super) started: Timestamp,
}

impl Monitor {
    pub(super) fn new(probes: Vec<Probe>, context: &Context) -> Self {
        Self {
            probes,
            databases: context.databases().iter().map(|(_, db)| db.clone()).collect(),
            documents: TenantLedger::in_document_store(context, Tenant::default()),
            latest: Mutex::default(),
            environment: context.environment.as_str(),
            clock: context.clock.clone(),
            started: context.clock.now(),
        }
    }

    pub(super) async fn readings(&self) -> Arc<Readings> {
        let mut latest = self.latest.lock().await;
        let before = match &*latest {
            Some((at, readings)) if at.elapsed() < FRESH_FOR => return readings.clone(),
            earlier => earlier.as_ref().map(|(_, readings)| readings.clone()).unwrap_or_default(),
        };
        let readings = Arc::new(self.read().await);
        for (part, Reading { health, reasons, .. }) in &*readings {
            match (before.get(part).map_or(Health::Ok, |before| before.health), *health) {
                (before, now) if before == now => {}
                (_, Health::Ok) => tracing::info!(part, "A part is healthy again"),
                _ => tracing::warn!(part, cause = reasons.join("; "), "A part is unhealthy"),
            }
        }
        latest.insert((Instant::now(), readings)).1.clone()
    }

    async fn read(&self) -> Readings {
        let database = guarded(async {
            for db in &self.databases {
                ensure_servable(&mut db.read().await?).await?;
            }
            if let Some(TenantLedger { journal, tenant, .. }) = &self.documents {
                journal.page(tenant, 0, 0).await?;
            }
            Ok(Reading::new())
        });
        let parts = join_all(self.probes.iter().map(async |Probe { name, read }| {
            let reading = guarded(async { read().await }).await;
            (*name, reading.unwrap_or_else(|why| Reading::new().degraded(why)))
        }));
        let (database, parts) = tokio::join!(database, parts);
        let mut readings = Readings::new();
        let database = ("database", database.unwrap_or_else(|why| Reading::new().down(why)));
        for (name, reading) in parts.into_iter().chain([database]) {
            let merged = readings.entry(name).or_default();
            merged.health = merged.health.max(reading.health);
            merged.reasons.extend(reading.reasons);
            merged.gauges.extend(reading.gauges);
        }
        readings
    }

    async fn report(&self) -> HealthReport {
        let readings = self.readings().await;
        let parts: BTreeMap<_, _> = readings.iter().map(|(name, it)| (*name, it.health)).collect();
        HealthReport { status: parts.values().copied().max().unwrap_or_default(), parts }
    }
}

/// Turns a probe's timeout or panic into an error, so that the other probes still report.
async fn guarded(read: impl Future<Output = anyhow::Result<Reading>>) -> anyhow::Result<Reading> {
    let outcome = timeout(TIMEOUT, AssertUnwindSafe(read).catch_unwind()).await;
    outcome.context("its probe took over 2 s")?.map_err(|_| anyhow!("its probe panicked"))?
}

#[derive(Serialize, ToSchema)]
struct HealthStatus {
    status: Health,
}

#[derive(Serialize, ToSchema)]
struct HealthReport {
    /// The worst of the parts.
    status: Health,
    #[schema(value_type = BTreeMap<String, Health>)]
    parts: BTreeMap<&'static str, Health>,
}

#[derive(Serialize, ToSchema)]
struct Status {
    #[serde(flatten)]
    report: HealthReport,
    environment: &'static str,
    uptime_seconds: i64,
}

pub(super) fn routes() -> [Route<Arc<Monitor>>; 4] {
    [
        Route::get("/live", Gate::Open, async || TypedJson(HealthStatus { status: Health::Ok }))
            .summary("Whether the process answers at all"),
        Route::get("/ready", Gate::Open, ready)
            .summary("Whether this instance should get traffic; 503 if not"),
        Route::get("/health", Gate::Open, health)
            .summary("The state of each part; 503 if one is down"),
        Route::get("/status", Gate::Open, status)
            .summary("The state of each part, and the uptime; always 200"),
    ]
    .map(Route::probe)
}

async fn ready(State(monitor): State<Arc<Monitor>>) -> (StatusCode, TypedJson<HealthStatus>) {
    let HealthReport { status, .. } = monitor.report().await;
    (code_for(status), TypedJson(HealthStatus { status }))
}

async fn health(State(monitor): State<Arc<Monitor>>) -> (StatusCode, TypedJson<HealthReport>) {
    let report = monitor.report().await;
    (code_for(report.status), TypedJson(report))
}

async fn status(State(monitor): State<Arc<Monitor>>) -> TypedJson<Status> {
    let uptime_seconds = monitor.clock.now().duration_since(monitor.started).as_secs().max(0);
    TypedJson(Status {
        report: monitor.report().await,
        environment: monitor.environment,
        uptime_seconds,
    })
}

fn code_for(health: Health) -> StatusCode {
    if health == Health::Down { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
}
