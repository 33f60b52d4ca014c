//! Join's queries, each as one named function. They make no decisions.

pub(crate) mod balances;
pub(crate) mod books;
pub(crate) mod checkpoints;
pub(crate) mod clients;
pub(crate) mod counts;
pub(crate) mod delegations;
pub(crate) mod funds;
pub(crate) mod gaps;
pub(crate) mod invitations;
pub(crate) mod listing;
pub(crate) mod movements;
pub(crate) mod obligations;
pub(crate) mod orders;
pub(crate) mod outbox;
pub(crate) mod pause;
pub(crate) mod payments;
pub(crate) mod refunds;
pub(crate) mod requests;
pub(crate) mod restores;
pub(crate) mod rewards;
pub(crate) mod scans;
pub(crate) mod sightings;
pub(crate) mod sponsored;
pub(crate) mod transfers;
pub(crate) mod unmatched;

use gangway_core::db::{DbError, Migrations, ReadTx};
use gangway_graphene::AccountName;
use gangway_pay::{Checkout, Decline};
use jiff::Timestamp;

use crate::domain::{
    Disposition, GiftView, Order, OrderDetails, OrderState, Payment, Rail, Receipts, Reference,
};

/// Join's tables.
pub const MIGRATIONS: Migrations = Migrations::new(
    "join",
    &[
        include_str!("../migrations/001_orders.sql"),
        include_str!("../migrations/002_console.sql"),
        include_str!("../migrations/003_clients.sql"),
        include_str!("../migrations/004_reservations.sql"),
        include_str!("../migrations/005_outflows.sql"),
        include_str!("../migrations/006_markups_and_prices.sql"),
        include_str!("../migrations/007_no_outflows.sql"),
        include_str!("../migrations/008_buyers.sql"),
        include_str!("../migrations/009_returning_buyers.sql"),
        include_str!("../migrations/010_operators.sql"),
        include_str!("../migrations/011_sponsors.sql"),
        include_str!("../migrations/012_delegations.sql"),
        include_str!("../migrations/013_held_totals.sql"),
    ],
);

pub(crate) type Result<T, E = DbError> = std::result::Result<T, E>;

/// Newest first.
pub(crate) async fn details_by_name(
    tx: &mut ReadTx,
    name: &AccountName,
    now: Timestamp,
) -> Result<Vec<OrderDetails>> {
    let mut all_details = Vec::new();
    for order in orders::by_username(tx, name, now).await? {
        all_details.push(details(tx, order).await?);
    }
    Ok(all_details)
}

/// How many of the transfers that cannot pay are read with an order. Those that are listed come
/// first.
const UNUSABLE_READ: u32 = 20;

pub(crate) async fn details(tx: &mut ReadTx, order: Order) -> Result<OrderDetails> {
    let reference = order.reference;
    let obligations = obligations::of_order(tx, reference).await?;
    let sighting = sightings::of_order(tx, reference).await?;
    let payments = payments::of_order(tx, reference).await?;
    let mut refunds = Vec::new();
    for payment in payments.iter().filter(|it| it.disposition == Disposition::Refunded) {
        refunds.extend(refunds::of_payment(tx, &payment.id).await?);
    }
    let mut unusable = transfers::of_order(tx, reference, UNUSABLE_READ).await?;
    unusable.retain(|it| !it.amount.is_dust());
    let mut gift = None;
    if order.is_gift() && order.is_settled() {
        let is_held = payments.iter().any(Payment::is_unused_gift);
        gift = Some(GiftView::of(sponsored::redeemer(tx, reference).await?, is_held));
    }
    let mut details = OrderDetails {
        gift,
        payments,
        unusable,
        refunds,
        decline: None,
        obligations,
        receipts: Receipts::default(),
        sighting,
        outbox: match order.state {
            OrderState::Settled(_) => outbox::of_order(tx, reference).await?,
            _ => None,
        },
        order,
    };
    update_for_shown_rail(tx, &mut details).await?;
    Ok(details)
}

/// Sets the parts of `details` that depend on the rail that is shown. After a change of rail, this
/// saves reading the whole order again.
pub(crate) async fn update_for_shown_rail(
    tx: &mut ReadTx,
    details: &mut OrderDetails,
) -> Result<()> {
    details.receipts = Receipts::of(&details.payments, details.shown());
    details.decline = decline(tx, details.order.reference, details.shown_rail()).await?;
    Ok(())
}

/// The name under which `pay` stores our checkouts.
pub(crate) const SELLER: &str = "join";

/// Why the order's last payment on `rail` was refused, while its buyer can still try again.
async fn decline(tx: &mut ReadTx, order: Reference, rail: Option<Rail>) -> Result<Option<Decline>> {
    // The other providers show a refusal on their own pages.
    if rail != Some(Rail::PAYPAL) {
        return Ok(None);
    }
    let checkouts = Checkout::of(tx, SELLER, &order.to_string()).await?;
    Ok(checkouts.into_iter().find_map(|checkout| checkout.decline))
}
