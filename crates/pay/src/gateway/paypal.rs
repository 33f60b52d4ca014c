//! PayPal's Orders v2. A buyer only approves; no money moves until we capture.

use std::time::Duration;

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Reply, Request};
use gangway_core::{Clock, Timestamp, async_trait};
use gangway_web::axum::http::HeaderMap;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{
    Cause, Draft, Gateway, GatewayError, Mode, Observation, Page, PaymentStatus, Receipt,
    SeenRefund, WebhookSubject,
};
use crate::domain::record::CheckoutRecord;
use crate::{CheckoutState, Money, Payment, Provider, Refund, RefundState, WebhookError, gateway};

/// Each ends in a slash, so that `api.paypal.com.example.org` is none of them.
const CERTIFICATE_HOMES: [&str; 4] = [
    "https://api.paypal.com/",
    "https://api-m.paypal.com/",
    "https://api.sandbox.paypal.com/",
    "https://api-m.sandbox.paypal.com/",
];

#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) url: String,
    pub(crate) client_id: String,
    pub(crate) secret: Secret,
    pub(crate) webhook_id: String,
    pub(crate) seller: Option<String>,
}

#[derive(Debug)]
pub(crate) struct PayPal {
    account: Account,
    http: Outbound,
    clock: Clock,
    /// The access token, with the time until which it is used.
    token: Mutex<Option<(Secret, Timestamp)>>,
}

#[derive(Serialize)]
struct Verification<'a> {
    auth_algo: &'a str,
    cert_url: &'a str,
    transmission_id: &'a str,
    transmission_sig: &'a str,
    transmission_time: &'a str,
    webhook_id: &'a str,
    /// The bytes as they came, since those are what was signed.
    webhook_event: &'a RawValue,
}

fn order_path(record: &CheckoutRecord) -> String {
    format!("/v2/checkout/orders/{}", record.provider_id.as_deref().unwrap_or_default())
}

#[async_trait]
impl Gateway for PayPal {
    fn mode(&self) -> Mode {
        Mode::of(&self.account.url, !self.account.url.contains("sandbox"))
    }

    fn request(&self, &Draft { checkout, description, return_url, cancel_url }: &Draft) -> String {
        let mut unit = json!({
            "custom_id": checkout.id,
            // Unique for each merchant, so PayPal itself refuses a second payment.
            "invoice_id": checkout.id,
            "description": description,
            "amount": amount_json(checkout.amount),
        });
        if let Some((fee, seller)) = checkout.commission.zip(self.account.seller.as_ref()) {
            unit["payee"] = json!({"merchant_id": seller});
            if fee.minor() > 0 {
                unit["payment_instruction"] =
                    json!({"platform_fees": [{"amount": amount_json(fee)}]});
            }
        }
        let experience = json!({
            "return_url": return_url,
            "cancel_url": cancel_url,
            "user_action": "PAY_NOW",
            "shipping_preference": "NO_SHIPPING",
        });
        let source = json!({"paypal": {"experience_context": experience}});
        json!({"intent": "CAPTURE", "purchase_units": [unit], "payment_source": source}).to_string()
    }

    async fn create(&self, record: &CheckoutRecord, _: bool) -> Result<Page, GatewayError> {
        let key = record.idempotency_key.to_string();
        let order = self.post("/v2/checkout/orders", &record.request, Some(&key)).await?;
        let link = link(&order, "payer-action").or_else(|| link(&order, "approve"));
        Page::new(&order["id"], link.unwrap_or(&Value::Null))
    }

    async fn observe(&self, record: &CheckoutRecord) -> Result<Observation, GatewayError> {
        let reply = self.get(&order_path(record)).await?;
        // PayPal forgets an order that was never captured.
        let is_unpaid =
            matches!(record.checkout.state, CheckoutState::Open | CheckoutState::Closed);
        if reply.status == 404 && is_unpaid {
            return Ok(PaymentStatus::Open.into());
        }
        read_order(&self.json(&reply)?, self.clock.now())
    }

    async fn capture(&self, record: &CheckoutRecord) -> Result<(), GatewayError> {
        let (path, id) = (format!("{}/capture", order_path(record)), record.checkout.id);
        // Every capture of one approval uses the same key. After a decline a new key is needed,
        // since the old one would replay the decline.
        let key = match record.declines {
            0 => format!("{id}-capture"),
            declines => format!("{id}-capture-{declines}"),
        };
        self.post(&path, "{}", Some(&key)).await.map(drop)
    }

    fn cause(&self, fault: &GatewayError) -> Cause {
        match fault {
            GatewayError::Refused { code, .. } => cause_of(code),
            GatewayError::Unauthorized(_) => Cause::Seller,
            GatewayError::Failed(_) | GatewayError::Unanswered(_) => Cause::Unknown,
        }
    }

    async fn refund(
        &self,
        _: &CheckoutRecord,
        payment: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, GatewayError> {
        let path = format!("/v2/payments/captures/{}/refund", payment.provider_id);
        let id = refund.id.to_string();
        let body = json!({"amount": amount_json(refund.amount), "custom_id": id}).to_string();
        read_refund(&self.post(&path, &body, Some(&id)).await?)
    }

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError> {
        let event = serde_json::from_slice(body);
        let verification = Verification {
            auth_algo: gateway::header(headers, "paypal-auth-algo")?,
            cert_url: gateway::header(headers, "paypal-cert-url")?,
            transmission_id: gateway::header(headers, "paypal-transmission-id")?,
            transmission_sig: gateway::header(headers, "paypal-transmission-sig")?,
            transmission_time: gateway::header(headers, "paypal-transmission-time")?,
            webhook_id: &self.account.webhook_id,
            webhook_event: event.map_err(|_| WebhookError::Forged("the body is not JSON"))?,
        };
        if !CERTIFICATE_HOMES.iter().any(|home| verification.cert_url.starts_with(home)) {
            return Err(WebhookError::Forged("the certificate is not PayPal's"));
        }
        let body = serde_json::to_string(&verification).map_err(anyhow::Error::from)?;
        match self.post("/v1/notifications/verify-webhook-signature", &body, None).await {
            Ok(verdict) if verdict["verification_status"] == "SUCCESS" => Ok(()),
            Ok(_) | Err(GatewayError::Refused { .. }) => {
                Err(WebhookError::Forged("PayPal did not confirm the signature"))
            }
            Err(fault) => Err(WebhookError::Later(fault.into())),
        }
    }

    fn subject_of(&self, event: &Value) -> WebhookSubject {
        let (resource, kind) = (&event["resource"], event["event_type"].as_str());
        let disputed = &resource["disputed_transactions"][0];
        let names = [
            &resource["id"],
            &resource["order_id"],
            &resource["supplementary_data"]["related_ids"]["order_id"],
            &resource["custom_id"],
            &disputed["seller_transaction_id"],
            &disputed["custom"],
        ];
        // A refund names its capture only in a link.
        let parent = link(resource, "up").and_then(|it| it.as_str()?.rsplit('/').next());
        let is_dispute =
            matches!(kind, Some("CUSTOMER.DISPUTE.CREATED" | "PAYMENT.CAPTURE.REVERSED"));
        WebhookSubject::new(names.map(Value::as_str).into_iter().chain([parent]), is_dispute)
    }

    async fn ping(&self) -> Result<(), GatewayError> {
        self.sign_in().await.map(drop)
    }
}

const RENEW_EARLY_SECS: u64 = 60;
const ERRORS: gateway::ErrorFormat = gateway::ErrorFormat {
    code: &["/details/0/issue", "/name", "/error"],
    message: &["/details/0/description", "/message", "/error_description"],
};

impl PayPal {
    pub(crate) fn new(account: Account, http: Outbound, clock: Clock) -> Self {
        Self { account, http, clock, token: Mutex::default() }
    }

    fn json(&self, reply: &Reply) -> Result<Value, GatewayError> {
        gateway::json(reply, &ERRORS, &self.account.secret)
    }

    async fn get(&self, path: &str) -> Result<Reply, GatewayError> {
        self.send(|| self.http.get(&format!("{}{path}", self.account.url))).await
    }

    async fn post(
        &self,
        path: &str,
        body: &str,
        idempotency_key: Option<&str>,
    ) -> Result<Value, GatewayError> {
        let url = format!("{}{path}", self.account.url);
        let request = || {
            let request = self.http.post(&url, "application/json", body);
            let request = request.header("prefer", "return=representation");
            idempotency_key.iter().fold(request, |it, key| it.header("paypal-request-id", key))
        };
        self.json(&self.send(request).await?)
    }

    async fn send(&self, request: impl Fn() -> Request) -> Result<Reply, GatewayError> {
        let kept = self.token.lock().clone().filter(|(_, until)| self.clock.now() < *until);
        if let Some((token, _)) = kept {
            let reply = request().bearer(&token).send().await?;
            if reply.status != 401 {
                return Ok(reply);
            }
        }
        let token = self.sign_in().await?;
        Ok(request().bearer(&token).send().await?)
    }

    async fn sign_in(&self) -> Result<Secret, GatewayError> {
        let url = format!("{}/v1/oauth2/token", self.account.url);
        let form = "grant_type=client_credentials";
        let request = self.http.post(&url, "application/x-www-form-urlencoded", form);
        let request = request.basic_auth(&self.account.client_id, &self.account.secret);
        // A refused sign-in must not look like a refusal of the call that needed the token.
        let grant = self.json(&request.send().await?).map_err(|fault| match fault {
            GatewayError::Refused { why, .. } => GatewayError::Failed(why),
            fault => fault,
        })?;
        let token = grant["access_token"].as_str().ok_or_else(|| gateway::malformed("a token"))?;
        let seconds = grant["expires_in"].as_u64().unwrap_or(0).saturating_sub(RENEW_EARLY_SECS);
        let token = Secret::new(token);
        *self.token.lock() = Some((token.clone(), self.clock.after(Duration::from_secs(seconds))));
        Ok(token)
    }
}

fn amount_json(amount: Money) -> Value {
    let (currency, decimal) = (amount.currency(), amount.decimal());
    let is_whole = Provider::PayPal.step(currency) > 1;
    let value = decimal.strip_suffix(".00").filter(|_| is_whole).unwrap_or(&decimal);
    json!({"currency_code": currency, "value": value})
}

fn read_money(amount: &Value) -> Result<Money, GatewayError> {
    let parts = amount["value"].as_str().zip(gateway::parsed(&amount["currency_code"]));
    let money = parts.and_then(|(value, currency)| Money::from_decimal(value, currency).ok());
    money.ok_or_else(|| gateway::malformed("an amount"))
}

fn link<'a>(object: &'a Value, relation: &str) -> Option<&'a Value> {
    gateway::items(&object["links"]).find(|link| link["rel"] == relation).map(|link| &link["href"])
}

/// Reads an order's state from its capture. The order itself is `COMPLETED` even if its capture was
/// declined.
fn read_order(order: &Value, now: Timestamp) -> Result<Observation, GatewayError> {
    let unit = &order["purchase_units"][0];
    let capture = |statuses: &[&str]| {
        let mut captures = gateway::items(&unit["payments"]["captures"]);
        captures.find(|it| statuses.iter().any(|status| it["status"] == *status))
    };
    let status = match capture(&["COMPLETED", "PARTIALLY_REFUNDED", "REFUNDED"]) {
        Some(capture) => PaymentStatus::Paid(Receipt {
            provider_id: gateway::id(&capture["id"])?,
            reference: gateway::word(&unit["custom_id"])
                .or_else(|| gateway::word(&capture["custom_id"]))
                .unwrap_or_default(),
            total: read_money(&capture["amount"])?,
            paid_at: gateway::parsed(&capture["create_time"]).unwrap_or(now),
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
            _ => return Err(gateway::malformed("a status that we know")),
        },
    };
    let refunds = gateway::items(&unit["payments"]["refunds"]).map(read_refund);
    // PayPal has deprecated the second place in favour of the first.
    let payers = [&order["payment_source"]["paypal"], &order["payer"]];
    let payer = payers.into_iter().find_map(|payer| gateway::parsed(&payer["email_address"]));
    Ok(Observation { refunds: refunds.collect::<Result<_, _>>()?, payer, ..status.into() })
}

fn read_refund(refund: &Value) -> Result<SeenRefund, GatewayError> {
    Ok(SeenRefund {
        provider_id: Some(gateway::id(&refund["id"])?),
        label: gateway::parsed(&refund["custom_id"]),
        amount: read_money(&refund["amount"])?,
        state: match refund["status"].as_str() {
            Some("COMPLETED") => RefundState::Succeeded,
            Some("FAILED" | "CANCELLED") => RefundState::Failed,
            _ => RefundState::Pending,
        },
        claim_url: None,
        failure: gateway::word(&refund["status_details"]["reason"]),
    })
}

/// The cause behind the `issue` code of an error.
fn cause_of(issue: &str) -> Cause {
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
