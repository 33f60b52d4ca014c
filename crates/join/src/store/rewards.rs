//! The `join_rewards` table, with each reward's row of the signed outbox.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{AccountName, Asset};
use jiff::Timestamp;
use jiff::civil::Date;

use super::Result;
use crate::domain::{ChainTx, PendingReward, Reward, RewardKey};

macro_rules! rewards {
    ($columns:literal, $condition:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM join_rewards r JOIN join_chain_transactions t ON t.subject = r.subject WHERE ",
            $condition,
        )
    };
}

impl FromRow for PendingReward {
    fn from_row(row: &Row) -> Result<Self> {
        let reward = Reward {
            key: RewardKey::of_subject(&row.get::<String>("subject")?),
            to: row.parse("recipient")?,
            kind: row.get("kind")?,
            amount: Asset::blurt(row.get("amount")?),
        };
        Ok(Self { reward, budget: row.get("budget")?, row: ChainTx::from_row(row)? })
    }
}

/// What a reward takes from which day's budget, in units.
pub(crate) struct Charge {
    pub day: Date,
    pub cost: i64,
    pub budget: i64,
}

pub(crate) async fn put(
    tx: &mut WriteTx,
    reward: &Reward,
    charge: Charge,
    now: Timestamp,
) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_rewards (subject, recipient, kind, amount, cost, charged_on, budget,
             created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (subject) DO UPDATE
         SET recipient = $2, kind = $3, amount = $4, cost = $5, charged_on = $6, budget = $7",
        reward.key.subject(),
        reward.to.as_str(),
        reward.kind,
        reward.amount.units,
        charge.cost,
        charge.day.to_string(),
        charge.budget,
        now,
    );
    tx.execute(upsert).await.map(drop)
}

#[derive(FromRow)]
pub(crate) struct StoredReward {
    #[row(parse)]
    pub charged_on: Date,
    #[row(flatten)]
    pub row: ChainTx,
}

pub(crate) async fn get(tx: &mut ReadTx, key: &RewardKey) -> Result<Option<StoredReward>> {
    tx.optional(sql!(rewards!("t.*, charged_on", "r.subject = $1"), key.subject())).await
}

/// Oldest first.
pub(crate) async fn unfinished(tx: &mut ReadTx) -> Result<Vec<PendingReward>> {
    tx.all(sql!(rewards!(
        "t.*, recipient, kind, amount, budget",
        "ending IS NULL ORDER BY created_at, r.subject"
    )))
    .await
}

/// The units of the budget of `day` that are paid, or promised to rewards that have not ended.
pub(crate) async fn promised(tx: &mut ReadTx, day: Date) -> Result<i64> {
    let query = sql!(
        concat!(
            "SELECT CAST((",
            rewards!("COALESCE(SUM(cost), 0)", "charged_on = $1 AND ending = 'confirmed'"),
            ") + (",
            rewards!("COALESCE(SUM(cost), 0)", "ending IS NULL"),
            ") AS BIGINT)",
        ),
        day.to_string(),
    );
    tx.one(query).await
}

/// The units of the budget of `day` that are paid, or signed.
pub(crate) async fn signed(tx: &mut ReadTx, day: Date) -> Result<i64> {
    let query = sql!(
        rewards!(
            "CAST(COALESCE(SUM(cost), 0) AS BIGINT)",
            "charged_on = $1
             AND (ending = 'confirmed' OR ending IS NULL AND transaction_id IS NOT NULL)"
        ),
        day.to_string(),
    );
    tx.one(query).await
}

/// The delegations to one account, in units.
#[derive(FromRow)]
pub(crate) struct Delegations {
    /// The largest that is final.
    pub paid: i64,
    /// The largest that is final or has not ended.
    pub promised: i64,
    pub is_in_flight: bool,
}

pub(crate) async fn delegations(tx: &mut ReadTx, to: &AccountName) -> Result<Delegations> {
    let query = sql!(
        rewards!(
            "COALESCE(MAX(amount) FILTER (WHERE ending = 'confirmed'), 0) AS paid,
             COALESCE(MAX(amount), 0) AS promised,
             COUNT(transaction_id) FILTER (WHERE ending IS NULL) > 0 AS is_in_flight",
            "recipient = $1 AND kind = 'delegation' AND COALESCE(ending, 'confirmed') = 'confirmed'"
        ),
        to.as_str(),
    );
    tx.one(query).await
}
