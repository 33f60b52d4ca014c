//! Stripe Checkout.

use axum::http::HeaderMap;
use gangway_core::Timestamp;
use serde_json::{Value, json};

use crate::state::{
    Answer, Change, Checkout, Dialect, Event, ONE, ProviderState, Refund, Stage, parse_amount,
};
use crate::{Call, server};

const KEY: &str = "sk_test_standin";
const WEBHOOK_SECRET: &str = "whsec_standin";
const API_VERSION: &str = "2026-12-16.endive";
const NO_DECIMALS: &str = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF";
const LIFETIME_SECS: std::ops::RangeInclusive<i64> = 30 * 60..=24 * 3_600;

pub(crate) struct Stripe;

impl Dialect for Stripe {
    fn name(&self) -> &'static str {
        "Stripe"
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("STRIPE_URL", url.into()),
            ("STRIPE_SECRET_KEY", KEY.into()),
            ("STRIPE_WEBHOOK_SECRET", WEBHOOK_SECRET.into()),
        ]
    }

    fn answer(&self, state: &mut ProviderState, call: &Call) -> Answer {
        // A live key is accepted too, and the responses stay in test mode. This lets a test cause a
        // mismatch of modes.
        let key = call.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
        if key.is_none_or(|key| key.replace("_live_", "_test_") != KEY) {
            let message = format!("Invalid API Key provided: {}", key.unwrap_or_default());
            return explained(401, "api_key_invalid", &message);
        }
        let act = |state: &mut ProviderState| route(state, call).unwrap_or_else(|refusal| refusal);
        let answer = state.once(call.header("idempotency-key"), call, act);
        answer.unwrap_or((400, json!({"error": {"type": "idempotency_error"}})))
    }

    fn stage_on_paying(&self, checkout: &Checkout) -> Stage {
        assert_eq!(checkout.stage, Stage::Open, "Stripe takes money only for an open session");
        if checkout.is_slow { Stage::Pending } else { Stage::Paid }
    }

    fn event(&self, state: &ProviderState, checkout: &Checkout, change: Change) -> Option<Event> {
        let session = |kind| (kind, session_json(state, checkout));
        let (kind, object) = match (change, checkout.stage) {
            (Change::Disputed, _) => ("charge.dispute.created", dispute_json(state, checkout)),
            (Change::Refunded, _) => match checkout.refunds.last()? {
                refund if refund.stage == Stage::Failed => {
                    ("refund.failed", refund_json(checkout, refund))
                }
                _ => ("charge.refunded", charge_json(checkout)),
            },
            (_, Stage::Expired) => session("checkout.session.expired"),
            (_, Stage::Failed) => session("checkout.session.async_payment_failed"),
            (Change::Moved { from: Stage::Pending }, _) => {
                session("checkout.session.async_payment_succeeded")
            }
            _ => session("checkout.session.completed"),
        };
        let event = json!({
            "id": state.new_id("evt_"),
            "object": "event",
            "api_version": API_VERSION,
            "created": state.clock.now().as_second(),
            "livemode": false,
            "type": kind,
            "data": {"object": object},
        });
        Some((kind, event))
    }

    fn sign(&self, body: &[u8], now: Timestamp) -> HeaderMap {
        let time = now.as_second().to_string();
        let signature = server::hmac(WEBHOOK_SECRET, &[time.as_bytes(), b".", body]);
        server::headers([("stripe-signature", &format!("t={time},v1={signature},v0=00"))])
    }
}

fn error(status: u16, code: &str) -> Answer {
    explained(status, code, code)
}

fn explained(status: u16, code: &str, message: &str) -> Answer {
    (status, json!({"error": {"type": "invalid_request_error", "code": code, "message": message}}))
}

fn route(state: &mut ProviderState, call: &Call) -> Result<Answer, Answer> {
    let (fields, (method, path)) = (call.fields(), call.route());
    let find =
        |id: Option<&str>| state.find(id.unwrap_or("")).ok_or(error(404, "resource_missing"));
    let list = |data: Vec<Value>| json!({"object": "list", "url": call.path, "has_more": false, "data": data});
    let object = match (method, &path[..]) {
        ("POST", ["v1", "checkout", "sessions"]) => {
            let checkout = create(state, fields)?;
            state.checkouts.push(checkout.clone());
            session_json(state, &checkout)
        }
        ("GET", ["v1", "checkout", "sessions"]) => {
            list(state.checkouts.iter().rev().map(|it| session_json(state, it)).collect())
        }
        ("GET", ["v1", "checkout", "sessions", id]) => {
            let checkout = &state.checkouts[find(Some(id))?];
            let mut session = session_json(state, checkout);
            let expands = fields["expand[0]"] == "payment_intent.latest_charge";
            if expands && !session["payment_intent"].is_null() {
                session["payment_intent"] = intent_json(checkout);
            }
            session
        }
        ("POST", ["v1", "checkout", "sessions", id, "expire"]) => {
            let at = find(Some(id))?;
            if state.checkouts[at].stage != Stage::Open {
                return Err(error(400, "checkout_session_not_open"));
            }
            state.advance(at, Stage::Expired);
            session_json(state, &state.checkouts[at])
        }
        ("POST", ["v1", "refunds"]) => {
            let at = find(fields["payment_intent"].as_str())?;
            refund(state, at, &fields)?
        }
        ("GET", ["v1", "refunds"]) => {
            let checkout = &state.checkouts[find(fields["payment_intent"].as_str())?];
            list(checkout.refunds.iter().rev().map(|it| refund_json(checkout, it)).collect())
        }
        _ => return Err(error(404, "resource_missing")),
    };
    Ok((200, object))
}

fn create(state: &ProviderState, form: Value) -> Result<Checkout, Answer> {
    if let Some((code, message)) = &state.account.refusal {
        return Err(explained(400, code, message));
    }
    // As on many new accounts, Managed Payments is on unless the request turns it off.
    if form["managed_payments[enabled]"] != "false" {
        let message = "Managed Payments is enabled on this account, and needs a product tax code.";
        return Err((400, json!({"error": {"type": "invalid_request_error", "message": message}})));
    }
    let text = |name| form[name].as_str().map(str::to_owned).ok_or(error(400, "parameter_missing"));
    let number =
        |name| text(name)?.parse::<i64>().map_err(|_| error(400, "parameter_invalid_integer"));
    let currency = text("line_items[0][price_data][currency]")?.to_uppercase();
    let units = number("line_items[0][price_data][unit_amount]")?
        .saturating_mul(number("line_items[0][quantity]")?);
    let now = state.clock.now();
    let expires_at = number("expires_at").unwrap_or(now.as_second() + LIFETIME_SECS.end());
    let faults = [
        (form.get("payment_method_types[0]").is_some(), "parameter_unknown"),
        (text("mode")? != "payment", "parameter_invalid"),
        (!LIFETIME_SECS.contains(&expires_at.saturating_sub(now.as_second())), "invalid_expiry"),
        (units > 99_999_999, "amount_too_large"),
        (matches!(&*currency, "ISK" | "UGX") && units % 100 != 0, "invalid_amount"),
    ];
    if let Some((_, code)) = faults.into_iter().find(|(holds, _)| *holds) {
        return Err(error(400, code));
    }
    let price = units * unit(&currency);
    let payout = state.account.payout_currency.as_ref().unwrap_or(&currency);
    if let Some(minimum) = missed_minimum(price, &currency, payout) {
        let message = format!("The total amount must convert to at least {minimum} {payout}.");
        return Err(explained(400, "amount_too_small", &message));
    }
    Ok(Checkout {
        id: state.new_id("cs_test_"),
        payment_id: state.new_id("pi_"),
        description: text("line_items[0][price_data][product_data][name]")?,
        return_url: text("success_url")?,
        cancel_url: text("cancel_url")?,
        decimals: if NO_DECIMALS.contains(&currency) { 0 } else { 2 },
        price,
        currency,
        created_at: now,
        expires_at: Timestamp::from_second(expires_at).unwrap_or(now),
        request: form,
        ..Checkout::default()
    })
}

fn refund(state: &mut ProviderState, at: usize, form: &Value) -> Result<Value, Answer> {
    let checkout = state.checkouts[at].clone();
    if checkout.is_disputed {
        return Err(error(400, "charge_disputed"));
    }
    let units = form["amount"].as_str().map(|text| text.parse::<i64>().unwrap_or(0));
    let amount = units.map(|units| units.saturating_mul(unit(&checkout.currency)));
    let amount = amount.unwrap_or(checkout.received - checkout.refunded());
    let refund = state.refund(at, amount, form["metadata[refund]"].as_str());
    Ok(refund_json(&checkout, &refund.ok_or(error(400, "charge_already_refunded"))?))
}

/// What one of Stripe's units is worth.
fn unit(currency: &str) -> i64 {
    if NO_DECIMALS.contains(currency) { ONE } else { ONE / 100 }
}

fn units(checkout: &Checkout, amount: i64) -> i64 {
    amount / unit(&checkout.currency)
}

/// The form's fields `prefix[key]`, by key.
fn nested(checkout: &Checkout, prefix: &str) -> Value {
    let fields = checkout.request.as_object().into_iter().flatten();
    let key = |name: &str| Some(name.strip_prefix(prefix)?.trim_matches(['[', ']']).to_owned());
    fields.filter_map(|(name, value)| Some((key(name)?, value.clone()))).collect()
}

fn session_json(state: &ProviderState, checkout: &Checkout) -> Value {
    let status = match checkout.stage {
        Stage::Open => "open",
        Stage::Expired => "expired",
        _ => "complete",
    };
    let total = if status == "complete" { checkout.received } else { checkout.price };
    let mut session = json!({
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
        "url": (status == "open").then(|| state.page_of(checkout)),
    });
    if status == "complete" {
        session["customer_details"] = json!({"email": checkout.payer()});
    }
    session
}

fn intent_json(checkout: &Checkout) -> Value {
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
        "latest_charge": charge_json(checkout),
        "livemode": false,
        "metadata": nested(checkout, "payment_intent_data[metadata]"),
        "status": status,
    })
}

fn charge_json(checkout: &Checkout) -> Value {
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

fn refund_json(checkout: &Checkout, refund: &Refund) -> Value {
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

fn dispute_json(state: &ProviderState, checkout: &Checkout) -> Value {
    json!({
        "id": state.new_id("du_"),
        "object": "dispute",
        "amount": units(checkout, checkout.received),
        "charge": charge_json(checkout)["id"],
        "currency": checkout.currency.to_lowercase(),
        "metadata": {},
        "payment_intent": checkout.payment_id,
        "reason": "fraudulent",
        "status": "needs_response",
    })
}

/// Each payout currency, its minimum, and roughly how much of it one US dollar buys.
const PAYOUT_CURRENCIES: [(&str, &str, &str); 23] = [
    ("AED", "2", "3.67"),
    ("AUD", "0.50", "1.53"),
    ("BRL", "0.50", "5.4"),
    ("CAD", "0.50", "1.4"),
    ("CHF", "0.50", "0.8"),
    ("CZK", "15", "21"),
    ("DKK", "2.50", "6.4"),
    ("EUR", "0.50", "0.86"),
    ("GBP", "0.30", "0.75"),
    ("HKD", "4", "7.8"),
    ("HUF", "175", "335"),
    ("INR", "0.50", "89"),
    ("JPY", "50", "155"),
    ("MXN", "10", "18.5"),
    ("MYR", "2", "4.2"),
    ("NOK", "3", "10.1"),
    ("NZD", "0.50", "1.75"),
    ("PLN", "2", "3.65"),
    ("RON", "2", "4.4"),
    ("SEK", "3", "9.5"),
    ("SGD", "0.50", "1.3"),
    ("THB", "10", "32"),
    ("USD", "0.50", "1"),
];

/// The minimum in `payout`, if `price` in `currency` is worth less. A currency that is not in the
/// table has no rate here, so it passes.
fn missed_minimum(price: i64, currency: &str, payout: &str) -> Option<&'static str> {
    let row = |code| PAYOUT_CURRENCIES.into_iter().find(|row| row.0 == code);
    let number = |text| parse_amount(text, 2).map(i128::from);
    let ((.., rate), (_, minimum, payout_rate)) = (row(currency)?, row(payout)?);
    let converted = i128::from(price) * number(payout_rate)? / number(rate)?;
    (converted < number(minimum)?).then_some(minimum)
}
