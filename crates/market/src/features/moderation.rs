//! `morphit_operator_block_v1`: this instance's operator hides an account's orders.

use gangway_core::sql;

use super::chat::Block;
use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::{Batch, Feature};
use crate::log::table;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::utf16_len;

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_operator_blocks")],
    ops: &[Handler::of::<OperatorBlock>()],
    hooks: None,
    serve: |_| Ok(()),
};

struct OperatorBlock {
    /// It follows the same rules as a block in chat.
    pub block: Block,
    pub reason: String,
}

impl Op for OperatorBlock {
    const ID: &str = "morphit_operator_block_v1";
    const IS_OPERATOR_ONLY: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        require(payload.field("v").as_number() == Some(1.0), "unsupported_version")?;
        let block = Block::read(payload, sent)?;
        let reason = payload.field("reason").as_str().ok_or(Reason::of("reason_invalid"))?;
        require(utf16_len(reason) <= 500, "reason_too_long")?;
        Ok(Self { block, reason: reason.to_owned() })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self { block, reason } = self;
        let known =
            sql!("SELECT COUNT(*) FROM market_operator_blocks WHERE blocked = $1", block.blocked);
        block.decide(batch.tx.one(known).await?)?;
        let upsert = sql!(
            "INSERT INTO market_operator_blocks (blocked, is_blocked, reason, changed_block)
             VALUES ($1, $2, $3, $4)
             ON CONFLICT (blocked) DO UPDATE SET is_blocked = $2, reason = $3, changed_block = $4",
            block.blocked,
            block.is_blocked,
            reason,
            context.location.block,
        );
        batch.tx.execute(upsert).await?;
        Ok(())
    }
}
