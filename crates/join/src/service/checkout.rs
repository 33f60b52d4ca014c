//! Handles what `pay` reports about cards, PayPal and Lightning, inside the transaction in which
//! `pay` records it.

use std::sync::Arc;

use gangway_core::async_trait;
use gangway_core::db::WriteTx;
use gangway_graphene::Network;
use gangway_pay::{Cashier, Checkout, Fact, Flaw, Notice, Provider, Seller};

use super::change::{Change, Tx};
use super::state::JoinState;
use super::{alerts, payments};
use crate::domain::{Disposition, Payment, PaymentMatch, Rail, Reference, Refund, RefundState};
use crate::store;

struct Hook(Arc<JoinState>);

impl JoinState {
    /// The worker and the webhooks for the providers' rails. Buyers are anonymous, so they get no
    /// mail, and a refund must go through Join's own books.
    pub fn cashier(self: &Arc<Self>) -> Cashier {
        Cashier::new(self.pay.clone(), Hook(self.clone()))
            .without_receipts()
            .refunded_only_at(|checkout| format!("/admin/join/orders/{}", checkout.reference))
    }
}

/// Asks the providers about each payment that could still buy an account, because it may have been
/// refunded since the backup was made. Returns whether all providers answered.
pub(crate) async fn refresh_unspent(join: &Arc<JoinState>) -> store::Result<bool> {
    let (mut tx, mut checkouts) = (join.db.read().await?, Vec::new());
    for order in store::payments::orders_unspent_off_chain(&mut tx).await? {
        checkouts.extend(join.pay.checkouts(&mut tx, &order.to_string()).await?);
    }
    drop(tx);
    for checkout in checkouts.iter().filter(|it| join.settings.pay.has(it.provider)) {
        if let Err(why) = join.cashier().refresh(checkout.id).await {
            let (name, order) = (checkout.provider.name(), &checkout.reference);
            let message = format!(
                "The restored backup waits for {name} to answer about the order {order}: {why:#}"
            );
            join.alerts.raise_about(alerts::INCIDENT, name, message);
            return Ok(false);
        }
    }
    Ok(true)
}

#[async_trait]
impl Seller for Hook {
    async fn record(&self, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()> {
        let order = notice.checkout.reference.parse()?;

        let mut change = Change::new(&self.0, Tx::Lent(tx));
        take_in(&mut change, order, notice.checkout.provider, &notice.fact).await?;
        change.touch(order);
        Ok(change.commit().await?)
    }

    async fn declined(&self, checkout: &Checkout) -> anyhow::Result<()> {
        let mut change = self.0.change(None).await?;
        change.touch(checkout.reference.parse()?);
        Ok(change.commit().await?)
    }

    fn committed(&self, notice: &Notice) {
        if let Ok(order) = notice.checkout.reference.parse() {
            self.0.feed.order_changed(order);
        }
        self.0.chain(Network::Blurt).wake.wake();
    }
}

async fn take_in(
    change: &mut Change<'_>,
    order: Reference,
    provider: Provider,
    fact: &Fact,
) -> store::Result<()> {
    let (rail, id) = (Rail::Provider(provider), |paid| Payment::id_of_checkout(provider, paid));
    match fact {
        Fact::Pending => {
            store::obligations::set_pending(&mut change.tx, order, rail, change.now).await?;
            change
                .journal(order, "join.payment.observed", |it| it.with("rail", rail.as_str()))
                .await
        }
        Fact::Paid(paid) => {
            let mut payment = Payment::of_checkout(provider, paid, change.now);
            // The other flaws concern the amount, which settlement compares with the obligation.
            let is_late = paid.flaw == Some(Flaw::Late);
            if matches!(paid.flaw, Some(Flaw::Mode | Flaw::Reference | Flaw::Unsettled)) {
                payment.standing = PaymentMatch::Suspect;
            }
            payments::take(change, payment, Some(order), |it| it.is_open && !is_late).await?;
            payments::drain(change, order, rail).await
        }
        Fact::Closed => payments::drain(change, order, rail).await,
        Fact::RefundSucceeded(refund) => {
            let id = id(refund.payment);
            let Some(asked) = store::refunds::of_payment(&mut change.tx, &id).await? else {
                return Ok(());
            };
            let (transaction_id, claim_url) =
                (refund.provider_id.clone(), refund.claim_url.clone());
            // A link is no money yet. The bookkeeper ends the refund once it is paid out.
            let (state, kind) = match claim_url {
                Some(_) => (RefundState::Pending, "join.refund.claimable"),
                None => (RefundState::Done, "join.refund.done"),
            };
            let made = Refund { state, transaction_id, claim_url, ..asked };
            store::refunds::put(&mut change.tx, &id, &made, change.now).await?;
            change.journal_payment(&id, Some(order), kind, |it| it).await
        }
        Fact::RefundFailed(refund) => {
            let cause = refund.failure.as_deref().unwrap_or("the provider gave no reason");
            match refund.is_outside {
                true => undo_take_back(change, &id(refund.payment), refund, cause).await,
                false => payments::undo_refund(change, &id(refund.payment), cause).await,
            }
        }
        Fact::RefundedAtProvider(refund) => {
            take_back(change, &id(refund.payment), refund.amount.minor(), true).await
        }
        Fact::Disputed(paid) => take_back(change, &id(paid.id), paid.amount.minor(), false).await,
    }
}

/// Records that a provider refunded `units` of a payment, or that they are disputed. `pay` raises
/// the alert. An account that was already bought is not affected.
async fn take_back(
    change: &mut Change<'_>,
    id: &str,
    units: i64,
    is_refund: bool,
) -> store::Result<()> {
    let Some(mut payment) = store::payments::get(&mut change.tx, id).await? else { return Ok(()) };
    payment.taken_back = payment.taken_back.saturating_add(units).min(payment.amount.units);
    if is_refund && payment.is_held() && payment.taken_back == payment.amount.units {
        payment.disposition = Disposition::Refunded;
        store::refunds::put(
            &mut change.tx,
            id,
            &Refund::of(&payment, RefundState::Done),
            change.now,
        )
        .await?;
    }
    payments::save_returned(change, &payment).await?;
    let kind =
        if is_refund { "join.payment.refunded_at_provider" } else { "join.payment.disputed" };
    let amount = crate::Amount { units, ..payment.amount }.to_string();
    change.journal_payment(id, payment.order, kind, |it| it.with("amount", amount)).await
}

/// Records that a refund which was made at the provider has failed, so that its amount is ours
/// again. A payment that counted as refunded for it alone is held again.
async fn undo_take_back(
    change: &mut Change<'_>,
    id: &str,
    failed: &gangway_pay::Refund,
    cause: &str,
) -> store::Result<()> {
    let Some(mut payment) = store::payments::get(&mut change.tx, id).await? else { return Ok(()) };
    payment.taken_back = (payment.taken_back - failed.amount.minor()).max(0);
    store::payments::update(&mut change.tx, &payment).await?;
    let refunds = change.join.pay.refunds(&mut change.tx, failed.payment).await?;
    let has_own_refund =
        refunds.iter().any(|it| !it.is_outside && it.state != gangway_pay::RefundState::Failed);
    if payment.disposition == Disposition::Refunded && !has_own_refund {
        payments::undo_refund(change, id, cause).await?;
    }
    Ok(())
}
