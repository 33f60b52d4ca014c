//! Spends a held payment, or sends it back. An operator and a buyer both end here, after their own
//! checks of what they may do.

use gangway_core::ledger::Event;
use gangway_graphene::{Asset, Network};
use gangway_pay::RefundError;

use super::change::Change;
use super::payments;
use super::reservations::{self, Room, Shortage};
use super::terms::Terms;
use crate::domain::{
    Amount, ChainTxKey, Disposition, Hold, Order, OrderDetails, Payment, Provisions, Purpose,
    Quote, Refund, Withdrawal,
};
use crate::store::{self, Result};

/// Whether `order` may have its name, which it may have stopped holding. It may not if an unpaid
/// order of someone else has been promised that name. A newer order of the same buyer is withdrawn,
/// so that it stops asking for money.
pub(crate) async fn claim_name(change: &mut Change<'_>, order: &Order) -> Result<bool> {
    if order.is_gift() {
        return Ok(true);
    }
    let now = change.now;
    let mut others = store::details_by_name(&mut change.tx, &order.username, now).await?;
    others.retain(|it| {
        it.order.reference != order.reference && it.outbox.is_none() && it.hold(now).is_some()
    });
    let gives_way = |it: &OrderDetails| {
        it.order.keys.owner == order.keys.owner && it.hold(now) != Some(Hold::Paid)
    };
    if !others.iter().all(gives_way) {
        return Ok(false);
    }
    for other in others {
        reservations::withdraw(change, other.order.reference, Withdrawal::Replaced).await?;
    }
    Ok(true)
}

/// Makes room in the funds and the daily cap for an account of `worth` that held `payments` buy, as
/// a new quote would. BLURT that they brought to the provisioning account counts toward it.
pub(crate) async fn make_room(
    change: &mut Change<'_>,
    details: &OrderDetails,
    payments: &[Payment],
    worth: Asset,
    terms: Terms,
) -> Result<Result<(), Shortage>> {
    let Some(first) = payments.first() else { return Ok(Ok(())) };
    let join = change.join;
    let mut room = Room::read(join, &mut change.tx, terms, Some(details.order.reference)).await?;
    room.add_own(payments, &join.settings.provisioner);
    let mut need = room.need(first.rail(), worth, &details.obligations);
    // They were counted against the cap when they first settled the order.
    if payments.iter().all(|it| it.is_counted) {
        need.of_daily_cap = 0;
    }
    room.make(change, need).await
}

/// Settles the order of `named` with the held `payments`, which are worth `worth` and keep the
/// markup of `quote`. The ledger says that it was done `by` that person.
///
/// # Errors
///
/// As [`payments::consume`]. A payment that has no order changes nothing.
pub(crate) async fn spend(
    change: &mut Change<'_>,
    named: &Payment,
    mut payments: Vec<Payment>,
    (quote, worth): (Option<Quote>, Asset),
    by: &str,
) -> Result<()> {
    let Some(order) = named.order else { return Ok(()) };
    let total = Amount { units: Payment::total_units(&payments), ..named.amount };
    let describe = |it: Event| it.with("amount", total.to_string()).with("by", by);
    change.journal_payment(&named.id, Some(order), "join.payment.accepted", describe).await?;
    if let Some(quote) = quote {
        quote.book_markup(&mut payments, worth);
    }
    change.wake(Network::Blurt);
    payments::consume(change, order, named.rail(), payments, worth).await
}

/// Queues the transfer that refunds a payment of BLURT, or returns how much the funds are short.
/// One that went to a separate collector is refunded from the provisioning account, which must keep
/// enough for the open orders.
pub(crate) async fn queue_transfer(
    change: &mut Change<'_>,
    payment: &Payment,
    terms: Terms,
) -> Result<Result<(), Asset>> {
    let advance = payment.amount.units - payment.blurt_in(&change.join.settings.provisioner);
    let needed = Provisions { count: 1, worth: advance }.cost(&terms.fees);
    let available = change.join.available(&mut change.tx, terms).await?;
    if advance > 0 && available < needed {
        return Ok(Err(Asset::blurt(needed.saturating_sub(available))));
    }
    let tx_key =
        ChainTxKey { purpose: Purpose::Refund, subject: payment.id.clone(), order: payment.order };
    store::outbox::open(&mut change.tx, &tx_key).await?;
    change.wake(Network::Blurt);
    Ok(Ok(()))
}

/// Asks the provider that took `payment` to send back `amount`, or else all that is left of it.
/// Returns the provider's reason if it cannot.
pub(crate) async fn ask_provider(
    change: &mut Change<'_>,
    payment: &Payment,
    amount: Option<Amount>,
) -> Result<Result<(), RefundError>> {
    let Some(id) = payment.id_in_pay() else { return Ok(Err(RefundError::Unknown)) };
    match change.join.pay.refund(&mut change.tx, id, amount.and_then(Amount::money)).await {
        Err(RefundError::Db(error)) => Err(error),
        asked => Ok(asked.map(drop)),
    }
}

/// Marks a held `payment` as refunded, so that nothing else can use it. The ledger gets an entry of
/// `kind`, which says that it was done `by` that person.
pub(crate) async fn record_refund(
    change: &mut Change<'_>,
    mut payment: Payment,
    refund: &Refund,
    kind: &'static str,
    by: &str,
) -> Result<()> {
    payment.disposition = Disposition::Refunded;
    payments::save_returned(change, &payment).await?;
    store::refunds::put(&mut change.tx, &payment.id, refund, change.now).await?;
    let describe = |event: Event| {
        let mut event = event.with("amount", refund.amount.to_string()).with("by", by);
        if refund.fee > 0 {
            event = event.with("fee", Amount { units: refund.fee, ..refund.amount }.to_string());
        }
        match (&refund.destination, &refund.transaction_id) {
            (Some(destination), _) => event.personal("to", destination),
            (_, Some(transaction)) => event.with("transaction", &**transaction),
            _ => event,
        }
    };
    change.journal_payment(&payment.id, payment.order, kind, describe).await
}
