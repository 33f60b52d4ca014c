//! Stripe's objects, with the fields that matter to a seller.

use serde_json::{Value, json};

use super::unit;
use crate::world::{Checkout, Refund, Stage, World};

fn units(checkout: &Checkout, amount: i64) -> i64 {
    amount / unit(&checkout.currency)
}

/// The form's fields `prefix[key]`, by key.
fn nested(checkout: &Checkout, prefix: &str) -> Value {
    let fields = checkout.request.as_object().into_iter().flatten();
    let key = |name: &str| Some(name.strip_prefix(prefix)?.trim_matches(['[', ']']).to_owned());
    fields.filter_map(|(name, value)| Some((key(name)?, value.clone()))).collect()
}

pub(super) fn session(world: &World, checkout: &Checkout) -> Value {
    let status = match checkout.stage {
        Stage::Open => "open",
        Stage::Expired => "expired",
        _ => "complete",
    };
    let total = if status == "complete" { checkout.received } else { checkout.price };
    json!({
        "id": checkout.id,
        "object": "checkout.session",
        "amount_total": units(checkout, total),
        "cancel_url": checkout.cancel_url,
        "client_reference_id": checkout.request["client_reference_id"],
        "created": checkout.created_at.as_second(),
        "currency": checkout.currency.to_lowercase(),
        "expires_at": checkout.expires_at.as_second(),
        "livemode": false,
        "metadata": nested(checkout, "metadata"),
        "mode": "payment",
        "payment_intent": (status == "complete").then_some(&checkout.payment_id),
        "payment_status": if checkout.stage == Stage::Paid { "paid" } else { "unpaid" },
        "status": status,
        "success_url": checkout.return_url,
        "url": (status == "open").then(|| world.page_of(checkout)),
    })
}

pub(super) fn intent(checkout: &Checkout) -> Value {
    let status = match checkout.stage {
        Stage::Paid => "succeeded",
        Stage::Pending => "processing",
        _ => "requires_payment_method",
    };
    json!({
        "id": checkout.payment_id,
        "object": "payment_intent",
        "amount": units(checkout, checkout.received),
        "currency": checkout.currency.to_lowercase(),
        "latest_charge": charge(checkout),
        "livemode": false,
        "metadata": nested(checkout, "payment_intent_data[metadata]"),
        "status": status,
    })
}

pub(super) fn charge(checkout: &Checkout) -> Value {
    json!({
        "id": checkout.payment_id.replace("pi_", "ch_"),
        "object": "charge",
        "amount": units(checkout, checkout.received),
        "amount_refunded": units(checkout, checkout.refunded()),
        "created": checkout.paid_at.as_second(),
        "currency": checkout.currency.to_lowercase(),
        "disputed": checkout.is_disputed,
        "livemode": false,
        "metadata": nested(checkout, "payment_intent_data[metadata]"),
        "paid": checkout.stage == Stage::Paid,
        "payment_intent": checkout.payment_id,
    })
}

pub(super) fn refund(checkout: &Checkout, refund: &Refund) -> Value {
    let status = match refund.stage {
        Stage::Paid => "succeeded",
        Stage::Failed => "failed",
        _ => "pending",
    };
    json!({
        "id": refund.id,
        "object": "refund",
        "amount": units(checkout, refund.amount),
        "created": refund.created_at.as_second(),
        "currency": checkout.currency.to_lowercase(),
        "failure_reason": (status == "failed").then_some("expired_or_canceled_card"),
        "metadata": refund.label.iter().map(|label| ("refund", label.as_str())).collect::<Value>(),
        "payment_intent": checkout.payment_id,
        "status": status,
    })
}

pub(super) fn dispute(world: &World, checkout: &Checkout) -> Value {
    json!({
        "id": world.new_id("du_"),
        "object": "dispute",
        "amount": units(checkout, checkout.received),
        "charge": charge(checkout)["id"],
        "currency": checkout.currency.to_lowercase(),
        "metadata": {},
        "payment_intent": checkout.payment_id,
        "reason": "fraudulent",
        "status": "needs_response",
    })
}
