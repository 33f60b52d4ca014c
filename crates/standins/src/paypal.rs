//! PayPal's Orders v2. Only PayPal can check its real signatures, so this uses an HMAC instead.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use gangway_core::Timestamp;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::state::{
    Answer, Change, Checkout, Dialect, Event, ProviderState, Refund, Stage, parse_amount,
};
use crate::{Call, server};

const CLIENT_ID: &str = "standin-client";
const SECRET: &str = "standin-secret";
const WEBHOOK_ID: &str = "STANDIN0WEBHOOK";
const DEBUG_ID: &str = "standin0debug";
const TOKEN_SECS: i64 = 9 * 3_600;
const TIME_TO_APPROVE: Duration = Duration::from_hours(6);

pub(crate) struct PayPal;

impl Dialect for PayPal {
    fn name(&self) -> &'static str {
        "PayPal"
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("PAYPAL_URL", url.into()),
            ("PAYPAL_CLIENT_ID", CLIENT_ID.into()),
            ("PAYPAL_CLIENT_SECRET", SECRET.into()),
            ("PAYPAL_WEBHOOK_ID", WEBHOOK_ID.into()),
        ]
    }

    fn answer(&self, state: &mut ProviderState, call: &Call) -> Answer {
        let (sent, now) =
            (call.header("authorization").unwrap_or(""), state.clock.now().as_second());
        if call.path == "/v1/oauth2/token" {
            let ours = format!("Basic {}", BASE64_STANDARD.encode(format!("{CLIENT_ID}:{SECRET}")));
            if sent != ours || call.fields()["grant_type"] != "client_credentials" {
                return (
                    401,
                    json!({"error": "invalid_client", "error_description": "Client Authentication failed"}),
                );
            }
            let token = format!("until-{}", now + TOKEN_SECS);
            return (200, json!({"access_token": token, "expires_in": TOKEN_SECS}));
        }
        let until = sent.strip_prefix("Bearer until-").and_then(|it| it.parse::<i64>().ok());
        if until.is_none_or(|until| until <= now) {
            return (401, json!({"error": "invalid_token"}));
        }
        let act = |state: &mut ProviderState| route(state, call).unwrap_or_else(|refusal| refusal);
        let answer = state.once(call.header("paypal-request-id"), call, act);
        answer.unwrap_or(error(422, "DUPLICATE_REQUEST_ID"))
    }

    /// A decline is replayed like a success, so the next capture needs a new request id.
    fn is_replayed(&self, (status, body): &Answer) -> bool {
        *status < 400 || body["details"][0]["issue"] == "INSTRUMENT_DECLINED"
    }

    fn stage_on_paying(&self, checkout: &Checkout) -> Stage {
        assert_eq!(checkout.stage, Stage::Open, "only an open order can be approved");
        Stage::Approved
    }

    fn event(&self, state: &ProviderState, checkout: &Checkout, change: Change) -> Option<Event> {
        let (kind, resource) = match (change, checkout.stage) {
            (Change::Disputed, _) => ("CUSTOMER.DISPUTE.CREATED", dispute_json(state, checkout)),
            (Change::Refunded, _) => {
                let refund = refund_json(state, checkout, checkout.refunds.last()?);
                ("PAYMENT.CAPTURE.REFUNDED", refund)
            }
            (_, Stage::Approved) => ("CHECKOUT.ORDER.APPROVED", order_json(state, checkout)),
            (_, Stage::Pending) => ("PAYMENT.CAPTURE.PENDING", capture_in_event_json(checkout)),
            (_, Stage::Paid) => ("PAYMENT.CAPTURE.COMPLETED", capture_in_event_json(checkout)),
            (_, Stage::Failed) => ("PAYMENT.CAPTURE.DENIED", capture_in_event_json(checkout)),
            (_, Stage::Open | Stage::Expired) => return None,
        };
        let event = json!({"id": state.new_id("WH-"), "event_type": kind, "resource": resource});
        Some((kind, event))
    }

    fn sign(&self, body: &[u8], now: Timestamp) -> HeaderMap {
        let time = now.to_string();
        server::headers([
            ("paypal-auth-algo", "SHA256withRSA"),
            ("paypal-cert-url", "https://api.sandbox.paypal.com/v1/notifications/certs/STANDIN"),
            ("paypal-transmission-id", &now.as_millisecond().to_string()),
            ("paypal-transmission-sig", &signature(&time, WEBHOOK_ID, body)),
            ("paypal-transmission-time", &time),
        ])
    }
}

fn signature(time: &str, webhook_id: &str, body: &[u8]) -> String {
    server::hmac(SECRET, &[time.as_bytes(), webhook_id.as_bytes(), body])
}

fn error(status: u16, issue: &str) -> Answer {
    let name = match status {
        400 => "INVALID_REQUEST",
        404 => "RESOURCE_NOT_FOUND",
        _ => "UNPROCESSABLE_ENTITY",
    };
    (status, json!({"name": name, "details": [{"issue": issue}], "debug_id": DEBUG_ID}))
}

fn check_account(state: &ProviderState) -> Result<(), Answer> {
    let Some((issue, description)) = &state.account.refusal else { return Ok(()) };
    let (status, mut body) = error(422, issue);
    body["details"][0]["description"] = description.as_str().into();
    Err((status, body))
}

fn route(state: &mut ProviderState, call: &Call) -> Result<Answer, Answer> {
    let (body, (method, path)) = (call.fields(), call.route());
    let find = |id| {
        let at = state.find(id).filter(|&at| state.checkouts[at].stage != Stage::Expired);
        at.ok_or(error(404, "INVALID_RESOURCE_ID"))
    };
    let object = match (method, &path[..]) {
        ("POST", ["v1", "notifications", "verify-webhook-signature"]) => return Ok(verify(call)),
        ("GET", ["v2", "checkout", "orders", id]) => {
            return Ok((200, order_json(state, &state.checkouts[find(id)?])));
        }
        ("POST", ["v2", "checkout", "orders"]) => {
            check_account(state)?;
            let checkout = create(state, body)?;
            state.checkouts.push(checkout.clone());
            order_json(state, &checkout)
        }
        ("POST", ["v2", "checkout", "orders", id, "capture"]) => {
            let at = find(id)?;
            check_account(state)?;
            let checkout = &mut state.checkouts[at];
            // The order stays approved, so only this reply shows the refusal.
            if let Some(issue) = &checkout.capture_issue {
                return Err(error(422, issue));
            }
            let stage = match checkout.stage {
                Stage::Open => return Err(error(422, "ORDER_NOT_APPROVED")),
                Stage::Approved if checkout.is_slow => Stage::Pending,
                Stage::Approved => Stage::Paid,
                _ => return Err(error(422, "ORDER_ALREADY_CAPTURED")),
            };
            checkout.paid_at = state.clock.now();
            state.advance(at, stage);
            order_json(state, &state.checkouts[at])
        }
        ("POST", ["v2", "payments", "captures", id, "refund"]) => {
            let at = find(id)?;
            let checkout = state.checkouts[at].clone();
            let amount = match body.get("amount") {
                Some(amount) => money(amount)?.0,
                None => checkout.received - checkout.refunded(),
            };
            let refund = state.refund(at, amount, body["custom_id"].as_str());
            refund_json(state, &checkout, &refund.ok_or(error(422, "REFUND_AMOUNT_EXCEEDED"))?)
        }
        _ => return Err(error(404, "INVALID_RESOURCE_ID")),
    };
    let brief = json!({"id": object["id"], "status": object["status"], "links": object["links"]});
    Ok((201, if call.header("prefer") == Some("return=representation") { object } else { brief }))
}

/// Checks a webhook's signature. The status is 200 even for a forged one.
fn verify(call: &Call) -> Answer {
    let raw: HashMap<&str, &RawValue> = serde_json::from_str(&call.body).unwrap_or_default();
    let (fields, event) = (call.fields(), raw.get("webhook_event").map_or("", |it| it.get()));
    let text = |name| fields[name].as_str().unwrap_or_default();
    let ours = signature(text("transmission_time"), text("webhook_id"), event.as_bytes());
    let verdict = if ours == text("transmission_sig") { "SUCCESS" } else { "FAILURE" };
    (200, json!({"verification_status": verdict}))
}

/// Reads an amount, its currency, and that currency's number of decimals.
fn money(amount: &Value) -> Result<(i64, &str, usize), Answer> {
    let currency =
        amount["currency_code"].as_str().ok_or(error(400, "MISSING_REQUIRED_PARAMETER"))?;
    let decimals = if matches!(currency, "JPY" | "HUF" | "TWD") { 0 } else { 2 };
    let value = amount["value"].as_str().and_then(|text| parse_amount(text, decimals));
    Ok((value.ok_or(error(422, "DECIMAL_PRECISION"))?, currency, decimals))
}

fn create(state: &ProviderState, request: Value) -> Result<Checkout, Answer> {
    let missing = || error(400, "MISSING_REQUIRED_PARAMETER");
    let experience = &request["payment_source"]["paypal"]["experience_context"];
    let url = |name| experience[name].as_str().map(str::to_owned).ok_or_else(missing);
    let unit = &request["purchase_units"][0];
    let (price, currency, decimals) = money(&unit["amount"])?;
    if request["intent"] != "CAPTURE" {
        return Err(missing());
    }
    Ok(Checkout {
        id: state.new_id(""),
        payment_id: state.new_id(""),
        description: unit["description"].as_str().unwrap_or_default().to_owned(),
        return_url: url("return_url")?,
        cancel_url: url("cancel_url")?,
        currency: currency.to_owned(),
        decimals,
        price,
        created_at: state.clock.now(),
        expires_at: state.clock.after(TIME_TO_APPROVE),
        request,
        ..Checkout::default()
    })
}

fn money_json(checkout: &Checkout, amount: i64) -> Value {
    json!({"currency_code": checkout.currency, "value": checkout.show(amount)})
}

fn custom_id(checkout: &Checkout) -> &Value {
    &checkout.request["purchase_units"][0]["custom_id"]
}

fn order_json(state: &ProviderState, checkout: &Checkout) -> Value {
    let mut unit = checkout.request["purchase_units"][0].clone();
    let status = match checkout.stage {
        Stage::Open => "PAYER_ACTION_REQUIRED",
        Stage::Approved => "APPROVED",
        _ => "COMPLETED",
    };
    if status == "COMPLETED" {
        let refunds: Value =
            checkout.refunds.iter().map(|it| refund_json(state, checkout, it)).collect();
        unit["payments"] = json!({"captures": [capture_json(checkout)], "refunds": refunds});
    }
    let mut order = json!({
        "id": checkout.id,
        "intent": "CAPTURE",
        "status": status,
        "purchase_units": [unit],
        "links": [
            {"rel": "self", "href": format!("{}/v2/checkout/orders/{}", state.url, checkout.id)},
            {"rel": "payer-action", "href": state.page_of(checkout)},
        ],
    });
    if checkout.stage != Stage::Open {
        order["payment_source"] = json!({"paypal": {"email_address": checkout.payer()}});
    }
    order
}

fn capture_json(checkout: &Checkout) -> Value {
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
        "amount": money_json(checkout, checkout.received),
        "custom_id": custom_id(checkout),
        "create_time": checkout.paid_at,
    })
}

/// In an event, a capture also names its order.
fn capture_in_event_json(checkout: &Checkout) -> Value {
    let mut capture = capture_json(checkout);
    capture["supplementary_data"] = json!({"related_ids": {"order_id": checkout.id}});
    capture
}

fn refund_json(state: &ProviderState, checkout: &Checkout, refund: &Refund) -> Value {
    let status = match refund.stage {
        Stage::Paid => "COMPLETED",
        Stage::Failed => "FAILED",
        _ => "PENDING",
    };
    let capture = format!("{}/v2/payments/captures/{}", state.url, checkout.payment_id);
    json!({
        "id": refund.id,
        "status": status,
        "amount": money_json(checkout, refund.amount),
        "custom_id": refund.label,
        "create_time": refund.created_at,
        "links": [{"rel": "up", "href": capture}],
    })
}

fn dispute_json(state: &ProviderState, checkout: &Checkout) -> Value {
    json!({
        "dispute_id": state.new_id("PP-D-"),
        "dispute_amount": money_json(checkout, checkout.received),
        "disputed_transactions": [
            {"seller_transaction_id": checkout.payment_id, "custom": custom_id(checkout)},
        ],
        "status": "OPEN",
    })
}
