//! What the order book holds: the listed orders of a range of accounts, and who those accounts are.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx, Row};
use gangway_core::{Timestamp, sql};

use super::{ENGAGEMENT_WINDOW, ListedOrder, Trader};
use crate::features::orders::history::Order;
use crate::features::reviews::reputation;
use crate::protocol::rows::{Accounts, record};
use crate::protocol::wire::{Raw, Time};

/// How many orders are read at once when the whole book is, which bounds the rows in memory.
const ORDERS_PER_READ: usize = 500;

record! {
    /// What an account's record and profile say, if it has them.
    pub(crate) struct Owner {
        account: String,
        first_trade_at: Option<Time>,
        posting_pubkey: Option<String>,
        display_name: Option<String>,
        json_metadata: Option<Raw>,
    }
}

impl FromRow for ListedOrder {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let network: Option<String> = row.get("asset_network")?;
        Ok(Self::new(&Order::from_row(row)?, network.as_deref()))
    }
}

/// Gives every account that has a listed order to `take`, some at a time.
pub(crate) async fn all(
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
        take(among(tx, Accounts { first: &first, last: &last }, now).await?);
        done = last;
    }
}

/// Those of `accounts` that have a listed order.
pub(crate) async fn among(
    tx: &mut ReadTx,
    accounts: Accounts<'_>,
    now: Timestamp,
) -> Result<Vec<Trader>, DbError> {
    let Accounts { first, last } = accounts;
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
    Accounts { first, last }: Accounts<'_>,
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
