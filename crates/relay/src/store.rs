//! The relay's queries.

use std::collections::BTreeSet;

use gangway_core::db::{DbError, FromRow, Json, Migrations, ReadTx, WriteTx};
use gangway_core::{Timestamp, sql, values};
use gangway_graphene::{AccountName, PublicKey};

use crate::domain::encryption::BrowserKeys;
use crate::domain::limits::{Client, DAY};
use crate::domain::message::Category;

pub(crate) const MIGRATIONS: Migrations =
    Migrations::new("relay", &[include_str!("../migrations/001_limits_and_subscriptions.sql")]);

const SUBSCRIPTIONS_PER_ACCOUNT: u32 = 20;

type Result<T> = std::result::Result<T, DbError>;

/// What is counted.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Kind {
    Availability,
    InviteCall,
    InviteIssued,
    ChallengeUsed,
    CreateCall,
    Subscribe,
    Unsubscribe,
    NoticeQueued,
}

pub(crate) async fn count(
    tx: &mut ReadTx,
    kind: Kind,
    subject: [u8; 32],
    now: Timestamp,
) -> Result<u32> {
    tx.one(sql!(
        "SELECT COUNT(*) FROM relay_counts WHERE subject = $1 AND kind = $2 AND expires_at > $3",
        subject,
        <&str>::from(kind),
        now
    ))
    .await
}

pub(crate) async fn add_count(
    tx: &mut WriteTx,
    kind: Kind,
    subject: [u8; 32],
    expires_at: Timestamp,
) -> Result<()> {
    let insert = sql!(
        "INSERT INTO relay_counts (subject, kind, expires_at) VALUES ($1, $2, $3)",
        subject,
        <&str>::from(kind),
        expires_at
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn has_expired_rows(tx: &mut ReadTx, now: Timestamp) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM relay_counts WHERE expires_at <= $1)
             OR EXISTS (SELECT 1 FROM relay_sign_ups WHERE created_at <= $2)",
        now,
        now - DAY
    ))
    .await
}

pub(crate) async fn delete_expired_rows(tx: &mut WriteTx, now: Timestamp) -> Result<()> {
    tx.execute(sql!("DELETE FROM relay_counts WHERE expires_at <= $1", now)).await?;
    tx.execute(sql!("DELETE FROM relay_sign_ups WHERE created_at <= $1", now - DAY)).await.map(drop)
}

/// An account that a client has asked for.
#[derive(FromRow)]
pub(crate) struct SignUpRow {
    #[row(parse)]
    pub name: AccountName,
    #[row(json)]
    pub keys: [PublicKey; 4],
    pub invite: String,
    pub created_at: Timestamp,
}

pub(crate) async fn sign_ups_of(tx: &mut ReadTx, client: Client) -> Result<Vec<SignUpRow>> {
    tx.all(sql!("SELECT * FROM relay_sign_ups WHERE client = $1", client.0)).await
}

pub(crate) async fn sign_up_times(tx: &mut ReadTx, since: Timestamp) -> Result<Vec<Timestamp>> {
    tx.all(sql!("SELECT created_at FROM relay_sign_ups WHERE created_at >= $1", since)).await
}

/// A request that is repeated keeps its first row.
pub(crate) async fn add_sign_up(tx: &mut WriteTx, client: Client, row: &SignUpRow) -> Result<()> {
    let insert = sql!(
        "INSERT INTO relay_sign_ups (name, keys, client, invite, created_at)
         VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name, keys) DO NOTHING",
        row.name.as_str(),
        Json(row.keys),
        client.0,
        row.invite,
        row.created_at
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn delete_sign_up(tx: &mut WriteTx, row: &SignUpRow) -> Result<()> {
    let delete = sql!(
        "DELETE FROM relay_sign_ups WHERE name = $1 AND keys = $2",
        row.name.as_str(),
        Json(row.keys)
    );
    tx.execute(delete).await.map(drop)
}

#[derive(FromRow)]
pub(crate) struct Subscription {
    pub account: String,
    pub endpoint: String,
    #[row(flatten)]
    pub keys: BrowserKeys,
    pub locale: String,
    #[row(json)]
    pub muted: BTreeSet<Category>,
    pub failures: u32,
    pub created_at: Timestamp,
}

/// Stores or renews a subscription, and forgets the account's oldest beyond its limit. Returns when
/// it was first made.
pub(crate) async fn subscribe(tx: &mut WriteTx, subscription: &Subscription) -> Result<Timestamp> {
    let Subscription { account, endpoint, keys, locale, muted, failures, created_at } =
        subscription;
    let upsert = sql!(
        "INSERT INTO relay_subscriptions
             (account, endpoint, p256dh, auth, locale, muted, failures, created_at, updated_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8)
         ON CONFLICT (account, endpoint) DO UPDATE
         SET p256dh = $3, auth = $4, locale = $5, muted = $6, failures = $7, updated_at = $8
         RETURNING created_at",
        account,
        endpoint,
        keys.p256dh,
        keys.auth,
        locale,
        Json(muted),
        failures,
        created_at
    );
    let first_made_at = tx.one(upsert).await?;
    let trim = sql!(
        "DELETE FROM relay_subscriptions WHERE account = $1 AND endpoint <> $2 AND endpoint NOT IN (
             SELECT endpoint FROM relay_subscriptions WHERE account = $1 AND endpoint <> $2
             ORDER BY updated_at DESC LIMIT $3)",
        account,
        endpoint,
        SUBSCRIPTIONS_PER_ACCOUNT - 1
    );
    tx.execute(trim).await.map(|_| first_made_at)
}

pub(crate) async fn unsubscribe(tx: &mut WriteTx, account: &str, endpoint: &str) -> Result<()> {
    let delete = sql!(
        "DELETE FROM relay_subscriptions WHERE account = $1 AND endpoint = $2",
        account,
        endpoint
    );
    tx.execute(delete).await.map(drop)
}

/// The newest first.
pub(crate) async fn subscriptions_of(tx: &mut ReadTx, account: &str) -> Result<Vec<Subscription>> {
    tx.all(sql!(
        "SELECT * FROM relay_subscriptions WHERE account = $1 ORDER BY updated_at DESC",
        account
    ))
    .await
}

pub(crate) async fn subscription(
    tx: &mut ReadTx,
    account: &str,
    endpoint: &str,
) -> Result<Option<Subscription>> {
    tx.optional(sql!(
        "SELECT * FROM relay_subscriptions WHERE account = $1 AND endpoint = $2",
        account,
        endpoint
    ))
    .await
}

pub(crate) async fn set_failures(
    tx: &mut WriteTx,
    account: &str,
    endpoint: &str,
    failures: u32,
) -> Result<()> {
    let update = sql!(
        "UPDATE relay_subscriptions SET failures = $3 WHERE account = $1 AND endpoint = $2",
        account,
        endpoint,
        failures
    );
    tx.execute(update).await.map(drop)
}

pub(crate) async fn rewards_on_since(tx: &mut ReadTx) -> Result<Option<Timestamp>> {
    tx.optional(sql!("SELECT on_since FROM relay_rewards")).await
}

pub(crate) async fn set_rewards_on_since(tx: &mut WriteTx, since: Option<Timestamp>) -> Result<()> {
    tx.execute(sql!("DELETE FROM relay_rewards")).await?;
    let rows = since.map(|since| values![since]).into_iter().collect();
    tx.execute_for("INSERT INTO relay_rewards (on_since) VALUES {rows}", rows).await
}

pub(crate) async fn last_refill(tx: &mut ReadTx, account: &str) -> Result<Option<Timestamp>> {
    tx.optional(sql!("SELECT refilled_at FROM relay_refills WHERE account = $1", account)).await
}

pub(crate) async fn note_refill(tx: &mut WriteTx, account: &str, at: Timestamp) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO relay_refills (account, refilled_at) VALUES ($1, $2)
         ON CONFLICT (account) DO UPDATE SET refilled_at = $2",
        account,
        at
    );
    tx.execute(upsert).await.map(drop)
}
