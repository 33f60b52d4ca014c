//! Refunds a held payment in full. The service pays the network's fee.

use std::time::Duration;

use gangway_core::ledger::Event;
use gangway_graphene::{AccountName, Asset, Network, TransactionId};
use gangway_pay::RefundError;

use super::{Admin, Result, held_payment, refuse, require_unspent};
use crate::domain::{
    ChainTxKey, Disposition, Payment, Provisions, Purpose, Rail, Refund, RefundState, TOP_UP_MEMO,
};
use crate::service::change::Change;
use crate::service::terms::Terms;
use crate::store;

/// How a payment goes back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RefundOrder {
    /// For BLURT: we send it to this account. There is no default, because the sender may be an
    /// exchange.
    To(AccountName),
    /// Through the provider that took it.
    ThroughProvider,
    /// HIVE or STEEM, whose keys we do not hold: the operator has sent it in this transaction.
    MadeByHand(TransactionId),
    /// The payer has won a dispute, so the provider has given it back already.
    ChargedBack,
}

impl Admin {
    /// Refunds a held payment. It is marked as refunded in the same transaction, so nothing else can use
    /// it. If the refund later fails, the payment is held again.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if the payment is not held, may have bought an
    /// account before a restore, or cannot go back in the way that `how` says, or if the funds are short.
    pub async fn refund(&self, payment: &str, how: RefundOrder) -> Result<RefundState> {
        let terms = match &how {
            RefundOrder::To(destination) => Some(self.check_destination(destination).await?),
            _ => None,
        };
        let mut change = self.join.change(None).await?;
        let mut payment = held_payment(&mut change.tx, payment, false).await?;
        require_unspent(&mut change.tx, payment.order).await?;

        let is_chargeback = matches!(how, RefundOrder::ChargedBack);
        let mut refund = Refund::of(&payment, RefundState::Pending);
        match (how, payment.rail(), terms) {
            (RefundOrder::To(destination), Rail::BLURT, Some(terms)) => {
                self.queue_transfer(&mut change, &payment, terms).await?;
                refund.destination = Some(destination);
            }
            (RefundOrder::MadeByHand(id), Rail::Chain(network), _) if network != Network::Blurt => {
                if payment.transaction_id() == Some(&id.to_string()) {
                    refuse!("That is the transaction of the payment itself. Give the refund's.");
                }
                (refund.state, refund.transaction_id) = (RefundState::Done, Some(id.to_string()));
            }
            (RefundOrder::ChargedBack, ..) if payment.is_disputed() => {
                refund.state = RefundState::Done;
            }
            (RefundOrder::ChargedBack, ..) => refuse!("The payment is not disputed."),
            (RefundOrder::ThroughProvider, ..) if payment.is_disputed() => refuse!(
                "The payment is disputed. If you win, refund it at the provider. If you lose, record it as charged back."
            ),
            (RefundOrder::ThroughProvider, ..) if let Some(id) = payment.id_in_pay() => {
                match self.join.pay.refund(&mut change.tx, id, None).await {
                    Ok(_) => {}
                    Err(RefundError::Db(error)) => return Err(error.into()),
                    Err(why) => refuse!("No refund was made: {why}."),
                }
            }
            (_, Rail::BLURT, _) => refuse!(
                "Name the account to refund it to. It came from @{}, which may be an exchange, so ask the payer.",
                payment.sender().unwrap_or_default()
            ),
            (_, rail @ Rail::Chain(_), _) => refuse!(
                "This service holds no {rail} key. Send the {} back by hand, and give that transaction's id.",
                payment.amount
            ),
            (_, Rail::Provider(_), _) => refuse!(
                "Its provider sends it back to where it came from. Give no account and no transaction."
            ),
        }

        payment.disposition = Disposition::Refunded;
        store::payments::update(&mut change.tx, &payment).await?;
        store::refunds::put(&mut change.tx, &payment.id, &refund, change.now).await?;
        let describe = |event: Event| {
            let event =
                event.with("amount", payment.amount.to_string()).with("by", &*self.operator);
            match (&refund.destination, &refund.transaction_id) {
                (Some(destination), _) => event.personal("to", destination),
                (_, Some(transaction)) => event.with("transaction", &**transaction),
                _ => event,
            }
        };
        let kind = if is_chargeback { "join.payment.charged_back" } else { "join.refund.ordered" };
        change.journal_payment(&payment.id, payment.order, kind, describe).await?;
        change.commit().await?;
        Ok(refund.state)
    }

    async fn check_destination(&self, destination: &AccountName) -> Result<Terms> {
        let chain = self.join.chain(Network::Blurt);
        if *destination == chain.collector || chain.provisioner.as_ref() == Some(destination) {
            refuse!("@{destination} is this service's own account.");
        }
        if destination.as_str() == "null" {
            refuse!("What is sent to @null is burnt.");
        }
        if chain.pool.balances(destination).await?.is_none() {
            refuse!("Blurt has no account named @{destination}.");
        }
        Ok(self.join.terms(Duration::ZERO).await?)
    }

    async fn queue_transfer(
        &self,
        change: &mut Change<'_>,
        payment: &Payment,
        terms: Terms,
    ) -> Result<()> {
        let account = &self.join.settings.provisioner;
        // A payment to a separate collector is refunded from the provisioning account, which must
        // keep enough for the open orders.
        let advance = payment.amount.units - payment.blurt_in(account);
        let needed = Provisions { count: 1, worth: advance }.cost(&terms.fees);
        let available = self.join.available(&mut change.tx, terms).await?;
        if advance > 0 && available < needed {
            let short = Asset::blurt(needed.saturating_sub(available));
            refuse!(
                "The funds are {short} short. Send BLURT to {account} with the memo {TOP_UP_MEMO}."
            );
        }
        let tx_key = ChainTxKey {
            purpose: Purpose::Refund,
            subject: payment.id.clone(),
            order: payment.order,
        };
        store::outbox::open(&mut change.tx, &tx_key).await?;
        change.wake(Network::Blurt);
        Ok(())
    }
}
