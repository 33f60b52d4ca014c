//! `morphit_order_replace_v1`: edits an order during its first 15 minutes.

use gangway_core::db::{FromRow, Json};
use gangway_core::sql;

use super::listing::{self, Goods, Listing};
use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::MINUTE;
use crate::protocol::json::number;
use crate::protocol::payload::{Checked, Object, Reason, require};

const WINDOW: i64 = 15 * MINUTE;

pub(crate) struct Replace(pub Listing);

/// The signer's order with the same permlink.
#[derive(FromRow)]
struct Target {
    is_live: bool,
    is_waived: bool,
    created_at: i64,
    #[row(flatten)]
    goods: Goods,
}

impl Op for Replace {
    const ID: &str = "morphit_order_replace_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        listing::read(payload, sent.time, || Ok(())).map(|(listing, ())| Self(listing))
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self(listing) = self;
        let target = sql!(
            "SELECT *, status = 'live' AS is_live, fee_method = 'waived_first_buy' AS is_waived
             FROM market_orders WHERE account = $1 AND permlink = $2",
            context.signer,
            listing.permlink
        );
        decide(listing, batch.tx.optional(target).await?.as_ref(), context.time)?;
        let update = sql!(
            "UPDATE market_orders SET amount_min = $3, amount_max = $4, price_model = $5,
                 location_region = $6, payment_methods = $7, terms = $8, expires_at = $9,
                 specific_barter_title = $10, updated_at = $11, changed_block = $12
             WHERE account = $1 AND permlink = $2",
            context.signer,
            listing.permlink,
            listing.amount_min.map(number),
            listing.amount_max.map(number),
            listing.price_model,
            listing.location_region,
            Json(&listing.payment_methods),
            listing.terms,
            listing.expires_at,
            listing.specific_barter_title,
            context.time,
            context.location.block,
        );
        batch.tx.execute(update).await?;
        Ok(())
    }
}

fn decide(listing: &Listing, target: Option<&Target>, time: i64) -> Checked<()> {
    let target = target.ok_or(Reason::of("target_not_found"))?;
    require(target.is_live, "target_not_live")?;
    require(time - target.created_at <= WINDOW, "replace_window_expired")?;
    let (old, new) = (&target.goods, &listing.goods);
    require(old.side == new.side, "replace_side_change_forbidden")?;
    require(old.asset == new.asset, "replace_asset_change_forbidden")?;
    require(old.fiat_currency == new.fiat_currency, "replace_fiat_change_forbidden")?;
    require(old.asset_network == new.asset_network, "replace_asset_network_change_forbidden")?;
    require(
        old.accepted_assets == new.accepted_assets,
        "replace_accepted_assets_change_forbidden",
    )?;
    require(!target.is_waived || listing.meets_waiver_floor(), "replace_below_waiver_floor")
}
