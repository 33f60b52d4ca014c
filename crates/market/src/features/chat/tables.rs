//! Messages, and what admits them or keeps them out.

use gangway_core::db::{DbError, FromRow, Row};
use gangway_core::sql;

use super::block::Block;
use super::conversation::Conversation;
use super::message as chat;
use super::message::Message;
use super::stranger_fee::{self, Fee};
use crate::features::op::DAY;
use crate::indexer::apply::{OpContext, Outcome, Tables};

impl FromRow for chat::Facts {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            is_sender_blocked: row.get("is_sender_blocked")?,
            is_order_known: row.get("is_order_known")?,
            is_order_open: row.get("is_order_open")?,
            has_paid_stranger_fee: row.get("has_paid_stranger_fee")?,
            sent_before: row.get::<Option<_>>("sent_before")?.unwrap_or(0),
            has_recipient_written: row.get("has_recipient_written")?,
            other_unanswered_senders: row.get("other_unanswered_senders")?,
            is_duplicate: row.get("is_duplicate")?,
        })
    }
}

impl Tables<'_> {
    pub(crate) async fn add_message(&mut self, message: Message, at: OpContext<'_>) -> Outcome {
        let Message { recipient, ciphertext, header, .. } = &message;
        let facts = sql!(
            "SELECT
                 EXISTS (SELECT 1 FROM market_blocks
                         WHERE blocker = $2 AND blocked = $1 AND is_blocked = 1) AS is_sender_blocked,
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account IN ($1, $2) AND permlink = $3) AS is_order_known,
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account = $2 AND permlink = $3 AND status = 'live'
                           AND (expires_at IS NULL OR expires_at > $4)) AS is_order_open,
                 EXISTS (SELECT 1 FROM market_stranger_fees
                         WHERE sender = $1 AND recipient = $2) AS has_paid_stranger_fee,
                 (SELECT messages FROM market_conversations
                  WHERE sender = $1 AND recipient = $2) AS sent_before,
                 EXISTS (SELECT 1 FROM market_conversations
                         WHERE sender = $2 AND recipient = $1) AS has_recipient_written,
                 (SELECT COUNT(*) FROM market_conversations AS inbound
                  WHERE recipient = $2 AND last_at > $5 AND sender <> $1
                    AND NOT EXISTS (SELECT 1 FROM market_conversations AS reply
                                    WHERE reply.sender = $2 AND reply.recipient = inbound.sender)
                    AND NOT EXISTS (SELECT 1 FROM market_blocks
                                    WHERE blocker = $2 AND blocked = inbound.sender AND is_blocked = 1)
                 ) AS other_unanswered_senders,
                 EXISTS (SELECT 1 FROM market_messages WHERE trx_id = $6) AS is_duplicate",
            at.signer, recipient, message.cited(), at.time, at.time - DAY, at.op.trx_id,
        );
        let decision = message.decide(&self.tx.one(facts).await?);
        if matches!(decision, Ok(()) | Err(chat::DUPLICATE)) {
            self.tx
                .execute(sql!("UPDATE market_cursor SET last_message_id = last_message_id + 1"))
                .await?;
        }
        decision?;

        let insert = sql!(
            "INSERT INTO market_messages
             SELECT last_message_id, $1, $2, $3, $4, $5, $6, $7, $8 FROM market_cursor",
            at.signer,
            recipient,
            ciphertext,
            header,
            message.cited(),
            at.op.trx_id,
            at.time,
            at.location.block,
        );
        self.tx.execute(insert).await?;
        let tally = sql!(
            "INSERT INTO market_conversations VALUES ($1, $2, 1, $3, $3)
             ON CONFLICT (sender, recipient)
             DO UPDATE SET messages = market_conversations.messages + 1, last_at = $3",
            at.signer,
            recipient,
            at.time,
        );
        self.tx.execute(tally).await?;
        Ok(())
    }

    pub(crate) async fn conversation(
        &mut self,
        one: &str,
        other: &str,
    ) -> Result<Conversation, DbError> {
        let summary = sql!(
            "SELECT COUNT(*) FILTER (WHERE messages >= 2), COALESCE(MAX(last_at) - MIN(first_at), 0),
                 EXISTS (SELECT 1 FROM market_flags
                         WHERE subject = $1 AND other = $2 AND kind = 'reciprocity')
             FROM market_conversations
             WHERE (sender = $1 AND recipient = $2) OR (sender = $2 AND recipient = $1)",
            one,
            other
        );
        let (talkers, span, has_reciprocity_flag) = self.tx.one(summary).await?;
        Ok(Conversation { talkers, span, has_reciprocity_flag })
    }

    pub(crate) async fn block_sender(&mut self, block: Block, at: OpContext<'_>) -> Outcome {
        let known = sql!(
            "SELECT COUNT(*) FROM market_blocks WHERE blocker = $1 AND blocked = $2",
            at.signer,
            block.blocked
        );
        block.decide(self.tx.one(known).await?)?;
        let upsert = sql!(
            "INSERT INTO market_blocks VALUES ($1, $2, $3)
             ON CONFLICT (blocker, blocked) DO UPDATE SET is_blocked = $3",
            at.signer,
            block.blocked,
            block.is_blocked,
        );
        self.tx.execute(upsert).await?;
        Ok(())
    }

    pub(crate) async fn add_stranger_fee(&mut self, fee: Fee, at: OpContext<'_>) -> Outcome {
        let facts = sql!(
            "SELECT EXISTS (SELECT 1 FROM market_stranger_fees WHERE sender = $1 AND recipient = $2),
                 (SELECT COUNT(*) FROM market_stranger_fees WHERE sender = $1 AND paid_at > $3)",
            at.signer, fee.recipient, at.time - stranger_fee::BURST,
        );
        let (is_paid_already, fees_in_burst) = self.tx.one(facts).await?;
        let payment = at.payment(&fee.memo(), self.rules);
        if fee
            .decide(&stranger_fee::Facts { is_paid_already, fees_in_burst, payment }, self.rules)?
        {
            let insert = sql!(
                "INSERT INTO market_stranger_fees VALUES ($1, $2, $3)",
                at.signer,
                fee.recipient,
                at.time
            );
            self.tx.execute(insert).await?;
        }
        Ok(())
    }
}
