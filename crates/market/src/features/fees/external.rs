//! Fees that are paid in BTC or XMR, and what an explorer's answer means for one.
//!
//! An answer is an outside fact. It is logged with the order's op and counts from that op's block,
//! so a rebuild gives the same tables and asks no one.

use gangway_core::db::{DbError, ReadTx, WriteTx};
use gangway_core::sql;

use super::{FeeStatus, least_units};
use crate::features::op::OpContext;
use crate::log::{EntryLocation, ExplorerAnswer, LoggedOp};
use crate::settings::fees::{CoinFee, ExternalCoin};

/// The payment that an order names.
#[derive(Debug)]
pub(crate) struct ExternalPayment {
    pub coin: ExternalCoin,
    /// In lower-case hex.
    pub tx_id: String,
    /// Monero hides amounts from everyone who does not have this.
    pub proof: Option<String>,
}

/// The status that `answer` gives a fee of `due`. It is final unless it is `PendingExternal`.
pub(super) fn status(coin: ExternalCoin, due: i64, answer: &ExplorerAnswer) -> FeeStatus {
    match answer.paid {
        0 if coin == ExternalCoin::Xmr => FeeStatus::Missing,
        paid if paid < least_units(due) => FeeStatus::Underpaid,
        _ if answer.is_confirmed => FeeStatus::Verified(0),
        _ => FeeStatus::PendingExternal,
    }
}

impl ExternalPayment {
    /// Its status, by the answers that are logged with its order.
    pub(crate) fn status(&self, due: &CoinFee, order: &LoggedOp) -> FeeStatus {
        let answer = self.final_answer(due, order);
        answer.map_or(FeeStatus::PendingExternal, |answer| status(self.coin, due.amount, answer))
    }

    /// An answer about another address was given under other settings, and does not count.
    fn final_answer<'a>(&self, due: &CoinFee, order: &'a LoggedOp) -> Option<&'a ExplorerAnswer> {
        order.answers.iter().find(|answer| {
            due.address.as_deref() == Some(&answer.address)
                && status(self.coin, due.amount, answer) != FeeStatus::PendingExternal
        })
    }

    /// Records the fee of a new order. If it has no final answer, the explorers will be asked.
    pub(crate) async fn record(
        &self,
        tx: &mut WriteTx,
        permlink: &str,
        due: &CoinFee,
        context: OpContext<'_>,
    ) -> Result<(), DbError> {
        let (EntryLocation { block, trx, op }, address) =
            (context.location, due.address.as_deref());
        let paid = self.final_answer(due, context.logged).map(|answer| answer.paid);
        tx.execute(sql!(
            "INSERT INTO market_external_fees
                 (block, trx_in_block, op_in_trx, account, permlink, coin, tx_id, proof, address, due,
                  paid)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
            block,
            trx,
            op,
            context.signer,
            permlink,
            self.coin,
            self.tx_id,
            self.proof,
            address,
            due.amount,
            paid,
        ))
        .await
        .map(drop)
    }
}

/// The account and permlink of each order that an answer has verified since `fee_revision`.
pub(crate) async fn verified_since(
    tx: &mut ReadTx,
    fee_revision: u64,
) -> Result<Vec<(String, String)>, DbError> {
    let verified = sql!(
        "SELECT account, permlink FROM market_external_fees WHERE revision > $1 ORDER BY revision",
        fee_revision
    );
    tx.all(verified).await
}
