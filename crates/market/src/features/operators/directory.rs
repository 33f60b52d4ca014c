//! The instances that the chain lists, with what probes have found.

use std::cmp::Reverse;

use gangway_core::db::{DbError, FromRow, Json, ReadTx, Row};
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;

use super::probes::{FAILURES_BEFORE_REMOVAL, Report};
use crate::protocol::wire::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = market::Instance)]
pub(crate) struct Instance {
    pub(crate) origin: String,
    operator_account: String,
    operator_tag: Option<String>,
    operator_display_name: Option<String>,
    #[serde(flatten)]
    report: Report,
    pub(crate) status: String,
    registered_at: Time,
    last_probed_at: Option<Time>,
    consecutive_failures: u32,
}

impl FromRow for Instance {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            origin: row.get("origin")?,
            operator_account: row.get("operator_account")?,
            operator_tag: row.get("tag")?,
            operator_display_name: row.get("display_name")?,
            report: row.get::<Option<Json<_>>>("report")?.map(|json| json.0).unwrap_or_default(),
            status: row.get("status")?,
            registered_at: row.get("registered_at")?,
            last_probed_at: row.get("probed_at")?,
            consecutive_failures: row.get("consecutive_failures")?,
        })
    }
}

/// The newest first.
pub(crate) async fn instances(tx: &mut ReadTx) -> Result<Vec<Instance>, DbError> {
    let listed = sql!(
        "SELECT i.*, o.tag, o.display_name, p.report, p.probed_at,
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
