//! Profiles.

use gangway_core::sql;

use super::update::{Metadata, Profile, Update};
use crate::indexer::apply::{OpContext, Outcome, Tables};

impl Tables<'_> {
    pub(crate) async fn update_profile(&mut self, update: Update, at: OpContext<'_>) -> Outcome {
        let [svg, data_uri] = update.0.metadata.avatar_hashes();
        let facts = sql!(
            "SELECT
                 (SELECT display_name FROM market_profiles WHERE account = $1),
                 (SELECT json_metadata FROM market_profiles WHERE account = $1),
                 EXISTS (SELECT 1 FROM market_profiles WHERE svg_hash = $2 AND account <> $1),
                 EXISTS (SELECT 1 FROM market_profiles WHERE data_uri_hash = $3 AND account <> $1)",
            at.signer,
            svg,
            data_uri,
        );
        let (name, metadata, is_svg_copied, is_data_uri_copied): (
            Option<String>,
            Option<String>,
            _,
            _,
        ) = self.tx.one(facts).await?;
        let stored = Profile {
            display_name: name.unwrap_or_default(),
            metadata: metadata.as_deref().and_then(Metadata::from_json).unwrap_or_default(),
        };
        let merged = update.decide(stored, [is_svg_copied, is_data_uri_copied])?;

        let [svg, data_uri] = merged.metadata.avatar_hashes();
        let upsert = sql!(
            "INSERT INTO market_profiles VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (account) DO UPDATE SET display_name = $2, json_metadata = $3,
                 svg_hash = $4, data_uri_hash = $5, updated_at = $6, changed_block = $7",
            at.signer,
            merged.display_name,
            merged.metadata.to_json(),
            svg,
            data_uri,
            at.time,
            at.location.block,
        );
        self.tx.execute(upsert).await?;
        Ok(())
    }
}
