//! Whether two accounts have had a real conversation, which a review or a named trade requires.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;

use crate::protocol::MINUTE;

/// The stored messages between two accounts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conversation {
    /// How many of the two accounts have sent at least two messages.
    pub talkers: u32,
    /// The time from the first message to the last.
    pub span: i64,
    pub has_reciprocity_flag: bool,
}

impl Conversation {
    pub(crate) async fn load(tx: &mut ReadTx, one: &str, other: &str) -> Result<Self, DbError> {
        let summary = sql!(
            "SELECT COUNT(*) FILTER (WHERE messages >= 2), COALESCE(MAX(last_at) - MIN(first_at), 0),
                 EXISTS (SELECT 1 FROM market_flags
                         WHERE subject = $1 AND other = $2 AND kind = 'reciprocity')
             FROM market_conversations
             WHERE (sender = $1 AND recipient = $2) OR (sender = $2 AND recipient = $1)",
            one,
            other
        );
        let (talkers, span, has_reciprocity_flag) = tx.one(summary).await?;
        Ok(Self { talkers, span, has_reciprocity_flag })
    }

    pub(crate) fn is_proven(self) -> bool {
        self.talkers == 2 && self.span >= 15 * MINUTE && !self.has_reciprocity_flag
    }
}
