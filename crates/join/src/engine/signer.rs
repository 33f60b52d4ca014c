//! Carries out one step's decisions in one transaction: each errand is signed, waits or ends.

use gangway_graphene::{BlockId, Operation, Role, Transaction};

use super::record;
use crate::context::{Change, Context};
use crate::funds::TOP_UP_MEMO;
use crate::movement::Movement;
use crate::outbox::{Errand, Outgoing, Purpose};
use crate::provisioning::{Conditions, Decision, NameIs, Provisioning};
use crate::refund::Repayment;
use crate::{Ending, alerts, restore, store, till};

/// Few enough that all are sent long before they expire, even at the default request cap. More than
/// a block has room for, so that a rush costs no poll of its own.
const SIGNATURES_PER_STEP: usize = 250;

/// The subjects of the alerts for what waits for funds.
pub(super) const PAID_ORDERS: &str = "paid orders";
pub(super) const REFUNDS: &str = "refunds";

pub(super) struct Signer<'a> {
    pub change: Change<'a>,
    conditions: Conditions,
    /// Anchored at the cursor, a transaction cannot be in any block that the scan has passed.
    anchor: BlockId,
    rejected_key: Option<Role>,
    signatures: usize,
}

impl<'a> Signer<'a> {
    pub(super) fn new(
        change: Change<'a>,
        conditions: Conditions,
        anchor: BlockId,
        rejected_key: Option<Role>,
    ) -> Self {
        Self { change, conditions, anchor, rejected_key, signatures: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.signatures == SIGNATURES_PER_STEP
    }

    pub(super) async fn provision(
        &mut self,
        provisioning: &mut Provisioning,
        name: NameIs,
    ) -> store::Result<()> {
        let errand = provisioning.errand(Purpose::Provision);
        if let Some(movement) = self.adopt(&errand, &mut provisioning.provision).await? {
            let funded = movement.errand.and_then(|(_, _, recipient)| recipient.parse().ok());
            if let Some(funded) = funded.filter(|it| *it != provisioning.order.username) {
                provisioning.order.username = funded;
                store::orders::rename(&mut self.change.tx, &provisioning.order, self.change.now)
                    .await?;
            }
            // The scan is past any referral that followed, and a second would cost the account a fee.
            let errand = provisioning.errand(Purpose::Referral);
            return self.end(&errand, &mut provisioning.referral, Ending::NotRequired).await;
        }
        let order = provisioning.order.reference;
        let is_gone = store::movements::has_refund_for(&mut self.change.tx, order).await?
            || store::payments::is_taken_back(&mut self.change.tx, order).await?;
        let decision = match is_gone {
            true => Decision::End(Ending::AlreadySpent),
            false => {
                provisioning.decide_provision(name, &self.conditions, &self.change.context.settings)
            }
        };
        self.act(&errand, &mut provisioning.provision, decision).await
    }

    pub(super) async fn refer(&mut self, provisioning: &mut Provisioning) -> store::Result<()> {
        let decision =
            provisioning.decide_referral(&self.conditions, &self.change.context.settings);
        let errand = provisioning.errand(Purpose::Referral);
        self.act(&errand, &mut provisioning.referral, decision).await
    }

    pub(super) async fn refund(&mut self, repayment: &mut Repayment) -> store::Result<()> {
        let errand = repayment.errand();
        if self.adopt(&errand, &mut repayment.row).await?.is_some() {
            return Ok(());
        }
        let is_spent =
            restore::possible_buyer(&mut self.change.tx, repayment.order).await?.is_some();
        let decision = repayment.decide(is_spent, &self.conditions, &self.change.context.settings);
        self.act(&errand, &mut repayment.row, decision).await
    }

    /// Confirms `row` if the scan met its transfer before the row was opened, as after a restore.
    async fn adopt(
        &mut self,
        errand: &Errand,
        row: &mut Outgoing,
    ) -> store::Result<Option<Movement>> {
        let found =
            store::movements::of_errand(&mut self.change.tx, errand.purpose, &errand.subject)
                .await?;
        if let Some(movement) = &found {
            let news = row.confirm(movement.inclusion());
            record::save(&mut self.change, errand, row, news).await?;
        }
        Ok(found)
    }

    async fn act(
        &mut self,
        errand: &Errand,
        row: &mut Outgoing,
        decision: Decision,
    ) -> store::Result<()> {
        match decision {
            Decision::Wait => Ok(()),
            Decision::WaitForFunds => self.wait_for_funds(errand, row).await,
            Decision::End(ending) => self.end(errand, row, ending).await,
            // The chain would refuse it, and the next one would have to wait for it to expire.
            Decision::Sign { .. } if self.rejected_key == Some(errand.purpose.role()) => Ok(()),
            Decision::Sign { operations, cost } => {
                self.conditions.spendable -= cost;
                self.signatures += 1;
                self.sign(errand, row, operations).await
            }
        }
    }

    async fn sign(
        &mut self,
        errand: &Errand,
        row: &mut Outgoing,
        operations: Vec<Operation>,
    ) -> store::Result<()> {
        let Context { settings, pool, .. } = self.change.context;
        let key = settings.key(errand.purpose.role());
        let transaction = Transaction::new(self.anchor, self.conditions.expiration, operations);
        let signed = transaction.sign(pool.chain_id(), &[key]);
        row.begin(&signed, self.change.now);
        store::outbox::save(&mut self.change.tx, errand, row).await?;
        let event = (errand.event("join.transaction.signed").with("attempt", row.attempts))
            .with("transaction", signed.id().to_string())
            .with("expiration", signed.transaction.expiration.timestamp());
        let event = match signed.transaction.operations.first() {
            Some(Operation::AccountCreate(create)) => event.with("fee", create.fee.to_string()),
            _ => event,
        };
        self.change.journal_errand(errand, event).await
    }

    async fn wait_for_funds(&mut self, errand: &Errand, row: &mut Outgoing) -> store::Result<()> {
        let account = &self.change.context.settings.provisioner;
        let waiting = if errand.purpose == Purpose::Refund { REFUNDS } else { PAID_ORDERS };
        let message = format!(
            "There are {waiting} waiting. Send BLURT to {account} with the memo {TOP_UP_MEMO}"
        );
        self.change.alert(alerts::LOW_FUNDS, waiting, message);
        if !std::mem::replace(&mut row.waiting_for_funds, true) {
            store::outbox::save(&mut self.change.tx, errand, row).await?;
            self.change
                .journal_errand(errand, errand.event("join.order.waiting_for_funds"))
                .await?;
        }
        Ok(())
    }

    async fn end(
        &mut self,
        errand: &Errand,
        row: &mut Outgoing,
        ending: Ending,
    ) -> store::Result<()> {
        let (change, word) = (&mut self.change, ending.as_str());
        (row.ending, row.waiting_for_funds) = (Some(ending), false);
        store::outbox::save(&mut change.tx, errand, row).await?;
        change
            .journal_errand(errand, errand.event("join.transaction.ended").with("ending", word))
            .await?;
        let Some(order) = errand.order.filter(|_| errand.purpose != Purpose::Refund) else {
            return till::undo_refund(change, &errand.subject, word).await;
        };
        if ending.is_incident() {
            change.alert(
                alerts::INCIDENT,
                order,
                format_args!("A {} failed: {word}", errand.purpose.as_str()),
            );
        }
        if errand.purpose == Purpose::Provision {
            store::payments::restore(&mut change.tx, order).await?;
            change.journal(order, "join.payment.held_again", |it| it).await?;
        }
        Ok(())
    }
}
