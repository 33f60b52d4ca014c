//! PayPal's objects, with the fields that matter to a seller.

use serde_json::{Value, json};

use crate::world::{Checkout, Refund, Stage, World};

fn money(checkout: &Checkout, amount: i64) -> Value {
    json!({"currency_code": checkout.currency, "value": checkout.show(amount)})
}

fn custom_id(checkout: &Checkout) -> &Value {
    &checkout.request["purchase_units"][0]["custom_id"]
}

pub(super) fn order(world: &World, checkout: &Checkout) -> Value {
    let mut unit = checkout.request["purchase_units"][0].clone();
    let status = match checkout.stage {
        Stage::Open => "PAYER_ACTION_REQUIRED",
        Stage::Approved => "APPROVED",
        _ => "COMPLETED",
    };
    if status == "COMPLETED" {
        let refunds: Value =
            checkout.refunds.iter().map(|it| refund(world, checkout, it)).collect();
        unit["payments"] = json!({"captures": [capture(checkout)], "refunds": refunds});
    }
    json!({
        "id": checkout.id,
        "intent": "CAPTURE",
        "status": status,
        "purchase_units": [unit],
        "links": [
            {"rel": "self", "href": format!("{}/v2/checkout/orders/{}", world.url, checkout.id)},
            {"rel": "payer-action", "href": world.page_of(checkout)},
        ],
    })
}

pub(super) fn capture(checkout: &Checkout) -> Value {
    let status = match (checkout.stage, checkout.refunded()) {
        (Stage::Pending, _) => "PENDING",
        (Stage::Failed, _) => "DECLINED",
        (_, 0) => "COMPLETED",
        (_, refunded) if refunded < checkout.received => "PARTIALLY_REFUNDED",
        _ => "REFUNDED",
    };
    json!({
        "id": checkout.payment_id,
        "status": status,
        "amount": money(checkout, checkout.received),
        "custom_id": custom_id(checkout),
        "create_time": checkout.paid_at,
    })
}

/// In an event, a capture also names its order.
pub(super) fn capture_in_event(checkout: &Checkout) -> Value {
    let mut capture = capture(checkout);
    capture["supplementary_data"] = json!({"related_ids": {"order_id": checkout.id}});
    capture
}

pub(super) fn refund(world: &World, checkout: &Checkout, refund: &Refund) -> Value {
    let status = match refund.stage {
        Stage::Paid => "COMPLETED",
        Stage::Failed => "FAILED",
        _ => "PENDING",
    };
    let capture = format!("{}/v2/payments/captures/{}", world.url, checkout.payment_id);
    json!({
        "id": refund.id,
        "status": status,
        "amount": money(checkout, refund.amount),
        "custom_id": refund.label,
        "create_time": refund.created_at,
        "links": [{"rel": "up", "href": capture}],
    })
}

pub(super) fn dispute(world: &World, checkout: &Checkout) -> Value {
    json!({
        "dispute_id": world.new_id("PP-D-"),
        "dispute_amount": money(checkout, checkout.received),
        "disputed_transactions": [
            {"seller_transaction_id": checkout.payment_id, "custom": custom_id(checkout)},
        ],
        "status": "OPEN",
    })
}
