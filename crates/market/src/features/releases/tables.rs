//! Releases, and the treasury that the newest valid one sets.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;

use super::release::{self, Release, Treasury};
use crate::indexer::apply::{OpContext, Outcome, Tables};

pub(crate) async fn treasury(tx: &mut ReadTx) -> Result<Treasury, DbError> {
    let newest = sql!(
        "SELECT treasury FROM market_releases WHERE is_valid = 1 AND treasury IS NOT NULL
         ORDER BY block DESC, trx_in_block DESC LIMIT 1"
    );
    let stored: Option<String> = tx.optional(newest).await?;
    Ok(stored.as_deref().and_then(Treasury::from_json).unwrap_or_default())
}

impl Tables<'_> {
    /// A second release in one transaction is applied and changes nothing.
    pub(crate) async fn add_release(&mut self, sent: Release, at: OpContext<'_>) -> Outcome {
        let is_valid =
            release::is_valid(at.signer, at.op.keys.as_deref().unwrap_or_default(), self.rules);
        let insert = sql!(
            "INSERT INTO market_releases VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
             ON CONFLICT DO NOTHING",
            at.location.block,
            at.location.trx,
            at.op.trx_id,
            at.signer,
            is_valid,
            sent.version,
            sent.hash_manifest,
            sent.endpoints,
            sent.treasury,
            sent.distribution,
            at.time,
        );
        self.tx.execute(insert).await?;
        self.next_treasury = treasury(self.tx).await?;
        Ok(())
    }
}
