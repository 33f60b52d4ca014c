//! How far the tables have come, and what has changed in them since some block.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, sql};

use super::ENGAGEMENT_WINDOW;
use crate::protocol::rows::record;

record! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct TablesVersion {
        block: u32,
        generation: u64,
        caught_up: bool,
    }
}

pub(crate) async fn version(tx: &mut ReadTx) -> Result<TablesVersion, DbError> {
    tx.one(sql!("SELECT block, generation, caught_up FROM market_cursor")).await
}

/// The account and permlink of each order that changed after `block`, oldest change first.
pub(crate) async fn orders(tx: &mut ReadTx, block: u32) -> Result<Vec<(String, String)>, DbError> {
    let changed = sql!(
        "SELECT account, permlink FROM market_orders WHERE changed_block > $1
         ORDER BY changed_block",
        block
    );
    tx.all(changed).await
}

/// Every account whose entries in the order book may differ from what they were at `block`.
pub(crate) async fn traders(
    tx: &mut ReadTx,
    block: u32,
    now: Timestamp,
) -> Result<Vec<String>, DbError> {
    // The last part: an account's first review makes its recent messages count as engagement.
    // With `UNION ALL`, each part keeps to its index on `changed_block`.
    let touched = sql!(
        "SELECT DISTINCT name FROM (
             SELECT account AS name FROM market_orders WHERE changed_block > $1
             UNION ALL SELECT completed_counterparty FROM market_orders WHERE changed_block > $1
             UNION ALL SELECT account FROM market_profiles WHERE changed_block > $1
             UNION ALL SELECT subject FROM market_reviews WHERE changed_block > $1
             UNION ALL SELECT subject FROM market_flags WHERE changed_block > $1
             UNION ALL SELECT blocked FROM market_operator_blocks WHERE changed_block > $1
             UNION ALL SELECT recipient FROM market_messages
                 WHERE changed_block > $1 AND order_permlink IS NOT NULL
             UNION ALL SELECT recipient FROM market_conversations WHERE last_at > $2
                 AND sender IN (SELECT subject FROM market_reviews WHERE changed_block > $1)
         ) t WHERE name IS NOT NULL",
        block,
        now - ENGAGEMENT_WINDOW
    );
    tx.all(touched).await
}
