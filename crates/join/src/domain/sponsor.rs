//! Who pays for an account when its owner does not.
//!
//! A sponsored order is settled as it is opened, from a budget of accounts. No counter is kept: a
//! budget is used by the orders that name it and have not failed. The funding's memo names the
//! budget too, so a restored backup learns from the chain what it has spent.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use utoipa::ToSchema;

use super::Reference;

/// What an order is for, and who pays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// Its buyer's own account.
    Account,
    /// An invitation for someone else.
    Gift,
    Sponsored(Budget),
}

/// A sponsor, and how many accounts it pays for in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub sponsor: Sponsor,
    pub ceiling: u32,
}

/// Its text is stored, and is in memos, so it must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sponsor {
    /// An operator's invitation, by its id.
    Invitation(Reference),
    /// The order that bought the invitation.
    Gift(Reference),
    /// The relay's ceiling for one day.
    Relay(Date),
}

impl fmt::Display for Sponsor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invitation(id) => write!(f, "invitation:{id}"),
            Self::Gift(order) => write!(f, "gift:{order}"),
            Self::Relay(day) => write!(f, "relay:{day}"),
        }
    }
}

impl FromStr for Sponsor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sponsor = match text.split_once(':') {
            Some(("invitation", id)) => id.parse().ok().map(Self::Invitation),
            Some(("gift", order)) => order.parse().ok().map(Self::Gift),
            Some(("relay", day)) => day.parse().ok().map(Self::Relay),
            _ => None,
        };
        sponsor.ok_or("this is not a sponsor")
    }
}

gangway_core::stored_as_text!(Sponsor);

/// The day in UTC. Daily budgets begin with it.
pub(crate) fn day_of(time: Timestamp) -> Date {
    jiff::tz::Offset::UTC.to_datetime(time).date()
}

/// What an order is for.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum OrderKind {
    /// An account that its buyer pays for.
    Account,
    /// An invitation for someone else. The order's `username` is that of its referrer.
    Gift,
    /// An account that an invitation or a gift pays for.
    Invited,
    /// An account that the relay pays for. It has no posting delegate and no referral.
    Relayed,
}

impl Intent {
    pub(crate) fn kind(self) -> OrderKind {
        match self {
            Self::Account => OrderKind::Account,
            Self::Gift => OrderKind::Gift,
            Self::Sponsored(Budget { sponsor: Sponsor::Relay(_), .. }) => OrderKind::Relayed,
            Self::Sponsored(_) => OrderKind::Invited,
        }
    }
}
