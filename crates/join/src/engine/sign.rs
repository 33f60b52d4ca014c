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
use crate::terms::{Commitments, Terms};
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
    let to_create = orders.iter().filter(|(purpose, _)| *purpose == Purpose::Provision);
    let to_create: Vec<_> = to_create.map(|(_, it)| &it.order.username).collect();
    let commitments = Commitments::read(context).await?;
    let (terms, names) = tokio::join!(
        Terms::read(context, commitments),
        look_up(context, &to_create, scan.cursor.time)
    );
    let (terms, names) = (terms?, names?);

    let mut change = context.change(Some(fence)).await?;
    if !heads.are_current(change.now) {
        return Err(ChainError::Stale.into());
    }
    let claims = store::funds::claims(&mut change.tx, &settings.provisioner).await?;
    let has_gaps = store::gaps::has_skipped(&mut change.tx, Rail::Blurt).await?;
    let conditions = Conditions {
        fees: terms.fees,
        expiration: heads.time().plus_seconds(settings.expiration_seconds),
        spendable: terms.spendable(&claims),
        is_past_known: has_outlived_past && !has_gaps,
    };
    let mut signer = Signer::new(change, conditions, scan.cursor.id, terms.rejected_key);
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

/// How each of `names` stands.
async fn look_up(
    context: &Context,
    names: &[&AccountName],
    final_time: ChainTime,
) -> Result<HashMap<AccountName, NameIs>, ChainError> {
    let mut standings = HashMap::new();
    for names in names.chunks(NAMES_PER_REQUEST) {
        let answers = context.pool.accounts(names).await?;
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
