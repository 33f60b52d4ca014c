//! Orders and payments as JSON, for `--json` and for the webhook.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::domain::{Invitation, OrderSummary, OtherTransfer, Refund, shown_memo};
use crate::store::listing::Received;

pub(crate) fn order(summary: &OrderSummary, now: Timestamp) -> Value {
    let order = &summary.order;
    json!({
        "reference": order.reference,
        "kind": order.intent.kind(),
        "username": (!order.is_gift()).then_some(&order.username),
        "sponsor": order.sponsor().map(|it| it.to_string()),
        "stage": summary.stage(now).as_str(),
        "reason": summary.trouble(),
        "rail": order.rail,
        "worth": summary.paid(),
        "referrer": order.attribution.referrer,
        "campaign": order.attribution.campaign,
        "openedAt": order.created_at,
        "expiresAt": order.expires_at,
    })
}

pub(crate) fn invitation(invitation: &Invitation, now: Timestamp) -> Value {
    json!({
        "id": invitation.id,
        "gift": invitation.is_gift(),
        "state": invitation.fault(now).map_or("valid", |it| it.as_str()),
        "uses": invitation.uses,
        "used": invitation.used,
        "amount": invitation.amount(),
        "referrer": invitation.attribution.referrer,
        "campaign": invitation.attribution.campaign,
        "note": invitation.note,
        "createdAt": invitation.created_at,
        "expiresAt": invitation.expires_at,
    })
}

/// A memo is left out of what goes to another system, since people paste keys there.
pub(crate) fn payment_without_memo(received: &Received) -> Value {
    let Received { payment, username, is_dismissed, .. } = received;
    json!({
        "id": payment.id,
        "rail": payment.rail(),
        "amount": payment.amount,
        "outcome": payment.disposition.as_str(),
        "standing": payment.standing.as_str(),
        "takenBack": payment.amount_taken_back(),
        "from": payment.sender(),
        "transactionId": payment.transaction_id(),
        "order": payment.order,
        "username": username,
        "dust": payment.is_dust(),
        "dismissed": is_dismissed,
        "paidAt": payment.paid_at,
        "recordedAt": payment.recorded_at,
    })
}

pub(crate) fn payment(received: &Received) -> Value {
    let (payment, mut json) = (&received.payment, payment_without_memo(received));
    json["memo"] = json!(payment.order.is_none().then(|| shown_memo(payment.memo())));
    json
}

pub(crate) fn transfer(transfer: &OtherTransfer) -> Value {
    json!({
        "id": transfer.id,
        "kind": transfer.kind.as_str(),
        "amount": transfer.amount,
        "from": transfer.sender,
        "transactionId": transfer.transaction_id,
        "memo": shown_memo(&transfer.memo),
        "sentAt": transfer.time,
    })
}

pub(crate) fn refund(refund: &Refund) -> Value {
    json!({
        "state": refund.state,
        "amount": refund.amount,
        "to": refund.destination,
        "transactionId": refund.public_transaction_id(),
    })
}
