//! BTCPay's objects, with the fields that matter to a seller.

use serde_json::{Value, json};

use super::{STORE, version};
use crate::amount;
use crate::world::{Checkout, Refund, Stage, World};

/// What one bitcoin costs, in any currency.
const RATE: i64 = 1_000;

/// Its `paidAmount` counts payments that are not confirmed.
pub(super) fn invoice(world: &World, checkout: &Checkout, origin: &str) -> Value {
    let Checkout { stage, price, received, .. } = *checkout;
    let status = match stage {
        Stage::Open | Stage::Approved => "New",
        Stage::Pending => "Processing",
        Stage::Paid => "Settled",
        Stage::Failed => "Invalid",
        Stage::Expired => "Expired",
    };
    let detail = match stage {
        _ if received == 0 => "None",
        _ if received < price => "PaidPartial",
        Stage::Expired => "PaidLate",
        _ if received > price => "PaidOver",
        _ => "None",
    };
    let mut invoice = json!({
        "id": checkout.id,
        "storeId": STORE,
        "amount": checkout.show(price),
        "paidAmount": checkout.show(received),
        "currency": checkout.currency,
        "checkoutLink": format!("{origin}/pay/{}", checkout.id),
        "createdTime": checkout.created_at.as_second(),
        "expirationTime": checkout.expires_at.as_second(),
        "status": status,
        "additionalStatus": detail,
        "metadata": checkout.request["metadata"],
        "checkout": checkout.request["checkout"],
    });
    let members = invoice.as_object_mut().expect("an invoice is an object");
    if version(world) < [2, 1, 2] {
        members.remove("paidAmount");
    }
    members.extend(checkout.overrides.clone());
    members.retain(|_, value| !value.is_null());
    invoice
}

pub(super) fn payment_methods(checkout: &Checkout) -> Value {
    let Checkout { received, unconfirmed, .. } = *checkout;
    let parts = [("Settled", received - unconfirmed), ("Processing", unconfirmed)];
    let payments = parts.into_iter().filter(|(_, worth)| *worth > 0).map(|(status, worth)| {
        json!({
            "id": format!("{}-{status}", checkout.id),
            "receivedDate": checkout.paid_at.as_second(),
            "value": amount::show(worth / RATE, 8),
            "fee": "0",
            "status": status,
        })
    });
    json!([{
        "paymentMethodId": "BTC-CHAIN",
        "currency": "BTC",
        "rate": RATE.to_string(),
        "payments": payments.collect::<Value>(),
    }])
}

pub(super) fn pull_payment(refund: &Refund, origin: &str) -> Value {
    let link = format!("{origin}/claim/{}", refund.id);
    json!({"id": refund.id, "name": refund.label, "archived": false, "viewLink": link})
}
