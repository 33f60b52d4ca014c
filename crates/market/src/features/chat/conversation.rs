//! Whether two accounts have really talked. A review or a named trade takes that much.

use crate::features::op::MINUTE;

/// The stored messages between two accounts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conversation {
    /// How many of the two have sent at least two.
    pub talkers: u32,
    /// From the first message to the last.
    pub span: i64,
    pub has_reciprocity_flag: bool,
}

impl Conversation {
    pub(crate) fn is_proven(self) -> bool {
        self.talkers == 2 && self.span >= 15 * MINUTE && !self.has_reciprocity_flag
    }
}
