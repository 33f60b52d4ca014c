//! Operators, the directory of their instances, and whom this instance's operator hides.

use gangway_core::sql;

use super::register::{Facts, Registration};
use crate::features::moderation::OperatorBlock;
use crate::indexer::apply::{OpContext, Outcome, Tables};

impl Tables<'_> {
    pub(crate) async fn register_operator(
        &mut self,
        sent: Registration,
        at: OpContext<'_>,
    ) -> Outcome {
        let facts = sql!(
            "SELECT (SELECT tag FROM market_operators WHERE account = $1),
                 EXISTS (SELECT 1 FROM market_operators WHERE tag = $2)",
            at.signer,
            sent.tag
        );
        let (own_tag, is_tag_taken) = self.tx.one(facts).await?;
        sent.decide(&Facts { own_tag, is_tag_taken })?;

        let upsert = sql!(
            "INSERT INTO market_operators VALUES ($1, $2, $3, $4)
             ON CONFLICT (account) DO UPDATE SET display_name = $3, contact_url = $4",
            at.signer,
            sent.tag,
            sent.display_name,
            sent.contact_url,
        );
        self.tx.execute(upsert).await?;
        if let Some(origin) = &sent.origin {
            let unlist = sql!(
                "DELETE FROM market_instances WHERE operator_account = $1 AND origin <> $2",
                at.signer,
                origin
            );
            self.tx.execute(unlist).await?;
            let list = sql!(
                "INSERT INTO market_instances SELECT $1, $2, $3 WHERE NOT EXISTS (
                     SELECT 1 FROM market_instances
                     WHERE substr(origin, 1, 255) = substr($1, 1, 255) AND origin = $1)",
                origin,
                at.signer,
                at.time,
            );
            self.tx.execute(list).await?;
        }
        Ok(())
    }

    pub(crate) async fn block_trader(&mut self, sent: OperatorBlock, at: OpContext<'_>) -> Outcome {
        let OperatorBlock { block, reason } = sent;
        let known =
            sql!("SELECT COUNT(*) FROM market_operator_blocks WHERE blocked = $1", block.blocked);
        block.decide(self.tx.one(known).await?)?;
        let upsert = sql!(
            "INSERT INTO market_operator_blocks VALUES ($1, $2, $3, $4)
             ON CONFLICT (blocked) DO UPDATE SET is_blocked = $2, reason = $3, changed_block = $4",
            block.blocked,
            block.is_blocked,
            reason,
            at.location.block,
        );
        self.tx.execute(upsert).await?;
        Ok(())
    }
}
