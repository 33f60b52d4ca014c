//! Refunds. A refund of BLURT goes through the outbox of chain transactions, so it is sent at most
//! once.

use gangway_graphene::operations::Transfer;
use gangway_graphene::{AccountName, Asset, FeeSchedule, Operation};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Amount, ChainTx, ChainTxKey, Conditions, Decision, Fee, Outcome, Payment, Purpose, Rail,
    Reference, operations,
};

#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum RefundState {
    /// It is ordered or on its way, or it waits to be claimed.
    Pending,
    /// The refund is final on chain, or the provider has sent it.
    Done,
    /// The payment is held again.
    Failed,
}

gangway_core::stored_as_text!(RefundState);

/// A payment's last refund, by whatever means.
#[derive(Clone, Debug)]
pub(crate) struct Refund {
    pub payment: String,
    pub rail: Rail,
    /// What goes back, which is the payment less `fee`.
    pub amount: Amount,
    /// What we keep when a buyer takes a payment back, in the units of `amount`.
    pub fee: i64,
    pub state: RefundState,
    pub destination: Option<AccountName>,
    pub transaction_id: Option<String>,
    pub claim_url: Option<String>,
}

impl Refund {
    pub(crate) fn of(payment: &Payment, state: RefundState) -> Self {
        Self {
            payment: payment.id.clone(),
            rail: payment.rail(),
            amount: payment.amount,
            fee: 0,
            state,
            destination: None,
            transaction_id: None,
            claim_url: None,
        }
    }

    /// Its transaction's id, unless it waits to be claimed. BTCPay's id for a refund is enough to
    /// claim it, so that id must not reach an export.
    pub(crate) fn public_transaction_id(&self) -> Option<&str> {
        self.transaction_id.as_deref().filter(|_| self.claim_url.is_none())
    }

    /// The same refund, if `units` of the payment go back and the rest is its fee.
    pub(crate) fn sending(self, units: i64) -> Self {
        let fee = (self.amount.units + self.fee).saturating_sub(units).max(0);
        let units = self.amount.units + self.fee - fee;
        Self { amount: Amount { units, ..self.amount }, fee, ..self }
    }
}

/// What a buyer gets who takes a held payment back. The fee is what the payment and its refund cost
/// us, so that paying and taking back, over and over, gains nothing and costs us nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct RefundOffer {
    /// What goes back.
    #[schema(value_type = String, example = "299.912 BLURT")]
    pub amount: Amount,
    #[schema(value_type = String, example = "0.088 BLURT")]
    pub fee: Amount,
    /// The account that sent the BLURT. A provider's payment goes back to where it came from.
    #[schema(value_type = Option<String>)]
    pub to: Option<AccountName>,
}

impl RefundOffer {
    /// Sends BLURT back to its sender, less the chain's fee for that transfer. `None` for another
    /// coin, whose key we do not hold, and if only dust would be left.
    pub(crate) fn by_transfer(
        payment: &Payment,
        provisioner: &AccountName,
        fees: &FeeSchedule,
    ) -> Option<Self> {
        let (amount, to) = (payment.amount.blurt()?, payment.sender()?.parse().ok()?);
        let refund = PendingRefund {
            payment: payment.id.clone(),
            order: payment.order,
            destination: to,
            amount,
            row: ChainTx::default(),
        };
        let fee = operations::network_fee(&refund.transfer(provisioner), fees).max(1);
        let offer = Self::of(payment, amount.units.saturating_sub(fee), Some(refund.destination));
        (!offer.amount.is_dust()).then_some(offer)
    }

    /// Sends a provider's payment back, less the `fee` that the provider keeps. `None` if less than
    /// a tenth of it would be left.
    pub(crate) fn through_provider(payment: &Payment, fee: Fee) -> Option<Self> {
        let (provider, paid) = (payment.rail().provider()?, payment.amount.money()?);
        let step = provider.terms(paid.currency())?.step.minor();
        let left = paid.minor() - i64::try_from(fee.on(paid.minor().into())).ok()?;
        let left = left - left.rem_euclid(step);
        (left > 0 && left >= paid.minor() / 10).then(|| Self::of(payment, left, None))
    }

    fn of(payment: &Payment, units: i64, to: Option<AccountName>) -> Self {
        let part = |units| Amount { units, ..payment.amount };
        Self { amount: part(units), fee: part(payment.amount.units.saturating_sub(units)), to }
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

    fn transfer(&self, provisioner: &AccountName) -> Operation {
        let (from, to) = (provisioner.into(), (&self.destination).into());
        Transfer { from, to, amount: self.amount, memo: self.memo().into() }.into()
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
            Decision::Sign { operations: vec![self.transfer(&now.provisioner)], cost: 0 }
        }
    }
}
