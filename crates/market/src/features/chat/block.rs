//! `morphit_block_v1`: stops an account's messages to the signer, or lets them through again.

use gangway_core::sql;

use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::payload::{Checked, Object, require};

pub(crate) struct Block {
    pub blocked: String,
    pub is_blocked: bool,
}

impl Op for Block {
    const ID: &str = "morphit_block_v1";
    const GOES_FIRST: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let blocked = payload.field("blocked").account()?;
        require(blocked != sent.signer, "self_block")?;
        let is_action = |action: &str| matches!(action, "block" | "unblock");
        let action = payload.field("action").matching(is_action, "invalid")?;
        Ok(Self { blocked, is_blocked: action == "block" })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let known = sql!(
            "SELECT COUNT(*) FROM market_blocks WHERE blocker = $1 AND blocked = $2",
            context.signer,
            self.blocked
        );
        self.decide(batch.tx.one(known).await?)?;
        let upsert = sql!(
            "INSERT INTO market_blocks (blocker, blocked, is_blocked)
             VALUES ($1, $2, $3)
             ON CONFLICT (blocker, blocked) DO UPDATE SET is_blocked = $3",
            context.signer,
            self.blocked,
            self.is_blocked,
        );
        batch.tx.execute(upsert).await?;
        Ok(())
    }
}

impl Block {
    pub(crate) fn decide(&self, was_ever_blocked: bool) -> Checked<()> {
        require(self.is_blocked || was_ever_blocked, "no_prior_block")
    }
}
