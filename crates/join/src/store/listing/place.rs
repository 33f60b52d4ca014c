//! The cursor of a list, which travels in the address of its next page.

use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;

/// Where a list that runs from the newest has come to. The default is its start.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Place {
    pub(super) millis: i64,
    pub(super) key: String,
}

impl Place {
    pub(crate) fn new(at: Timestamp, key: impl fmt::Display) -> Self {
        Self { millis: at.as_millisecond(), key: key.to_string() }
    }
}

impl Default for Place {
    fn default() -> Self {
        Self::new(Timestamp::MAX, "")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.millis, self.key)
    }
}

impl TryFrom<String> for Place {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text.split_once('.').filter(|(_, key)| !key.contains(char::is_control));
        let place = |(millis, key): (&str, &str)| {
            Some(Self { millis: millis.parse().ok()?, key: key.to_owned() })
        };
        parts.and_then(place).ok_or("this is no place in a list")
    }
}
