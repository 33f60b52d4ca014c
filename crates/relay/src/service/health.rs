//! What the relay says about itself, to the operator's tools.

use std::time::Duration;

use gangway_chain::NodeUrl;
use gangway_core::Timestamp;
use gangway_core::db::DbError;
use gangway_graphene::Asset;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;
use tokio::time::timeout;

use super::RelayState;
use crate::domain::limits::midnight;
use crate::store;

const BALANCE_LIFETIME: Duration = Duration::from_secs(30);
const BALANCE_TIMEOUT: Duration = Duration::from_secs(3);

/// All callers share one reading of the balance.
pub(super) type BalanceCache = tokio::sync::Mutex<BalanceReading>;

#[derive(Clone, Copy, Default)]
pub(super) struct BalanceReading {
    asked_at: Option<Timestamp>,
    /// The last balance that was read, and when.
    known: Option<(Asset, Timestamp)>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::Health)]
pub(crate) struct Health {
    status: &'static str,
    rpc_endpoints_healthy: usize,
    rpc_endpoints_total: usize,
    #[serde(flatten)]
    #[schema(ignore)]
    details: Option<Details>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::HealthDetails)]
struct Details {
    version: &'static str,
    uptime_sec: i64,
    /// Always null, since this is not Node.
    node_version: Option<&'static str>,
    web_push: bool,
    blurt_balance: Option<String>,
    last_refresh_unix: Option<i64>,
    /// Whether the last reading of the balance failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    stale: bool,
    rpc_endpoints: Vec<Endpoint>,
    signup_stats: SignUpStats,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::Endpoint)]
struct Endpoint {
    /// Null unless it is one of the well-known public nodes.
    url: Option<String>,
    healthy: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::SignUpStats)]
struct SignUpStats {
    enabled: bool,
    daily_ceiling: u32,
    successful_today: u32,
    current_hour_count: u32,
    peak_hour_count: u32,
    peak_other_hours: u32,
    resets_at: String,
}

impl RelayState {
    /// It never fails. If the database does, the details are left out.
    pub(crate) async fn health(&self) -> Health {
        let (nodes, public) = (self.join.pool().nodes(), NodeUrl::public_blurt_nodes());
        let endpoints = Vec::from_iter(nodes.iter().map(|node| Endpoint {
            url: public.contains(&node.url).then(|| node.url.to_string()),
            healthy: node.trouble.is_none(),
        }));
        Health {
            status: "ok",
            rpc_endpoints_healthy: endpoints.iter().filter(|node| node.healthy).count(),
            rpc_endpoints_total: endpoints.len(),
            details: match self.settings.has_verbose_health {
                true => self.details(endpoints).await.ok(),
                false => None,
            },
        }
    }

    async fn details(&self, rpc_endpoints: Vec<Endpoint>) -> Result<Details, DbError> {
        let BalanceReading { asked_at, known } = self.read_balance().await;
        Ok(Details {
            version: env!("CARGO_PKG_VERSION"),
            uptime_sec: self.clock.now().duration_since(self.started_at).as_secs(),
            node_version: None,
            web_push: self.pusher.is_some(),
            blurt_balance: known.map(|(balance, _)| balance.to_string()),
            last_refresh_unix: known.map(|(_, at)| at.as_second()),
            stale: known.map(|(_, at)| at) != asked_at,
            rpc_endpoints,
            signup_stats: self.sign_up_stats().await?,
        })
    }

    async fn read_balance(&self) -> BalanceReading {
        let mut reading = self.balance.lock().await;
        let now = self.clock.now();
        if !reading.asked_at.is_some_and(|at| (at..at + BALANCE_LIFETIME).contains(&now)) {
            reading.asked_at = Some(now);
            let asked = self.join.pool().balances(self.join.provisioner());
            if let Ok(Ok(Some(balances))) = timeout(BALANCE_TIMEOUT, asked).await {
                reading.known = Some((balances.coin, now));
            }
        }
        *reading
    }

    async fn sign_up_stats(&self) -> Result<SignUpStats, DbError> {
        let now = self.clock.now();
        let hour_of = |time: Timestamp| time.duration_since(midnight(now)).as_hours();
        let times = store::sign_up_times(&mut self.db.read().await?, midnight(now)).await?;
        let count_in =
            |hour| times.iter().map(|&time| u32::from(hour_of(time) == hour)).sum::<u32>();
        let current_hour_count = count_in(hour_of(now));
        let peak_other_hours = (0..hour_of(now)).map(count_in).max().unwrap_or(0);
        Ok(SignUpStats {
            enabled: self.are_sign_ups_on().await,
            daily_ceiling: self.settings.sign_up.daily_ceiling,
            successful_today: self.join.sign_ups_today().await?,
            current_hour_count,
            peak_hour_count: peak_other_hours.max(current_hour_count),
            peak_other_hours,
            resets_at: format!("{:.3}", self.resets_at()),
        })
    }
}
