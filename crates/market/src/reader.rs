//! What another app in the same process may read of Market.

use std::sync::{Arc, OnceLock};

use gangway_core::Timestamp;
use gangway_core::db::DbError;

use crate::features::MarketState;
use crate::features::notices::{self, Notice};
use crate::features::rewards::{self, Reward};
use crate::log::TablesVersion;

/// An hour of blocks.
const RECENT_BLOCKS: u32 = 1_200;

/// Gives a [`Reader`] once Market has started. It comes from [`Market::link`](crate::Market::link).
#[derive(Clone, Default)]
pub struct MarketLink(pub(crate) Arc<OnceLock<Reader>>);

impl MarketLink {
    /// `None` if Market is off, or has not started yet.
    pub fn reader(&self) -> Option<Reader> {
        self.0.get().cloned()
    }
}

/// Reads Market's tables and settings. Each method fails only if the database does.
#[derive(Clone)]
pub struct Reader(pub(crate) Arc<MarketState>);

/// How far a caller has read. The default is the start. It is of no use once the tables have been
/// derived again, and the next reading then begins at the start too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bookmark {
    generation: u64,
    block: u32,
}

impl Bookmark {
    fn at(TablesVersion { generation, block, .. }: TablesVersion) -> Self {
        Self { generation, block }
    }

    fn block_in(self, version: TablesVersion) -> u32 {
        if self.generation == version.generation { self.block } else { 0 }
    }
}

impl Reader {
    /// The account whose creations are not flagged as related to each other.
    pub fn relay_account(&self) -> &str {
        &self.0.settings.rules.relay_account
    }

    /// The hosts that serve Morphit's web client.
    pub fn client_hosts(&self) -> Arc<[String]> {
        self.0.settings.serving.client_hosts()
    }

    /// The origins under which this instance is known.
    pub fn origins(&self) -> impl Iterator<Item = String> {
        let settings = &self.0.settings;
        [settings.site_url.clone(), settings.own_origin.clone()].into_iter().flatten()
    }

    /// Who has earned what after `bookmark`, at `since` or later, and where to read on. A rebuild,
    /// an import or a new sync gives the same rewards again.
    pub async fn rewards(
        &self,
        bookmark: Bookmark,
        since: Timestamp,
    ) -> Result<(Vec<(String, Reward)>, Bookmark), DbError> {
        let tx = &mut self.0.db.read().await?;
        let version = TablesVersion::load(tx).await?;
        Ok((rewards::earned(tx, bookmark.block_in(version), since).await?, Bookmark::at(version)))
    }

    /// The accounts that have placed an order on this instance at `since` or later.
    pub async fn active_traders(&self, since: Timestamp) -> Result<Vec<String>, DbError> {
        rewards::active_traders(&mut self.0.db.read().await?, since).await
    }

    /// The notices after `bookmark`, from the time `since` on and from about an hour of blocks at
    /// most, and where to read on. Those of blocks that are not final come with every reading.
    pub async fn notices(
        &self,
        bookmark: Bookmark,
        since: Timestamp,
    ) -> Result<(Vec<Notice>, Bookmark), DbError> {
        let market = &self.0;
        let reversible = market.feed.reversible().borrow().clone();
        let tx = &mut market.db.read().await?;
        let version = TablesVersion::load(tx).await?;
        let after = bookmark.block_in(version).max(version.block.saturating_sub(RECENT_BLOCKS));
        let mut all = notices::stored(tx, after, since).await?;
        for block in reversible.iter().filter(|block| block.number() > version.block) {
            all.extend(notices::early(tx, block, &market.settings.rules).await?);
        }
        Ok((all, Bookmark::at(version)))
    }
}
