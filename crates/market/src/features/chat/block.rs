//! `morphit_block_v1`: stops an account's messages to the signer, or lets them through again.

use crate::features::op::{Checked, Sent, require};
use crate::protocol::payload::Object;

#[derive(Debug)]
pub(crate) struct Block {
    pub blocked: String,
    pub is_blocked: bool,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Block> {
    let blocked = payload.field("blocked").account()?;
    require(blocked != sent.signer, "self_block")?;
    let is_action = |action: &str| matches!(action, "block" | "unblock");
    let action = payload.field("action").matching(is_action, "invalid")?;
    Ok(Block { blocked, is_blocked: action == "block" })
}

impl Block {
    pub(crate) fn decide(&self, was_ever_blocked: bool) -> Checked<()> {
        require(self.is_blocked || was_ever_blocked, "no_prior_block")
    }
}
