//! `morphit_feedback_v1`: reviews someone whom the signer has talked to.

use gangway_core::sql;

use crate::features::Batch;
use crate::features::chat::history::Conversation;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{code_points, is_slug, utf16_len};

/// A duplicate still uses up an id, because other indexers detect it only when they insert it.
pub(crate) const DUPLICATE: Reason = Reason::of("duplicate_feedback");

pub(crate) struct Review {
    pub subject: String,
    pub rating: u8,
    pub comment: Option<String>,
    pub order_permlink: Option<String>,
}

struct Facts {
    /// Whether either party has the cited order, with the fee status `verified`.
    is_order_verified: bool,
    conversation: Conversation,
    /// Whether the same review, or another in this transaction, is stored.
    is_duplicate: bool,
}

impl Op for Review {
    const ID: &str = "morphit_feedback_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let subject = payload.field("subject");
        let subject = subject.string().and(subject.account())?;
        require(subject != sent.signer, "self_review")?;
        let stars = payload.field("rating").as_number();
        let rating = (1..=5).find(|&rating| stars == Some(f64::from(rating)));
        Ok(Self {
            subject,
            rating: rating.ok_or(Reason::of("rating_out_of_range"))?,
            comment: payload.field("comment").optional(|it| it.line(code_points, 256))?,
            order_permlink: payload.field("order_permlink").optional(|field| {
                field.require(utf16_len(field.string()?) <= 32, "too_long")?;
                field.matching(is_slug, "bad_chars").map(str::to_owned)
            })?,
        })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self { subject, rating, comment, order_permlink } = self;
        let facts = sql!(
            "SELECT
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account IN ($1, $2) AND permlink = $3 AND fee_status = 'verified'),
                 EXISTS (SELECT 1 FROM market_reviews WHERE trx_id = $4)
                 OR EXISTS (SELECT 1 FROM market_reviews WHERE reviewer = $1 AND subject = $2
                            AND order_permlink IS NOT DISTINCT FROM $3)",
            context.signer,
            subject,
            order_permlink,
            context.logged.trx_id,
        );
        let (is_order_verified, is_duplicate) = batch.tx.one(facts).await?;
        let conversation = Conversation::load(batch.tx, context.signer, subject).await?;
        let decision = self.decide(&Facts { is_order_verified, conversation, is_duplicate });
        if matches!(decision, Ok(()) | Err(DUPLICATE)) {
            let take_id = sql!("UPDATE market_cursor SET last_review_id = last_review_id + 1");
            batch.tx.execute(take_id).await?;
        }
        decision?;

        let insert = sql!(
            "INSERT INTO market_reviews
                 (id, reviewer, subject, rating, comment, order_permlink, trx_id, created_at,
                  changed_block)
             SELECT last_review_id, $1, $2, $3, $4, $5, $6, $7, $8 FROM market_cursor",
            context.signer,
            subject,
            rating,
            comment,
            order_permlink,
            context.logged.trx_id,
            context.time,
            context.location.block,
        );
        batch.tx.execute(insert).await?;
        if order_permlink.is_some() {
            batch.activity.ensure_record(batch.tx, subject, context.time).await?;
            let update = sql!(
                "UPDATE market_accounts SET first_trade_at = $2 WHERE name = $1 AND first_trade_at IS NULL",
                subject,
                context.time
            );
            batch.tx.execute(update).await?;
        }
        Ok(())
    }
}

impl Review {
    fn decide(&self, facts: &Facts) -> Checked<()> {
        let is_cited_well = self.order_permlink.is_none() || facts.is_order_verified;
        require(is_cited_well, "order_permlink_not_found_or_unverified")?;
        require(facts.conversation.is_proven(), "no_verified_counterparty")?;
        if facts.is_duplicate { Err(DUPLICATE) } else { Ok(()) }
    }
}
