//! How much unpaid orders may hold.
//!
//! An order costs nothing to open, but it holds a name and a place among the open orders. Once
//! quoted, it also reserves funds and a part of the daily cap. Two rules keep these open to people:
//!
//! - A client must leave at least as much for others as it holds itself. Only its first order in a
//!   day may take the last of anything, because a service with funds for one account could
//!   otherwise sell none.
//! - When there is too little, a new order [displaces](Displaceable) an unpaid one. So many clients
//!   together cannot close a rail either. A payment protects its order from that, unless it is
//!   [one that a spammer could make for little](Holder::is_protected).

use std::cmp::Reverse;
use std::time::Duration;

use gangway_graphene::{AccountName, Digest};
use jiff::Timestamp;

use super::{Obligation, PAYMENT_WINDOW, Rail, Reference};

/// How long an unpaid order counts against its client.
pub(crate) const QUOTA_PERIOD: Duration = Duration::from_hours(24);

/// For how much of that time one client may hold one name: enough for three more tries.
const LONGEST_HOLD: Duration = Duration::from_hours(2);

/// How long a buyer has to pay before an order of any client may displace theirs.
const TIME_TO_PAY: Duration = Duration::from_mins(10);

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
    pub reserved: Option<Share>,
}

/// Something that orders hold, and that can run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    DailyCap,
    Funds,
    Places,
}

impl Resource {
    /// An order that holds one of these also holds the later ones, so freeing them in this order
    /// displaces the fewest.
    pub(crate) const ALL: [Self; 3] = [Self::DailyCap, Self::Funds, Self::Places];
}

/// An amount of each [`Resource`]. The first two are in units of BLURT.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub of_daily_cap: i64,
    pub funds: i64,
    pub places: i64,
}

impl Share {
    /// What an order has set aside with its `obligations`.
    pub(crate) fn reserved_by(obligations: &[Obligation]) -> Self {
        let mut share = Self::default();
        for obligation in obligations.iter().filter(|it| it.is_open) {
            share.include(obligation.rail(), obligation.reserved.units);
        }
        share
    }

    /// Counts one more obligation. An order is settled only once, so only the largest counts.
    pub(crate) fn include(&mut self, rail: Rail, units: i64) {
        self.funds = self.funds.max(units);
        if rail.is_reversible() {
            self.of_daily_cap = self.of_daily_cap.max(units);
        }
    }

    /// Adds the chain's `fee` for making the account, if any funds are set aside for one.
    pub(crate) fn with_network_fee(self, fee: i64) -> Self {
        Self { funds: if self.funds > 0 { self.funds.saturating_add(fee) } else { 0 }, ..self }
    }

    pub(crate) fn of(self, resource: Resource) -> i64 {
        match resource {
            Resource::DailyCap => self.of_daily_cap,
            Resource::Funds => self.funds,
            Resource::Places => self.places,
        }
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        Self {
            of_daily_cap: self.of_daily_cap.saturating_sub(other.of_daily_cap),
            funds: self.funds.saturating_sub(other.funds),
            places: self.places.saturating_sub(other.places),
        }
    }
}

/// How much of its price has been seen for an order, in final blocks or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PaidSoFar {
    /// Nothing but dust.
    Nothing,
    /// Less than a tenth.
    Trifle,
    Part,
    Whole,
}

impl PaidSoFar {
    /// For an order that has a payment. Both amounts are in the units of one rail.
    pub(crate) fn of(seen: i64, price: i64) -> Self {
        match seen {
            _ if seen >= price => Self::Whole,
            _ if seen >= price / 10 => Self::Part,
            _ => Self::Trifle,
        }
    }
}

/// An unsettled order that holds something, and has no payment pending at a provider.
pub(crate) struct Holder {
    pub reference: Reference,
    /// How many unpaid orders its client has opened lately. It is 1 if the client is not known.
    pub client_orders: u32,
    /// How many of those have a payment.
    pub client_orders_with_payments: u32,
    pub paid: PaidSoFar,
    /// When it first showed instructions, or else when it was opened.
    pub unpaid_since: Timestamp,
    pub share: Share,
}

impl Holder {
    /// Whether its payments keep it from being displaced. A buyer can take a part back once the
    /// order has ended, so parts cost a spammer almost nothing. They protect only one order of a
    /// client.
    fn is_protected(&self) -> bool {
        match self.paid {
            PaidSoFar::Nothing | PaidSoFar::Trifle => false,
            PaidSoFar::Part => self.client_orders_with_payments <= 1,
            PaidSoFar::Whole => true,
        }
    }
}

/// The orders that one client's order may displace, in the order in which they give way.
pub(crate) struct Displaceable {
    /// In the order in which they are displaced: first those of clients that have opened more
    /// orders, and then those whose time to pay is over. Any with a payment come last.
    holders: Vec<Holder>,
    own_orders: u32,
}

impl Displaceable {
    /// `own_orders` is how many unpaid orders that client has opened lately, with the one that
    /// asks.
    pub(crate) fn among(mut holders: Vec<Holder>, own_orders: u32, now: Timestamp) -> Self {
        holders.retain(|it| !it.is_protected());
        holders.retain(|it| it.client_orders > own_orders || it.unpaid_since + TIME_TO_PAY <= now);
        holders.sort_by_key(|it| {
            (it.paid, Reverse(it.client_orders.max(own_orders)), it.unpaid_since, it.reference)
        });
        Self { holders, own_orders }
    }

    /// The orders to displace, so that what is `left` covers `need`.
    ///
    /// # Errors
    ///
    /// The resource that would be short even then.
    pub(crate) fn making_room(&self, need: Share, left: Share) -> Result<Vec<Reference>, Resource> {
        let (mut short, mut displaced) = (need.minus(left), Vec::new());
        for resource in Resource::ALL.into_iter().filter(|&it| need.of(it) > 0) {
            let mut holders = self.holders.iter().filter(|it| it.share.of(resource) > 0);
            while short.of(resource) > 0 {
                let next = holders.find(|it| !displaced.contains(&it.reference)).ok_or(resource)?;
                short = short.minus(next.share);
                displaced.push(next.reference);
            }
        }
        Ok(displaced)
    }

    /// What the clients that have opened more orders hold. It counts as left for others, since any
    /// newcomer can take it over.
    pub(crate) fn held_by_busier_clients(&self, resource: Resource) -> i64 {
        let busier = self.holders.iter().filter(|it| it.client_orders > self.own_orders);
        busier.map(|it| it.share.of(resource)).fold(0, i64::saturating_add)
    }
}

/// One client's unpaid orders, as far back as [`QUOTA_PERIOD`].
pub(crate) struct ClientQuota(pub Vec<Unpaid>);

impl ClientQuota {
    /// How many orders it has opened lately, if `order` is one of them.
    pub(crate) fn count_with(&self, order: Reference) -> u32 {
        let others = self.0.iter().filter(|it| it.reference != order).count();
        u32::try_from(others + 1).unwrap_or(u32::MAX)
    }

    /// Whether it may open one more order, and hold `name` with it.
    pub(crate) fn allows_order(&self, name: &AccountName, per_hour: u32, now: Timestamp) -> bool {
        let recent = self.0.iter().filter(|it| now < it.created_at + Duration::from_hours(1));
        let of_name = self.0.iter().filter(|it| it.username == *name);
        let held: Duration =
            of_name.map(|it| it.expires_at.duration_since(it.created_at).unsigned_abs()).sum();
        recent.count() < per_hour as usize && held + PAYMENT_WINDOW <= LONGEST_HOLD
    }

    /// How much of `resource` it must leave for others once `order` holds `share`. `None` if that
    /// order is its first, which may take the last.
    pub(crate) fn must_leave(
        &self,
        resource: Resource,
        (order, share): (Reference, Share),
        now: Timestamp,
    ) -> Option<i64> {
        let others = self.0.iter().filter(|it| it.reference != order);
        let held = others.filter_map(|it| match resource {
            Resource::Places => Some(i64::from(now < it.expires_at)),
            Resource::Funds | Resource::DailyCap => Some(it.reserved?.of(resource)),
        });
        Some(held.reduce(i64::saturating_add)?.saturating_add(share.of(resource)))
    }
}
