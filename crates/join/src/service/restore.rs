//! Reconciles a restored backup with the accounts and refunds that were paid for after it was made.
//!
//! A refund's memo names its payment, so it is recorded at once. A funding's memo names only its
//! order, so an operator must say which payment bought it. Until then, no payment that may be that
//! one can be refunded or reused. The memos of a sponsored order and of a reward name the budget
//! that paid, so those are recorded at once too.

use gangway_chain::{Action, BlockTransaction};
use gangway_core::db::ReadTx;
use gangway_graphene::{Asset, Authority, Operation};

use super::change::Change;
use super::{alerts, gifts, payments, rewards};
use crate::domain::{
    Attribution, Budget, ChainTx, ChainTxKey, Intent, Keys, Movement, Order, OrderState, Outcome,
    PaymentMatch, Purpose, Rail, Reference, Reward, Sponsor, Token, operations,
};
use crate::store::{self, Result};

pub(crate) const CATCHING_UP: &str =
    "the database is a restored backup, and nothing is signed until the scan has caught up";

/// Call it when `rail` is read for the first time. If the database is a backup from before that, it
/// has no block to continue from, so the operator is alerted.
pub(crate) async fn warn_of_unread(change: &mut Change<'_>, rail: Rail) -> Result<()> {
    if store::scans::is_catching_up(&mut change.tx).await? {
        let message = format!(
            "The backup is from before {rail} was first read. Find the payments since with `gangway orders scan`"
        );
        change.alert(alerts::INCIDENT, rail, message);
    }
    Ok(())
}

/// Handles a transfer of ours that the scan has just recorded, in case the database does not know
/// of it.
pub(crate) async fn recognize(
    change: &mut Change<'_>,
    movement: &Movement,
    transaction: &BlockTransaction,
) -> Result<()> {
    let Some((purpose, subject, recipient)) = &movement.tx_key else { return Ok(()) };
    let mut transfers = transaction.actions.iter().filter_map(|action| match action {
        Action::Transfer(transfer) => Some(transfer),
        _ => None,
    });
    if *purpose == Purpose::Refund {
        return payments::adopt_refund(change, subject).await;
    }
    if *purpose == Purpose::Reward {
        let Some(paid) = transfers.find_map(Reward::behind) else { return Ok(()) };
        return rewards::adopt(change, paid, movement).await;
    }
    let Ok(reference) = subject.parse() else { return Ok(()) };
    if store::movements::unclaimed_funding(&mut change.tx, reference).await?.is_none() {
        return review(change, reference).await;
    }
    if store::orders::by_reference(&mut change.tx, reference).await?.is_none()
        && let Some(order) = order_behind(reference, movement, transaction)
    {
        if let Some(sponsor) = transfers.find_map(|it| operations::sponsor_in(it.memo.as_str()?)) {
            return adopt_sponsored(change, order, sponsor, movement).await;
        }
        recover(change, &order).await?;
    }
    report_unclaimed(change, reference, recipient).await
}

/// Records an account that `sponsor` paid for, so that it counts against that budget.
async fn adopt_sponsored(
    change: &mut Change<'_>,
    order: Order,
    sponsor: Sponsor,
    movement: &Movement,
) -> Result<()> {
    let order = Order { intent: Intent::Sponsored(Budget { sponsor, ceiling: 0 }), ..order };
    recover(change, &order).await?;
    payments::sponsor(change, &order, Asset::blurt(movement.sent + movement.creation_fee)).await?;
    // Any referral was the lost process's to send.
    let referral = ChainTx { outcome: Some(Outcome::NotRequired), ..ChainTx::default() };
    let mut provision = ChainTx::default();
    provision.confirm(movement.inclusion());
    for (purpose, row) in [(Purpose::Provision, provision), (Purpose::Referral, referral)] {
        let tx_key = ChainTxKey::of_order(purpose, order.reference);
        store::outbox::save(&mut change.tx, &tx_key, &row).await?;
    }

    let Sponsor::Gift(gift) = sponsor else { return Ok(()) };
    if store::orders::by_reference(&mut change.tx, gift).await?.is_none() {
        let username = order.attribution.referrer.clone();
        let (intent, keys) = (Intent::Gift, Keys::NONE);
        recover(change, &Order { reference: gift, intent, username, keys, ..order.clone() })
            .await?;
    }
    gifts::spend(change, gift).await?;
    match store::sponsored::unclaimed_gift(&mut change.tx, gift).await? {
        Some(_) => report_unclaimed(change, gift, order.username.as_str()).await,
        None => Ok(()),
    }
}

/// Asks an operator which payment of the order bought the account of `recipient`.
async fn report_unclaimed(
    change: &mut Change<'_>,
    reference: Reference,
    recipient: &str,
) -> Result<()> {
    store::payments::restore(&mut change.tx, reference).await?;
    store::restores::note_order(&mut change.tx, reference).await?;
    let message = format!(
        "The chain shows {recipient} funded for the order {reference}, and this database does not"
    );
    change.alert(alerts::INCIDENT, reference, message);
    Ok(())
}

/// Holds an order's payments again if the chain shows that its account was bought with others: it
/// cost something else, or one of them was refunded. Its funding is then unclaimed.
pub(crate) async fn review(change: &mut Change<'_>, reference: Reference) -> Result<()> {
    let tx = &mut change.tx;
    let subject = reference.to_string();
    let Some(funding) = store::movements::of_chain_tx(tx, Purpose::Provision, &subject).await?
    else {
        return Ok(());
    };
    let cost = Asset::blurt(funding.sent + funding.creation_fee);
    let state = store::orders::by_reference(tx, reference).await?.map(|it| it.state);
    if state == Some(OrderState::Settled(cost))
        && !store::movements::has_refund_for(tx, reference).await?
    {
        return Ok(());
    }
    store::payments::restore(tx, reference).await?;
    store::restores::note_order(tx, reference).await?;
    let message =
        format!("The chain shows the order {reference} paid otherwise than this database does");
    change.alert(alerts::INCIDENT, reference, message);
    change.journal(reference, "join.payment.held_again", |it| it).await
}

/// An order whose unrecorded account may have been bought with a payment for `order`. A payment
/// that is for none may have been attached to any.
pub(crate) async fn possible_buyer(
    tx: &mut ReadTx,
    order: Option<Reference>,
) -> Result<Option<Reference>> {
    match order {
        Some(order) => Ok(store::movements::unclaimed_funding(tx, order).await?.map(|_| order)),
        None => store::movements::first_unclaimed_order(tx).await,
    }
}

/// Rebuilds as much of an order as its account's creation shows. The order can no longer be paid.
fn order_behind(
    reference: Reference,
    movement: &Movement,
    transaction: &BlockTransaction,
) -> Option<Order> {
    let Operation::AccountCreate(create) =
        transaction.signed.as_ref()?.transaction.operations.first()?
    else {
        return None;
    };
    let key = |authority: &Authority| authority.key_auths.keys().next().copied();
    let keys = [key(&create.owner)?, key(&create.active)?, key(&create.posting)?, create.memo_key];
    let time = movement.time.timestamp();
    let username = create.new_account_name.to_string().parse().ok()?;
    let attribution =
        Attribution { referrer: create.creator.to_string().parse().ok()?, campaign: None };
    let order =
        Order::new(reference, Intent::Account, (&username, Keys::new(keys)?), attribution, time);
    Some(Order { expires_at: time, readable_until: time, ..order })
}

/// Stores `order`, and gives it the transfers that named it before it was known.
async fn recover(change: &mut Change<'_>, order: &Order) -> Result<()> {
    store::orders::insert(&mut change.tx, order, &Token::generate(&change.join.random)).await?;
    change.journal(order.reference, "join.order.recovered", |it| it).await?;
    for mut payment in store::payments::unmatched(&mut change.tx).await? {
        if Reference::from_memo(&payment.memo().to_vec().into()) == Some(order.reference) {
            (payment.order, payment.standing) = (Some(order.reference), PaymentMatch::Uninvited);
            store::payments::update(&mut change.tx, &payment).await?;
        }
    }
    Ok(())
}
