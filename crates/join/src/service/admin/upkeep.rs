//! The actions that move no money: pausing the sales, and taking things off an operator's lists.

use gangway_core::ledger::Event;

use super::{Admin, Result, parse, refuse};
use crate::domain::Reference;
use crate::store;
use crate::store::pause::Pause;

/// The ledger's subject for what concerns the whole service.
const SERVICE: &str = "join";

/// Dust is dismissed in transactions of this many transfers, so that no purchase waits long.
const DUST_PER_TRANSACTION: u32 = 1_000;

impl Admin {
    /// Stops every instance from giving new quotes. Those that were given are still honoured.
    /// Returns whether the sales were running.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if `reason` is too long.
    pub async fn pause(&self, reason: &str) -> Result<bool> {
        let reason = parse::reason(reason)?;
        let mut change = self.join.change(None).await?;
        let pause = Pause { since: change.now, reason };
        let was_running = store::pause::begin(&mut change.tx, &pause).await?;
        if was_running {
            change.record(self.event("join.sales.paused").with("note", pause.reason)).await?;
        }
        change.commit().await?;
        Ok(was_running)
    }

    /// Ends a pause, and returns whether there was one.
    pub async fn resume(&self) -> Result<bool> {
        let mut change = self.join.change(None).await?;
        let was_paused = store::pause::end(&mut change.tx).await?;
        if was_paused {
            change.record(self.event("join.sales.resumed")).await?;
        }
        change.commit().await?;
        Ok(was_paused)
    }

    /// Takes a payment or a transfer that cannot pay off the lists. It stays in the books, and can
    /// still be found and refunded.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if it is on no list, or if it is a
    /// buyer's money that waits for a decision.
    pub async fn dismiss(&self, id: &str) -> Result<()> {
        let mut change = self.join.change(None).await?;
        let id = parse::payment_id(id).unwrap_or_default();
        let payment = store::payments::get(&mut change.tx, &id).await?;
        let was_listed = match &payment {
            Some(payment) => {
                let refund = store::refunds::of_payment(&mut change.tx, &id).await?;
                if !payment.can_be_dismissed(refund.as_ref()) {
                    refuse!(
                        "Only dust, a transfer that names no order, or a refund that waits to be claimed can be dismissed."
                    );
                }
                store::listing::dismiss(&mut change.tx, &id, change.now).await?
            }
            None => store::transfers::dismiss(&mut change.tx, &id).await?,
        };
        if !was_listed {
            refuse!("Nothing of that name is listed.");
        }
        let (order, by) = (payment.and_then(|it| it.order), &*self.operator);
        change
            .journal_payment(&id, order, "join.payment.dismissed", |it| it.with("by", by))
            .await?;
        Ok(change.commit().await?)
    }

    /// Dismisses all the dust that is held, and returns how many transfers that was.
    pub async fn dismiss_dust(&self) -> Result<u64> {
        let mut total = 0;
        loop {
            let mut change = self.join.change(None).await?;
            let count =
                store::listing::dismiss_dust(&mut change.tx, DUST_PER_TRANSACTION, change.now)
                    .await?;
            if count > 0 {
                change.record(self.event("join.dust.dismissed").with("count", count)).await?;
            }
            change.commit().await?;
            total += count;
            if count < DUST_PER_TRANSACTION.into() {
                return Ok(total);
            }
        }
    }

    /// Records that the buyer's request on `order` has been dealt with.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if the order has no open request.
    pub async fn close_request(&self, order: Reference) -> Result<()> {
        let mut change = self.join.change(None).await?;
        if !store::requests::close(&mut change.tx, order, change.now).await? {
            refuse!("The order has no open request.");
        }
        change.journal(order, "join.request.closed", |it| it.with("by", &*self.operator)).await?;
        Ok(change.commit().await?)
    }

    pub(super) fn event(&self, kind: &'static str) -> Event {
        Event::new(kind, SERVICE).with("by", &*self.operator)
    }
}
