//! Finds the time of the payments that version 0.1.0 recorded without it. The migration dated those
//! that moved the provisioning account. For the others, `pay` or the chain has to be asked.

use gangway_core::db::ReadTx;
use gangway_core::lease::Fence;
use jiff::Timestamp;

use super::state::JoinState;
use crate::domain::{Origin, Payment, Rail};
use crate::store::{self, Result};

/// How many payments of each rail one call looks at.
const BATCH: u32 = 10;

/// The rails whose payments can be dated. A chain that is turned off has no nodes to ask.
fn rails(join: &JoinState) -> impl Iterator<Item = Rail> {
    Rail::all().filter(|&rail| rail.provider().is_some() || join.chain_of(rail).is_some())
}

/// Dates a few payments, newest first, and returns whether it dated any. A chain that does not
/// answer is left for the next call.
pub(crate) async fn advance(join: &JoinState, fence: Option<&Fence>) -> Result<bool> {
    let mut dated = Vec::new();
    for rail in rails(join) {
        let undated = store::books::undated(&mut join.db.read().await?, rail, BATCH).await?;
        for payment in undated {
            let Some(time) = time_of(join, &payment).await? else { break };
            dated.push((payment, time));
        }
    }
    if dated.is_empty() {
        return Ok(false);
    }
    let mut change = join.change(fence).await?;
    for (payment, time) in dated {
        store::books::date(&mut change.tx, &payment, time).await?;
    }
    change.commit().await.map(|()| true)
}

async fn time_of(join: &JoinState, payment: &Payment) -> Result<Option<Timestamp>> {
    if let Origin::Transfer { network, block, .. } = payment.origin {
        let time = join.chain(network).pool.block_time(block).await;
        return Ok(time.ok().map(|it| it.timestamp()));
    }
    let paid = match payment.id_in_pay() {
        Some(id) => join.pay.payment(&mut join.db.read().await?, id).await?,
        None => None,
    };
    Ok(Some(paid.map_or(payment.recorded_at, |it| it.paid_at)))
}

/// Whether a payment that may have been made since `from` is still to be dated.
pub(crate) async fn is_unfinished_since(
    join: &JoinState,
    tx: &mut ReadTx,
    from: Timestamp,
) -> Result<bool> {
    let undated = store::books::rails_undated_since(tx, from).await?;
    Ok(rails(join).any(|rail| undated.contains(&rail)))
}
