//! The accounts whose orders are hidden, and the operator's local decisions about them.

use gangway_core::db::{Database, DbError, FromRow, ReadTx, WriteTx};
use gangway_core::{Timestamp, sql};
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};

use crate::log::{self, Cursor};
use crate::protocol::text::{is_forbidden, nfc, utf16_len};
use crate::protocol::wire::Time;

/// The most accounts in one list.
pub(crate) const MAX_LISTED: u32 = 10_000;
pub(crate) const MAX_REASON_UNITS: usize = 500;
/// Stands for the transaction of a block that has none.
const LOCAL: &str = "local";

#[derive(FromRow, Serialize, Deserialize, ToSchema)]
#[schema(as = market::HiddenAccount)]
pub(crate) struct HiddenAccount {
    pub blocked: String,
    #[row(flatten)]
    #[serde(flatten)]
    pub terms: BlockTerms,
}

#[derive(FromRow, Serialize, Deserialize, ToSchema)]
#[schema(as = market::BlockTerms)]
pub(crate) struct BlockTerms {
    pub reason: String,
    #[row(column = "since_block")]
    since_block_num: u32,
    /// `local` if the block was made on this instance, with no op.
    since_trx_id: String,
    pub created_at: Time,
    updated_at: Time,
}

impl BlockTerms {
    pub(crate) fn is_local(&self) -> bool {
        self.since_trx_id == LOCAL
    }
}

/// Why a local decision was not stored.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BlockError {
    #[error("The reason is longer than {MAX_REASON_UNITS} characters.")]
    ReasonTooLong,
    #[error("@{0} is not blocked.")]
    NotBlocked(String),
    #[error(transparent)]
    Database(#[from] DbError),
}

pub(super) fn clean_reason(reason: &str) -> String {
    let is_kept = |c: &char| matches!(c, '\t' | '\n') || !(is_forbidden(*c) || is_joiner(*c));
    nfc(reason).chars().filter(is_kept).collect()
}

fn is_joiner(c: char) -> bool {
    matches!(c, '\u{200c}' | '\u{200d}')
}

pub(crate) async fn find(tx: &mut ReadTx, account: &str) -> Result<Option<HiddenAccount>, DbError> {
    tx.optional(sql!("SELECT * FROM market_hidden_accounts WHERE blocked = $1", account)).await
}

/// Hidden accounts, the most recently changed first.
pub(crate) async fn latest(
    tx: &mut ReadTx,
    skip: u32,
    limit: u32,
) -> Result<Vec<HiddenAccount>, DbError> {
    tx.all(sql!(
        "SELECT * FROM market_hidden_accounts ORDER BY updated_at DESC, blocked LIMIT $1 OFFSET $2",
        limit,
        skip
    ))
    .await
}

/// Hides the orders of `accounts` on this instance. For one that is hidden, it replaces the reason.
pub(crate) async fn block(
    db: &Database,
    accounts: &[String],
    reason: &str,
    now: Timestamp,
) -> Result<(), BlockError> {
    let mut tx = db.write().await?;
    let since_block = Cursor::load(&mut tx).await?.block();
    for account in accounts {
        let before = find(&mut tx, account).await?.map(|it| it.terms);
        let terms = BlockTerms {
            reason: reason.trim().to_owned(),
            since_block_num: before.as_ref().map_or(since_block, |it| it.since_block_num),
            since_trx_id: LOCAL.to_owned(),
            created_at: before.map_or(Time(now), |it| it.created_at),
            updated_at: after_any_op(&mut tx, account, now).await?,
        };
        store(&mut tx, account, true, &terms).await?;
    }
    commit(tx).await
}

/// Shows the orders of `accounts` again, whether an op or a local decision hid them. If one of them
/// is not hidden, nothing changes.
pub(crate) async fn unblock(
    db: &Database,
    accounts: &[String],
    now: Timestamp,
) -> Result<(), BlockError> {
    let mut tx = db.write().await?;
    for account in accounts {
        let hidden = find(&mut tx, account).await?;
        let terms = hidden.ok_or_else(|| BlockError::NotBlocked(account.clone()))?.terms;
        let updated_at = after_any_op(&mut tx, account, now).await?;
        store(&mut tx, account, false, &BlockTerms { updated_at, ..terms }).await?;
    }
    commit(tx).await
}

/// Takes over another indexer's list, and returns how many of its blocks were new.
///
/// Each block keeps its time, so it undoes no later decision, and it can be imported before or
/// after the chain has been read.
pub(crate) async fn import(db: &Database, list: &[HiddenAccount]) -> Result<usize, BlockError> {
    let (mut tx, mut new) = (db.write().await?, 0);
    for HiddenAccount { blocked, terms } in list {
        let decided =
            sql!("SELECT updated_at FROM market_local_blocks WHERE blocked = $1", blocked);
        if tx.optional::<Time>(decided).await?.is_none_or(|at| at < terms.updated_at) {
            store(&mut tx, blocked, true, terms).await?;
            new += 1;
        }
    }
    commit(tx).await.map(|()| new)
}

/// A time that outranks every op about `account` so far, even if our clock is behind the chain's.
async fn after_any_op(tx: &mut ReadTx, account: &str, now: Timestamp) -> Result<Time, DbError> {
    let after =
        sql!("SELECT updated_at + 1 FROM market_operator_blocks WHERE blocked = $1", account);
    Ok(Time(tx.optional(after).await?.unwrap_or(now).max(now)))
}

async fn store(
    tx: &mut WriteTx,
    account: &str,
    is_blocked: bool,
    terms: &BlockTerms,
) -> Result<(), BlockError> {
    if utf16_len(&terms.reason) > MAX_REASON_UNITS {
        return Err(BlockError::ReasonTooLong);
    }
    let upsert = sql!(
        "INSERT INTO market_local_blocks
             (blocked, is_blocked, reason, since_block, created_at, updated_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (blocked) DO UPDATE
         SET is_blocked = $2, reason = $3, since_block = $4, created_at = $5, updated_at = $6",
        account,
        is_blocked,
        clean_reason(&terms.reason),
        terms.since_block_num,
        terms.created_at.0,
        terms.updated_at.0,
    );
    tx.execute(upsert).await?;
    Ok(())
}

async fn commit(mut tx: WriteTx) -> Result<(), BlockError> {
    log::reload_views(&mut tx).await?;
    Ok(tx.commit().await?)
}
