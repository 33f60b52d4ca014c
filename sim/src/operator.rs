//! The operators. While faults happen they act at random, sometimes from a stale page. After faults
//! have stopped, they resolve every case that they do not choose to leave.

mod wallet;

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_core::sql;
use gangway_graphene::Asset;
use gangway_join::{Admin, AdminError, JoinState, Rail, Reference, RefundOrder};

use self::wallet::Wallet;
use crate::action_log::{ActionLog, CaseId, Grant};
use crate::backup::Backup;
use crate::counters::Heading;
use crate::history::{History, Payment};
use crate::judge::{self, Verdict};
use crate::rng::{Part, Rng};
use crate::service::{Failure, Service};
use crate::world::World;

/// Long enough after the last fault for a restored database to have caught up with the chains.
const CATCH_UP_SECONDS: u32 = 1_800;

const REFUSED: &str = "are refused";

pub(crate) struct Operator {
    world: Arc<World>,
    rng: Rng,
    wallet: Wallet,
    has_restored: bool,
    to_scan: BTreeSet<Rail>,
    /// The held payments that they have decided to do nothing about.
    left: BTreeSet<String>,
}

/// All that an action touches.
pub(crate) struct OperatorContext<'a> {
    pub service: &'a mut Service,
    pub action_log: &'a mut ActionLog,
    pub history: &'a History,
}

impl Operator {
    pub(crate) fn new(world: Arc<World>) -> Self {
        let (rng, wallet) = (Rng::new(world.scenario.seed, Part::Operator), Wallet::new(&world));
        Self {
            world,
            rng,
            wallet,
            has_restored: false,
            to_scan: BTreeSet::new(),
            left: BTreeSet::new(),
        }
    }

    pub(crate) fn has_left(&self, payment: &str) -> bool {
        self.left.contains(payment)
    }

    pub(crate) fn learn_of_restore(
        &mut self,
        backup: &Backup,
        action_log: &mut ActionLog,
        history: &History,
    ) {
        self.has_restored = true;
        self.to_scan.extend(&backup.unread);
        let by_hand = self.wallet.refunded_since(backup.taken_at).map(|id| &history.payments[id]);
        let over_lightning = (history.payments.values())
            .filter(|it| it.rail == Rail::LIGHTNING && it.refund_made_at >= Some(backup.taken_at));
        for payment in by_hand.chain(over_lightning) {
            action_log[payment.sender.case].has_lost_refund = true;
        }
    }

    pub(crate) async fn act(&mut self, context: &mut OperatorContext<'_>) -> Verdict {
        let (have_faults_stopped, history) = (self.world.have_faults_stopped(), context.history);
        if self.rng.one_in(4) {
            for (id, has_order) in held(context.service).await? {
                // One that the chain does not have is for the judge to find.
                let Some(payment) = history.payments.get(&id) else { continue };
                if context.action_log[payment.sender.case].is_spam
                    || have_faults_stopped && !self.has_restored && self.rng.one_in(10)
                {
                    self.left.insert(id.clone());
                }
                if !self.has_left(&id) && self.rng.one_in(if have_faults_stopped { 2 } else { 8 }) {
                    self.resolve(payment, has_order, context).await?;
                }
            }
        }
        if !have_faults_stopped
            && self.rng.one_in(10)
            && let Some(any) = history.payments.values().nth(self.rng.index(history.payments.len()))
            && !context.action_log[any.sender.case].is_spam
        {
            self.resolve(any, true, context).await?;
        }
        self.order_scan(context).await?;
        self.record_lost_checkout(context).await?;
        self.wallet.settle_up(context).await
    }

    /// Orders a scan of each chain that a backup had not read, once no further restore can undo it.
    async fn order_scan(&mut self, context: &mut OperatorContext<'_>) -> Verdict {
        let is_due =
            self.world.now() >= self.world.faults_stop_at().plus_seconds(CATCH_UP_SECONDS / 2);
        let Some(&rail) = self.to_scan.first().filter(|_| is_due) else { return Ok(()) };
        let last = context.history.last_final(rail) - 1;
        let scan = async |join: &Arc<JoinState>| admin(join).order_scan(rail, 1, last).await;
        if context.service.request("an operator", scan).await?.is_ok() {
            self.world.note(
                None,
                format_args!("an operator has {rail} scanned, which the backup had not read"),
            );
            self.to_scan.remove(&rail);
        }
        Ok(())
    }

    /// Records an account that a provider's dashboard shows as paid for, and that a restore has
    /// left with no payment.
    async fn record_lost_checkout(&self, context: &mut OperatorContext<'_>) -> Verdict {
        let is_due = self.has_restored && self.world.have_faults_stopped();
        if !is_due || !self.world.scenario.has_providers() || !self.rng.one_in(4) {
            return Ok(());
        }
        let unexplained = sql!(
            "SELECT subject FROM join_movements m WHERE purpose = 'provision' AND NOT EXISTS (
                 SELECT 1 FROM join_chain_transactions WHERE subject = m.subject
                 AND purpose = 'provision' AND COALESCE(ending, 'confirmed') = 'confirmed')
             ORDER BY block, place"
        );
        for order in context.service.list::<Reference>(unexplained).await? {
            let (action_log, history) = (&*context.action_log, context.history);
            let Some(case) = action_log.case_of(order) else { continue };
            let lost: Vec<_> =
                history.payments_of(case).filter(|it| it.is_lost(action_log)).collect();
            let cost = history.accounts.get(&case).map(|it| it.cost);
            if cost.is_some_and(|cost| judge::bought(&action_log[case], &lost, cost)) {
                let record = async |admin: Admin| admin.record_as_paid_off_chain(order).await;
                self.ask(context, case, "record", "a lost checkout", record).await?;
            }
        }
        Ok(())
    }

    async fn resolve(
        &mut self,
        payment: &Payment,
        has_order: bool,
        context: &mut OperatorContext<'_>,
    ) -> Verdict {
        let (id, case) = (&payment.id, payment.sender.case);
        let order = context.action_log[case].order.expect("they have paid").reference;
        match self.rng.within(1..=6) {
            1..=4 if !has_order => {
                let attach = async |admin: Admin| admin.attach(id, order).await.map(drop);
                if self.ask(context, case, "attach", id, attach).await? {
                    context.action_log[case].is_vouched_for = true;
                    context.action_log.attached.insert(id.clone());
                }
                Ok(())
            }
            1..=3 => self.accept(payment, context).await,
            // Retrying an order that has its account would claim that its payment is on no chain.
            4 if !context.history.accounts.contains_key(&case) || !self.has_restored => {
                let retry = async |admin: Admin| admin.retry(order).await;
                self.ask(context, case, "retry", "the order", retry).await.map(drop)
            }
            _ => self.refund(payment, context).await,
        }
    }

    async fn accept(&self, payment: &Payment, context: &mut OperatorContext<'_>) -> Verdict {
        let (id, case, history) = (&payment.id, payment.sender.case, context.history);
        let listed = held(context.service).await?.into_iter().filter(|(_, has_order)| *has_order);
        let alike: Vec<_> = (listed.filter_map(|(id, _)| history.payments.get(&id)))
            .filter(|it| it.sender.case == case && it.is_in(payment.rail, payment.amount.unit))
            .collect();
        let (newcomer, made) = (&context.action_log[case], history.accounts.get(&case));
        let worth = match made {
            _ if self.rng.one_in(2) || payment.is_dust() => None,
            None => newcomer.quotes.get(&payment.rail).map(|it| it.worth),
            // After a restore, they state a worth only if their wallets and notes confirm it.
            Some(account) => Some(account.cost).filter(|&it| judge::bought(newcomer, &alike, it)),
        };
        let stated = worth.map(Asset::blurt);
        let what = stated.map_or(id.clone(), |worth| format!("{id} as worth {worth}"));
        let Some(id) = id_in_join(payment, context).await? else { return Ok(()) };
        let accept = async |admin: Admin| admin.accept(&id, stated).await.map(drop);
        if self.ask(context, case, "accept", &what, accept).await? {
            let payments = alike.iter().map(|it| it.id.clone()).collect();
            let grant = worth.filter(|_| made.is_none()).map(|worth| Grant { worth, payments });
            context.action_log[case].is_vouched_for = true;
            context.action_log[case].grants.extend(grant);
        }
        Ok(())
    }

    async fn refund(&mut self, payment: &Payment, context: &mut OperatorContext<'_>) -> Verdict {
        let (id, case) = (&payment.id, payment.sender.case);
        let caught_up_at = self.world.faults_stop_at().plus_seconds(CATCH_UP_SECONDS);
        let to = self.rng.pick(&["alice", "bob"]);
        let has_gone_back = payment.is_reversed || context.history.refunded.contains(id);
        let how = match payment.rail {
            Rail::BLURT => RefundOrder::To(to.parse().expect("a valid name")),
            Rail::Provider(_) if has_gone_back && self.rng.one_in(2) => RefundOrder::ChargedBack,
            Rail::Provider(_) => RefundOrder::ThroughProvider,
            // Join cannot hold back what is sent by hand, so the manual has them wait.
            _ if self.has_restored && self.world.now() < caught_up_at => return Ok(()),
            _ => RefundOrder::ByHand,
        };
        let Some(in_join) = id_in_join(payment, context).await? else { return Ok(()) };
        let refund = async |admin: Admin| admin.refund(&in_join, how).await.map(drop);
        if self.ask(context, case, "refund", id, refund).await? {
            context.action_log.refunds_ordered.insert((id.clone(), to.to_owned()));
            self.wallet.may_owe |= payment.rail != Rail::BLURT;
        }
        Ok(())
    }

    /// Whether Join may have done it.
    async fn ask(
        &self,
        context: &mut OperatorContext<'_>,
        case: CaseId,
        verb: &'static str,
        what: &str,
        action: impl AsyncFnOnce(Admin) -> Result<(), AdminError>,
    ) -> Verdict<bool> {
        if context.service.db().is_none() {
            return Ok(false);
        }
        let request = async |join: &Arc<JoinState>| action(admin(join)).await;
        let (outcome, answer) = match context.service.request("an operator", request).await? {
            Ok(()) => (verb, "done".to_owned()),
            Err(Failure::Refused(why)) => (REFUSED, why),
            Err(_) => ("get no answer", "no answer".to_owned()),
        };
        self.world.count(Heading::Operators, outcome);
        self.world.note(Some(case), format_args!("an operator asks to {verb} {what}: {answer}"));
        context.action_log[case].is_disturbed |= outcome != REFUSED;
        Ok(outcome != REFUSED)
    }
}

fn admin(join: &Arc<JoinState>) -> Admin {
    Admin::new(join.clone(), "an operator")
}

/// The id under which the console shows `payment`, if it does.
async fn id_in_join(payment: &Payment, context: &OperatorContext<'_>) -> Verdict<Option<String>> {
    if payment.rail.provider().is_none() {
        return Ok(Some(payment.id.clone()));
    }
    let query = sql!(
        "SELECT id FROM join_payments WHERE reference = $1 AND rail || ':' || transaction_id = $2",
        context.action_log[payment.sender.case].order.map(|it| it.reference),
        payment.id,
    );
    Ok(context.service.list(query).await?.pop())
}

/// The console's list of held payments: each one's [id](Payment::id), and whether it has an order.
pub(crate) async fn held(service: &Service) -> Verdict<Vec<(String, bool)>> {
    let query = sql!(
        "SELECT CASE WHEN block IS NULL THEN rail || ':' || transaction_id ELSE id END AS known_as,
             reference IS NOT NULL
         FROM join_payments WHERE disposition = 'held' ORDER BY known_as"
    );
    service.list(query).await
}
