//! The time zone in which a site's people read and type times.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{self, AmbiguousOffset};

/// A time zone with an IANA name, such as `Europe/Berlin`. The default is UTC.
///
/// ```
/// let zone: gangway_core::TimeZone = "Europe/Berlin".parse()?;
/// let at: gangway_core::Timestamp = "2027-03-01T17:00Z".parse()?;
/// assert_eq!(zone.show(at), "Mon 1 Mar 2027, 18:00 CET");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(pub(crate) tz::TimeZone);

/// No time zone has this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a time zone such as Europe/Berlin")]
pub struct InvalidTimeZone(String);

impl TimeZone {
    /// `at` as a page or a mail shows it.
    pub fn show(&self, at: impl AsTimestamp) -> String {
        let local = at.as_timestamp().to_zoned_datetime(self.0.clone());
        local.strftime("%a %-d %b %Y, %H:%M %Z").to_string()
    }

    /// What clocks in this zone show at `at`.
    pub fn to_local(&self, at: Timestamp) -> DateTime {
        self.0.to_datetime(at)
    }

    /// When clocks in this zone first show `local`. `None` if they never do, as in the hour that
    /// they skip in spring.
    pub fn to_timestamp(&self, local: DateTime) -> Option<Timestamp> {
        let moments = self.0.to_ambiguous_timestamp(local);
        match moments.offset() {
            AmbiguousOffset::Gap { .. } => None,
            _ => moments.earlier().ok(),
        }
    }
}

impl Default for TimeZone {
    fn default() -> Self {
        Self(tz::TimeZone::UTC)
    }
}

impl FromStr for TimeZone {
    type Err = InvalidTimeZone;

    fn from_str(name: &str) -> Result<Self, InvalidTimeZone> {
        tz::TimeZone::get(name.trim()).map(Self).map_err(|_| InvalidTimeZone(name.to_owned()))
    }
}

impl fmt::Display for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.iana_name().unwrap_or("UTC"))
    }
}

crate::serde_as_text!(TimeZone);

/// A timestamp, or a reference to one. Templates pass values behind varying numbers of references.
pub trait AsTimestamp {
    /// The timestamp.
    fn as_timestamp(&self) -> Timestamp;
}

impl AsTimestamp for Timestamp {
    fn as_timestamp(&self) -> Timestamp {
        *self
    }
}

impl<T: AsTimestamp> AsTimestamp for &T {
    fn as_timestamp(&self) -> Timestamp {
        T::as_timestamp(self)
    }
}
