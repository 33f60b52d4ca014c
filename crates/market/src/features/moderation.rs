//! `morphit_operator_block_v1`: this instance's operator hides an account's orders.

use super::chat::block::{self, Block};
use super::op::{Checked, Reason, Sent, require};
use crate::protocol::payload::Object;
use crate::protocol::text::utf16_len;

#[derive(Debug)]
pub(crate) struct OperatorBlock {
    /// Decided as anyone's block is.
    pub block: Block,
    pub reason: String,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<OperatorBlock> {
    require(payload.field("v").as_number() == Some(1.0), "unsupported_version")?;
    let block = block::read(payload, sent)?;
    let reason = payload.field("reason").as_str().ok_or(Reason::of("reason_invalid"))?;
    require(utf16_len(reason) <= 500, "reason_too_long")?;
    Ok(OperatorBlock { block, reason: reason.to_owned() })
}
