//! Starting again a step of an order that has failed, or that a restored backup has no record of.

use gangway_graphene::Asset;

use super::accept::require_restartable;
use super::{Office, Result, dossier, refuse, require_caught_up};
use crate::context::Change;
use crate::dossier::Dossier;
use crate::order::OrderState;
use crate::outbox::{Ending, Errand, Purpose};
use crate::payment::Payment;
use crate::{Rail, Reference, store, till};

impl Office {
    /// Starts afresh the step of `order` that failed: the making of its account, or its referral.
    /// After a restore, it records an account that no payment in the database can have bought.
    pub async fn retry(&self, order: Reference) -> Result<()> {
        let (mut change, dossier, funded) = self.begin_retry(order).await?;
        match (dossier.order.state, dossier.incident(), &dossier.outbox) {
            _ if let Some(cost) = funded => {
                record_account(&mut change, &dossier, cost).await?;
                if store::payments::unmatched(&mut change.tx).await?.iter().any(Payment::is_held) {
                    refuse!(
                        "An unmatched transfer may have bought this account. If so, attach it. If a provider took the payment, run `gangway orders retry {order} --paid-off-chain`."
                    );
                }
            }
            (OrderState::Settled(worth), Some(_), _) => {
                require_restartable(&mut change, &dossier, None).await?;
                if !dossier.receipts.is_whole {
                    refuse!("The order's payment has been refunded or taken back.");
                }
                till::consume_again(&mut change, &dossier.order, worth).await?;
            }
            (_, None, Some((_, referral)))
                if referral.ending == Some(Ending::AttemptsExhausted) =>
            {
                store::outbox::open(&mut change.tx, &Errand::of_order(Purpose::Referral, order))
                    .await?;
                change.wake(Rail::Blurt);
            }
            _ => refuse!("No step of the order has failed that can be tried again."),
        }
        Ok(change.commit().await?)
    }

    /// After a restore, records the account of `order` on the operator's word that no transfer bought it.
    pub async fn record_as_paid_off_chain(&self, order: Reference) -> Result<()> {
        let (mut change, dossier, funded) = self.begin_retry(order).await?;
        let Some(cost) = funded else {
            refuse!("The chain shows no account for the order that is not recorded.")
        };
        record_account(&mut change, &dossier, cost).await?;
        Ok(change.commit().await?)
    }

    /// With the cost of an account that the chain shows for the order, and the database does not.
    async fn begin_retry(&self, order: Reference) -> Result<(Change<'_>, Dossier, Option<Asset>)> {
        let mut change = self.context().change(None).await?;
        require_caught_up(&mut change.tx).await?;
        let dossier = dossier(&mut change.tx, order).await?;
        change.journal(order, "join.order.retried", |it| it.with("by", &*self.operator)).await?;
        let funded = store::movements::unclaimed_funding(&mut change.tx, order).await?;
        Ok((change, dossier, funded))
    }
}

async fn record_account(change: &mut Change<'_>, dossier: &Dossier, cost: Asset) -> Result<()> {
    require_restartable(change, dossier, Some(cost)).await?;
    if !store::payments::held_for(&mut change.tx, dossier.order.reference).await?.is_empty() {
        refuse!("The order holds a payment. Accept that, which records the account.");
    }
    Ok(till::consume_again(change, &dossier.order, cost).await?)
}
