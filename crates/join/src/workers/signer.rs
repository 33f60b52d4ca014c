//! Signs the transactions that are due. It reads the fees, funds and names from the nodes, and then
//! stores all of one step's decisions in one database transaction.

use std::collections::HashMap;

use gangway_chain::{Accounts, Answers, ChainError, Heads};
use gangway_core::lease::Fence;
use gangway_graphene::{AccountName, BlockId, ChainTime, Network, Operation, Role, Transaction};

use super::engine::Unfinished;
use super::scan;
use crate::domain::{
    Budget, ChainTx, ChainTxKey, Conditions, Decision, Intent, Movement, NameIs, Outcome,
    PendingRefund, PendingReward, Provisioning, Purpose, RewardFacts, RewardKind, Sponsor,
    TOP_UP_MEMO, day_of,
};
use crate::service::change::Change;
use crate::service::error::ChainOrDbError;
use crate::service::events::EventKind;
use crate::service::lookups::NAMES_PER_REQUEST;
use crate::service::state::JoinState;
use crate::service::terms::{Commitments, Terms};
use crate::service::{alerts, gifts, payments, restore};
use crate::store;
use crate::store::Result;
use crate::store::rewards::Charge;
use crate::store::scans::Scan;

/// Returns whether more was due than one step signs.
///
/// After a database error, `unfinished` holds attempts that were never stored: send none of them.
pub(crate) async fn sign_due(
    join: &JoinState,
    fence: &Fence,
    scan: &Scan,
    heads: &Heads,
    have_earlier_txs_expired: bool,
    unfinished: &mut Unfinished,
) -> Result<bool, ChainOrDbError> {
    let orders: Vec<_> =
        unfinished.orders.iter_mut().filter_map(|it| Some((it.due()?, it))).collect();
    let refunds: Vec<_> = unfinished.refunds.iter_mut().filter(|it| it.row.is_idle()).collect();
    let rewards: Vec<_> = unfinished.rewards.iter_mut().filter(|it| it.row.is_idle()).collect();
    if orders.is_empty() && refunds.is_empty() && rewards.is_empty() {
        return Ok(false);
    }
    let settings = &join.settings;
    let to_create = orders.iter().filter(|(purpose, _)| *purpose == Purpose::Provision);
    let to_create: Vec<_> = to_create.map(|(_, it)| &it.order.username).collect();
    let commitments = Commitments::read(join).await?;
    let (terms, names) =
        tokio::join!(Terms::read(join, commitments), look_up(join, &to_create, scan.cursor.time));
    let (terms, names) = (terms?, names?);
    // Without the price, only the delegations wait.
    let vests_per_blurt = match rewards.iter().any(|it| it.reward.kind == RewardKind::Delegation) {
        true => join.pool.vests_per_blurt().await.ok(),
        false => None,
    };

    let mut change = join.change(Some(fence)).await?;
    if !heads.are_current(change.now) {
        return Err(ChainError::Stale.into());
    }
    let claims = store::funds::claims(&mut change.tx, &settings.provisioner).await?;
    let has_gaps = store::gaps::has_skipped(&mut change.tx, Network::Blurt).await?;
    let conditions = Conditions {
        provisioner: settings.provisioner.clone(),
        can_refer: settings.posting_key.is_some(),
        max_attempts: settings.max_attempts,
        fees: terms.fees,
        expiration: heads.time().plus_seconds(settings.expiration_seconds),
        spendable: terms.spendable(&claims),
        are_earlier_txs_resolved: have_earlier_txs_expired && !has_gaps,
    };
    let (anchor, rejected_key) = (scan.cursor.id, terms.rejected_key);
    let mut signer = Signer { change, conditions, anchor, rejected_key, signatures: 0 };
    for refund in refunds {
        if !signer.is_full() {
            signer.refund(refund).await?;
        }
    }
    for (purpose, provisioning) in orders {
        if signer.is_full() {
            break;
        }
        if purpose == Purpose::Provision {
            let (name, order) = (names[&provisioning.order.username], provisioning.order.reference);
            // Unread blocks may show that the name is ours, that the budget is spent, or that the
            // payment has gone back.
            let must_wait = has_gaps
                && (name == NameIs::TakenForGood
                    || provisioning.order.sponsor().is_some()
                    || store::gaps::follow_payment_of(&mut signer.change.tx, order).await?);
            if must_wait {
                join.chain(Network::Blurt).wake_sweeper.wake();
            }
            signer
                .provision(provisioning, if must_wait { NameIs::Unsettled } else { name })
                .await?;
        } else {
            signer.refer(provisioning).await?;
        }
    }
    for reward in rewards {
        if !signer.is_full() {
            signer.reward(reward, vests_per_blurt).await?;
        }
    }
    let has_more = signer.is_full();
    signer.change.commit().await?;
    Ok(has_more)
}

/// Whether each of `names` is free.
async fn look_up(
    join: &JoinState,
    names: &[&AccountName],
    final_time: ChainTime,
) -> Result<HashMap<AccountName, NameIs>, ChainError> {
    let mut standings = HashMap::new();
    for names in names.chunks(NAMES_PER_REQUEST) {
        let answers = join.pool.accounts(names).await?;
        standings
            .extend(names.iter().map(|&name| (name.clone(), standing(&answers, name, final_time))));
    }
    Ok(standings)
}

fn standing(answers: &Answers<Accounts>, name: &AccountName, final_time: ChainTime) -> NameIs {
    // An account is dated by the block before its own, so an earlier date puts it at or below the
    // cursor. A pending one is dated by the head.
    match answers.agreed(|accounts| accounts.get(name).map(|it| it.created < final_time)) {
        Some(None) => NameIs::Free,
        Some(Some(true)) => NameIs::TakenForGood,
        Some(Some(false)) | None => NameIs::Unsettled,
    }
}

/// This is few enough that all are sent long before they expire, even at the default request limit.
/// It is also more than fit in a block, so signing is not the bottleneck in a rush.
const SIGNATURES_PER_STEP: usize = 250;

/// The subjects of the alerts for what waits for funds.
pub(crate) const PAID_ORDERS: &str = "paid orders";
pub(crate) const REFUNDS: &str = "refunds";
pub(crate) const REWARDS: &str = "rewards";

struct Signer<'a> {
    change: Change<'a>,
    conditions: Conditions,
    /// The block that each transaction refers to (TaPoS). It is the cursor's, so the transaction
    /// cannot be in any block that the scan has passed.
    anchor: BlockId,
    rejected_key: Option<Role>,
    signatures: usize,
}

impl Signer<'_> {
    fn is_full(&self) -> bool {
        self.signatures == SIGNATURES_PER_STEP
    }

    async fn provision(&mut self, provisioning: &mut Provisioning, name: NameIs) -> Result<()> {
        let tx_key = provisioning.tx_key(Purpose::Provision);
        if let Some(movement) = self.adopt(&tx_key, &mut provisioning.provision).await? {
            let funded = movement.tx_key.and_then(|(_, _, recipient)| recipient.parse().ok());
            if let Some(funded) = funded.filter(|it| *it != provisioning.order.username) {
                provisioning.order.username = funded;
                store::orders::rename(&mut self.change.tx, &provisioning.order, self.change.now)
                    .await?;
            }
            // The scan has already passed any referral that followed, and a second one would cost
            // the account a fee.
            let tx_key = provisioning.tx_key(Purpose::Referral);
            return self.end(&tx_key, &mut provisioning.referral, Outcome::NotRequired).await;
        }
        let (tx, payer) = (&mut self.change.tx, provisioning.order.payer());
        let mut is_gone = store::movements::has_refund_for(tx, payer).await?
            || store::payments::is_taken_back(tx, payer).await?;
        // The budget had room when the order was settled, but a restored backup may have learnt
        // more since.
        if let Intent::Sponsored(Budget { sponsor, ceiling }) = provisioning.order.intent {
            is_gone |= store::sponsored::count_signed(tx, sponsor).await? >= ceiling;
        }
        let decision = match is_gone {
            true => Decision::End(Outcome::AlreadySpent),
            false => provisioning.decide_provision(name, &self.conditions),
        };
        self.act(&tx_key, &mut provisioning.provision, decision).await
    }

    async fn refer(&mut self, provisioning: &mut Provisioning) -> Result<()> {
        let decision = provisioning.decide_referral(&self.conditions);
        let tx_key = provisioning.tx_key(Purpose::Referral);
        self.act(&tx_key, &mut provisioning.referral, decision).await
    }

    async fn refund(&mut self, refund: &mut PendingRefund) -> Result<()> {
        let tx_key = refund.tx_key();
        if self.adopt(&tx_key, &mut refund.row).await?.is_some() {
            return Ok(());
        }
        let is_spent = restore::possible_buyer(&mut self.change.tx, refund.order).await?.is_some();
        let decision = refund.decide(is_spent, &self.conditions);
        self.act(&tx_key, &mut refund.row, decision).await
    }

    async fn reward(
        &mut self,
        pending: &mut PendingReward,
        vests_per_blurt: Option<i64>,
    ) -> Result<()> {
        let (tx_key, now) = (pending.reward.tx_key(), self.change.now);
        if self.adopt(&tx_key, &mut pending.row).await?.is_some() {
            return Ok(());
        }
        let (tx, day) = (&mut self.change.tx, day_of(now));
        let delegations = store::rewards::delegations(tx, &pending.reward.to).await?;
        let facts = RewardFacts {
            day,
            spent: store::rewards::signed(tx, day).await?,
            delegated: delegations.paid,
            has_delegation_in_flight: delegations.is_in_flight,
            vests_per_blurt,
        };
        let decision = pending.decide(&facts, &self.conditions);
        if matches!(decision, Decision::Sign { .. }) {
            let charge =
                Charge { day, cost: pending.reward.cost(facts.delegated), budget: pending.budget };
            store::rewards::put(tx, &pending.reward, charge, now).await?;
        }
        self.act(&tx_key, &mut pending.row, decision).await
    }

    /// Confirms `row` if the scan found its transfer before the row was opened, which happens after
    /// a restore.
    async fn adopt(&mut self, tx_key: &ChainTxKey, row: &mut ChainTx) -> Result<Option<Movement>> {
        let found =
            store::movements::of_chain_tx(&mut self.change.tx, tx_key.purpose, &tx_key.subject)
                .await?;
        if let Some(movement) = &found {
            let event = row.confirm(movement.inclusion());
            scan::save(&mut self.change, tx_key, row, event).await?;
        }
        Ok(found)
    }

    async fn act(
        &mut self,
        tx_key: &ChainTxKey,
        row: &mut ChainTx,
        decision: Decision,
    ) -> Result<()> {
        match decision {
            Decision::Wait => Ok(()),
            Decision::WaitForFunds => self.wait_for_funds(tx_key, row).await,
            Decision::End(outcome) => self.end(tx_key, row, outcome).await,
            // The chain would refuse it, and the next one would have to wait for it to expire.
            Decision::Sign { .. } if self.rejected_key == Some(tx_key.purpose.role()) => Ok(()),
            Decision::Sign { operations, cost } => {
                self.conditions.spendable -= cost;
                self.signatures += 1;
                self.sign(tx_key, row, operations).await
            }
        }
    }

    async fn sign(
        &mut self,
        tx_key: &ChainTxKey,
        row: &mut ChainTx,
        operations: Vec<Operation>,
    ) -> Result<()> {
        let JoinState { settings, pool, .. } = self.change.join;
        let keys = settings.keys().filter(|(role, _)| *role == tx_key.purpose.role());
        let transaction = Transaction::new(self.anchor, self.conditions.expiration, operations);
        let signed = transaction.sign(pool.chain_id(), &Vec::from_iter(keys.map(|(_, key)| key)));
        row.begin(&signed, self.change.now);
        store::outbox::save(&mut self.change.tx, tx_key, row).await?;
        let event = (tx_key.event("join.transaction.signed").with("attempt", row.attempts))
            .with("transaction", signed.id().to_string())
            .with("expiration", signed.transaction.expiration.timestamp());
        let event = match signed.transaction.operations.first() {
            Some(Operation::AccountCreate(create)) => event.with("fee", create.fee.to_string()),
            _ => event,
        };
        self.change.journal_chain_tx(tx_key, event).await
    }

    async fn wait_for_funds(&mut self, tx_key: &ChainTxKey, row: &mut ChainTx) -> Result<()> {
        let account = &self.change.join.settings.provisioner;
        let waiting = match tx_key.purpose {
            Purpose::Provision | Purpose::Referral => PAID_ORDERS,
            Purpose::Refund => REFUNDS,
            Purpose::Reward => REWARDS,
        };
        let message = format!(
            "There are {waiting} waiting. Send BLURT to {account} with the memo {TOP_UP_MEMO}"
        );
        self.change.alert(alerts::LOW_FUNDS, waiting, message);
        if !std::mem::replace(&mut row.waiting_for_funds, true) {
            store::outbox::save(&mut self.change.tx, tx_key, row).await?;
            self.change
                .journal_chain_tx(tx_key, tx_key.event("join.order.waiting_for_funds"))
                .await?;
        }
        Ok(())
    }

    async fn end(
        &mut self,
        tx_key: &ChainTxKey,
        row: &mut ChainTx,
        outcome: Outcome,
    ) -> Result<()> {
        let (change, word) = (&mut self.change, outcome.as_str());
        (row.outcome, row.waiting_for_funds) = (Some(outcome), false);
        store::outbox::save(&mut change.tx, tx_key, row).await?;
        change
            .journal_chain_tx(tx_key, tx_key.event("join.transaction.ended").with("ending", word))
            .await?;
        if tx_key.purpose == Purpose::Refund {
            return payments::undo_refund(change, &tx_key.subject, word).await;
        }
        let order = match tx_key.order.filter(|_| tx_key.purpose == Purpose::Provision) {
            Some(order) => store::orders::by_reference(&mut change.tx, order).await?,
            None => None,
        };
        // A sponsored newcomer whose name is taken just picks another.
        let is_sponsored = order.as_ref().is_some_and(|it| it.sponsor().is_some());
        if outcome.is_incident() && !(is_sponsored && outcome == Outcome::NameTaken) {
            let message = format_args!("A {} failed: {word}", tx_key.purpose.as_str());
            change.alert(alerts::INCIDENT, &tx_key.subject, message);
        }
        let Some(order) = order else { return Ok(()) };
        store::payments::restore(&mut change.tx, order.reference).await?;
        let Some(sponsor) = order.sponsor() else {
            return change.journal(order.reference, "join.payment.held_again", |it| it).await;
        };
        change.publish(EventKind::Failed, tx_key.order, None);
        if let Sponsor::Gift(gift) = sponsor {
            gifts::give_back(change, gift).await
        } else {
            Ok(())
        }
    }
}
