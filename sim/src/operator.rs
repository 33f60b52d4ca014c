//! The operators. While faults strike they act on a whim, and now and then from a stale page. Once
//! faults have stopped, they clear every case that they do not choose to leave.

mod wallet;

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_core::sql;
use gangway_graphene::{Asset, TransactionId};
use gangway_join::{Desk, Office, OfficeError, Rail, RefundOrder};

use self::wallet::Wallet;
use crate::backup::Backup;
use crate::diary::{CaseId, Diary, Grant};
use crate::dice::{Dice, Part};
use crate::history::{History, Payment};
use crate::judge::{self, Verdict};
use crate::service::{Failure, Service};
use crate::tally::Heading;
use crate::world::World;

/// Long enough after the last fault for a restored database to have caught up with the chains.
const CATCH_UP_SECONDS: u32 = 1_800;

const REFUSED: &str = "are refused";

pub(crate) struct Operator {
    world: Arc<World>,
    dice: Dice,
    wallet: Wallet,
    has_restored: bool,
    to_scan: BTreeSet<Rail>,
    /// The held payments that they have decided to do nothing about.
    left: BTreeSet<String>,
}

/// All that an action touches.
pub(crate) struct Scene<'a> {
    pub service: &'a mut Service,
    pub diary: &'a mut Diary,
    pub history: &'a History,
}

impl Operator {
    pub(crate) fn new(world: Arc<World>) -> Self {
        let (dice, wallet) = (Dice::new(world.scenario.seed, Part::Operator), Wallet::new(&world));
        Self {
            world,
            dice,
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
        diary: &mut Diary,
        history: &History,
    ) {
        self.has_restored = true;
        self.to_scan.extend(&backup.unread);
        for payment in self.wallet.refunded_since(backup.taken_at) {
            diary[history.payments[payment].sender.case].has_lost_hand_refund = true;
        }
    }

    pub(crate) async fn act(&mut self, scene: &mut Scene<'_>) -> Verdict {
        let (is_calm, history) = (self.world.is_calm(), scene.history);
        if self.dice.one_in(4) {
            for (id, has_order) in held(scene.service).await? {
                // One that the chain does not have is for the judge to find.
                let Some(payment) = history.payments.get(&id) else { continue };
                if is_calm && !self.has_restored && self.dice.one_in(10) {
                    self.left.insert(id.clone());
                }
                if !self.has_left(&id) && self.dice.one_in(if is_calm { 2 } else { 8 }) {
                    self.resolve(payment, has_order, scene).await?;
                }
            }
        }
        if !is_calm
            && self.dice.one_in(10)
            && let Some(any) =
                history.payments.values().nth(self.dice.index(history.payments.len()))
        {
            self.resolve(any, true, scene).await?;
        }
        self.order_scan(scene).await?;
        self.wallet.settle_up(scene).await
    }

    /// Once no further restore can undo it.
    async fn order_scan(&mut self, scene: &mut Scene<'_>) -> Verdict {
        let is_due =
            self.world.now() >= self.world.storm_ends_at().plus_seconds(CATCH_UP_SECONDS / 2);
        let Some(&rail) = self.to_scan.first().filter(|_| is_due) else { return Ok(()) };
        let last = scene.history.last_final(rail) - 1;
        let scan = async |desk: &Desk| office(desk).order_scan(rail, 1, last).await;
        if scene.service.request("an operator", scan).await?.is_ok() {
            self.world.note(
                None,
                format_args!("an operator has {rail} scanned, which the backup had not read"),
            );
            self.to_scan.remove(&rail);
        }
        Ok(())
    }

    async fn resolve(
        &mut self,
        payment: &Payment,
        has_order: bool,
        scene: &mut Scene<'_>,
    ) -> Verdict {
        let (id, case) = (&payment.id, payment.sender.case);
        let order = scene.diary[case].order.expect("they have paid").reference;
        match self.dice.within(1..=6) {
            1..=4 if !has_order => {
                let attach = async |office: Office| office.attach(id, order).await.map(drop);
                if self.ask(scene, case, "attach", id, attach).await? {
                    scene.diary[case].is_vouched_for = true;
                    scene.diary.attached.insert(id.clone());
                }
                Ok(())
            }
            1..=3 => self.accept(payment, scene).await,
            // To retry an order that has its account is to vouch that its payment is on no chain.
            4 if !scene.history.accounts.contains_key(&case) || !self.has_restored => {
                let retry = async |office: Office| office.retry(order).await;
                self.ask(scene, case, "retry", "the order", retry).await.map(drop)
            }
            _ => self.refund(payment, scene).await,
        }
    }

    async fn accept(&self, payment: &Payment, scene: &mut Scene<'_>) -> Verdict {
        let (id, case, history) = (&payment.id, payment.sender.case, scene.history);
        let listed = held(scene.service).await?.into_iter().filter(|(_, has_order)| *has_order);
        let alike: Vec<_> = (listed.filter_map(|(id, _)| history.payments.get(&id)))
            .filter(|it| it.sender.case == case && it.amount.symbol == payment.amount.symbol)
            .collect();
        let (newcomer, made) = (&scene.diary[case], history.accounts.get(&case));
        let worth = match made {
            _ if self.dice.one_in(2) => None,
            None => Some(newcomer.quotes[&payment.rail].worth),
            // After a restore, they vouch only for what they find in their wallets and their notes.
            Some(account) => Some(account.cost).filter(|&it| judge::bought(newcomer, &alike, it)),
        };
        let stated = worth.map(Asset::blurt);
        let what = stated.map_or(id.clone(), |worth| format!("{id} as worth {worth}"));
        let accept = async |office: Office| office.accept(id, stated).await.map(drop);
        if self.ask(scene, case, "accept", &what, accept).await? {
            let payments = alike.iter().map(|it| it.id.clone()).collect();
            let grant = worth.filter(|_| made.is_none()).map(|worth| Grant { worth, payments });
            scene.diary[case].is_vouched_for = true;
            scene.diary[case].grants.extend(grant);
        }
        Ok(())
    }

    async fn refund(&mut self, payment: &Payment, scene: &mut Scene<'_>) -> Verdict {
        let (id, case) = (&payment.id, payment.sender.case);
        let caught_up_at = self.world.storm_ends_at().plus_seconds(CATCH_UP_SECONDS);
        let to = self.dice.pick(&["alice", "bob"]);
        let how = match payment.rail {
            Rail::Blurt => RefundOrder::To(to.parse().expect("a valid name")),
            // Join cannot hold back what is sent by hand, so the manual has them wait.
            _ if self.has_restored && self.world.now() < caught_up_at => return Ok(()),
            _ => RefundOrder::MadeByHand(TransactionId::default()),
        };
        let refund = async |office: Office| office.refund(id, how).await.map(drop);
        if self.ask(scene, case, "refund", id, refund).await? {
            scene.diary.refunds_ordered.insert((id.clone(), to.to_owned()));
            self.wallet.may_owe |= payment.rail != Rail::Blurt;
        }
        Ok(())
    }

    /// Whether Join may have done it.
    async fn ask(
        &self,
        scene: &mut Scene<'_>,
        case: CaseId,
        verb: &'static str,
        what: &str,
        action: impl AsyncFnOnce(Office) -> Result<(), OfficeError>,
    ) -> Verdict<bool> {
        if scene.service.db().is_none() {
            return Ok(false);
        }
        let request = async |desk: &Desk| action(office(desk)).await;
        let (outcome, answer) = match scene.service.request("an operator", request).await? {
            Ok(()) => (verb, "done".to_owned()),
            Err(Failure::Refused(why)) => (REFUSED, why),
            Err(_) => ("get no answer", "no answer".to_owned()),
        };
        self.world.count(Heading::Operators, outcome);
        self.world.note(Some(case), format_args!("an operator asks to {verb} {what}: {answer}"));
        scene.diary[case].is_disturbed |= outcome != REFUSED;
        Ok(outcome != REFUSED)
    }
}

fn office(desk: &Desk) -> Office {
    Office::new(desk.clone(), "an operator")
}

/// The console's list of held payments: each one's id, and whether it has an order.
pub(crate) async fn held(service: &Service) -> Verdict<Vec<(String, bool)>> {
    let query = sql!(
        "SELECT id, reference IS NOT NULL FROM join_payments WHERE disposition = 'held' ORDER BY id"
    );
    service.list(query).await
}
