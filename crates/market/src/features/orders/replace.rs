//! `morphit_order_replace_v1`: corrects an order in its first quarter of an hour.

use super::listing::{self, Goods, Listing};
use crate::features::op::{Checked, MINUTE, Reason, Sent, require};
use crate::protocol::payload::Object;

const WINDOW: i64 = 15 * MINUTE;

/// The signer's order with the same permlink.
pub(crate) struct Target {
    pub is_live: bool,
    pub is_waived: bool,
    pub created_at: i64,
    pub goods: Goods,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Listing> {
    listing::read(payload, sent.time, || Ok(())).map(|(listing, ())| listing)
}

pub(crate) fn decide(listing: &Listing, target: Option<&Target>, time: i64) -> Checked<()> {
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
