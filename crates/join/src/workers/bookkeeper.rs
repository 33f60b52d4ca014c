//! The worker that keeps the operator's records true: it confirms the refunds that end outside
//! Join, dates old payments, totals the unmatched ones, and raises an alert when the books differ
//! from the chain. With none of that to do, it asks no node and no provider.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_pay::Provider;
use jiff::Timestamp;

use crate::domain::{Payment, Refund, RefundState};
use crate::service::admin::books;
use crate::service::state::JoinState;
use crate::service::{alerts, by_hand, dating};
use crate::store;
use crate::store::refunds::Unconfirmed;

const INTERVAL: Duration = Duration::from_secs(3);
const SLOWEST_REFUND_CHECK: Duration = Duration::from_hours(1);
/// How long old payments are left alone after none of them could be dated.
const DATING_RETRY: Duration = Duration::from_mins(1);
/// How often a difference is looked at again, so that its all-clear comes soon after it is booked.
const DIFFERENCE_RECHECK: Duration = Duration::from_secs(15);
/// Few enough that no order waits long for the write.
const PAYMENTS_TOTALLED_AT_ONCE: u32 = 1_000;

pub struct Bookkeeper {
    join: Arc<JoinState>,
    /// When each unconfirmed refund is next checked, by its payment's id.
    refunds_due: BTreeMap<String, Timestamp>,
    dating_due: Timestamp,
    books_due: Timestamp,
}

impl Bookkeeper {
    /// The lease that its steps need.
    pub const LEASE: &str = "join.bookkeeper";

    pub fn new(join: &Arc<JoinState>) -> Self {
        let (dating_due, books_due) = (Timestamp::MIN, Timestamp::MIN);
        Self { join: join.clone(), refunds_due: BTreeMap::new(), dating_due, books_due }
    }

    /// Checks each refund that is due. The older a refund is, the less often it is checked.
    async fn confirm_refunds(&mut self, fence: &Fence) -> store::Result<()> {
        let (join, earlier) = (&*self.join, std::mem::take(&mut self.refunds_due));
        let unconfirmed = store::refunds::unconfirmed(&mut join.db.read().await?).await?;
        for Unconfirmed { payment, requested_at } in unconfirmed {
            let (id, now) = (payment.id.clone(), join.clock.now());
            if let Some(&due) = earlier.get(&id).filter(|&&due| now < due) {
                self.refunds_due.insert(id, due);
                continue;
            }
            let checked = match payment.rail().provider() {
                Some(provider) => confirm_claim(join, fence, provider, payment).await,
                None => confirm_transfer(join, fence, payment).await,
            };
            if let Err(cause) = checked {
                tracing::warn!(payment = id, %cause, "A refund could not be checked, and will be again");
            }
            let wait = now.duration_since(requested_at).unsigned_abs() / 10;
            self.refunds_due.insert(id, now + wait.min(SLOWEST_REFUND_CHECK));
        }
        Ok(())
    }

    async fn watch_books(&mut self) -> store::Result<()> {
        let JoinState { db, clock, alerts, settings, .. } = &*self.join;
        let differences = books::differences(&mut db.read().await?).await?;
        match differences.first() {
            Some(difference) => alerts.raise(alerts::BOOKS_DIFFER, difference),
            None => alerts.clear(alerts::BOOKS_DIFFER, "the books agree with the chain again"),
        }
        let wait =
            if differences.is_empty() { settings.check_interval } else { DIFFERENCE_RECHECK };
        self.books_due = clock.after(wait);
        Ok(())
    }
}

/// Returns whether there was anything to total.
async fn total_unmatched(join: &JoinState, fence: &Fence) -> store::Result<bool> {
    if !store::unmatched::is_behind(&mut join.db.read().await?).await? {
        return Ok(false);
    }
    let mut change = join.change(Some(fence)).await?;
    store::unmatched::catch_up(&mut change.tx, PAYMENTS_TOTALLED_AT_ONCE).await?;
    change.commit().await.map(|()| true)
}

/// Ends a Lightning refund once BTCPay has paid it out.
async fn confirm_claim(
    join: &JoinState,
    fence: &Fence,
    provider: Provider,
    payment: Payment,
) -> anyhow::Result<()> {
    let Some(id) = payment.id_in_pay() else { return Ok(()) };
    let made = join.pay.refunds(&mut join.db.read().await?, id).await?;
    let Some(made) = made.iter().rfind(|it| it.claim_url.is_some()) else { return Ok(()) };
    if !join.pay.is_paid_out(provider, made).await? {
        return Ok(());
    }
    let mut change = join.change(Some(fence)).await?;
    let refund = store::refunds::of_payment(&mut change.tx, &payment.id).await?;
    if let Some(refund) = refund.filter(|it| it.state == RefundState::Pending) {
        let done = Refund { state: RefundState::Done, claim_url: None, ..refund };
        store::refunds::put(&mut change.tx, &payment.id, &done, change.now).await?;
        change.journal_payment(&payment.id, payment.order, "join.refund.done", |it| it).await?;
    }
    Ok(change.commit().await?)
}

/// Ends a refund by hand once the transaction that the operator named is final.
async fn confirm_transfer(join: &JoinState, fence: &Fence, payment: Payment) -> anyhow::Result<()> {
    let refund = store::refunds::of_payment(&mut join.db.read().await?, &payment.id).await?;
    let id = refund.and_then(|it| it.transaction_id?.parse().ok());
    let Some((chain, id)) = join.chain_of(payment.rail()).zip(id) else { return Ok(()) };
    let Some(found) = by_hand::find(join, chain, id).await?.filter(|it| it.is_final) else {
        return Ok(());
    };
    let mut change = join.change(Some(fence)).await?;
    if by_hand::is_unsettled(&mut change.tx, &payment).await?
        && let Ok(sent) = by_hand::check(&mut change.tx, &payment, &found.transfers).await?
    {
        by_hand::confirm(&mut change, payment, sent).await?;
    }
    Ok(change.commit().await?)
}

#[async_trait]
impl LeasedWorker for Bookkeeper {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        self.confirm_refunds(fence).await?;
        let now = self.join.clock.now();
        if now >= self.books_due {
            self.watch_books().await?;
        }
        if now >= self.dating_due {
            if dating::advance(&self.join, Some(fence)).await? {
                return Ok(Duration::ZERO);
            }
            self.dating_due = now + DATING_RETRY;
        }
        Ok(if total_unmatched(&self.join, fence).await? { Duration::ZERO } else { INTERVAL })
    }
}
