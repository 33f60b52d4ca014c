//! Reviews, the reputation that they add up to, and the flags that discount arranged ones.

pub(super) mod flags;
mod receipt;
pub(crate) mod received;
pub(crate) mod reputation;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;
use gangway_web::Fatal;

use super::chat::conversation::have_talked;
use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::{Batch, Feature, Wiring, rewards};
use crate::log::table;
use crate::protocol::http;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{code_points, is_lower_hex, is_made_of, is_slug, utf16_len};

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_reviews"),
        table!(derived "market_responses"),
        // When a flag was raised depends on how the blocks were batched.
        table!(derived "market_flags", digest "subject, other, kind"),
    ],
    ops: &[Handler::of::<Review>(), Handler::of::<Response>()],
    hooks: Some(&flags::FlagHooks),
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::list("/v1/accounts/{account}/feedback", received::page)
            .summary("The reviews that an account has received"),
        http::list("/v1/accounts/{account}/feedback-given", received::given)
            .summary("The reviews that an account has written"),
        http::report("/v1/accounts/{account}/reputation-receipt", receipt::receipt)
            .query::<receipt::AsOf>()
            .summary("How an account's reputation is computed"),
    ]);
    Ok(())
}

/// `morphit_feedback_v1`: reviews someone whom the signer has talked to.
pub(crate) struct Review {
    pub subject: String,
    pub rating: u8,
    pub comment: Option<String>,
    pub order_permlink: Option<String>,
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
        let facts = self.facts(batch.tx, context.signer, &context.logged.trx_id).await?;
        self.decide(&facts)?;
        // A duplicate still uses up an id, since other indexers detect it only on inserting it.
        batch.last_ids.review += 1;
        require(!facts.is_duplicate, "duplicate_feedback")?;

        let insert = sql!(
            "INSERT INTO market_reviews
                 (id, reviewer, subject, rating, comment, order_permlink, trx_id, created_at,
                  changed_block)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            batch.last_ids.review,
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
        if let Some(permlink) = order_permlink {
            batch.activity.ensure_record(batch.tx, subject, context.time).await?;
            let update = sql!(
                "UPDATE market_accounts SET first_trade_at = $2 WHERE name = $1 AND first_trade_at IS NULL",
                subject,
                context.time
            );
            if batch.tx.execute(update).await? == 1 {
                rewards::welcome(batch.tx, subject, permlink, context).await?;
            }
        }
        Ok(())
    }
}

struct ReviewFacts {
    /// Whether either party has the cited order, with a verified fee.
    is_order_verified: bool,
    have_talked: bool,
    is_duplicate: bool,
}

impl Review {
    /// Whether it would be applied to the tables as they stand.
    pub(super) async fn would_apply(
        &self,
        tx: &mut ReadTx,
        reviewer: &str,
        trx_id: &str,
    ) -> Result<bool, DbError> {
        let facts = self.facts(tx, reviewer, trx_id).await?;
        Ok(self.decide(&facts).is_ok() && !facts.is_duplicate)
    }

    async fn facts(
        &self,
        tx: &mut ReadTx,
        reviewer: &str,
        trx_id: &str,
    ) -> Result<ReviewFacts, DbError> {
        let facts = sql!(
            "SELECT
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account IN ($1, $2) AND permlink = $3 AND fee_status = 'verified'),
                 EXISTS (SELECT 1 FROM market_reviews WHERE trx_id = $4)
                 OR EXISTS (SELECT 1 FROM market_reviews WHERE reviewer = $1 AND subject = $2
                            AND order_permlink IS NOT DISTINCT FROM $3)",
            reviewer,
            self.subject,
            self.order_permlink,
            trx_id,
        );
        let (is_order_verified, is_duplicate) = tx.one(facts).await?;
        let have_talked = have_talked(tx, reviewer, &self.subject).await?;
        Ok(ReviewFacts { is_order_verified, have_talked, is_duplicate })
    }

    fn decide(&self, facts: &ReviewFacts) -> Checked<()> {
        let is_cited_well = self.order_permlink.is_none() || facts.is_order_verified;
        require(is_cited_well, "order_permlink_not_found_or_unverified")?;
        require(facts.have_talked, "no_verified_counterparty")
    }
}

/// `morphit_feedback_response_v1`: the subject of a review responds to it, any number of times.
pub(crate) struct Response {
    /// The transaction that holds the review.
    pub feedback_trx_id: String,
    pub comment: String,
}

impl Op for Response {
    const ID: &str = "morphit_feedback_response_v1";

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        let is_id = |text: &str| is_made_of(text, 1..=64, is_lower_hex);
        let feedback_trx_id =
            payload.field("feedback_trx_id").matching(is_id, "invalid")?.to_owned();
        let comment = payload.field("comment").line(code_points, 256)?;
        require(!comment.is_empty(), "comment_empty")?;
        Ok(Self { feedback_trx_id, comment })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let review =
            sql!("SELECT id, subject FROM market_reviews WHERE trx_id = $1", self.feedback_trx_id);
        let (review_id, subject): (i64, String) =
            batch.tx.optional(review).await?.ok_or(Reason::of("feedback_not_found"))?;
        require(subject == context.signer, "responder_not_subject")?;
        let in_same_transaction =
            sql!("SELECT COUNT(*) FROM market_responses WHERE trx_id = $1", context.logged.trx_id);
        require(batch.tx.one::<u32>(in_same_transaction).await? == 0, "duplicate_response")?;

        let insert = sql!(
            "INSERT INTO market_responses
                 (trx_id, review_id, responder, comment, created_at, trx_in_block)
             VALUES ($1, $2, $3, $4, $5, $6)",
            context.logged.trx_id,
            review_id,
            context.signer,
            self.comment,
            context.time,
            context.location.trx,
        );
        batch.tx.execute(insert).await?;
        Ok(())
    }
}
