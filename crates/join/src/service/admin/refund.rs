//! Refunds a held payment in full. The service pays the network's fee.

use std::time::Duration;

use gangway_graphene::{AccountName, Network, TransactionId};

use super::{Admin, Result, held_payment, refuse, require_unspent};
use crate::domain::{Rail, Refund, RefundState, TOP_UP_MEMO};
use crate::service::remedies;
use crate::service::terms::Terms;

/// How a payment goes back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RefundOrder {
    /// For BLURT: we send it to this account. There is no default, because the sender may be an
    /// exchange.
    To(AccountName),
    /// Through the provider that took it.
    ThroughProvider,
    /// HIVE or STEEM, whose keys we do not hold: the operator will send it, with a memo that names
    /// the payment. The refund is done once the scan meets that transfer.
    ByHand,
    /// The operator has sent it in this transaction, which is checked against the chain.
    MadeByHand(TransactionId),
    /// The payer has won a dispute, so the provider has given it back already.
    ChargedBack,
}

impl Admin {
    /// Refunds a held payment. It is marked as refunded in the same transaction, so nothing else
    /// can use it. If the refund later fails, the payment is held again.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if the payment is not held, may have
    /// bought an account before a restore, or cannot go back in the way that `how` says, or if the
    /// funds are short.
    pub async fn refund(&self, payment: &str, how: RefundOrder) -> Result<RefundState> {
        let terms = match &how {
            RefundOrder::To(destination) => Some(self.check_destination(destination).await?),
            RefundOrder::ByHand => return self.refund_by_hand(payment, None).await,
            &RefundOrder::MadeByHand(id) => return self.refund_by_hand(payment, Some(id)).await,
            RefundOrder::ThroughProvider | RefundOrder::ChargedBack => None,
        };
        let mut change = self.join.change(None).await?;
        let payment = held_payment(&mut change.tx, payment, false).await?;
        require_unspent(&mut change.tx, payment.order).await?;

        let is_chargeback = matches!(how, RefundOrder::ChargedBack);
        let mut refund = Refund::of(&payment, RefundState::Pending);
        match (how, payment.rail(), terms) {
            (RefundOrder::To(destination), Rail::BLURT, Some(terms)) => {
                if let Err(short) = remedies::queue_transfer(&mut change, &payment, terms).await? {
                    let account = &self.join.settings.provisioner;
                    refuse!(
                        "The funds are {short} short. Send BLURT to {account} with the memo {TOP_UP_MEMO}."
                    );
                }
                refund.destination = Some(destination);
            }
            (RefundOrder::ChargedBack, ..) if payment.is_disputed() => {
                refund.state = RefundState::Done;
            }
            (RefundOrder::ChargedBack, ..) => refuse!("The payment is not disputed."),
            (RefundOrder::ThroughProvider, ..) if payment.is_disputed() => refuse!(
                "The payment is disputed. If you win, refund it at the provider. If you lose, record it as charged back."
            ),
            (RefundOrder::ThroughProvider, Rail::Provider(_), _) => {
                if let Err(why) = remedies::ask_provider(&mut change, &payment, None).await? {
                    refuse!("No refund was made: {why}.");
                }
            }
            (_, Rail::BLURT, _) => refuse!(
                "Name the account to refund it to. It came from @{}, which may be an exchange, so ask the payer.",
                payment.sender().unwrap_or_default()
            ),
            (_, rail @ Rail::Chain(_), _) => refuse!(
                "This service holds no {rail} key. Send the {} back by hand: reserve it with --by-hand, or give the id of the transaction that you have sent.",
                payment.amount
            ),
            (_, Rail::Provider(_), _) => refuse!(
                "Its provider sends it back to where it came from. Give no account and no transaction."
            ),
        }

        let kind = if is_chargeback { "join.payment.charged_back" } else { "join.refund.ordered" };
        remedies::record_refund(&mut change, payment, &refund, kind, &self.operator).await?;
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
}
