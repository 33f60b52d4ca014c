//! Asks the nodes what signing needs to know, and commits what is then decided.

use std::collections::HashMap;

use gangway_chain::{Accounts, Answers, ChainError, Heads};
use gangway_core::lease::Fence;
use gangway_graphene::{AccountName, ChainTime, Operation, Transaction};

use super::Halt;
use crate::context::{Change, Context};
use crate::funds::TOP_UP_MEMO;
use crate::outbox::Purpose;
use crate::provisioning::{Conditions, Decision, NameIs, Provisioning};
use crate::store::scans::Scan;
use crate::{Ending, alerts, store};

/// Few enough that all are sent long before they expire, even at the default request cap.
const SIGNATURES_PER_STEP: usize = 100;

const NAMES_PER_REQUEST: usize = 100;

pub(super) struct Signing {
    /// Whether more was due than one step signs.
    pub has_more: bool,
}

/// After a database error, `unfinished` holds attempts that were never stored: send none of them.
pub(super) async fn sign_due(
    context: &Context,
    fence: &Fence,
    scan: &Scan,
    heads: &Heads,
    unfinished: &mut [Provisioning],
) -> Result<Signing, Halt> {
    let mut due: Vec<_> = unfinished.iter_mut().filter_map(|it| Some((it.due()?, it))).collect();
    if due.is_empty() {
        return Ok(Signing { has_more: false });
    }
    let settings = &context.settings;
    let fees = context.pool.fees().await?;
    let to_create = due.iter().filter(|(purpose, _)| *purpose == Purpose::Provision);
    let to_create: Vec<_> = to_create.map(|(_, it)| &it.order.username).collect();
    let (balance, names) = look_up(context, &to_create, scan.cursor.time).await?;

    let mut change = context.change(Some(fence)).await?;
    if !heads.are_current(change.now) {
        return Err(Halt::Stale);
    }
    let claims = store::funds::claims(&mut change.tx, &settings.provisioner).await?;
    let mut conditions = Conditions {
        fees,
        expiration: heads.time().plus_seconds(settings.expiration_seconds),
        spendable: claims.spendable(balance, &fees),
    };
    let mut signatures = 0;
    for (purpose, provisioning) in &mut due {
        let decision = match purpose {
            Purpose::Provision => {
                let name = names[&provisioning.order.username];
                provisioning.decide_provision(name, &conditions, settings)
            }
            Purpose::Referral => provisioning.decide_referral(&conditions, settings),
        };
        match decision {
            Decision::Wait => {}
            Decision::WaitForFunds => wait_for_funds(&mut change, context, provisioning).await?,
            Decision::End(ending) => end(&mut change, provisioning, *purpose, ending).await?,
            Decision::Sign { operations, cost } => {
                // Anchored at the cursor, it cannot be in any block that the scan has passed.
                let transaction =
                    Transaction::new(scan.cursor.id, conditions.expiration, operations);
                sign(&mut change, context, provisioning, *purpose, transaction).await?;
                conditions.spendable -= cost;
                signatures += 1;
            }
        }
        if signatures == SIGNATURES_PER_STEP {
            break;
        }
    }
    change.commit().await?;
    Ok(Signing { has_more: signatures == SIGNATURES_PER_STEP })
}

/// The provisioner's balance in units, and how each of `names` stands.
async fn look_up(
    context: &Context,
    names: &[&AccountName],
    final_time: ChainTime,
) -> Result<(i64, HashMap<AccountName, NameIs>), ChainError> {
    let provisioner = &context.settings.provisioner;
    let (mut balance, mut standings) = (0, HashMap::new());
    for names in names.chunks(NAMES_PER_REQUEST) {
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

async fn sign(
    change: &mut Change<'_>,
    context: &Context,
    provisioning: &mut Provisioning,
    purpose: Purpose,
    transaction: Transaction,
) -> store::Result<()> {
    let key = match purpose {
        Purpose::Provision => &context.settings.active_key,
        Purpose::Referral => &context.settings.posting_key,
    };
    let signed = transaction.sign(context.pool.chain_id(), &[key]);
    let row = provisioning.row(purpose);
    row.begin(&signed, change.now);
    let attempt = row.attempts;
    store::outbox::save(&mut change.tx, provisioning, purpose).await?;
    let details = |event: gangway_core::ledger::Event| {
        let event = (event.with("purpose", purpose.as_str()).with("attempt", attempt))
            .with("transaction", signed.id().to_string())
            .with("expiration", signed.transaction.expiration.timestamp());
        match signed.transaction.operations.first() {
            Some(Operation::AccountCreate(create)) => event.with("fee", create.fee.to_string()),
            _ => event,
        }
    };
    change.journal(provisioning.order.reference, "join.transaction.signed", details).await
}

async fn wait_for_funds(
    change: &mut Change<'_>,
    context: &Context,
    provisioning: &mut Provisioning,
) -> store::Result<()> {
    let account = &context.settings.provisioner;
    let message =
        format!("Paid orders are waiting. Send BLURT to {account} with the memo {TOP_UP_MEMO}");
    change.alert(alerts::LOW_FUNDS, "paid orders", message);
    if !std::mem::replace(&mut provisioning.provision.waiting_for_funds, true) {
        store::outbox::save(&mut change.tx, provisioning, Purpose::Provision).await?;
        change
            .journal(provisioning.order.reference, "join.order.waiting_for_funds", |it| it)
            .await?;
    }
    Ok(())
}

async fn end(
    change: &mut Change<'_>,
    provisioning: &mut Provisioning,
    purpose: Purpose,
    ending: Ending,
) -> store::Result<()> {
    let order = provisioning.order.reference;
    let row = provisioning.row(purpose);
    (row.ending, row.waiting_for_funds) = (Some(ending), false);
    store::outbox::save(&mut change.tx, provisioning, purpose).await?;
    let (purpose_word, ending_word) = (purpose.as_str(), ending.as_str());
    if ending.is_incident() {
        change.alert(
            alerts::INCIDENT,
            order,
            format_args!("A {purpose_word} failed: {ending_word}"),
        );
    }
    change
        .journal(order, "join.transaction.ended", |it| {
            it.with("purpose", purpose_word).with("ending", ending_word)
        })
        .await?;
    if purpose == Purpose::Provision {
        store::payments::restore(&mut change.tx, order).await?;
        change.journal(order, "join.payment.held_again", |it| it).await?;
    }
    Ok(())
}
