//! PayPal's objects, amounts and errors.

use gangway_core::Timestamp;
use serde_json::{Value, json};

use crate::gateway::{Cause, GatewayError, Observation, PaymentStatus, Receipt, SeenRefund, wire};
use crate::{Money, Provider, RefundState};

pub(super) fn amount(amount: Money) -> Value {
    let (currency, decimal) = (amount.currency(), amount.decimal());
    let is_whole = Provider::PayPal.step(currency) > 1;
    let value = decimal.strip_suffix(".00").filter(|_| is_whole).unwrap_or(&decimal);
    json!({"currency_code": currency, "value": value})
}

fn money(amount: &Value) -> Result<Money, GatewayError> {
    let parts = amount["value"].as_str().zip(wire::parsed(&amount["currency_code"]));
    let money = parts.and_then(|(value, currency)| Money::from_decimal(value, currency).ok());
    money.ok_or_else(|| wire::malformed("an amount"))
}

pub(super) fn link<'a>(object: &'a Value, relation: &str) -> Option<&'a Value> {
    wire::items(&object["links"]).find(|link| link["rel"] == relation).map(|link| &link["href"])
}

/// Reads an order's state from its capture. The order itself is `COMPLETED` even if its capture was
/// declined.
pub(super) fn order(order: &Value, now: Timestamp) -> Result<Observation, GatewayError> {
    let unit = &order["purchase_units"][0];
    let capture = |statuses: &[&str]| {
        let mut captures = wire::items(&unit["payments"]["captures"]);
        captures.find(|it| statuses.iter().any(|status| it["status"] == *status))
    };
    let status = match capture(&["COMPLETED", "PARTIALLY_REFUNDED", "REFUNDED"]) {
        Some(capture) => PaymentStatus::Paid(Receipt {
            provider_id: wire::id(&capture["id"])?,
            reference: wire::word(&unit["custom_id"])
                .or_else(|| wire::word(&capture["custom_id"]))
                .unwrap_or_default(),
            total: money(&capture["amount"])?,
            paid_at: wire::parsed(&capture["create_time"]).unwrap_or(now),
            flaw: None,
        }),
        None if capture(&["PENDING"]).is_some() => PaymentStatus::Pending,
        None => match order["status"].as_str() {
            Some("CREATED" | "PAYER_ACTION_REQUIRED" | "SAVED") => PaymentStatus::Open,
            Some("APPROVED") => PaymentStatus::Approved,
            Some("VOIDED") => PaymentStatus::Closed,
            Some("COMPLETED") if capture(&["DECLINED", "FAILED"]).is_some() => {
                PaymentStatus::Closed
            }
            _ => return Err(wire::malformed("a status that we know")),
        },
    };
    let refunds = wire::items(&unit["payments"]["refunds"]).map(refund);
    Ok(Observation { refunds: refunds.collect::<Result<_, _>>()?, ..status.into() })
}

pub(super) fn refund(refund: &Value) -> Result<SeenRefund, GatewayError> {
    Ok(SeenRefund {
        provider_id: Some(wire::id(&refund["id"])?),
        label: wire::parsed(&refund["custom_id"]),
        amount: money(&refund["amount"])?,
        state: match refund["status"].as_str() {
            Some("COMPLETED") => RefundState::Succeeded,
            Some("FAILED" | "CANCELLED") => RefundState::Failed,
            _ => RefundState::Pending,
        },
        claim_url: None,
        failure: wire::word(&refund["status_details"]["reason"]),
    })
}

/// The cause behind the `issue` code of an error.
pub(super) fn cause(issue: &str) -> Cause {
    match issue {
        "ORDER_ALREADY_CAPTURED"
        | "ORDER_COMPLETION_IN_PROGRESS"
        | "PREVIOUS_REQUEST_IN_PROGRESS"
        | "DUPLICATE_REQUEST_ID" => Cause::AlreadyCaptured,
        "MAX_NUMBER_OF_PAYMENT_ATTEMPTS_EXCEEDED" => Cause::NoAttemptsLeft,
        "INSTRUMENT_DECLINED"
        | "REDIRECT_PAYER_FOR_ALTERNATE_FUNDING"
        | "DOMESTIC_TRANSACTION_REQUIRED"
        | "ORDER_NOT_APPROVED"
        | "REFERENCED_CARD_EXPIRED"
        | "TRANSACTION_LIMIT_EXCEEDED"
        | "TRANSACTION_REFUSED" => Cause::Buyer,
        "COMPLIANCE_VIOLATION"
        | "TRANSACTION_BLOCKED_BY_PAYEE"
        | "TRANSACTION_RECEIVING_LIMIT_EXCEEDED" => Cause::Seller,
        _ if issue.starts_with("PAYER_") || issue.starts_with("CARD_") => Cause::Buyer,
        _ if issue.starts_with("PAYEE_") || issue.contains("NOT_ENABLED") => Cause::Seller,
        _ => Cause::Unknown,
    }
}
