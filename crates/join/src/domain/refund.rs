//! Refunds. A refund of BLURT goes through the outbox of chain transactions, so it is sent at most
//! once.

use gangway_graphene::operations::Transfer;
use gangway_graphene::{AccountName, Asset};
use utoipa::ToSchema;

use super::{
    Amount, ChainTx, ChainTxKey, Conditions, Decision, Outcome, Payment, Purpose, Rail, Reference,
    operations,
};

#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum RefundState {
    Pending,
    /// The refund is final on chain, or the provider has sent it or is waiting for it to be
    /// claimed.
    Done,
    /// The payment is held again.
    Failed,
}

gangway_core::stored_as_text!(RefundState);

/// A payment's last refund, by whatever means.
#[derive(Clone, Debug)]
pub(crate) struct Refund {
    pub rail: Rail,
    pub amount: Amount,
    pub state: RefundState,
    pub destination: Option<AccountName>,
    pub transaction_id: Option<String>,
    pub claim_url: Option<String>,
}

impl Refund {
    pub(crate) fn of(payment: &Payment, state: RefundState) -> Self {
        let (rail, amount) = (payment.rail(), payment.amount);
        Self { rail, amount, state, destination: None, transaction_id: None, claim_url: None }
    }
}

/// A refund of BLURT that has not ended, with its row of the outbox.
#[derive(Clone, Debug)]
pub(crate) struct PendingRefund {
    pub payment: String,
    pub order: Option<Reference>,
    pub destination: AccountName,
    pub amount: Asset,
    pub row: ChainTx,
}

impl PendingRefund {
    pub(crate) fn tx_key(&self) -> ChainTxKey {
        ChainTxKey { purpose: Purpose::Refund, subject: self.payment.clone(), order: self.order }
    }

    pub(crate) fn memo(&self) -> String {
        operations::refund_memo(&self.payment, self.order)
    }

    /// Decides whether to sign the refund. Call it only while the row is idle. `is_spent` means
    /// that the chain shows an account which this payment may have bought, and which our records
    /// lack.
    pub(crate) fn decide(&self, is_spent: bool, now: &Conditions) -> Decision {
        if !now.are_earlier_txs_resolved {
            Decision::Wait
        } else if is_spent {
            Decision::End(Outcome::AlreadySpent)
        } else if self.row.attempts >= now.max_attempts {
            Decision::End(Outcome::AttemptsExhausted)
        } else if now.spendable < 0 {
            // What is spendable has every refund taken off already, this one too.
            Decision::WaitForFunds
        } else {
            let transfer = Transfer {
                from: (&now.provisioner).into(),
                to: (&self.destination).into(),
                amount: self.amount,
                memo: self.memo().into(),
            };
            Decision::Sign { operations: vec![transfer.into()], cost: 0 }
        }
    }
}
