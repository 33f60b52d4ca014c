//! The `join_orders` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{AccountName, Asset, PublicKey};
use jiff::Timestamp;

use super::Result;
use crate::domain::{
    Attribution, Budget, Campaign, Intent, Keys, Order, OrderState, OtherOrder, Rail, Reference,
    Token, Withdrawal,
};

impl FromRow for Attribution {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { referrer: row.parse("referrer")?, campaign: row.parse_optional("campaign")? })
    }
}

impl FromRow for Order {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            intent: match row.get("sponsor")? {
                Some(sponsor) => {
                    Intent::Sponsored(Budget { sponsor, ceiling: row.get("ceiling")? })
                }
                None if row.get("is_gift")? => Intent::Gift,
                None => Intent::Account,
            },
            reference: row.get("reference")?,
            username: row.parse("username")?,
            keys: Keys {
                owner: row.parse("owner_key")?,
                active: row.parse("active_key")?,
                posting: row.parse("posting_key")?,
                memo: row.parse("memo_key")?,
            },
            attribution: Attribution::from_row(row)?,
            created_at: row.get("created_at")?,
            expires_at: row.get("expires_at")?,
            readable_until: row.get("readable_until")?,
            rail: row.parse_optional("rail")?,
            is_renamed: row.get::<Option<Timestamp>>("renamed_at")?.is_some(),
            is_abandoned: row.get::<Option<Timestamp>>("abandoned_at")?.is_some(),
            withdrawal: row.get("withdrawal")?,
            state: match (row.get("paid")?, row.parse_optional("review")?) {
                (Some(paid), _) => OrderState::Settled(Asset::blurt(paid)),
                (None, Some(review)) => OrderState::Review(review),
                (None, None) => OrderState::Open,
            },
        })
    }
}

pub(crate) async fn insert(tx: &mut WriteTx, order: &Order, token: &Token) -> Result<()> {
    let Keys { owner, active, posting, memo } = order.keys;
    let insert = sql!(
        "INSERT INTO join_orders (reference, username, owner_key, active_key, posting_key, memo_key,
             referrer, campaign, created_at, expires_at, readable_until, token_hash, is_gift,
             sponsor, ceiling)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
        order.reference,
        order.username.as_str(),
        owner.to_string(),
        active.to_string(),
        posting.to_string(),
        memo.to_string(),
        order.attribution.referrer.as_str(),
        order.attribution.campaign.as_ref().map(Campaign::as_str),
        order.created_at,
        order.expires_at,
        order.readable_until,
        token.hash(),
        order.is_gift(),
        order.sponsor(),
        if let Intent::Sponsored(budget) = order.intent { Some(budget.ceiling) } else { None },
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn by_reference(tx: &mut ReadTx, reference: Reference) -> Result<Option<Order>> {
    tx.optional(sql!("SELECT * FROM join_orders WHERE reference = $1", reference)).await
}

pub(crate) async fn by_token(tx: &mut ReadTx, token: &Token) -> Result<Option<Order>> {
    tx.optional(sql!("SELECT * FROM join_orders WHERE token_hash = $1", token.hash())).await
}

/// The orders for `username`, newest first, less those that ran out with nothing to show for it.
pub(crate) async fn by_username(
    tx: &mut ReadTx,
    username: &AccountName,
    now: Timestamp,
) -> Result<Vec<Order>> {
    tx.all(sql!(
        "SELECT * FROM join_orders o WHERE username = $1 AND is_gift = 0 AND (
             expires_at > $2 OR sponsor IS NOT NULL
             OR EXISTS (SELECT 1 FROM join_obligations b
                        WHERE b.reference = o.reference AND b.closed_at IS NULL)
             OR EXISTS (SELECT 1 FROM join_sightings s WHERE s.reference = o.reference)
             OR EXISTS (SELECT 1 FROM join_payments p WHERE p.reference = o.reference))
         ORDER BY created_at DESC, reference",
        username.as_str(),
        now,
    ))
    .await
}

/// The orders that a backup with this name and owner key opens, newest first.
pub(crate) async fn by_backup(
    tx: &mut ReadTx,
    username: &AccountName,
    owner: PublicKey,
) -> Result<Vec<Order>> {
    tx.all(sql!(
        "SELECT * FROM join_orders WHERE reference IN (
             SELECT reference FROM join_orders WHERE username = $1 AND owner_key = $2
             UNION SELECT reference FROM join_order_backups WHERE username = $1 AND owner_key = $2)
         ORDER BY created_at DESC, reference",
        username.as_str(),
        owner.to_string(),
    ))
    .await
}

/// Lets another backup open the order. Of more than `limit`, the first and the newest are kept.
pub(crate) async fn add_backup(
    tx: &mut WriteTx,
    order: Reference,
    (username, owner): (&AccountName, PublicKey),
    limit: u32,
) -> Result<()> {
    let last = sql!("SELECT MAX(number) FROM join_order_backups WHERE reference = $1", order);
    let number = tx.one::<Option<i64>>(last).await?.unwrap_or(0) + 1;
    let insert = sql!(
        "INSERT INTO join_order_backups (username, owner_key, reference, number)
         VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        username.as_str(),
        owner.to_string(),
        order,
        number,
    );
    tx.execute(insert).await?;
    let trim = sql!(
        "DELETE FROM join_order_backups WHERE reference = $1 AND number > 1 AND number <= $2",
        order,
        number - i64::from(limit) + 1,
    );
    tx.execute(trim).await.map(drop)
}

/// Up to `limit` other orders with the same name and owner key, whose money the buyer should know
/// of: it is on its way, held or spent, or it has yet to go back to them.
pub(crate) async fn others_with_money(
    tx: &mut ReadTx,
    order: &Order,
    limit: u32,
) -> Result<Vec<OtherOrder>> {
    tx.all(sql!(
        "SELECT reference, is_paid FROM (
             SELECT reference, created_at,
                 EXISTS (SELECT 1 FROM join_sightings WHERE reference = o.reference)
                 OR EXISTS (SELECT 1 FROM join_obligations WHERE reference = o.reference
                                AND closed_at IS NULL AND pending_at IS NOT NULL)
                 OR EXISTS (SELECT 1 FROM join_payments WHERE reference = o.reference
                                AND dust = 0 AND disposition <> 'refunded') AS is_paid,
                 EXISTS (SELECT 1 FROM join_payments JOIN join_refunds ON payment = id
                         WHERE reference = o.reference AND dust = 0 AND state = 'pending')
                 OR EXISTS (SELECT 1 FROM join_other_transfers
                            WHERE subject = o.reference AND is_listed = 1) AS is_owed
             FROM join_orders o WHERE username = $1 AND owner_key = $2 AND reference <> $3
                 AND is_gift = 0) AS others
         WHERE is_paid OR is_owed ORDER BY is_paid DESC, created_at DESC, reference LIMIT $4",
        order.username.as_str(),
        order.keys.owner.to_string(),
        order.reference,
        limit,
    ))
    .await
}

pub(crate) async fn count_open(tx: &mut ReadTx, now: Timestamp) -> Result<u32> {
    tx.one(sql!(
        "SELECT COUNT(*) FROM join_orders WHERE decided_at IS NULL AND expires_at > $1",
        now
    ))
    .await
}

/// Gives the order to the holder of `token`, and to no earlier one.
pub(crate) async fn hand_over(tx: &mut WriteTx, order: &Order, token: &Token) -> Result<()> {
    let update = sql!(
        "UPDATE join_orders SET token_hash = $2, readable_until = $3,
             abandoned_at = CASE WHEN CAST($4 AS BIGINT) = 1 THEN abandoned_at END
         WHERE reference = $1",
        order.reference,
        token.hash(),
        order.readable_until,
        order.is_abandoned,
    );
    tx.execute(update).await.map(drop)
}

/// Whether a challenge issued at `issued_at` is newer than every one that was used before.
pub(crate) async fn spend_challenge(
    tx: &mut WriteTx,
    reference: Reference,
    issued_at: Timestamp,
) -> Result<bool> {
    let update = sql!(
        "UPDATE join_orders SET challenged_at = $2
         WHERE reference = $1 AND (challenged_at IS NULL OR challenged_at < $2)",
        reference,
        issued_at,
    );
    Ok(tx.execute(update).await? == 1)
}

/// Returns whether the order was not abandoned already.
pub(crate) async fn abandon(
    tx: &mut WriteTx,
    reference: Reference,
    now: Timestamp,
) -> Result<bool> {
    let update = sql!(
        "UPDATE join_orders SET abandoned_at = $2 WHERE reference = $1 AND abandoned_at IS NULL",
        reference,
        now,
    );
    Ok(tx.execute(update).await? == 1)
}

/// Ends an order that never showed payment instructions, which frees its name.
pub(crate) async fn withdraw(tx: &mut WriteTx, reference: Reference, now: Timestamp) -> Result<()> {
    let update = sql!(
        "UPDATE join_orders SET expires_at = $2 WHERE reference = $1 AND expires_at > $2",
        reference,
        now,
    );
    tx.execute(update).await.map(drop)
}

/// Notes why the order no longer asks for money, and returns whether that is news. A name that is
/// taken outranks any other reason.
pub(crate) async fn set_withdrawal(
    tx: &mut WriteTx,
    reference: Reference,
    why: Withdrawal,
) -> Result<bool> {
    let update = sql!(
        "UPDATE join_orders SET withdrawal = $2
         WHERE reference = $1 AND COALESCE(withdrawal, '') NOT IN ($2, 'name_taken')",
        reference,
        why,
    );
    Ok(tx.execute(update).await? == 1)
}

/// Up to `limit` orders for names that can still be paid, in the order of their references, from
/// the one after `after`.
pub(crate) async fn asking_for_money(
    tx: &mut ReadTx,
    after: Option<Reference>,
    limit: usize,
    now: Timestamp,
) -> Result<Vec<Order>> {
    tx.all(sql!(
        "SELECT * FROM join_orders o WHERE reference IN (
             SELECT reference FROM join_orders WHERE decided_at IS NULL AND expires_at > $3)
             AND reference > $1 AND is_gift = 0
         ORDER BY reference LIMIT $2",
        after.map(|it| it.to_string()).unwrap_or_default(),
        limit,
        now,
    ))
    .await
}

pub(crate) async fn set_rail(tx: &mut WriteTx, reference: Reference, rail: Rail) -> Result<()> {
    let update = sql!("UPDATE join_orders SET rail = $2 WHERE reference = $1", reference, rail);
    tx.execute(update).await.map(drop)
}

/// Stores the order's new name and keys, and how long its cookie now lasts.
pub(crate) async fn rename(tx: &mut WriteTx, order: &Order, now: Timestamp) -> Result<()> {
    let Keys { owner, active, posting, memo } = order.keys;
    let update = sql!(
        "UPDATE join_orders SET username = $2, owner_key = $3, active_key = $4, posting_key = $5,
             memo_key = $6, readable_until = $7, renamed_at = $8
         WHERE reference = $1",
        order.reference,
        order.username.as_str(),
        owner.to_string(),
        active.to_string(),
        posting.to_string(),
        memo.to_string(),
        order.readable_until,
        now,
    );
    tx.execute(update).await.map(drop)
}

pub(crate) async fn decide(
    tx: &mut WriteTx,
    reference: Reference,
    rail: Option<Rail>,
    state: OrderState,
    now: Timestamp,
) -> Result<()> {
    let (review, paid) = match state {
        OrderState::Open => return Ok(()),
        OrderState::Review(review) => (Some(review), None),
        OrderState::Settled(paid) => (None, Some(paid.units)),
    };
    let update = sql!(
        "UPDATE join_orders SET review = $2, paid = $3, decided_at = $4, rail = $5
         WHERE reference = $1",
        reference,
        review,
        paid,
        now,
        rail,
    );
    tx.execute(update).await.map(drop)
}
