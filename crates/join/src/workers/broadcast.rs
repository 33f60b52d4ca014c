//! Broadcasts stored transactions, with the same bytes each time, until the scan finds them or they
//! expire.

use std::time::Duration;

use futures_util::future::join_all;
use gangway_chain::BroadcastError;
use gangway_core::db::DbError;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_graphene::SignedTransaction;

use super::engine::Unfinished;
use crate::domain::Attempt;
use crate::service::state::JoinState;
use crate::store;

/// No more than the default request cap lets through at once.
const AT_ONCE: usize = 10;

/// An accepted transaction is sent again, because a node may lose it in a fork or a restart.
const RESEND_AFTER_ACCEPTANCE: Duration = Duration::from_secs(15);
const RESEND_AFTER_FAILURE: Duration = Duration::from_secs(3);

pub(crate) async fn send_due(
    join: &JoinState,
    fence: &Fence,
    unfinished: &mut Unfinished,
) -> store::Result<()> {
    let now = join.clock.now();
    let of_orders = unfinished.orders.iter_mut().filter_map(|it| {
        let purpose = it.on_its_way()?;
        Some((it.tx_key(purpose), it.row(purpose)))
    });
    let refunds = unfinished.refunds.iter_mut().filter(|it| it.row.is_on_its_way());
    let refunds = refunds.map(|it| (it.tx_key(), &mut it.row));
    let rewards = unfinished.rewards.iter_mut().filter(|it| it.row.is_on_its_way());
    let rewards = rewards.map(|it| (it.reward.tx_key(), &mut it.row));
    let mut due = Vec::new();
    for (tx_key, row) in of_orders.chain(refunds).chain(rewards) {
        let Some(attempt) = &row.attempt else { continue };
        // A time further off than any wait means that the clock was set back.
        if attempt.send_at <= now || attempt.send_at > now + RESEND_AFTER_ACCEPTANCE {
            let signed: SignedTransaction =
                serde_json::from_str(&attempt.signed_json).map_err(|why| {
                    DbError::Value(format!("a stored transaction is unreadable: {why}"))
                })?;
            due.push((tx_key, row, signed));
        }
    }

    for group in due.chunks_mut(AT_ONCE) {
        let replies =
            join_all(group.iter().map(|(_, _, signed)| join.pool.broadcast(signed))).await;
        let mut change = join.change(Some(fence)).await?;
        for ((tx_key, row, signed), reply) in group.iter_mut().zip(replies) {
            let Some(attempt) = &mut row.attempt else { continue };
            let wait = if reply.is_ok() { RESEND_AFTER_ACCEPTANCE } else { RESEND_AFTER_FAILURE };
            attempt.send_at = change.now + wait;
            if let Some(event) = note(attempt, reply, |kind| tx_key.event(kind)) {
                change
                    .journal_chain_tx(tx_key, event.with("transaction", signed.id().to_string()))
                    .await?;
            }
            store::outbox::save(&mut change.tx, tx_key, row).await?;
        }
        change.commit().await?;
    }
    Ok(())
}

/// Notes the nodes' response on the attempt. It returns a ledger event only if the response differs
/// from the last one.
fn note(
    attempt: &mut Attempt,
    reply: Result<(), BroadcastError>,
    event: impl FnOnce(&'static str) -> Event,
) -> Option<Event> {
    match reply {
        Ok(()) => {
            let is_new = !std::mem::replace(&mut attempt.is_accepted, true);
            is_new.then(|| event("join.transaction.accepted"))
        }
        Err(error) => attempt.note_failure(error).then(|| {
            let refused = event("join.transaction.not_accepted");
            refused.with("cause", error.to_string()).with("class", error.class().to_string())
        }),
    }
}
