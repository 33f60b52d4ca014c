//! The marketplace's totals. As in Morphit, a trade is counted by its reviews, flagged or not, and
//! the operator's blocks hide nothing here.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, State, TypedJson};
use serde::Serialize;

use super::memo::Memo;
use super::{Feature, Wiring};
use crate::protocol::wire::Time;
use crate::protocol::{DAY, TICKERS, http};

pub(super) const FEATURE: Feature = Feature { tables: &[], ops: &[], hooks: None, serve };

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::report("/v1/stats", stats).summary("How many orders and trades there are");
    wiring.add(Memo::new(&wiring.market), [route]);
    let route = http::report("/v1/activity/volume", volume).summary("Recent trades, by asset");
    wiring.add(Memo::new(&wiring.market), [route]);
    Ok(())
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Stats)]
struct Stats {
    network: &'static str,
    generated_at: Time,
    #[schema(inline)]
    orders: Orders,
    #[schema(inline)]
    trades: Trades,
    #[schema(inline)]
    assets: Assets,
    #[schema(inline)]
    fiat_currencies: Fiats,
}

#[derive(Serialize, ToSchema)]
struct Orders {
    total: u64,
    /// Those that are live, paid for and not expired.
    active: u64,
}

#[derive(Serialize, ToSchema)]
struct Trades {
    completed_total: u64,
    completed_30d: u64,
}

#[derive(Serialize, ToSchema)]
struct Assets {
    supported: Vec<&'static str>,
    with_active_orders: u64,
}

#[derive(Serialize, ToSchema)]
struct Fiats {
    with_active_orders: u64,
}

#[derive(Clone, FromRow)]
struct Counts {
    orders: u64,
    active: u64,
    assets: u64,
    fiats: u64,
    trades: u64,
    recent_trades: u64,
}

async fn counts(mut tx: ReadTx, now: Timestamp) -> Result<Counts, DbError> {
    tx.one(sql!(
        "SELECT (SELECT COUNT(*) FROM market_orders) AS orders, listed.*, traded.*
         FROM (SELECT COUNT(*) AS active, COUNT(DISTINCT asset) AS assets,
                      COUNT(DISTINCT fiat_currency) AS fiats
               FROM market_orders
               WHERE status = 'live' AND fee_status IN ('verified', 'verified_by_attestation')
                 AND (expires_at IS NULL OR expires_at > $1)) listed,
              (SELECT COUNT(*) AS trades, COUNT(*) FILTER (WHERE newest > $2) AS recent_trades
               FROM (SELECT MAX(created_at) AS newest FROM market_reviews
                     WHERE order_permlink IS NOT NULL GROUP BY subject, order_permlink) t) traded",
        now,
        now.as_millisecond() - 30 * DAY
    ))
    .await
}

async fn stats(State(memo): State<Arc<Memo<Counts>>>) -> Result<TypedJson<Stats>, Error> {
    let counts = memo.get(counts).await?;
    let disabled = &memo.market.settings.rules.disabled_assets;
    let supported = TICKERS.into_iter().filter(|it| *it != "BARTER" && !disabled.contains(*it));
    Ok(TypedJson(Stats {
        network: "morphit",
        generated_at: Time(memo.market.clock.now()),
        orders: Orders { total: counts.orders, active: counts.active },
        trades: Trades { completed_total: counts.trades, completed_30d: counts.recent_trades },
        assets: Assets { supported: supported.collect(), with_active_orders: counts.assets },
        fiat_currencies: Fiats { with_active_orders: counts.fiats },
    }))
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = market::Volume)]
struct Volume {
    window_7d: Vec<AssetVolume>,
    window_30d: Vec<AssetVolume>,
    window_90d: Vec<AssetVolume>,
    generated_at: Time,
}

#[derive(Clone, Default, Serialize, ToSchema)]
#[schema(as = market::AssetVolume)]
struct AssetVolume {
    asset: String,
    /// How many orders were reviewed.
    trade_count: u64,
    /// For each review, the middle of its order's amounts. Different currencies are added as one.
    estimated_volume: f64,
}

async fn volume(State(memo): State<Arc<Memo<Volume>>>) -> Result<TypedJson<Volume>, Error> {
    memo.get(volume_at).await.map(TypedJson)
}

async fn volume_at(mut tx: ReadTx, now: Timestamp) -> Result<Volume, DbError> {
    let [week, month, quarter] = [7, 30, 90].map(|days| now.as_millisecond() - days * DAY);
    let reviewed = sql!(
        "SELECT asset, amount_min, amount_max, in_week, in_month, in_quarter
         FROM (SELECT subject, order_permlink, COUNT(*) FILTER (WHERE created_at > $1) AS in_week,
                      COUNT(*) FILTER (WHERE created_at > $2) AS in_month, COUNT(*) AS in_quarter
               FROM market_reviews WHERE created_at > $3 GROUP BY subject, order_permlink) r
         JOIN market_orders ON account = subject AND permlink = order_permlink",
        week,
        month,
        quarter
    );
    let mut windows: [BTreeMap<String, AssetVolume>; 3] = Default::default();
    tx.for_each(reviewed, |order: ReviewedOrder| {
        let middle = (order.amount_min.unwrap_or(0.0) + order.amount_max.unwrap_or(0.0)) / 2.0;
        let reviews = [order.in_week, order.in_month, order.in_quarter];
        for (window, reviews) in windows.iter_mut().zip(reviews).filter(|(_, count)| *count > 0) {
            let sum = window.entry(order.asset.clone()).or_default();
            sum.trade_count += 1;
            sum.estimated_volume += middle * f64::from(reviews);
        }
        Ok::<_, DbError>(())
    })
    .await?;
    let [window_7d, window_30d, window_90d] = windows.map(|window| {
        window.into_iter().map(|(asset, sum)| AssetVolume { asset, ..sum }).collect()
    });
    Ok(Volume { window_7d, window_30d, window_90d, generated_at: Time(now) })
}

/// An order, and how many reviews of its owner cite it in each window.
#[derive(FromRow)]
struct ReviewedOrder {
    asset: String,
    #[row(parse)]
    amount_min: Option<f64>,
    #[row(parse)]
    amount_max: Option<f64>,
    in_week: u32,
    in_month: u32,
    in_quarter: u32,
}
