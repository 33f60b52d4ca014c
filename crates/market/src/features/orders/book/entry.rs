//! A listed order and its owner, and the queries that load them.
//!
//! Their JSON is serialized once, when they change. A response copies it, and adds the two figures
//! that depend on the current time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{DbError, FromRow, ReadTx, Row};
use gangway_core::{Timestamp, sql};
use serde::Serialize;
use serde_json::json;

use super::filter::FilterFields;
use crate::features::orders::Order;
use crate::features::reviews::reputation::{self, AccountRange, Reputation};
use crate::protocol::wire::{self, Fields, Raw, Time};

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

/// How many orders one query reads while the whole book loads. This bounds the memory in use.
const ORDERS_PER_READ: usize = 500;

/// What an account's record and profile say, if it has them.
#[derive(FromRow)]
pub(crate) struct Owner {
    pub account: String,
    pub first_trade_at: Option<Time>,
    pub posting_pubkey: Option<String>,
    pub display_name: Option<String>,
    pub json_metadata: Option<Raw>,
}

impl FromRow for ListedOrder {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let network: Option<String> = row.get("asset_network")?;
        Ok(Self::new(&Order::from_row(row)?, network.as_deref()))
    }
}

/// Gives every account that has a listed order to `take`, some at a time.
pub(crate) async fn load_all(
    tx: &mut ReadTx,
    now: Timestamp,
    mut take: impl FnMut(Vec<Trader>),
) -> Result<(), DbError> {
    let mut done = String::new();
    loop {
        let next = sql!(
            "SELECT MIN(account), MAX(account) FROM (
                 SELECT account FROM market_orders WHERE account > $1 ORDER BY account LIMIT $2) a",
            done,
            ORDERS_PER_READ
        );
        let (first, last): (Option<String>, Option<String>) = tx.one(next).await?;
        let Some((first, last)) = first.zip(last) else { return Ok(()) };
        take(load_among(tx, AccountRange { first: &first, last: &last }, now).await?);
        done = last;
    }
}

/// The traders in `accounts` that have a listed order.
pub(crate) async fn load_among(
    tx: &mut ReadTx,
    accounts: AccountRange<'_>,
    now: Timestamp,
) -> Result<Vec<Trader>, DbError> {
    let AccountRange { first, last } = accounts;
    let listed = sql!(
        "SELECT * FROM market_orders o
         WHERE account BETWEEN $1 AND $2 AND status = 'live'
           AND fee_status IN ('verified', 'verified_by_attestation')
           AND (expires_at IS NULL OR expires_at > $3)
           AND NOT EXISTS (
               SELECT 1 FROM market_operator_blocks WHERE blocked = o.account AND is_blocked = 1)",
        first,
        last,
        now
    );
    let mut listings = HashMap::<Arc<str>, Vec<ListedOrder>>::new();
    for listing in tx.all::<ListedOrder>(listed).await? {
        listings.entry(listing.account.clone()).or_default().push(listing);
    }
    if listings.is_empty() {
        return Ok(Vec::new());
    }
    for (owner, permlink, at) in enquiries(tx, accounts, now).await? {
        let mut own = listings.get_mut(owner.as_str()).into_iter().flatten();
        if let Some(listing) = own.find(|listing| *listing.permlink == permlink) {
            listing.enquiries.push(at);
        }
    }
    let reputations = reputation::of_all(tx, accounts).await?;
    let owners = sql!(
        "SELECT o.account, first_trade_at, posting_pubkey, display_name, json_metadata
         FROM (SELECT DISTINCT account FROM market_orders WHERE account BETWEEN $1 AND $2) o
         LEFT JOIN market_accounts a ON a.name = o.account
         LEFT JOIN market_profiles p ON p.account = o.account",
        first,
        last
    );
    let traders = tx.all::<Owner>(owners).await?.into_iter().filter_map(|owner| {
        let reputation = reputations.get(&owner.account).copied().unwrap_or_default();
        Some(Trader::new(&owner, reputation, listings.remove(owner.account.as_str())?))
    });
    Ok(traders.collect())
}

/// For each order, when each reviewed account last wrote to its owner about it.
async fn enquiries(
    tx: &mut ReadTx,
    AccountRange { first, last }: AccountRange<'_>,
    now: Timestamp,
) -> Result<Vec<(String, String, Timestamp)>, DbError> {
    let enquiries = sql!(
        "SELECT c.recipient, m.order_permlink, MAX(m.created_at)
         FROM market_conversations c
         JOIN market_messages m ON m.sender = c.sender AND m.recipient = c.recipient
         WHERE c.recipient BETWEEN $1 AND $2 AND c.last_at > $3
           AND m.created_at > $3 AND m.order_permlink IS NOT NULL
           AND EXISTS (
               SELECT 1 FROM market_reviews WHERE subject = c.sender AND order_permlink IS NOT NULL)
         GROUP BY c.recipient, m.order_permlink, c.sender",
        first,
        last,
        now - ENGAGEMENT_WINDOW
    );
    tx.all(enquiries).await
}

/// The account and permlink of each order that changed after `block`, oldest change first.
pub(crate) async fn changed_orders(
    tx: &mut ReadTx,
    block: u32,
) -> Result<Vec<(String, String)>, DbError> {
    let changed = sql!(
        "SELECT account, permlink FROM market_orders WHERE changed_block > $1
         ORDER BY changed_block",
        block
    );
    tx.all(changed).await
}

/// Every account whose entries in the order book may differ from what they were at `block`.
pub(crate) async fn changed_traders(
    tx: &mut ReadTx,
    block: u32,
    now: Timestamp,
) -> Result<Vec<String>, DbError> {
    // The last part is needed because an account's first review makes its recent messages count as
    // engagement. `UNION ALL` lets each part use its index on `changed_block`.
    let touched = sql!(
        "SELECT DISTINCT name FROM (
             SELECT account AS name FROM market_orders WHERE changed_block > $1
             UNION ALL SELECT completed_counterparty FROM market_orders WHERE changed_block > $1
             UNION ALL SELECT account FROM market_profiles WHERE changed_block > $1
             UNION ALL SELECT subject FROM market_reviews WHERE changed_block > $1
             UNION ALL SELECT subject FROM market_flags WHERE changed_block > $1
             UNION ALL SELECT blocked FROM market_operator_blocks WHERE changed_block > $1
             UNION ALL SELECT recipient FROM market_messages
                 WHERE changed_block > $1 AND order_permlink IS NOT NULL
             UNION ALL SELECT recipient FROM market_conversations WHERE last_at > $2
                 AND sender IN (SELECT subject FROM market_reviews WHERE changed_block > $1)
         ) t WHERE name IS NOT NULL",
        block,
        now - ENGAGEMENT_WINDOW
    );
    tx.all(touched).await
}
