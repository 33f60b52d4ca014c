//! Records and consumes payments. Every rail uses these functions, whether the engine, a provider
//! or an operator is acting.
//!
//! Memos stay out of the log and the ledger, since people paste keys there.

use gangway_core::ledger::Event;
use gangway_graphene::{Asset, Network};

use super::change::Change;
use super::reservations::Room;
use super::{alerts, gifts, remedies, restore};
use crate::domain::settlement::Settlement;
use crate::domain::{
    ChainTxKey, Disposition, Obligation, Order, OrderBefore, OrderState, Outcome, Payment,
    PaymentMatch, Purpose, Rail, Reference, Refund, RefundState, settlement,
};
use crate::store::{self, Result};

/// Records `payment` for `order`, and settles the order or sends it to review if the payment
/// decides it. A payment that is already recorded changes nothing. One that buys nothing is held,
/// and raises an alert unless it is dust or a part payment.
///
/// # Errors
///
/// Only if the database fails. The caller must then drop `change`.
pub(crate) async fn take(
    change: &mut Change<'_>,
    mut payment: Payment,
    order: Option<Reference>,
    is_in_time: impl FnOnce(&Obligation) -> bool,
) -> Result<()> {
    if store::payments::get(&mut change.tx, &payment.id).await?.is_some() {
        return Ok(());
    }
    let order = match order {
        Some(reference) => store::orders::by_reference(&mut change.tx, reference).await?,
        None => None,
    };
    let Some(order) = order else {
        record(change, &payment).await?;
        return adopt_refund(change, &payment.id).await;
    };
    payment.order = Some(order.reference);
    if payment.standing == PaymentMatch::Suspect {
        return record(change, &payment).await;
    }
    let (before, obligation) = before(change, &order, &payment).await?;
    let parts = store::payments::parts(&mut change.tx, order.reference, payment.rail()).await?;
    let is_in_time = obligation.as_ref().is_some_and(is_in_time);
    let mut outcome = settlement::settle_with_parts(before, &parts, &payment, is_in_time);
    if let OrderState::Settled(worth) = outcome.state
        && outcome.standing == PaymentMatch::Completing
        && order.withdrawal.is_some()
        && !is_still_possible(change, &order, (&payment, &parts), worth).await?
    {
        outcome =
            Settlement { standing: PaymentMatch::NoRoom, state: order.state, left_out: vec![] };
    }
    payment.standing = outcome.standing;
    record(change, &payment).await?;
    adopt_refund(change, &payment.id).await?;
    conclude(change, &order, payment.rail(), outcome).await
}

/// Whether an order that was withdrawn can be settled all the same, as `worth`. Its name must not
/// be promised to another. If it has lost its reservation, the funds and the daily cap must cover
/// it as they stand, since it displaces no one.
async fn is_still_possible(
    change: &mut Change<'_>,
    order: &Order,
    (payment, parts): (&Payment, &[Payment]),
    worth: Asset,
) -> Result<bool> {
    let join = change.join;
    let obligations = store::obligations::of_order(&mut change.tx, order.reference).await?;
    if !obligations.iter().any(Obligation::is_reserved) {
        let Some(terms) = join.last_terms() else { return Ok(false) };
        let mut room = Room::read(join, &mut change.tx, terms, None).await?;
        for own in [parts, std::slice::from_ref(payment)] {
            room.add_own(own, &join.settings.provisioner);
        }
        if !room.covers(room.need(payment.rail(), worth, &[])) {
            return Ok(false);
        }
    }
    remedies::claim_name(change, order).await
}

/// The state of `order` before `payment`, and the obligation that the payment was sent for.
pub(crate) async fn before(
    change: &mut Change<'_>,
    order: &Order,
    payment: &Payment,
) -> Result<(OrderBefore, Option<Obligation>)> {
    let obligations = store::obligations::of_order(&mut change.tx, order.reference).await?;
    let obligation = obligations.into_iter().find(|it| {
        it.rail() == payment.rail() && it.collector().map(|it| it.as_str()) == payment.recipient()
    });
    let before = OrderBefore {
        state: order.state,
        quote: obligation.as_ref().map(|it| it.quote),
        leeway: change.join.settings.leeway(payment.rail()),
    };
    Ok((before, obligation))
}

/// Carries out what a payment on `rail` does to `order`. That payment must be stored by now.
pub(crate) async fn conclude(
    change: &mut Change<'_>,
    order: &Order,
    rail: Rail,
    outcome: Settlement,
) -> Result<()> {
    for mut part in outcome.left_out {
        part.standing = if part.is_dust() { PaymentMatch::Dust } else { PaymentMatch::Again };
        store::payments::update(&mut change.tx, &part).await?;
        alert_if_held(change, &part);
    }
    if outcome.state == order.state {
        return Ok(());
    }
    decide(change, order.reference, rail, outcome.state).await
}

async fn record(change: &mut Change<'_>, payment: &Payment) -> Result<()> {
    let Payment { id, amount, standing, order, .. } = payment;
    store::payments::insert(&mut change.tx, payment).await?;
    alert_if_held(change, payment);
    let describe =
        |event: Event| event.with("amount", amount.to_string()).with("standing", standing.as_str());
    // Stray dust is filed under its own id, so that it cannot bury its order's timeline.
    let is_stray_dust =
        payment.is_dust() && !matches!(standing, PaymentMatch::Part | PaymentMatch::Completing);
    order.iter().for_each(|&order| change.touch(order));
    let filed_under = order.filter(|_| !is_stray_dust);
    change.journal_payment(id, filed_under, "join.payment.recorded", describe).await
}

/// Raises an alert for a payment that is held, unless it is dust, may yet buy an account, or sends
/// its order to review, which has an alert of its own.
fn alert_if_held(change: &mut Change<'_>, payment: &Payment) {
    use PaymentMatch::{Completing, Overpaid, Part};
    let Payment { id, amount, standing, order, .. } = payment;
    if !payment.is_dust() && !matches!(standing, Part | Completing | Overpaid) {
        let subject = order.map_or(id.clone(), |order| order.to_string());
        let message = format!("The payment {id} of {amount} is held: {}", standing.as_str());
        change.alert(alerts::PAYMENT_HELD, subject, message);
    }
}

/// Marks a payment as refunded if the chain shows that it was, before a restore.
pub(crate) async fn adopt_refund(change: &mut Change<'_>, id: &str) -> Result<()> {
    let Some(movement) = store::movements::of_chain_tx(&mut change.tx, Purpose::Refund, id).await?
    else {
        return Ok(());
    };
    let Some(mut payment) = store::payments::get(&mut change.tx, id)
        .await?
        .filter(|it| it.disposition != Disposition::Refunded)
    else {
        return Ok(());
    };
    let was = std::mem::replace(&mut payment.disposition, Disposition::Refunded);
    save_returned(change, &payment).await?;
    if let Some(order) = payment.order.filter(|_| was == Disposition::Consumed) {
        restore::review(change, order).await?;
    }
    let transaction = movement.transaction_id.to_string();
    let refund = Refund {
        destination: movement.tx_key.and_then(|(_, _, recipient)| recipient.parse().ok()),
        transaction_id: Some(transaction.clone()),
        ..Refund::of(&payment, RefundState::Done).sending(movement.sent)
    };
    store::refunds::put(&mut change.tx, id, &refund, change.now).await?;
    change
        .journal_payment(id, payment.order, "join.refund.adopted", |it| {
            it.with("transaction", transaction)
        })
        .await
}

/// Stores a payment of which some or all has gone back, or is disputed. If it bought a gift, the
/// gift's code is revoked with it.
pub(crate) async fn save_returned(change: &mut Change<'_>, payment: &Payment) -> Result<()> {
    store::payments::update(&mut change.tx, payment).await?;
    match payment.order.filter(|_| payment.standing == PaymentMatch::Gift) {
        Some(gift) => gifts::revoke(change, gift).await,
        None => Ok(()),
    }
}

/// Holds a payment again whose refund has failed.
pub(crate) async fn undo_refund(change: &mut Change<'_>, id: &str, cause: &str) -> Result<()> {
    let Some(mut payment) = store::payments::get(&mut change.tx, id).await? else { return Ok(()) };
    payment.disposition = Disposition::Held;
    store::payments::update(&mut change.tx, &payment).await?;
    store::refunds::put(&mut change.tx, id, &Refund::of(&payment, RefundState::Failed), change.now)
        .await?;
    change.alert(
        alerts::INCIDENT,
        id,
        format_args!("The refund of {id} failed, so it is held again: {cause}"),
    );
    change
        .journal_payment(id, payment.order, "join.refund.failed", |it| it.with("cause", cause))
        .await
}

/// Closes one obligation that can no longer be paid. A short payment or a wrong asset goes to
/// review only once the last has closed, since the right payment may yet come.
pub(crate) async fn drain(change: &mut Change<'_>, order: Reference, rail: Rail) -> Result<()> {
    if !store::obligations::close(&mut change.tx, order, rail, change.now).await? {
        return Ok(());
    }
    change.journal(order, "join.window.drained", |it| it.with("rail", rail.as_str())).await?;
    if store::obligations::of_order(&mut change.tx, order).await?.iter().any(|it| it.is_open) {
        return Ok(());
    }
    let held = store::payments::held_for(&mut change.tx, order).await?;
    match settlement::review_at_deadline(&held) {
        Some((why, cause)) => decide(change, order, cause.rail(), OrderState::Review(why)).await,
        None => Ok(()),
    }
}

/// Closes the order's payment window, and moves it to `state`, which its payments on `rail`
/// decided. Settling consumes those payments.
async fn decide(
    change: &mut Change<'_>,
    order: Reference,
    rail: Rail,
    state: OrderState,
) -> Result<()> {
    match state {
        OrderState::Open => Ok(()),
        OrderState::Review(review) => {
            close(change, order, rail, state).await?;
            let reason = review.as_str();
            change.alert(
                alerts::PAYMENT_HELD,
                order,
                format_args!("An order needs review: {reason}"),
            );
            change.journal(order, "join.order.in_review", |it| it.with("reason", reason)).await
        }
        OrderState::Settled(worth) => {
            let mut payments = store::payments::held_for(&mut change.tx, order).await?;
            payments.retain(|it| {
                it.rail() == rail
                    && matches!(it.standing, PaymentMatch::Part | PaymentMatch::Completing)
            });
            let obligations = store::obligations::of_order(&mut change.tx, order).await?;
            if let Some(obligation) = obligations.iter().find(|it| it.rail() == rail) {
                obligation.quote.book_markup(&mut payments, worth);
            }
            consume(change, order, rail, payments, worth).await
        }
    }
}

/// Consumes held `payments` for an account that is worth `worth`, and queues the account's
/// creation. After a restore, the account may be one that the chain already shows. A gift gets its
/// invitation instead.
///
/// # Errors
///
/// If the database fails, or the order already has another account that is made or under way.
///
/// # Panics
///
/// If a payment is not held.
pub(crate) async fn consume(
    change: &mut Change<'_>,
    order: Reference,
    rail: Rail,
    payments: Vec<Payment>,
    worth: Asset,
) -> Result<()> {
    let is_funded = store::movements::unclaimed_funding(&mut change.tx, order).await?.is_some();
    let outbox = store::outbox::of_order(&mut change.tx, order).await?;
    let is_provisioned =
        outbox.is_some_and(|(it, _)| !it.outcome.is_some_and(Outcome::is_incident));
    close(change, order, rail, OrderState::Settled(worth)).await?;
    let earlier = store::payments::of_order(&mut change.tx, order).await?;
    for payment in earlier.into_iter().filter(|it| it.is_counted) {
        store::payments::update(&mut change.tx, &Payment { is_counted: false, ..payment }).await?;
    }
    for mut payment in payments {
        assert!(payment.is_held(), "a payment is spent once");
        (payment.disposition, payment.is_counted) = (Disposition::Consumed, true);
        store::payments::update(&mut change.tx, &payment).await?;
    }
    match store::orders::by_reference(&mut change.tx, order).await?.filter(Order::is_gift) {
        Some(gift) => gifts::issue(change, &gift, worth).await?,
        None if is_funded && is_provisioned => {}
        None => queue_account(change, order).await?,
    }
    if rail != Rail::BLURT {
        change.wake(Network::Blurt);
    }
    let describe = |it: Event| it.with("paid", worth.to_string()).with("rail", rail.as_str());
    change.journal(order, "join.order.settled", describe).await?;
    if is_funded { restore::review(change, order).await } else { Ok(()) }
}

/// Settles a sponsored order that has just been stored, and queues its account's creation.
pub(crate) async fn sponsor(change: &mut Change<'_>, order: &Order, worth: Asset) -> Result<()> {
    let (reference, state) = (order.reference, OrderState::Settled(worth));
    store::orders::decide(&mut change.tx, reference, None, state, change.now).await?;
    queue_account(change, reference).await?;
    change.wake(Network::Blurt);
    let sponsor = order.sponsor().map(|it| it.to_string()).unwrap_or_default();
    let describe = |it: Event| it.with("paid", worth.to_string()).with("sponsor", sponsor);
    change.journal(reference, "join.order.sponsored", describe).await
}

async fn queue_account(change: &mut Change<'_>, order: Reference) -> Result<()> {
    for purpose in [Purpose::Provision, Purpose::Referral] {
        store::outbox::open(&mut change.tx, &ChainTxKey::of_order(purpose, order)).await?;
    }
    Ok(())
}

/// Spends again the payments of an order whose account could not be made.
pub(crate) async fn consume_again(
    change: &mut Change<'_>,
    order: &Order,
    worth: Asset,
) -> Result<()> {
    let mut payments = store::payments::held_for(&mut change.tx, order.reference).await?;
    payments.retain(|it| it.is_counted);
    change.wake(Network::Blurt);
    consume(change, order.reference, order.rail.unwrap_or(Rail::BLURT), payments, worth).await
}

async fn close(
    change: &mut Change<'_>,
    order: Reference,
    rail: Rail,
    state: OrderState,
) -> Result<()> {
    let obligations = store::obligations::of_order(&mut change.tx, order).await?;
    for obligation in obligations.iter().filter(|it| it.is_open) {
        store::obligations::close(&mut change.tx, order, obligation.rail(), change.now).await?;
    }
    withdraw_checkouts(change, &obligations).await?;
    store::orders::decide(&mut change.tx, order, Some(rail), state, change.now).await
}

/// Asks the providers to close the checkouts of these obligations, which all belong to one order.
pub(crate) async fn withdraw_checkouts(
    change: &mut Change<'_>,
    obligations: &[Obligation],
) -> Result<()> {
    match obligations.iter().find(|it| it.is_open && it.rail().provider().is_some()) {
        Some(hosted) => change.join.pay.close(&mut change.tx, &hosted.reference.to_string()).await,
        None => Ok(()),
    }
}
