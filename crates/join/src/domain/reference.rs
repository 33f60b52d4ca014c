//! An order's public reference, and the secret token that proves that a browser owns it.

use std::fmt;
use std::str::FromStr;

use gangway_core::Random;
use gangway_graphene::{Digest, Text};

/// An order's name for support and for the ledger, and the memo that pays it: 24 hex digits.
/// It becomes public with the payment, so it authorizes nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference([u8; 12]);

impl Reference {
    pub(crate) fn generate(random: &Random) -> Self {
        Self(random.bytes())
    }

    /// People copy memos by hand, so case and surrounding white space do not count.
    pub(crate) fn from_memo(memo: &Text) -> Option<Self> {
        let is_invisible = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
        memo.as_str()?.trim_matches(is_invisible).parse().ok()
    }
}

impl FromStr for Reference {
    type Err = const_hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const_hex::FromHex::from_hex(text).map(Self)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}

impl fmt::Debug for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

gangway_core::serde_as_text!(Reference);
gangway_core::stored_as_text!(Reference);

/// The secret in a browser's `join-order` cookie. Only its hash is stored, so looking one up leaks
/// nothing through timing.
#[derive(Clone)]
pub struct Token([u8; 32]);

impl Token {
    pub(crate) fn generate(random: &Random) -> Self {
        Self(random.bytes())
    }

    pub(crate) fn from_cookie(value: &str) -> Option<Self> {
        const_hex::FromHex::from_hex(value).ok().map(Self)
    }

    pub(crate) fn to_cookie(&self) -> String {
        const_hex::encode(self.0)
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        Digest::of(self.0).0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}
