//! Fetches the posting keys of accounts that are older than the log.
//!
//! The log cannot know such a key, so it is local state: replies show it, and no verdict or digest
//! uses it. As in Morphit, the keys that are missing are fetched once after each start.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{Accounts, ChainError};
use gangway_core::worker::{Job, Worker};
use gangway_core::{async_trait, sql, values};
use gangway_graphene::AccountName;

use crate::features::{MarketState, Wiring};
use crate::log;

const NAMES_PER_CALL: usize = 250;
const WHILE_NODES_ARE_DOWN: Duration = Duration::from_secs(30);
const NEVER: Duration = Duration::from_hours(365 * 24);

pub(super) fn fetch_keys_once(wiring: &mut Wiring<'_>) {
    let market = wiring.market.clone();
    let through_block = market.feed.status().borrow().indexed_block;
    wiring.job(Job::local("market.keys", KeyFetcher { market, through_block }));
}

struct KeyFetcher {
    market: Arc<MarketState>,
    /// The last block that was indexed at the start.
    through_block: u32,
}

#[async_trait]
impl Worker for KeyFetcher {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let db = &self.market.db;
        let missing = sql!(
            "SELECT name FROM market_accounts LEFT JOIN market_fetched_keys ON fetched_for = name
             WHERE creator = '' AND fetched_key IS NULL AND created_at <=
                 (SELECT time FROM market_log WHERE block <= $1 ORDER BY block DESC LIMIT 1)",
            self.through_block
        );
        let missing: Vec<String> = db.read().await?.all(missing).await?;
        let names: Vec<AccountName> = missing.iter().filter_map(|name| name.parse().ok()).collect();
        let Ok(keys) = self.posting_keys(&names).await else { return Ok(WHILE_NODES_ARE_DOWN) };
        if keys.is_empty() {
            return Ok(NEVER);
        }
        let mut tx = db.write().await?;
        let insert = "INSERT INTO market_fetched_keys (fetched_for, fetched_key) VALUES {rows}
                      ON CONFLICT DO NOTHING";
        tx.execute_for(insert, keys.iter().map(|(name, key)| values![name, key]).collect()).await?;
        log::reload_views(&mut tx).await?;
        tx.commit().await?;
        Ok(NEVER)
    }
}

impl KeyFetcher {
    /// The first posting key of each account, where a quorum agrees on it.
    async fn posting_keys(
        &self,
        names: &[AccountName],
    ) -> Result<Vec<(String, String)>, ChainError> {
        let mut keys = Vec::new();
        for names in names.chunks(NAMES_PER_CALL) {
            let answers = self.market.pool.accounts(&Vec::from_iter(names)).await?;
            for name in names {
                let first_key =
                    |all: &Accounts| all.get(name)?.posting.key_auths.keys().next().copied();
                let key = answers.agreed(first_key).flatten();
                keys.extend(key.map(|key| (name.to_string(), key.to_string())));
            }
        }
        Ok(keys)
    }
}
