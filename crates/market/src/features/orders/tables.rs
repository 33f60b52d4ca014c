//! Changes to orders that are stored.

use gangway_core::db::{DbError, FromRow, Json, Row};
use gangway_core::sql;

use super::attest::Attestation;
use super::close::Cancel;
use super::complete::Complete;
use super::listing::{Goods, Listing};
use super::place::Fee;
use super::replace::Target;
use super::{attest as fee_attest, close as order_cancel, replace as order_replace};
use crate::features::chat::conversation::Conversation;
use crate::indexer::apply::{OpContext, Outcome, Tables};
use crate::protocol::json::number;

impl FromRow for Target {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            is_live: row.get::<String>("status")? == "live",
            is_waived: row.get::<String>("fee_method")? == Fee::WAIVED,
            created_at: row.get("created_at")?,
            goods: Goods {
                side: row.get("side")?,
                asset: row.get("asset")?,
                fiat_currency: row.get("fiat_currency")?,
                asset_network: row.get("asset_network")?,
                accepted_assets: row.get::<Option<Json<_>>>("accepted_assets")?.map(|it| it.0),
            },
        })
    }
}

impl Tables<'_> {
    pub(crate) async fn replace_order(&mut self, listing: Listing, at: OpContext<'_>) -> Outcome {
        let target = sql!(
            "SELECT * FROM market_orders WHERE account = $1 AND permlink = $2",
            at.signer,
            listing.permlink
        );
        order_replace::decide(&listing, self.tx.optional(target).await?.as_ref(), at.time)?;
        let update = sql!(
            "UPDATE market_orders SET amount_min = $3, amount_max = $4, price_model = $5,
                 location_region = $6, payment_methods = $7, terms = $8, expires_at = $9,
                 specific_barter_title = $10, updated_at = $11, changed_block = $12
             WHERE account = $1 AND permlink = $2",
            at.signer,
            listing.permlink,
            listing.amount_min.map(number),
            listing.amount_max.map(number),
            listing.price_model,
            listing.location_region,
            Json(&listing.payment_methods),
            listing.terms,
            listing.expires_at,
            listing.specific_barter_title,
            at.time,
            at.location.block,
        );
        self.tx.execute(update).await?;
        Ok(())
    }

    pub(crate) async fn cancel_order(&mut self, cancel: Cancel, at: OpContext<'_>) -> Outcome {
        order_cancel::decide(self.status(&cancel.permlink, at).await?.as_deref())?;
        self.close_order(&cancel.permlink, "cancelled", None, at).await
    }

    pub(crate) async fn complete_order(
        &mut self,
        complete: Complete,
        at: OpContext<'_>,
    ) -> Outcome {
        let status = self.status(&complete.permlink, at).await?;
        let conversation = match &complete.counterparty {
            Some(counterparty) => self.conversation(at.signer, counterparty).await?,
            None => Conversation::default(),
        };
        let counterparty = complete.decide(status.as_deref(), conversation)?;
        self.close_order(&complete.permlink, "completed", counterparty, at).await
    }

    async fn status(
        &mut self,
        permlink: &str,
        at: OpContext<'_>,
    ) -> Result<Option<String>, DbError> {
        let status = sql!(
            "SELECT status FROM market_orders WHERE account = $1 AND permlink = $2",
            at.signer,
            permlink
        );
        self.tx.optional(status).await
    }

    async fn close_order(
        &mut self,
        permlink: &str,
        status: &str,
        counterparty: Option<&str>,
        at: OpContext<'_>,
    ) -> Outcome {
        let update = sql!(
            "UPDATE market_orders
             SET status = $3, completed_counterparty = $4, updated_at = $5, changed_block = $6
             WHERE account = $1 AND permlink = $2 RETURNING created_at",
            at.signer,
            permlink,
            status,
            counterparty,
            at.time,
            at.location.block,
        );
        for created_at in self.tx.all(update).await? {
            self.new_orders.close(at.signer, created_at);
        }
        Ok(())
    }

    pub(crate) async fn attest_fee(
        &mut self,
        attestation: Attestation,
        at: OpContext<'_>,
    ) -> Outcome {
        let Attestation { order_account: account, order_permlink: permlink } = attestation;
        let facts = sql!(
            "SELECT
                 (SELECT fee_status FROM market_orders WHERE account = $1 AND permlink = $2),
                 (SELECT created_at FROM market_accounts WHERE name = $3),
                 (SELECT CAST(COALESCE(SUM(fee_paid), 0) AS BIGINT) FROM market_orders WHERE account = $3),
                 COUNT(*) FILTER (WHERE attestor = $3),
                 COUNT(*)
             FROM market_attestations WHERE account = $1 AND permlink = $2",
            account, permlink, at.signer,
        );
        let (fee_status, attestor_since, fees_paid, has_attested, attestors) =
            self.tx.one(facts).await?;
        let facts =
            fee_attest::Facts { fee_status, attestor_since, fees_paid, has_attested, attestors };
        let verifies = fee_attest::decide(&facts, at.time, self.rules)?;

        let insert = sql!(
            "INSERT INTO market_attestations VALUES ($1, $2, $3)",
            account,
            permlink,
            at.signer
        );
        self.tx.execute(insert).await?;
        if verifies {
            let update = sql!(
                "UPDATE market_orders
                 SET fee_status = 'verified_by_attestation', updated_at = $3, changed_block = $4
                 WHERE account = $1 AND permlink = $2",
                account,
                permlink,
                at.time,
                at.location.block,
            );
            self.tx.execute(update).await?;
        }
        Ok(())
    }
}
