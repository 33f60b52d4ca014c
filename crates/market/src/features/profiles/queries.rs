//! Profiles, with the key from their accounts' records.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;

use crate::protocol::rows::record;
use crate::protocol::wire::{Raw, Time};

record! {
    /// All but the name and the key are null for an account that never published one.
    #[derive(Serialize, ToSchema)]
    #[schema(as = market::Profile)]
    pub(crate) struct Profile {
        account: String,
        display_name: Option<String>,
        json_metadata: Option<Raw>,
        source_block_num: Option<u32>,
        updated_at: Option<Time>,
        posting_pubkey: Option<String>,
    }
}

pub(crate) async fn published(tx: &mut ReadTx, account: &str) -> Result<Option<Profile>, DbError> {
    let profile = sql!(
        "SELECT account, display_name, json_metadata, changed_block AS source_block_num,
                updated_at, posting_pubkey
         FROM market_profiles LEFT JOIN market_accounts ON name = account WHERE account = $1",
        account
    );
    tx.optional(profile).await
}

/// `None` for an account that has no record, even if it has published a profile.
pub(crate) async fn on_record(tx: &mut ReadTx, account: &str) -> Result<Option<Profile>, DbError> {
    let profile = sql!(
        "SELECT name AS account, display_name, json_metadata, changed_block AS source_block_num,
                updated_at, posting_pubkey
         FROM market_accounts LEFT JOIN market_profiles p ON p.account = name WHERE name = $1",
        account
    );
    tx.optional(profile).await
}
