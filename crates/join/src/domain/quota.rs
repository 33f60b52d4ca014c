//! How much one client's unpaid orders may hold.
//!
//! An order costs nothing to open, but it holds a name and a place among the open orders. Once
//! quoted, it also reserves funds and a part of the daily cap. A client must leave at least as many
//! places, funds and cap for others as it holds itself. Only its first order in a day may take the
//! last of any, because a service with funds for one account could otherwise sell none.

use std::time::Duration;

use gangway_graphene::{AccountName, Digest};
use jiff::Timestamp;

use super::{PAYMENT_WINDOW, Rail, Reference};

/// How long an unpaid order counts against its client.
pub(crate) const QUOTA_PERIOD: Duration = Duration::from_hours(24);

/// For how much of that time one client may hold one name: enough for three more tries.
const LONGEST_HOLD: Duration = Duration::from_hours(2);

/// The client that opens orders. It is stored, so it must not reveal an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Client(pub(crate) [u8; 32]);

impl Client {
    /// Equal names are one client, on every instance.
    pub fn named(name: impl AsRef<[u8]>) -> Self {
        Self(Digest::of(name).0)
    }
}

/// An order that its client has not paid.
pub(crate) struct Unpaid {
    pub reference: Reference,
    pub username: AccountName,
    pub created_at: Timestamp,
    /// Earlier than its deadline if it was withdrawn.
    pub expires_at: Timestamp,
    /// `None` if it was never quoted.
    pub reserved: Option<Reserved>,
}

/// What an order has set aside now, in units of BLURT.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reserved {
    pub funds: i64,
    pub of_daily_cap: i64,
}

impl Reserved {
    /// Counts one more obligation. An order is settled only once, so only the largest counts.
    pub(crate) fn include(&mut self, rail: Rail, units: i64) {
        self.funds = self.funds.max(units);
        if rail.is_reversible() {
            self.of_daily_cap = self.of_daily_cap.max(units);
        }
    }
}

/// One client's unpaid orders, as far back as [`QUOTA_PERIOD`].
pub(crate) struct ClientQuota(pub Vec<Unpaid>);

impl ClientQuota {
    /// Whether it may order `name`, which would leave `places_left` for everyone.
    pub(crate) fn allows_order(
        &self,
        name: &AccountName,
        places_left: u32,
        per_hour: u32,
        now: Timestamp,
    ) -> bool {
        let count = |test: &dyn Fn(&Unpaid) -> bool| self.0.iter().filter(|it| test(it)).count();
        let recent = count(&|it| now < it.created_at + Duration::from_hours(1));
        let open = count(&|it| now < it.expires_at);
        let of_name = self.0.iter().filter(|it| it.username == *name);
        let held: Duration =
            of_name.map(|it| it.expires_at.duration_since(it.created_at).unsigned_abs()).sum();
        recent < per_hour as usize
            && held + PAYMENT_WINDOW <= LONGEST_HOLD
            && (self.0.is_empty() || open < places_left as usize)
    }

    /// Whether it may keep what `order` has just set aside, of which everyone has `left`.
    pub(crate) fn allows_quote(
        &self,
        order: Reference,
        of: fn(Reserved) -> i64,
        left: i64,
    ) -> bool {
        let is_first = self.0.iter().all(|it| it.reference == order || it.reserved.is_none());
        let held = self.0.iter().filter_map(|it| it.reserved).map(of).fold(0, i64::saturating_add);
        is_first || held <= left
    }
}
