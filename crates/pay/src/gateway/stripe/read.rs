//! Stripe's objects and amounts.

use gangway_core::Timestamp;
use serde_json::Value;

use crate::gateway::{GatewayError, PaymentStatus, Receipt, SeenRefund, wire};
use crate::{Currency, Flaw, Money, RefundState};

/// The number of Stripe's units in one minor unit, as a fraction. Stripe differs from ISO 4217 on
/// three currencies.
fn scale(currency: Currency) -> (i128, i128) {
    match currency.code() {
        "ISK" | "UGX" => (100, 1),
        "MGA" => (1, 100),
        _ => (1, 1),
    }
}

pub(super) fn units(amount: Money) -> String {
    let (times, over) = scale(amount.currency());
    (i128::from(amount.minor()) * times / over).to_string()
}

fn money(units: &Value, currency: &Value) -> Result<Money, GatewayError> {
    let money = wire::parsed(currency).zip(units.as_i64()).and_then(|(currency, units)| {
        let (times, over) = scale(currency);
        Some(Money::new((i128::from(units) * over / times).try_into().ok()?, currency))
    });
    money.ok_or_else(|| wire::malformed("an amount"))
}

/// `session` has its payment intent and that one's charge expanded.
pub(super) fn progress(
    session: &Value,
    is_live: bool,
    deadline: Timestamp,
) -> Result<PaymentStatus, GatewayError> {
    let intent = &session["payment_intent"];
    let has_failed =
        matches!(intent["status"].as_str(), Some("requires_payment_method" | "canceled"));
    Ok(match (session["status"].as_str(), session["payment_status"].as_str()) {
        (_, Some("paid")) => {
            let created = intent["latest_charge"]["created"].as_i64();
            let paid_at = created.and_then(|second| Timestamp::from_second(second).ok());
            let paid_at = paid_at.ok_or_else(|| wire::malformed("the charge"))?;
            let mode = (session["livemode"] != is_live).then_some(Flaw::Mode);
            PaymentStatus::Paid(Receipt {
                provider_id: wire::id(&intent["id"])?,
                reference: wire::word(&session["client_reference_id"]).unwrap_or_default(),
                total: money(&session["amount_total"], &session["currency"])?,
                flaw: mode.or((paid_at > deadline).then_some(Flaw::Late)),
                paid_at,
            })
        }
        (Some("open"), _) => PaymentStatus::Open,
        (Some("complete"), Some("unpaid")) if !has_failed => PaymentStatus::Pending,
        (Some("complete"), Some("unpaid" | "no_payment_required")) | (Some("expired"), _) => {
            PaymentStatus::Closed
        }
        _ => return Err(wire::malformed("a status that we know")),
    })
}

pub(super) fn refund(refund: &Value) -> Result<SeenRefund, GatewayError> {
    Ok(SeenRefund {
        provider_id: Some(wire::id(&refund["id"])?),
        label: wire::parsed(&refund["metadata"]["refund"]),
        amount: money(&refund["amount"], &refund["currency"])?,
        state: match refund["status"].as_str() {
            Some("succeeded") => RefundState::Succeeded,
            Some("failed" | "canceled") => RefundState::Failed,
            _ => RefundState::Pending,
        },
        claim_url: None,
        failure: wire::word(&refund["failure_reason"]),
    })
}
