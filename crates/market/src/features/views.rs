//! Counts how often each order is viewed on this instance. Anyone may add to a count.

use std::sync::Arc;

use gangway_core::db::{DbError, FromRow};
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, IntoResponse, Json, Path, Response, State, StatusCode, TypedJson};
use serde::Serialize;
use serde_json::json;

use super::{Feature, MarketState, Wiring};
use crate::log::table;
use crate::protocol::http::{self, Header, NO_STORE, cache_control};
use crate::protocol::text::{is_account, is_lower_alphanumeric, is_made_of};
use crate::protocol::wire::Time;

pub(super) const FEATURE: Feature =
    Feature { tables: &[table!(local "market_views")], ops: &[], hooks: None, serve };

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::post("/v1/orders/{account}/{permlink}/view", add_view)
            .rate_limit(http::LISTS)
            .summary("Counts one view of an order"),
        http::report("/v1/orders/{account}/{permlink}/views", views)
            .summary("How often an order was viewed"),
    ]);
    Ok(())
}

/// Why a request fails. These two routes have an error body of their own.
enum ViewError {
    Refused(StatusCode, &'static str),
    Other(Error),
}

impl From<Error> for ViewError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<DbError> for ViewError {
    fn from(error: DbError) -> Self {
        Self::Other(error.into())
    }
}

impl IntoResponse for ViewError {
    fn into_response(self) -> Response {
        match self {
            Self::Refused(status, why) => {
                (status, NO_STORE, Json(json!({ "error": why }))).into_response()
            }
            Self::Other(error) => error.into_response(),
        }
    }
}

fn check_names(account: &str, permlink: &str) -> Result<(), ViewError> {
    if !is_account(account) {
        Err(ViewError::Refused(StatusCode::BAD_REQUEST, "invalid account"))
    } else if !is_made_of(permlink, 1..=256, |c| is_lower_alphanumeric(c) || c == '-') {
        Err(ViewError::Refused(StatusCode::BAD_REQUEST, "invalid permlink"))
    } else {
        Ok(())
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::ViewCount)]
struct Count {
    count: u64,
}

async fn add_view(
    State(market): State<Arc<MarketState>>,
    Path((account, permlink)): Path<(String, String)>,
) -> Result<(Header, TypedJson<Count>), ViewError> {
    check_names(&account, &permlink)?;
    let stored = sql!(
        "SELECT COUNT(*) FROM market_orders WHERE account = $1 AND permlink = $2",
        account,
        permlink
    );
    if !market.read().await?.one::<bool>(stored).await? {
        return Err(ViewError::Refused(StatusCode::NOT_FOUND, "order not found"));
    }
    let add = sql!(
        "INSERT INTO market_views (account, permlink, views, updated_at) VALUES ($1, $2, 1, $3)
         ON CONFLICT (account, permlink) DO UPDATE SET views = market_views.views + 1, updated_at = $3
         RETURNING views",
        account,
        permlink,
        market.clock.now()
    );
    let mut tx = market.db.write().await?;
    let count = tx.one(add).await?;
    tx.commit().await?;
    Ok((NO_STORE, TypedJson(Count { count })))
}

#[derive(Default, FromRow, Serialize, ToSchema)]
#[schema(as = market::Views)]
struct Views {
    #[row(column = "views")]
    count: u64,
    /// The time of the last view.
    updated_at: Option<Time>,
}

async fn views(
    State(market): State<Arc<MarketState>>,
    Path((account, permlink)): Path<(String, String)>,
) -> Result<(Header, TypedJson<Views>), ViewError> {
    check_names(&account, &permlink)?;
    let counted =
        sql!("SELECT * FROM market_views WHERE account = $1 AND permlink = $2", account, permlink);
    let views = market.read().await?.optional(counted).await?.unwrap_or_default();
    Ok((cache_control("public, max-age=30"), TypedJson(views)))
}
