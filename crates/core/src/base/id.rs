//! Opaque record ids.

use std::fmt;
use std::str::FromStr;

use ulid::Ulid;

use crate::{Clock, Random};

/// A ULID: 26 characters that sort by millisecond of creation. It is unique, but it is not a
/// secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Ulid);

/// The text is not an [`Id`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("an id is 26 characters of Crockford's base 32")]
#[non_exhaustive]
pub struct InvalidId;

impl Id {
    /// A new id. It is greater than every earlier id from `random`, even if the clock stops or goes
    /// back.
    pub fn generate(clock: &Clock, random: &Random) -> Self {
        let millis = u64::try_from(clock.now().as_millisecond()).unwrap_or(0);
        let (drawn, mut last) = (u128::from_be_bytes(random.bytes()), random.last_id.lock());
        // The step is random and up to 64 bits, so one id of a millisecond does not reveal the
        // next.
        *last =
            u128::from(Ulid::from_parts(millis, drawn)).max(last.saturating_add((drawn >> 64) + 1));
        Self(Ulid::from(*last))
    }

    /// Its 128 bits, for a protocol that wants bytes.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_bytes()
    }

    /// The id that [`to_bytes`](Self::to_bytes) gave these for.
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(Ulid::from_bytes(bytes))
    }
}

impl FromStr for Id {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        // 26 characters hold 130 bits. Above 7 the first one overflows, and would alias another id.
        if !text.starts_with(|first| matches!(first, '0'..='7')) {
            return Err(InvalidId);
        }
        Ulid::from_string(text).map(Self).map_err(|_| InvalidId)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

crate::serde_as_text!(Id);
