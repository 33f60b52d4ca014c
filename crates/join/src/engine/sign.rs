//! Asks the nodes what signing needs to know, and commits what is then decided.

use std::collections::HashMap;

use gangway_chain::{Accounts, Answers, ChainError, Heads};
use gangway_core::lease::Fence;
use gangway_graphene::{AccountName, BlockId, ChainTime, Operation, Transaction};

use super::{Halt, Unfinished, record};
use crate::context::{Change, Context};
use crate::funds::TOP_UP_MEMO;
use crate::movement::Movement;
use crate::outbox::{Errand, Outgoing, Purpose};
use crate::provisioning::{Conditions, Decision, NameIs, Provisioning};
use crate::refund::Repayment;
use crate::store::scans::Scan;
use crate::{Ending, Rail, alerts, restore, store, till};

/// Few enough that all are sent long before they expire, even at the default request cap. More than
/// a block has room for, so that a rush costs no poll of its own.
const SIGNATURES_PER_STEP: usize = 250;

const NAMES_PER_REQUEST: usize = 100;

/// Returns whether more was due than one step signs.
///
/// After a database error, `unfinished` holds attempts that were never stored: send none of them.
pub(super) async fn sign_due(
    context: &Context,
    fence: &Fence,
    scan: &Scan,
    heads: &Heads,
    has_outlived_past: bool,
    unfinished: &mut Unfinished,
) -> Result<bool, Halt> {
    let orders: Vec<_> =
        unfinished.orders.iter_mut().filter_map(|it| Some((it.due()?, it))).collect();
    let refunds: Vec<_> = unfinished.refunds.iter_mut().filter(|it| it.row.is_idle()).collect();
    if orders.is_empty() && refunds.is_empty() {
        return Ok(false);
    }
    let settings = &context.settings;
    let fees = context.pool.fees().await?;
    let to_create = orders.iter().filter(|(purpose, _)| *purpose == Purpose::Provision);
    let to_create: Vec<_> = to_create.map(|(_, it)| &it.order.username).collect();
    let (balance, names) = match (to_create.is_empty(), refunds.is_empty()) {
        (true, true) => Default::default(),
        _ => look_up(context, &to_create, scan.cursor.time).await?,
    };

    let mut change = context.change(Some(fence)).await?;
    if !heads.are_current(change.now) {
        return Err(Halt::Stale);
    }
    let claims = store::funds::claims(&mut change.tx, &settings.provisioner).await?;
    let has_gaps = store::gaps::has_skipped(&mut change.tx, Rail::Blurt).await?;
    let conditions = Conditions {
        fees,
        expiration: heads.time().plus_seconds(settings.expiration_seconds),
        spendable: claims.spendable(balance, &fees),
        is_past_known: has_outlived_past && !has_gaps,
    };
    let mut signer = Signer { change, conditions, anchor: scan.cursor.id, signatures: 0 };
    for repayment in refunds {
        if !signer.is_full() {
            signer.refund(repayment).await?;
        }
    }
    for (purpose, provisioning) in orders {
        if signer.is_full() {
            break;
        }
        if purpose == Purpose::Provision {
            let (name, order) = (names[&provisioning.order.username], provisioning.order.reference);
            // Unread blocks may show that the name is ours, or that the payment has gone back.
            let must_wait = has_gaps
                && (name == NameIs::TakenForGood
                    || store::gaps::follow_payment_of(&mut signer.change.tx, order).await?);
            signer
                .provision(provisioning, if must_wait { NameIs::Unsettled } else { name })
                .await?;
        } else {
            let decision = provisioning.decide_referral(&signer.conditions, settings);
            signer.act(&provisioning.errand(purpose), &mut provisioning.referral, decision).await?;
        }
    }
    let has_more = signer.is_full();
    signer.change.commit().await?;
    Ok(has_more)
}

/// The provisioner's balance in units, and how each of `names` stands.
async fn look_up(
    context: &Context,
    names: &[&AccountName],
    final_time: ChainTime,
) -> Result<(i64, HashMap<AccountName, NameIs>), ChainError> {
    let provisioner = &context.settings.provisioner;
    let (mut balance, mut standings) = (0, HashMap::new());
    for names in names.chunks(NAMES_PER_REQUEST).chain(names.is_empty().then_some(names)) {
        let answers = context.pool.accounts(&[names, &[provisioner]].concat()).await?;
        balance = answers.balance_of(provisioner);
        standings
            .extend(names.iter().map(|&name| (name.clone(), standing(&answers, name, final_time))));
    }
    Ok((balance, standings))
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

struct Signer<'a> {
    change: Change<'a>,
    conditions: Conditions,
    /// Anchored at the cursor, a transaction cannot be in any block that the scan has passed.
    anchor: BlockId,
    signatures: usize,
}

impl Signer<'_> {
    fn is_full(&self) -> bool {
        self.signatures == SIGNATURES_PER_STEP
    }

    async fn provision(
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

    async fn refund(&mut self, repayment: &mut Repayment) -> store::Result<()> {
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
        let key = match errand.purpose {
            Purpose::Provision | Purpose::Refund => &settings.active_key,
            Purpose::Referral => &settings.posting_key,
        };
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
        let waiting = if errand.purpose == Purpose::Refund { "Refunds" } else { "Paid orders" };
        let message =
            format!("{waiting} are waiting. Send BLURT to {account} with the memo {TOP_UP_MEMO}");
        self.change.alert(alerts::LOW_FUNDS, waiting.to_lowercase(), message);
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
