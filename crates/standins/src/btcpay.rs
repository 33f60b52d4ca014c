//! BTCPay Server's Greenfield API, for one store.
//!
//! The store's own policy settles an invoice without waiting for a confirmation. Links repeat the
//! host of the request, and nothing stops an invoice from being refunded twice.

use std::time::Duration;

use axum::http::HeaderMap;
use gangway_core::Timestamp;
use serde_json::{Value, json};

use crate::state::{
    Answer, Change, Checkout, Dialect, Event, ProviderState, Refund, Stage, parse_amount,
    show_amount,
};
use crate::{Call, server};

const STORE: &str = "StandInStore";
const KEY: &str = "standin0key";
const WEBHOOK_SECRET: &str = "standin-webhook-secret";
const NEWEST_VERSION: [u32; 3] = [2, 4, 1];

pub(crate) struct BtcPay;

impl Dialect for BtcPay {
    fn name(&self) -> &'static str {
        "BTCPay"
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("BTCPAY_URL", url.into()),
            ("BTCPAY_STORE_ID", STORE.into()),
            ("BTCPAY_API_KEY", KEY.into()),
            ("BTCPAY_WEBHOOK_SECRET", WEBHOOK_SECRET.into()),
        ]
    }

    fn answer(&self, state: &mut ProviderState, call: &Call) -> Answer {
        if call.header("authorization").and_then(|it| it.strip_prefix("token ")) != Some(KEY) {
            return error(401, "unauthenticated");
        }
        route(state, call).map_or_else(|refusal| refusal, |object| (200, object))
    }

    fn stage_on_paying(&self, checkout: &Checkout) -> Stage {
        let policy = checkout.request["checkout"]["speedPolicy"].as_str();
        let waits_for_confirmation = policy.is_some_and(|it| it != "HighSpeed");
        match checkout.stage {
            Stage::Open if checkout.received < checkout.price => Stage::Open,
            Stage::Open if checkout.is_slow && waits_for_confirmation => Stage::Pending,
            Stage::Open => Stage::Paid,
            stage => stage,
        }
    }

    fn event(&self, state: &ProviderState, checkout: &Checkout, change: Change) -> Option<Event> {
        let Change::Moved { from } = change else { return None };
        let kind = match checkout.stage {
            stage if stage == from => "InvoiceReceivedPayment",
            Stage::Pending => "InvoiceProcessing",
            Stage::Paid => "InvoiceSettled",
            Stage::Expired => "InvoiceExpired",
            _ => "InvoiceInvalid",
        };
        let delivery = state.new_id("");
        let event = json!({
            "deliveryId": delivery,
            "webhookId": "StandInWebhook",
            "originalDeliveryId": delivery,
            "isRedelivery": false,
            "type": kind,
            "timestamp": state.clock.now().as_second(),
            "storeId": STORE,
            "invoiceId": checkout.id,
        });
        Some((kind, event))
    }

    fn sign(&self, body: &[u8], _: Timestamp) -> HeaderMap {
        let signature = format!("sha256={}", server::hmac(WEBHOOK_SECRET, &[body]));
        server::headers([("btcpay-sig", &signature)])
    }
}

fn error(status: u16, code: &str) -> Answer {
    (status, json!({"code": code, "message": code}))
}

fn invalid(path: &str, message: &str) -> Answer {
    (400, json!([{"path": path, "message": message}]))
}

fn version(state: &ProviderState) -> [u32; 3] {
    state.account.version.unwrap_or(NEWEST_VERSION)
}

fn route(state: &mut ProviderState, call: &Call) -> Result<Value, Answer> {
    match call.route() {
        ("GET", path) if path == ["api", "v1", "server", "info"] => {
            let version = version(state).map(|part| part.to_string()).join(".");
            Ok(json!({"version": version, "fullySynched": true}))
        }
        ("GET", path) if path == ["api", "v1", "api-keys", "current"] => {
            let permissions = state.account.permissions.clone();
            let permissions = permissions.unwrap_or(vec!["unrestricted".to_owned()]);
            Ok(json!({"apiKey": KEY, "label": "Stand-in", "permissions": permissions}))
        }
        ("GET", path) if let ["api", "v1", "pull-payments", id, "payouts"] = path[..] => {
            payouts_json(state, id).ok_or(error(404, "pullpayment-not-found"))
        }
        (method, path) => match path.strip_prefix(&["api", "v1", "stores", STORE]) {
            Some(path) => route_in_store(state, call, method, path),
            None => Err(error(404, "store-not-found")),
        },
    }
}

fn route_in_store(
    state: &mut ProviderState,
    call: &Call,
    method: &str,
    path: &[&str],
) -> Result<Value, Answer> {
    let fields = call.fields();
    let scheme = state.url.split(':').next().unwrap_or_default();
    let origin = format!("{scheme}://{}", call.header("host").unwrap_or_default());
    let find = |id| state.find(id).ok_or(error(404, "invoice-not-found"));
    Ok(match (method, path) {
        ("POST", ["invoices"]) => {
            if let Some((path, message)) = &state.account.refusal {
                return Err(invalid(path, message));
            }
            let checkout = create(state, fields).ok_or(invalid("amount", "A field is missing"))?;
            state.checkouts.push(checkout.clone());
            invoice_json(state, &checkout, &origin)
        }
        ("GET", ["invoices"]) => {
            let (order, all) = (fields.get("orderId"), state.checkouts.iter().rev());
            let found =
                all.filter(|it| order.is_none_or(|id| it.request["metadata"]["orderId"] == *id));
            found.map(|it| invoice_json(state, it, &origin)).collect()
        }
        ("GET", ["invoices", id]) => {
            let checkout = &state.checkouts[find(id)?];
            let mut invoice = invoice_json(state, checkout, &origin);
            if fields["includePaymentMethods"] == "true" && version(state) >= [2, 4, 1] {
                invoice["paymentMethods"] = payment_methods_json(checkout);
            }
            invoice
        }
        ("GET", ["invoices", id, "payment-methods"]) => {
            payment_methods_json(&state.checkouts[find(id)?])
        }
        ("POST", ["invoices", id, "refund"]) => {
            let at = find(id)?;
            pull_payment_json(&refund(state, at, &fields)?, &origin)
        }
        ("GET", ["pull-payments"]) => {
            let refunds = state.checkouts.iter().flat_map(|checkout| &checkout.refunds);
            refunds.map(|refund| pull_payment_json(refund, &origin)).collect()
        }
        _ => return Err(error(404, "not-found")),
    })
}

fn refund(state: &mut ProviderState, at: usize, request: &Value) -> Result<Refund, Answer> {
    let text = |name| request[name].as_str();
    let Checkout { stage, received, .. } = state.checkouts[at];
    if received == 0 || matches!(stage, Stage::Open | Stage::Pending) {
        return Err(error(400, "non-refundable"));
    }
    if version(state) < [2, 4, 1] && text("payoutMethodId").is_none() {
        return Err(invalid("PayoutMethodId", "Select a payout method"));
    }
    let amount = text("customAmount").and_then(|it| parse_amount(it, 8));
    let amount = amount.filter(|_| text("refundVariant") == Some("Custom"));
    let amount = amount.ok_or(invalid("CustomAmount", "Give a custom amount"))?;
    Ok(state.add_refund(at, amount, text("name")))
}

fn create(state: &ProviderState, request: Value) -> Option<Checkout> {
    let (price, terms) = (request["amount"].as_str()?, &request["checkout"]);
    let minutes = terms["expirationMinutes"].as_u64().unwrap_or(15);
    let return_url = terms["redirectURL"].as_str()?.to_owned();
    Some(Checkout {
        id: state.new_id(""),
        description: request["metadata"]["itemDesc"].as_str().unwrap_or_default().to_owned(),
        cancel_url: return_url.clone(),
        return_url,
        currency: request["currency"].as_str()?.to_owned(),
        decimals: price.split_once('.').map_or(0, |(_, fraction)| fraction.len()),
        price: parse_amount(price, 8)?,
        created_at: state.clock.now(),
        expires_at: state.clock.after(Duration::from_secs(minutes.saturating_mul(60))),
        request,
        ..Checkout::default()
    })
}

/// What one bitcoin costs, in any currency.
const RATE: i64 = 1_000;

/// An invoice. Its `paidAmount` includes payments that are not confirmed.
fn invoice_json(state: &ProviderState, checkout: &Checkout, origin: &str) -> Value {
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
    if version(state) < [2, 1, 2] {
        members.remove("paidAmount");
    }
    members.extend(checkout.overrides.clone());
    members.retain(|_, value| !value.is_null());
    invoice
}

fn payment_methods_json(checkout: &Checkout) -> Value {
    let Checkout { received, unconfirmed, .. } = *checkout;
    let parts = [("Settled", received - unconfirmed), ("Processing", unconfirmed)];
    let payments = parts.into_iter().filter(|(_, worth)| *worth > 0).map(|(status, worth)| {
        json!({
            "id": format!("{}-{status}", checkout.id),
            "receivedDate": checkout.paid_at.as_second(),
            "value": show_amount(worth / RATE, 8),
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

fn payouts_json(state: &ProviderState, pull_payment: &str) -> Option<Value> {
    state.checkouts.iter().find_map(|checkout| {
        let refund = checkout.refunds.iter().find(|refund| refund.id == pull_payment)?;
        let payouts = refund.payout.iter().map(|state| {
            json!({
                "id": format!("{pull_payment}-payout"),
                "pullPaymentId": pull_payment,
                "originalAmount": checkout.show(refund.amount),
                "originalCurrency": checkout.currency,
                "state": state,
            })
        });
        Some(payouts.collect())
    })
}

fn pull_payment_json(refund: &Refund, origin: &str) -> Value {
    let link = format!("{origin}/claim/{}", refund.id);
    json!({"id": refund.id, "name": refund.label, "archived": false, "viewLink": link})
}
