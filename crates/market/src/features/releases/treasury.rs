//! The fees that a release sets, in place of the configured ones.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;

use crate::protocol::json::{self, Json};

/// What a release's treasury puts in place of the configured fees.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Treasury {
    pub base_blurt: Option<f64>,
    pub takes_btc: bool,
    pub xmr_piconero: Option<u64>,
}

impl Treasury {
    /// The treasury of the newest valid release that has one.
    pub(super) async fn newest(tx: &mut ReadTx) -> Result<Self, DbError> {
        let newest = sql!(
            "SELECT treasury FROM market_releases WHERE is_valid = 1 AND treasury IS NOT NULL
         ORDER BY block DESC, trx_in_block DESC LIMIT 1"
        );
        let stored: Option<String> = tx.optional(newest).await?;
        Ok(stored.as_deref().and_then(Self::from_json).unwrap_or_default())
    }

    /// Reads the JSON that is stored with a release.
    pub(crate) fn from_json(kept: &str) -> Option<Self> {
        let document = json::Document::parse(kept)?;
        let part = |coin, key| document.root().get(coin)?.get(key);
        Some(Self {
            base_blurt: part("blurt", "base").and_then(Json::as_number),
            takes_btc: part("btc", "address").is_some(),
            xmr_piconero: part("xmr", "piconero").and_then(|it| it.as_str()?.parse().ok()),
        })
    }
}

/// A release changes the treasury from the next block on, so a batch holds both.
pub(crate) struct TreasuryCache {
    pub in_force: Treasury,
    pub(super) next: Treasury,
}

impl TreasuryCache {
    pub(crate) async fn load(tx: &mut ReadTx) -> Result<Self, DbError> {
        let newest = Treasury::newest(tx).await?;
        Ok(Self { in_force: newest, next: newest })
    }
}
