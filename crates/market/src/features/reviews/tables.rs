//! Reviews, and their subjects' responses.

use gangway_core::sql;

use super::response::Response;
use super::review::Review;
use super::{response as feedback_response, review as feedback};
use crate::indexer::apply::{OpContext, Outcome, Tables};

impl Tables<'_> {
    pub(crate) async fn add_review(&mut self, review: Review, at: OpContext<'_>) -> Outcome {
        let Review { subject, rating, comment, order_permlink } = &review;
        let facts = sql!(
            "SELECT
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account IN ($1, $2) AND permlink = $3 AND fee_status = 'verified'),
                 EXISTS (SELECT 1 FROM market_reviews WHERE trx_id = $4)
                 OR EXISTS (SELECT 1 FROM market_reviews WHERE reviewer = $1 AND subject = $2
                            AND order_permlink IS NOT DISTINCT FROM $3)",
            at.signer,
            subject,
            order_permlink,
            at.op.trx_id,
        );
        let (is_order_verified, is_duplicate) = self.tx.one(facts).await?;
        let conversation = self.conversation(at.signer, subject).await?;
        let decision =
            review.decide(&feedback::Facts { is_order_verified, conversation, is_duplicate });
        if matches!(decision, Ok(()) | Err(feedback::DUPLICATE)) {
            self.tx
                .execute(sql!("UPDATE market_cursor SET last_review_id = last_review_id + 1"))
                .await?;
        }
        decision?;

        let insert = sql!(
            "INSERT INTO market_reviews
             SELECT last_review_id, $1, $2, $3, $4, $5, $6, $7, $8 FROM market_cursor",
            at.signer,
            subject,
            rating,
            comment,
            order_permlink,
            at.op.trx_id,
            at.time,
            at.location.block,
        );
        self.tx.execute(insert).await?;
        if order_permlink.is_some() {
            self.ensure_record(subject, at.time).await?;
            let update = sql!(
                "UPDATE market_accounts SET first_trade_at = $2 WHERE name = $1 AND first_trade_at IS NULL",
                subject,
                at.time
            );
            self.tx.execute(update).await?;
        }
        Ok(())
    }

    pub(crate) async fn add_response(&mut self, response: Response, at: OpContext<'_>) -> Outcome {
        let review = sql!(
            "SELECT id, subject FROM market_reviews WHERE trx_id = $1",
            response.feedback_trx_id
        );
        let twin = sql!("SELECT COUNT(*) FROM market_responses WHERE trx_id = $1", at.op.trx_id);
        let facts = feedback_response::Facts {
            review: self.tx.optional(review).await?,
            is_duplicate: self.tx.one(twin).await?,
        };
        let review_id = feedback_response::decide(facts, at.signer)?;
        let insert = sql!(
            "INSERT INTO market_responses VALUES ($1, $2, $3, $4, $5, $6)",
            at.op.trx_id,
            review_id,
            at.signer,
            response.comment,
            at.time,
            at.location.trx,
        );
        self.tx.execute(insert).await?;
        Ok(())
    }
}
