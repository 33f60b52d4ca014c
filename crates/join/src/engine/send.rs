//! Broadcasts stored attempts, the same bytes each time, until the scan meets them or they expire.

use std::time::Duration;

use futures_util::future::join_all;
use gangway_chain::BroadcastError;
use gangway_core::db::DbError;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_graphene::SignedTransaction;

use crate::context::Context;
use crate::outbox::Attempt;
use crate::provisioning::Provisioning;
use crate::store;

/// No more than the default request cap lets through at once.
const AT_ONCE: usize = 10;

/// A node that took it may lose it in a fork or a restart.
const RESEND_AFTER_ACCEPTANCE: Duration = Duration::from_secs(15);
const RESEND_AFTER_FAILURE: Duration = Duration::from_secs(3);

pub(super) async fn send_due(
    context: &Context,
    fence: &Fence,
    unfinished: &mut [Provisioning],
) -> store::Result<()> {
    let now = context.clock.now();
    let mut due = Vec::new();
    for provisioning in unfinished {
        let Some(purpose) = provisioning.on_its_way() else { continue };
        let Some(attempt) = &provisioning.row(purpose).attempt else { continue };
        // A time further off than any wait means that the clock was set back.
        if attempt.send_at <= now || attempt.send_at > now + RESEND_AFTER_ACCEPTANCE {
            let signed: SignedTransaction =
                serde_json::from_str(&attempt.signed_json).map_err(|why| {
                    DbError::Value(format!("a stored transaction is unreadable: {why}"))
                })?;
            due.push((provisioning, purpose, signed));
        }
    }

    for group in due.chunks_mut(AT_ONCE) {
        let replies =
            join_all(group.iter().map(|(_, _, signed)| context.pool.broadcast(signed))).await;
        let mut change = context.change(Some(fence)).await?;
        for ((provisioning, purpose, signed), reply) in group.iter_mut().zip(replies) {
            let order = provisioning.order.reference;
            let Some(attempt) = &mut provisioning.row(*purpose).attempt else { continue };
            let wait = if reply.is_ok() { RESEND_AFTER_ACCEPTANCE } else { RESEND_AFTER_FAILURE };
            attempt.send_at = change.now + wait;
            if let Some(event) = note(attempt, reply, |kind| Event::new(kind, order)) {
                let event = event.with("purpose", purpose.as_str());
                change.record(event.with("transaction", signed.id().to_string())).await?;
                change.touch(order);
            }
            store::outbox::save(&mut change.tx, provisioning, *purpose).await?;
        }
        change.commit().await?;
    }
    Ok(())
}

/// Notes the nodes' reply on the attempt. Only a reply that differs from the last makes an entry.
fn note(
    attempt: &mut Attempt,
    reply: Result<(), BroadcastError>,
    event: impl FnOnce(&'static str) -> Event,
) -> Option<Event> {
    match reply {
        Ok(()) => {
            let is_news = !std::mem::replace(&mut attempt.is_accepted, true);
            is_news.then(|| event("join.transaction.accepted"))
        }
        Err(error) => {
            attempt.was_refused |= error.is_verdict();
            let cause = error.to_string();
            let is_news = attempt.last_failure.replace(cause.clone()).as_ref() != Some(&cause);
            is_news.then(|| {
                let refused = event("join.transaction.not_accepted");
                refused.with("cause", cause).with("class", error.class().to_string())
            })
        }
    }
}
