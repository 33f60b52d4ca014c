//! What the chain knows and a restored backup does not: the accounts and refunds paid for since.
//!
//! A refund names its payment, and is adopted at once. A funding names only its order, so a person
//! says which payment bought it. Until then no payment that may be the one can leave.

use gangway_chain::BlockTransaction;
use gangway_core::db::ReadTx;
use gangway_graphene::{Authority, Operation};

use crate::context::Change;
use crate::movement::Movement;
use crate::order::{Order, OrderState};
use crate::outbox::Purpose;
use crate::settlement::Standing;
use crate::store::{self, Result};
use crate::{Attribution, Keys, Reference, Token, alerts, till};

/// Deals with a transfer of ours if no row of the outbox awaits it.
pub(crate) async fn recognize(
    change: &mut Change<'_>,
    movement: &Movement,
    transaction: &BlockTransaction,
) -> Result<()> {
    let Some((purpose, subject, recipient)) = &movement.errand else { return Ok(()) };
    if *purpose == Purpose::Refund {
        return till::adopt_refund(change, subject).await;
    }
    let Ok(reference) = subject.parse() else { return Ok(()) };
    if store::movements::unclaimed_funding(&mut change.tx, reference).await?.is_none() {
        return Ok(());
    }
    if store::orders::by_reference(&mut change.tx, reference).await?.is_none()
        && let Some(order) = order_behind(reference, movement, transaction)
    {
        recover(change, &order).await?;
    }
    let message = format!(
        "The chain shows {recipient} funded for the order {reference}, and this database does not"
    );
    change.alert(alerts::INCIDENT, reference, message);
    Ok(())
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

/// As much of the order as its account's creation tells. It can no longer be paid.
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
    Some(Order {
        reference,
        username: create.new_account_name.to_string().parse().ok()?,
        keys: Keys::new(keys)?,
        attribution: Attribution {
            referrer: create.creator.to_string().parse().ok()?,
            campaign: None,
        },
        created_at: time,
        expires_at: time,
        readable_until: time,
        rail: None,
        is_renamed: false,
        state: OrderState::Open,
    })
}

/// Stores `order`, and gives it the transfers that named it before it was known.
async fn recover(change: &mut Change<'_>, order: &Order) -> Result<()> {
    store::orders::insert(&mut change.tx, order, &Token::generate(&change.context.random)).await?;
    change.journal(order.reference, "join.order.recovered", |it| it).await?;
    for mut payment in store::payments::unmatched(&mut change.tx).await? {
        if Reference::from_memo(&payment.memo.clone().into()) == Some(order.reference) {
            (payment.order, payment.standing) = (Some(order.reference), Standing::Uninvited);
            store::payments::update(&mut change.tx, &payment).await?;
        }
    }
    Ok(())
}
