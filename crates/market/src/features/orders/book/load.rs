//! The queries behind the book.

use std::collections::{BTreeSet, HashMap};

use gangway_core::db::{Database, DbError, FromRow, ReadTx, Values};
use gangway_core::{Timestamp, sql, values};

use super::entry::{
    BookEntry, BookRow, ENGAGEMENT_WINDOW, ListedOrder, OrderId, OwnerFacts, Profile, Record,
};
use crate::features::orders::Order;
use crate::features::reviews::reputation::{self, AccountRange};
use crate::protocol::wire::{Fields, Time};

/// The SQL condition for the order `o` to be listed until it expires.
macro_rules! is_listed {
    () => {
        " o.status = 'live' AND o.fee_status IN ('verified', 'verified_by_attestation')
          AND NOT EXISTS (SELECT 1 FROM market_hidden_accounts WHERE blocked = o.account) "
    };
}

/// `CROSS JOIN` makes SQLite look each id up, and not scan the table.
const LISTED_BY_ID: &str = concat!(
    "SELECT o.* FROM (VALUES {rows}) AS wanted CROSS JOIN market_orders o
     WHERE o.account = wanted.column1 AND o.permlink = wanted.column2 AND",
    is_listed!()
);

fn as_rows<'a>(ids: impl IntoIterator<Item = &'a OrderId>) -> Vec<Values<2>> {
    ids.into_iter().map(|id| values![&*id.account, &*id.permlink]).collect()
}

/// Makes entries ready to be written. It opens a transaction only if one of them is long.
pub(crate) async fn rows(db: &Database, entries: Vec<BookEntry>) -> Result<Vec<BookRow>, DbError> {
    if entries.iter().all(|entry| entry.listing.fields.is_some()) {
        return Ok(entries.into_iter().filter_map(|entry| BookRow::new(entry, |_| None)).collect());
    }
    read_rows(&mut db.read().await?, entries).await
}

/// As [`rows`], in the caller's transaction. A long order that the table no longer lists is left
/// out.
pub(crate) async fn read_rows(
    tx: &mut ReadTx,
    entries: Vec<BookEntry>,
) -> Result<Vec<BookRow>, DbError> {
    let long = entries.iter().filter(|entry| entry.listing.fields.is_none());
    let orders: Vec<Order> =
        tx.all_for(LISTED_BY_ID, as_rows(long.map(|it| &it.listing.id))).await?;
    let by_id: HashMap<_, _> =
        orders.iter().map(|order| (OrderId::new(&order.account, &order.permlink), order)).collect();
    let row = |entry| BookRow::new(entry, |id| by_id.get(id).map(Fields::of));
    Ok(entries.into_iter().filter_map(row).collect())
}

/// Those of `ids` that are listed at `now`.
pub(super) async fn listed(
    tx: &mut ReadTx,
    ids: &[OrderId],
    now: Timestamp,
) -> Result<HashMap<OrderId, ListedOrder>, DbError> {
    let found: Vec<ListedOrder> = tx.all_for(LISTED_BY_ID, as_rows(ids)).await?;
    let current = found.into_iter().filter(|listing| !listing.is_expired(now));
    let mut by_id: HashMap<_, _> = current.map(|listing| (listing.id.clone(), listing)).collect();

    // For each order, when each reviewed account last wrote to its owner about it.
    let enquiries = "
        SELECT c.recipient, m.order_permlink, MAX(m.created_at)
        FROM (VALUES {rows}) AS wanted CROSS JOIN market_conversations c CROSS JOIN market_messages m
        WHERE c.recipient = wanted.column1 AND c.last_at > wanted.column2
          AND m.sender = c.sender AND m.recipient = c.recipient
          AND m.created_at > wanted.column2 AND m.order_permlink IS NOT NULL
          AND EXISTS (
              SELECT 1 FROM market_reviews WHERE subject = c.sender AND order_permlink IS NOT NULL)
        GROUP BY c.recipient, m.order_permlink, c.sender";
    let owners: BTreeSet<&str> = by_id.keys().map(|id| &*id.account).collect();
    let owners = owners.into_iter().map(|it| values![it, now - ENGAGEMENT_WINDOW]).collect();
    let enquiries: Vec<(String, String, Timestamp)> = tx.all_for(enquiries, owners).await?;
    for (account, permlink, at) in enquiries {
        if let Some(listing) = by_id.get_mut(&OrderId::new(&account, &permlink)) {
            listing.enquiries.push(at);
        }
    }
    Ok(by_id)
}

/// Up to `limit` of the orders that are listed at `now`, from the one after `after` on.
pub(super) async fn listed_ids(
    tx: &mut ReadTx,
    after: &OrderId,
    limit: usize,
    now: Timestamp,
) -> Result<Vec<OrderId>, DbError> {
    tx.all(sql!(
        concat!(
            "SELECT account, permlink FROM market_orders o
             WHERE (account, permlink) > ($1, $2) AND (expires_at IS NULL OR expires_at > $3) AND",
            is_listed!(),
            "ORDER BY account, permlink LIMIT $4"
        ),
        &*after.account,
        &*after.permlink,
        now,
        limit
    ))
    .await
}

#[derive(FromRow)]
struct OwnerRow {
    account: String,
    first_trade_at: Option<Time>,
    posting_pubkey: Option<String>,
    #[row(flatten)]
    profile: Profile,
}

/// The facts of `accounts`, which must be in the database's order. It reads the reputations of all
/// the accounts between the first and the last.
pub(super) async fn owners(tx: &mut ReadTx, accounts: &[&str]) -> Result<Vec<OwnerFacts>, DbError> {
    let Some((first, last)) = accounts.first().zip(accounts.last()) else { return Ok(Vec::new()) };
    let reputations = reputation::of_all(tx, AccountRange { first, last }).await?;
    let owners = "
        SELECT wanted.column1 AS account, first_trade_at, display_name,
               COALESCE(posting_pubkey, fetched_key) AS posting_pubkey,
               json_metadata AS profile_json_metadata
        FROM (VALUES {rows}) AS wanted
        LEFT JOIN market_accounts a ON a.name = wanted.column1
        LEFT JOIN market_fetched_keys ON fetched_for = a.name
        LEFT JOIN market_profiles p ON p.account = wanted.column1";
    let rows = accounts.iter().map(|account| values![account]).collect();
    let facts = tx.all_for(owners, rows).await?.into_iter().map(|row: OwnerRow| {
        let reputation = reputations.get(&row.account).copied().unwrap_or_default();
        OwnerFacts {
            record: Record::new(reputation, row.first_trade_at, row.posting_pubkey.as_deref()),
            profile: Fields::of(&row.profile),
            account: row.account.into(),
        }
    });
    Ok(facts.collect())
}

pub(super) async fn profile(tx: &mut ReadTx, account: &str) -> Result<Fields, DbError> {
    let profile = sql!(
        "SELECT display_name, json_metadata AS profile_json_metadata FROM market_profiles
         WHERE account = $1",
        account
    );
    Ok(Fields::of(&tx.optional::<Profile>(profile).await?.unwrap_or_default()))
}

/// What has changed in the tables after a block.
pub(super) struct Changes {
    /// Orders that an op changed, oldest change first.
    pub edited: Vec<OrderId>,
    /// Orders with new enquiries, and those of accounts that were blocked or unblocked.
    pub affected: Vec<OrderId>,
    /// Accounts whose reputation may have changed.
    pub reputations: Vec<String>,
    /// Accounts whose profile has changed.
    pub profiles: Vec<String>,
}

impl Changes {
    pub(super) async fn after(
        tx: &mut ReadTx,
        block: u32,
        now: Timestamp,
    ) -> Result<Self, DbError> {
        let edited = sql!(
            "SELECT account, permlink FROM market_orders WHERE changed_block > $1
             ORDER BY changed_block",
            block
        );
        // The last part is needed because an account's first review makes its recent messages count
        // as enquiries. `UNION ALL` lets each part use its index on `changed_block`.
        let affected = sql!(
            "SELECT DISTINCT account, permlink FROM (
                 SELECT account, permlink FROM market_operator_blocks b CROSS JOIN market_orders
                     WHERE b.changed_block > $1 AND account = blocked AND status = 'live'
                 UNION ALL SELECT recipient, order_permlink FROM market_messages
                     WHERE changed_block > $1
                 UNION ALL SELECT m.recipient, m.order_permlink
                     FROM market_conversations c CROSS JOIN market_messages m
                     WHERE c.sender IN (SELECT subject FROM market_reviews WHERE changed_block > $1)
                       AND c.last_at > $2 AND m.created_at > $2
                       AND m.sender = c.sender AND m.recipient = c.recipient
             ) t WHERE permlink IS NOT NULL",
            block,
            now - ENGAGEMENT_WINDOW
        );
        let reputations = sql!(
            "SELECT DISTINCT name FROM (
                 SELECT account AS name FROM market_orders
                     WHERE changed_block > $1 AND status = 'completed'
                 UNION ALL SELECT completed_counterparty FROM market_orders WHERE changed_block > $1
                 UNION ALL SELECT subject FROM market_reviews WHERE changed_block > $1
                 UNION ALL SELECT subject FROM market_flags WHERE changed_block > $1
             ) t WHERE name IS NOT NULL",
            block
        );
        let profiles = sql!("SELECT account FROM market_profiles WHERE changed_block > $1", block);
        Ok(Self {
            edited: tx.all(edited).await?,
            affected: tx.all(affected).await?,
            reputations: tx.all(reputations).await?,
            profiles: tx.all(profiles).await?,
        })
    }
}
