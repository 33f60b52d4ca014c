//! BTCPay Server's Greenfield API, for one store.

use std::time::Duration;

use axum::http::HeaderMap;
use gangway_core::Timestamp;
use serde_json::{Value, json};

use crate::world::{Answer, Change, Checkout, Dialect, Refund, Stage, World};
use crate::{Call, amount, webhook};

const STORE: &str = "StandInStore";
const KEY: &str = "standin0key";
const WEBHOOK_SECRET: &str = "standin-webhook-secret";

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

    fn answer(&self, world: &mut World, call: &Call) -> Answer {
        if call.header("authorization").and_then(|it| it.strip_prefix("token ")) != Some(KEY) {
            return error(401, "unauthenticated");
        }
        route(world, call).map_or_else(|refusal| refusal, |object| (200, object))
    }

    fn stage_on_paying(&self, checkout: &Checkout) -> Stage {
        match checkout.stage {
            Stage::Open if checkout.received < checkout.price => Stage::Open,
            Stage::Open if checkout.is_slow => Stage::Pending,
            Stage::Open => Stage::Paid,
            stage => stage,
        }
    }

    fn event(&self, world: &World, checkout: &Checkout, change: Change) -> Option<(String, Value)> {
        let Change::Moved { from } = change else { return None };
        let kind = match checkout.stage {
            stage if stage == from => "InvoiceReceivedPayment",
            Stage::Pending => "InvoiceProcessing",
            Stage::Paid => "InvoiceSettled",
            Stage::Expired => "InvoiceExpired",
            _ => "InvoiceInvalid",
        };
        let delivery = world.new_id("");
        let event = json!({
            "deliveryId": delivery,
            "originalDeliveryId": delivery,
            "isRedelivery": false,
            "type": kind,
            "timestamp": world.clock.now().as_second(),
            "storeId": STORE,
            "invoiceId": checkout.id,
        });
        Some((kind.to_owned(), event))
    }

    fn sign(&self, body: &[u8], _: Timestamp) -> HeaderMap {
        let signature = format!("sha256={}", webhook::hmac(WEBHOOK_SECRET, &[body]));
        webhook::headers([("btcpay-sig", &signature)])
    }
}

fn error(status: u16, code: &str) -> Answer {
    (status, json!({"code": code, "message": code}))
}

fn route(world: &mut World, call: &Call) -> Result<Value, Answer> {
    let (fields, (method, path)) = (call.fields(), call.route());
    let ["api", "v1", "stores", STORE, path @ ..] = &path[..] else {
        return Err(error(404, "store-not-found"));
    };
    let find = |id| world.find(id).ok_or(error(404, "invoice-not-found"));
    Ok(match (method, path) {
        ("POST", ["invoices"]) => {
            let checkout = create(world, fields).ok_or(error(422, "validation-error"))?;
            world.checkouts.push(checkout.clone());
            invoice(world, &checkout)
        }
        ("GET", ["invoices"]) => {
            let (order, all) = (fields.get("orderId"), world.checkouts.iter().rev());
            let found =
                all.filter(|it| order.is_none_or(|id| it.request["metadata"]["orderId"] == *id));
            found.map(|it| invoice(world, it)).collect()
        }
        ("GET", ["invoices", id]) => invoice(world, &world.checkouts[find(id)?]),
        ("POST", ["invoices", id, "refund"]) => {
            let (at, text) = (find(id)?, |name| fields[name].as_str());
            let amount = text("customAmount").and_then(|it| amount::parse(it, 8));
            let amount = amount.filter(|_| text("refundVariant") == Some("Custom"));
            let refund = amount.and_then(|amount| world.refund(at, amount, text("name")));
            pull_payment(world, &refund.ok_or(error(400, "non-refundable"))?)
        }
        ("GET", ["pull-payments"]) => {
            let refunds = world.checkouts.iter().flat_map(|checkout| &checkout.refunds);
            refunds.map(|refund| pull_payment(world, refund)).collect()
        }
        _ => return Err(error(404, "not-found")),
    })
}

fn create(world: &World, request: Value) -> Option<Checkout> {
    let (price, terms) = (request["amount"].as_str()?, &request["checkout"]);
    let minutes = terms["expirationMinutes"].as_u64().unwrap_or(15);
    let return_url = terms["redirectURL"].as_str()?.to_owned();
    Some(Checkout {
        id: world.new_id(""),
        description: request["metadata"]["itemDesc"].as_str().unwrap_or_default().to_owned(),
        cancel_url: return_url.clone(),
        return_url,
        currency: request["currency"].as_str()?.to_owned(),
        decimals: price.split_once('.').map_or(0, |(_, fraction)| fraction.len()),
        price: amount::parse(price, 8)?,
        created_at: world.clock.now(),
        expires_at: world.clock.after(Duration::from_secs(minutes.saturating_mul(60))),
        request,
        ..Checkout::default()
    })
}

fn invoice(world: &World, checkout: &Checkout) -> Value {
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
    json!({
        "id": checkout.id,
        "storeId": STORE,
        "amount": checkout.show(price),
        "paidAmount": checkout.show(received),
        "currency": checkout.currency,
        "checkoutLink": world.page_of(checkout),
        "createdTime": checkout.created_at.as_second(),
        "expirationTime": checkout.expires_at.as_second(),
        "status": status,
        "additionalStatus": detail,
        "metadata": checkout.request["metadata"],
        "checkout": checkout.request["checkout"],
    })
}

fn pull_payment(world: &World, refund: &Refund) -> Value {
    let link = format!("{}/claim/{}", world.url, refund.id);
    json!({"id": refund.id, "name": refund.label, "archived": false, "viewLink": link})
}
