//! A listed order and its owner.
//!
//! Their JSON is serialized once, when they change. A response copies it, and adds the two figures
//! that depend on the current time.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::Timestamp;
use gangway_core::db::{DbError, FromRow, Row};
use parking_lot::RwLock;
use serde::Serialize;
use serde_json::json;

use super::filter::FilterFields;
use crate::features::orders::Order;
use crate::features::reviews::reputation::Reputation;
use crate::protocol::wire::{self, Fields, Raw, Time};

pub(super) const ENGAGEMENT_WINDOW: Duration = Duration::from_hours(24);

/// An order's JSON stays in memory only if it and the text for filters fit in this many bytes. A
/// usual order needs about 600, and the protocol allows about 14,000.
const MAX_TEXT_IN_MEMORY: usize = 1_500;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct OrderId {
    pub account: Arc<str>,
    pub permlink: Arc<str>,
}

impl OrderId {
    pub(crate) fn new(account: &str, permlink: &str) -> Self {
        Self { account: account.into(), permlink: permlink.into() }
    }
}

impl FromRow for OrderId {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self::new(&row.get::<String>("account")?, &row.get::<String>("permlink")?))
    }
}

#[derive(PartialEq)]
pub(crate) struct ListedOrder {
    pub id: OrderId,
    pub updated_at: Timestamp,
    /// For each account that has a review, when it last wrote to the owner about this order.
    pub(super) enquiries: Vec<Timestamp>,
    expires_at: Option<Timestamp>,
    pub(super) filter_fields: FilterFields,
    network: Option<Box<str>>,
    /// `None` for a long order, which is read from its table each time that it is shown.
    pub(super) fields: Option<Fields>,
}

impl ListedOrder {
    pub(super) fn new(order: &Order, network: Option<&str>) -> Self {
        let (fields, filter_fields) = (Fields::of(order), FilterFields::of(order));
        let fits = fields.len() + filter_fields.text_len() <= MAX_TEXT_IN_MEMORY;
        Self {
            id: OrderId::new(&order.account, &order.permlink),
            updated_at: order.updated_at.0,
            enquiries: Vec::new(),
            expires_at: order.expires_at.map(|time| time.0),
            filter_fields,
            network: network.map(Box::from),
            fields: fits.then_some(fields),
        }
    }

    pub(super) fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}

impl FromRow for ListedOrder {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let network: Option<String> = row.get("asset_network")?;
        Ok(Self::new(&Order::from_row(row)?, network.as_deref()))
    }
}

/// What all of a trader's orders show of them.
pub(super) struct Owner {
    /// A change gives a new `Owner`, because the orders must then be ranked again.
    pub record: Record,
    /// It changes in place, so an edit costs the same however many orders there are.
    pub profile: Arc<RwLock<Fields>>,
}

#[derive(PartialEq)]
pub(super) struct Record {
    reputation: Reputation,
    fields: Fields,
}

impl Record {
    pub(super) fn new(
        reputation: Reputation,
        first_trade: Option<Time>,
        key: Option<&str>,
    ) -> Self {
        let mut fields = json!(reputation.fields());
        fields["first_trade_at"] = json!(first_trade);
        fields["posting_pubkey"] = json!(key);
        Self { reputation, fields: Fields::of(&fields) }
    }
}

#[derive(Default, FromRow, Serialize)]
pub(super) struct Profile {
    display_name: Option<String>,
    profile_json_metadata: Option<Raw>,
}

/// What the tables say of a trader.
pub(super) struct OwnerFacts {
    pub account: Arc<str>,
    pub record: Record,
    pub profile: Fields,
}

/// An order in the book. It is cheap to clone, so a reader need not hold the book's lock for long.
#[derive(Clone)]
pub(crate) struct BookEntry {
    pub listing: Arc<ListedOrder>,
    pub(super) owner: Arc<Owner>,
}

impl BookEntry {
    pub(super) fn reputation(&self) -> &Reputation {
        &self.owner.record.reputation
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.owner, &other.owner) && self.listing == other.listing
    }
}

/// Which of an order's fields a reader gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Book,
    /// Without the network and the owner's profile.
    Stream,
}

/// An entry with all its text, as [`rows`](super::rows) gives it.
pub(crate) struct BookRow {
    pub entry: BookEntry,
    /// The fields of a long order.
    long_fields: Option<Fields>,
}

impl BookRow {
    /// Returns `None` if the order is long and `read_long` does not find it.
    pub(super) fn new(
        entry: BookEntry,
        read_long: impl FnOnce(&OrderId) -> Option<Fields>,
    ) -> Option<Self> {
        let long_fields = match entry.listing.fields {
            Some(_) => None,
            None => Some(read_long(&entry.listing.id)?),
        };
        Some(Self { entry, long_fields })
    }

    /// Appends it as a JSON object.
    pub(crate) fn write(&self, out: &mut Vec<u8>, view: View, now: Timestamp) {
        let BookEntry { listing, owner } = &self.entry;
        out.push(b'{');
        listing.fields.iter().chain(&self.long_fields).for_each(|fields| fields.write(out));
        owner.record.fields.write(out);
        if view == View::Book {
            owner.profile.read().write(out);
            out.extend_from_slice(br#""asset_network":"#);
            wire::write(out, &listing.network);
            out.push(b',');
        }
        out.extend_from_slice(br#""reputation_score":"#);
        wire::write(out, &owner.record.reputation.rating.score(now));
        out.extend_from_slice(br#","engagement_24h":"#);
        let recent = listing.enquiries.iter().filter(|&&at| at + ENGAGEMENT_WINDOW > now);
        wire::write(out, &recent.count());
        out.push(b'}');
    }

    /// Appends `rows` as a JSON array.
    pub(crate) fn write_all(rows: &[Self], out: &mut Vec<u8>, view: View, now: Timestamp) {
        const USUAL_BYTES: usize = 1024;
        out.reserve(rows.len() * USUAL_BYTES);
        out.push(b'[');
        for (index, row) in rows.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            row.write(out, view, now);
        }
        out.push(b']');
    }
}
