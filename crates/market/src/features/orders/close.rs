//! `morphit_order_cancel_v1`: withdraws an order.

use crate::features::op::{Checked, Reason, Sent};
use crate::protocol::payload::Object;

#[derive(Debug)]
pub(crate) struct Cancel {
    pub permlink: String,
}

pub(crate) fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Cancel> {
    Ok(Cancel { permlink: payload.field("permlink").permlink()? })
}

/// `status` is that of the signer's order with this permlink. Its fee and expiry play no part.
pub(crate) fn decide(status: Option<&str>) -> Checked<()> {
    match status {
        None => Err(Reason::of("target_not_found")),
        Some("cancelled") => Err(Reason::of("target_already_cancelled")),
        Some("completed") => Err(Reason::of("target_already_completed")),
        Some(_) => Ok(()),
    }
}
