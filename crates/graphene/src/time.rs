//! Time as the chain counts it.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::Wire;

/// Whole seconds since the Unix epoch, printed in UTC with no zone: `2026-01-01T00:00:00`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChainTime(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a chain time looks like 2026-01-01T00:00:00")]
pub struct TimeError;

impl ChainTime {
    pub const fn from_unix(seconds: u32) -> Self {
        Self(seconds)
    }

    pub const fn unix(self) -> u32 {
        self.0
    }

    /// The second that holds `moment`, or the nearest one that the chain can name.
    pub fn floor(moment: Timestamp) -> Self {
        Self(moment.as_second().max(0).try_into().unwrap_or(u32::MAX))
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_second(self.0.into()).expect("every u32 is a valid second")
    }

    pub const fn plus_seconds(self, seconds: u32) -> Self {
        Self(self.0.saturating_add(seconds))
    }
}

impl FromStr for ChainTime {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        if text.len() != "2026-01-01T00:00:00".len() {
            return Err(TimeError);
        }
        let civil: DateTime = text.parse().map_err(|_| TimeError)?;
        match Offset::UTC.to_timestamp(civil).map_err(|_| TimeError)?.as_second() {
            // Nodes print the upper half of the range as signed: "never" is 1969-12-31T23:59:59.
            second @ ..0 => i32::try_from(second).map(i32::cast_unsigned),
            second => u32::try_from(second),
        }
        .map(Self)
        .map_err(|_| TimeError)
    }
}

impl fmt::Display for ChainTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Offset::UTC.to_datetime(self.timestamp()).fmt(f)
    }
}

impl Wire for ChainTime {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }
}

debug_as_display!(ChainTime);
json_as_text!(ChainTime);
