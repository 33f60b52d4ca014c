//! `morphit_operator_block_v1`: this instance's operator hides an account's orders.

use super::block::{self, Block};
use super::field::Object;
use super::{Checked, Reason, Sent, require};
use crate::text::units;

#[derive(Debug)]
pub(crate) struct OperatorBlock {
    /// Decided as anyone's block is.
    pub block: Block,
    pub reason: String,
}

pub(super) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<OperatorBlock> {
    require(payload.field("v").as_number() == Some(1.0), "unsupported_version")?;
    let block = block::read(payload, sent)?;
    let reason = payload.field("reason").as_str().ok_or(Reason::of("reason_invalid"))?;
    require(units(reason) <= 500, "reason_too_long")?;
    Ok(OperatorBlock { block, reason: reason.to_owned() })
}
