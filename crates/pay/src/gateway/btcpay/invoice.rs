//! What an invoice says about the money. Only confirmed payments count. Money whose amount or
//! confirmation cannot be read is reported as [unsettled](Flaw::Unsettled), for a person to judge.

use gangway_core::Timestamp;
use serde_json::Value;

use crate::domain::money;
use crate::domain::record::CheckoutRecord;
use crate::gateway::{GatewayError, PaymentStatus, Receipt, wire};
use crate::{Currency, Flaw, Money};

/// Lightning counts in thousandths of a satoshi.
const COIN_DECIMALS: u32 = 11;
const RATE_DECIMALS: u32 = 6;

pub(super) fn progress(
    invoice: &Value,
    record: &CheckoutRecord,
    now: Timestamp,
) -> Result<PaymentStatus, GatewayError> {
    let has_money = may_hold_money(invoice, record);
    let flaw = match status(invoice) {
        ("New", _) => return Ok(PaymentStatus::Open),
        ("Processing", _) => return Ok(PaymentStatus::Pending),
        ("Settled", "None" | "PaidOver") => None,
        // A partial payment is short, even where it rounds to the price.
        ("Expired", "PaidPartial") => Some(Flaw::Short),
        ("Settled", "PaidLate") | ("Expired", _) => Some(Flaw::Late),
        ("Settled" | "Invalid", _) => Some(Flaw::Unsettled),
        _ if has_money && now >= record.checkout.deadline => Some(Flaw::Unsettled),
        _ if has_money => return Ok(PaymentStatus::Pending),
        _ => return Err(wire::malformed("a status that we know")),
    };
    if !has_money {
        return Ok(PaymentStatus::Closed);
    }
    let (total, flaw) = match confirmed(invoice) {
        Some(total) if total.minor() == 0 => return Ok(PaymentStatus::Closed),
        Some(total) => (total, flaw),
        None => (best_guess(invoice, record)?, Some(Flaw::Unsettled)),
    };
    let expiry = invoice["expirationTime"].as_i64().and_then(|it| Timestamp::from_second(it).ok());
    let is_in_time = matches!(flaw, None | Some(Flaw::Short));
    Ok(PaymentStatus::Paid(Receipt {
        provider_id: wire::id(&invoice["id"])?,
        reference: wire::word(&invoice["metadata"]["orderId"]).unwrap_or_default(),
        paid_at: expiry.filter(|_| is_in_time).map_or(now, |expiry| expiry.min(now)),
        total,
        flaw,
    }))
}

/// Whether [`progress`] needs the invoice's payments, and the invoice came without them.
pub(super) fn lacks_payments(invoice: &Value, record: &CheckoutRecord) -> bool {
    !matches!(status(invoice), ("New" | "Processing", _) | ("Settled", "None"))
        && may_hold_money(invoice, record)
        && !invoice["paymentMethods"].is_array()
}

fn status(invoice: &Value) -> (&str, &str) {
    let text = |member| invoice[member].as_str().unwrap_or_default();
    (text("status"), text("additionalStatus"))
}

fn amount(text: &Value, currency: Currency) -> Option<Money> {
    Money::truncating(text.as_str()?, currency).ok().filter(|amount| amount.minor() >= 0)
}

fn may_hold_money(invoice: &Value, record: &CheckoutRecord) -> bool {
    match (status(invoice), amount(&invoice["paidAmount"], record.checkout.amount.currency())) {
        (("Settled", "None"), _) => true,
        (_, Some(paid)) => paid.minor() > 0,
        (status, None) => status != ("Expired", "None"),
    }
}

/// What has arrived and is confirmed. `None` if that cannot be read.
fn confirmed(invoice: &Value) -> Option<Money> {
    let currency = wire::parsed(&invoice["currency"])?;
    if status(invoice) == ("Settled", "None") {
        // What was paid differs from the price only by the rounding of the rate.
        return amount(&invoice["amount"], currency);
    }
    let methods = invoice["paymentMethods"].as_array()?.iter();
    let payments: Vec<_> = methods
        .flat_map(|method| wire::items(&method["payments"]).map(|it| (it, &method["rate"])))
        .collect();
    let is_settled = |(payment, _): &&(&Value, &Value)| payment["status"] == "Settled";
    // `paidAmount` counts the payments that are not confirmed too.
    let paid = amount(&invoice["paidAmount"], currency);
    if paid.is_some() && payments.iter().all(|it| is_settled(&it)) {
        return paid;
    }
    let mut settled = payments.iter().filter(is_settled);
    let sum = settled.try_fold(0_i128, |sum, (it, rate)| sum.checked_add(worth(it, rate)?))?;
    let unit = 10_i128.pow(COIN_DECIMALS + RATE_DECIMALS - currency.exponent());
    let minor = sum.checked_add(unit / 2)? / unit;
    Some(Money::new(minor.try_into().ok()?, currency))
}

/// A payment's value less the fee that the store adds, times the invoice's rate.
fn worth(payment: &Value, rate: &Value) -> Option<i128> {
    let number = |text: &Value, decimals| {
        money::scale(text.as_str()?, decimals).ok().map(|(units, _)| i128::from(units))
    };
    let net = number(&payment["value"], COIN_DECIMALS)? - number(&payment["fee"], COIN_DECIMALS)?;
    net.max(0).checked_mul(number(rate, RATE_DECIMALS)?)
}

/// The amount to hold when the confirmed total cannot be read: what the server claims, or else the
/// price. Once a payment is recorded, guessing the price could invent money, so this fails and the
/// invoice is read again.
fn best_guess(invoice: &Value, record: &CheckoutRecord) -> Result<Money, GatewayError> {
    let price = record.checkout.amount;
    let currency = wire::parsed(&invoice["currency"]).unwrap_or(price.currency());
    let claimed = amount(&invoice["paidAmount"], currency).filter(|paid| paid.minor() > 0);
    claimed
        .or(record.payments.is_empty().then_some(price))
        .ok_or_else(|| wire::malformed("an amount"))
}
