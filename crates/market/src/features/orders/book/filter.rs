//! Filters the book. [`Filter::matches`] decides, and terms only make it fast to find candidates.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use gangway_core::Timestamp;
use serde::Deserialize;

use super::Slot;
use super::entry::BookEntry;
use crate::features::orders::Order;
use crate::protocol::TICKERS;
use crate::protocol::text::nfc;

/// The highest `min_trades` that can be asked for.
pub(crate) const MAX_MIN_TRADES: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Side {
    Buy,
    Sell,
}

/// An order must match every field that is set.
#[derive(Debug, Default)]
pub(crate) struct Filter {
    pub asset: Option<&'static str>,
    pub side: Option<Side>,
    /// The order's currency must be one of these.
    pub fiats: Vec<String>,
    /// A part of the region, after [`fold_case`].
    pub region: Option<String>,
    /// The order must offer one of these, after [`fold_method`].
    pub methods: Vec<String>,
    pub min_trades: u32,
    pub account: Option<String>,
    pub permlink: Option<String>,
}

/// An order as filters see it.
#[derive(PartialEq)]
pub(super) struct FilterFields {
    /// The asset that it trades, those that it accepts in barter, and those it can be paid in.
    assets: Box<[&'static str]>,
    /// Whether the owner buys or sells crypto. Someone who sells goods in barter buys crypto.
    side: Side,
    fiat: Box<str>,
    region: Box<str>,
    methods: Box<[Box<str>]>,
}

/// Something that an order has, and that a filter can ask for.
#[derive(Hash)]
pub(super) enum Term<'a> {
    Asset(&'a str),
    Side(Side),
    Fiat(&'a str),
    Method(&'a str),
    /// A substring of the region, of up to three characters.
    InRegion(&'a str),
    TradesAtLeast(u32),
}

const LONGEST_RUN: usize = 3;

impl FilterFields {
    pub(super) fn of(order: &Order) -> Self {
        let methods: Vec<String> = order.payment_methods.parse().unwrap_or_default();
        let methods: Box<[Box<str>]> = methods.iter().map(|it| fold_method(it).into()).collect();
        let accepted: Vec<&str> =
            order.accepted_assets.as_ref().and_then(|list| list.parse()).unwrap_or_default();
        let is_paid_in = |ticker: &str| {
            let mut coins = methods.iter().filter_map(|method| method.strip_prefix("pay_"));
            coins.any(|coin| coin.eq_ignore_ascii_case(ticker))
        };
        let involves = |it: &&str| *it == order.asset || accepted.contains(it) || is_paid_in(it);
        let is_buyer = (order.side == "buy") != (order.asset == "BARTER");
        Self {
            assets: TICKERS.into_iter().filter(involves).collect(),
            side: if is_buyer { Side::Buy } else { Side::Sell },
            fiat: order.fiat_currency.as_str().into(),
            region: fold_case(order.location_region.as_deref().unwrap_or_default()).into(),
            methods,
        }
    }
}

impl Filter {
    pub(crate) fn matches(&self, entry: &BookEntry, now: Timestamp) -> bool {
        let (listing, filter_fields) = (&entry.listing, &entry.listing.filter_fields);
        let any_of = |wanted: &[String], has: &[Box<str>]| {
            wanted.is_empty() || wanted.iter().any(|it| has.iter().any(|had| **had == *it))
        };
        !listing.is_expired(now)
            && self.asset.is_none_or(|asset| filter_fields.assets.contains(&asset))
            && self.side.is_none_or(|side| side == filter_fields.side)
            && any_of(&self.fiats, std::slice::from_ref(&filter_fields.fiat))
            && self.region.as_ref().is_none_or(|part| filter_fields.region.contains(part))
            && any_of(&self.methods, &filter_fields.methods)
            && (self.min_trades == 0 || entry.reputation().trades >= self.min_trades)
            && self.account.as_ref().is_none_or(|account| *account == *listing.account)
            && self.permlink.as_ref().is_none_or(|permlink| *permlink == *listing.permlink)
    }

    /// Lists of terms. An order that matches has at least one term from each list.
    pub(super) fn clauses(&self) -> Vec<Vec<Term<'_>>> {
        let region = self.region.as_deref().unwrap_or_default();
        let runs = runs(region, region.chars().count().clamp(1, LONGEST_RUN));
        let required = (self.asset.map(Term::Asset).into_iter())
            .chain(self.side.map(Term::Side))
            .chain((self.min_trades > 0).then_some(Term::TradesAtLeast(self.min_trades)))
            .chain(runs.map(Term::InRegion));
        let mut clauses: Vec<_> = required.map(|term| vec![term]).collect();
        clauses.push(self.fiats.iter().map(|fiat| Term::Fiat(fiat)).collect());
        clauses.push(self.methods.iter().map(|method| Term::Method(method)).collect());
        clauses.retain(|any_of| !any_of.is_empty());
        clauses
    }
}

impl<'a> Term<'a> {
    pub(super) fn all_of(entry: &'a BookEntry) -> impl Iterator<Item = Self> {
        let filter_fields = &entry.listing.filter_fields;
        let runs = (1..=LONGEST_RUN).flat_map(|length| runs(&filter_fields.region, length));
        [Self::Side(filter_fields.side), Self::Fiat(&filter_fields.fiat)]
            .into_iter()
            .chain(filter_fields.assets.iter().map(|asset| Self::Asset(asset)))
            .chain(filter_fields.methods.iter().map(|method| Self::Method(method)))
            .chain(runs.map(Self::InRegion))
            .chain((1..=entry.reputation().trades.min(MAX_MIN_TRADES)).map(Self::TradesAtLeast))
    }
}

/// Every substring of `length` characters.
fn runs(text: &str, length: usize) -> impl Iterator<Item = &str> {
    let edges = text.char_indices().map(|(index, _)| index).chain([text.len()]);
    edges.clone().zip(edges.skip(length)).map(|(start, end)| &text[start..end])
}

/// Normalizes to NFC and lowers the case letter by letter, so that a substring folds the same alone
/// as inside its text.
pub(crate) fn fold_case(text: &str) -> String {
    nfc(text).chars().filter_map(|letter| letter.to_lowercase().next()).collect()
}

pub(crate) fn fold_method(method: &str) -> String {
    nfc(method).to_lowercase()
}

/// A term becomes common when one slot in this many has it. That is at most 32 bytes a member.
const COMMON_FROM: usize = 256;
/// A term becomes rare again only at this lower density, so that it does not switch back and forth.
const RARE_FROM: usize = 1_024;

/// The set of slots that have one term. A common term uses a bitset, which combines 64 slots at a
/// time. A rare term uses a list, because anyone can create terms and each must use little memory.
pub(super) enum Slots {
    Rare(BTreeSet<Slot>),
    Common { bits: FixedBitSet, count: usize },
}

impl Default for Slots {
    fn default() -> Self {
        Self::Rare(BTreeSet::new())
    }
}

impl Slots {
    pub(super) fn insert(&mut self, slot: Slot) {
        match self {
            Self::Rare(list) => _ = list.insert(slot),
            Self::Common { bits, count } => {
                bits.grow(slot + 1);
                *count += usize::from(!bits.put(slot));
            }
        }
        self.reform();
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        match self {
            Self::Rare(list) => _ = list.remove(&slot),
            Self::Common { bits, count } if bits.contains(slot) => {
                bits.remove(slot);
                *count -= 1;
            }
            Self::Common { .. } => {}
        }
        self.reform();
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Rare(list) if list.is_empty())
    }

    pub(super) fn add_to(&self, found: &mut FixedBitSet) {
        match self {
            Self::Rare(list) => found.extend(list.iter().copied()),
            Self::Common { bits, .. } => found.union_with(bits),
        }
    }

    fn reform(&mut self) {
        match self {
            Self::Rare(list)
                if list.last().is_some_and(|&last| list.len() * COMMON_FROM > last) =>
            {
                *self = Self::Common { count: list.len(), bits: list.iter().copied().collect() };
            }
            Self::Common { bits, count } if *count * RARE_FROM < bits.len() => {
                *self = Self::Rare(bits.ones().collect());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(slots: &Slots) -> Vec<Slot> {
        let mut found = FixedBitSet::new();
        slots.add_to(&mut found);
        found.ones().collect()
    }

    #[test]
    fn a_set_keeps_its_members_as_it_changes_form() {
        let (mut slots, crowd) = (Slots::default(), Vec::from_iter(1_000..2_000));
        for slot in [3, 100_000, 3] {
            slots.insert(slot);
        }
        assert!(matches!(slots, Slots::Rare(_)));

        crowd.iter().chain(&crowd).for_each(|&slot| slots.insert(slot));
        assert!(matches!(slots, Slots::Common { count: 1_002, .. }));
        assert_eq!(members(&slots), [&[3][..], &crowd, &[100_000]].concat());

        crowd.iter().chain(&[200_000]).for_each(|&slot| slots.remove(slot));
        assert!(matches!(slots, Slots::Rare(_)));
        assert_eq!(members(&slots), [3, 100_000]);
        slots.remove(100_000);
        slots.remove(3);
        assert!(slots.is_empty());
    }
}
