//! `morphit_feedback_response_v1`: the subject of a review responds to it, any number of times.

use gangway_core::sql;

use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{code_points, is_lower_hex, is_made_of};

pub(crate) struct Response {
    /// The transaction that holds the review.
    pub feedback_trx_id: String,
    pub comment: String,
}

struct Facts {
    /// The review's id and subject.
    review: Option<(i64, String)>,
    /// Whether this transaction holds a stored response already.
    is_duplicate: bool,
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
        let duplicates =
            sql!("SELECT COUNT(*) FROM market_responses WHERE trx_id = $1", context.logged.trx_id);
        let facts = Facts {
            review: batch.tx.optional(review).await?,
            is_duplicate: batch.tx.one(duplicates).await?,
        };
        let review_id = decide(facts, context.signer)?;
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

/// Returns the id of the review that the response belongs to.
fn decide(facts: Facts, signer: &str) -> Checked<i64> {
    let (id, subject) = facts.review.ok_or(Reason::of("feedback_not_found"))?;
    require(subject == signer, "responder_not_subject")?;
    require(!facts.is_duplicate, "duplicate_response")?;
    Ok(id)
}
