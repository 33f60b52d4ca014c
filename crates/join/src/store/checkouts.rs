//! Join's view of the checkouts that `pay` stores.

use gangway_core::db::ReadTx;
use gangway_pay::{Checkout, Decline};

use super::Result;
use crate::domain::{Rail, Reference};

/// The name under which `pay` stores our checkouts.
pub(crate) const SELLER: &str = "join";

/// Why the order's last payment on `rail` was refused, while its buyer can still try again.
pub(crate) async fn decline(
    tx: &mut ReadTx,
    order: Reference,
    rail: Option<Rail>,
) -> Result<Option<Decline>> {
    // The other providers show a refusal on their own pages.
    if rail != Some(Rail::PAYPAL) {
        return Ok(None);
    }
    let checkouts = Checkout::of(tx, SELLER, &order.to_string()).await?;
    Ok(checkouts.into_iter().find_map(|checkout| checkout.decline))
}
