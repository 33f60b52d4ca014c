//! Asks the nodes what signing needs to know, and hands what is due to a [`Signer`].

use std::collections::HashMap;

use gangway_chain::{Accounts, Answers, ChainError, Heads};
use gangway_core::lease::Fence;
use gangway_graphene::{AccountName, ChainTime};

use super::signer::Signer;
use super::{Halt, Unfinished};
use crate::context::Context;
use crate::outbox::Purpose;
use crate::provisioning::{Conditions, NameIs};
use crate::store::scans::Scan;
use crate::{Rail, store};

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
    let mut signer = Signer::new(change, conditions, scan.cursor.id);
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
            signer.refer(provisioning).await?;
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
