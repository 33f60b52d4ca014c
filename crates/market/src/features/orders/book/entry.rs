//! A listed order and its owner. Their JSON is serialized once, when they change. A response copies
//! it, and adds the two figures that depend on the current time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::filter::FilterFields;
use super::load::Owner;
use crate::features::orders::history::Order;
use crate::features::reviews::reputation::Reputation;
use crate::protocol::wire::{self, Fields, Raw};

pub(super) const ENGAGEMENT_WINDOW: Duration = Duration::from_hours(24);

#[derive(PartialEq)]
pub(crate) struct ListedOrder {
    pub account: Arc<str>,
    pub permlink: Arc<str>,
    pub updated_at: Timestamp,
    /// For each account that has a review, when it last wrote to the owner about this order.
    pub enquiries: Vec<Timestamp>,
    expires_at: Option<Timestamp>,
    pub(super) filter_fields: FilterFields,
    network: Option<Box<str>>,
    fields: Fields,
}

impl ListedOrder {
    pub(crate) fn new(order: &Order, network: Option<&str>) -> Self {
        Self {
            account: order.account.as_str().into(),
            permlink: order.permlink.as_str().into(),
            updated_at: order.updated_at.0,
            enquiries: Vec::new(),
            expires_at: order.expires_at.map(|time| time.0),
            filter_fields: FilterFields::of(order),
            network: network.map(Box::from),
            fields: Fields::of(order),
        }
    }

    pub(super) fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}

/// An account with all its listed orders.
pub(crate) struct Trader {
    pub(super) account: String,
    owner: Arc<OwnerFields>,
    listings: Vec<Arc<ListedOrder>>,
}

#[derive(PartialEq)]
struct OwnerFields {
    reputation: Reputation,
    record: Fields,
    profile: Fields,
}

#[derive(Serialize)]
struct ProfileFields<'a> {
    display_name: &'a Option<String>,
    profile_json_metadata: &'a Option<Raw>,
}

impl Trader {
    pub(crate) fn new(owner: &Owner, reputation: Reputation, listings: Vec<ListedOrder>) -> Self {
        let mut record = json!(reputation.fields());
        record["first_trade_at"] = json!(owner.first_trade_at);
        record["posting_pubkey"] = json!(owner.posting_pubkey);
        let profile = Fields::of(&ProfileFields {
            display_name: &owner.display_name,
            profile_json_metadata: &owner.json_metadata,
        });
        Self {
            account: owner.account.clone(),
            owner: Arc::new(OwnerFields { reputation, record: Fields::of(&record), profile }),
            listings: listings.into_iter().map(Arc::new).collect(),
        }
    }

    /// Replaces each of its orders with the equal one in `entries`, to share the memory. Returns
    /// whether `entries` already show exactly this trader.
    pub(super) fn share_with(&mut self, entries: &[&BookEntry]) -> bool {
        let by_permlink: HashMap<_, _> =
            entries.iter().map(|entry| (&entry.listing.permlink, entry)).collect();
        let mut is_same = entries.len() == self.listings.len();
        for listing in &mut self.listings {
            match by_permlink.get(&listing.permlink).filter(|entry| entry.listing == *listing) {
                Some(entry) => {
                    *listing = entry.listing.clone();
                    is_same &= entry.owner == self.owner;
                }
                None => is_same = false,
            }
        }
        is_same
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = BookEntry> {
        self.listings
            .into_iter()
            .map(move |listing| BookEntry { listing, owner: self.owner.clone() })
    }
}

/// Which of an order's fields a reader gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Book,
    /// Without the network and the owner's profile.
    Stream,
}

/// One order in the book, with its owner.
pub(crate) struct BookEntry {
    pub listing: Arc<ListedOrder>,
    owner: Arc<OwnerFields>,
}

impl BookEntry {
    pub(super) fn reputation(&self) -> &Reputation {
        &self.owner.reputation
    }

    /// Appends it as a JSON object.
    pub(crate) fn write(&self, out: &mut Vec<u8>, view: View, now: Timestamp) {
        let Self { listing, owner } = self;
        out.push(b'{');
        listing.fields.write(out);
        owner.record.write(out);
        if view == View::Book {
            owner.profile.write(out);
            out.extend_from_slice(br#""asset_network":"#);
            wire::write(out, &listing.network);
            out.push(b',');
        }
        out.extend_from_slice(br#""reputation_score":"#);
        wire::write(out, &owner.reputation.rating.score(now));
        out.extend_from_slice(br#","engagement_24h":"#);
        let recent = listing.enquiries.iter().filter(|&&at| at + ENGAGEMENT_WINDOW > now);
        wire::write(out, &recent.count());
        out.push(b'}');
    }

    /// Appends `entries` as a JSON array.
    pub(crate) fn write_all(entries: &[&Self], out: &mut Vec<u8>, view: View, now: Timestamp) {
        const USUAL_BYTES: usize = 1024;
        out.reserve(entries.len() * USUAL_BYTES);
        out.push(b'[');
        for (index, entry) in entries.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            entry.write(out, view, now);
        }
        out.push(b']');
    }
}
