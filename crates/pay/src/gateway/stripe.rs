//! Stripe Checkout.

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Request};
use gangway_core::{Clock, Timestamp, async_trait};
use gangway_web::axum::http::HeaderMap;
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::{
    Draft, Gateway, GatewayError, Mode, Observation, Page, PaymentStatus, Receipt, SeenRefund,
    WebhookSubject,
};
use crate::domain::record::CheckoutRecord;
use crate::{Currency, Flaw, Money, Payment, Refund, RefundState, WebhookError, gateway};

const API_VERSION: &str = "2026-12-16.endive";
const ERRORS: gateway::ErrorFormat =
    gateway::ErrorFormat { code: &["/error/code", "/error/type"], message: &["/error/message"] };
const SIGNATURE_TOLERANCE_SECS: u64 = 300;
/// Stripe demands that a session lasts at least 30 minutes. With this margin, the stored request
/// stays valid until our own deadline, when we expire the session.
const OUTLASTS_DEADLINE_SECS: i64 = 35 * 60;

#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) url: String,
    pub(crate) key: Secret,
    pub(crate) webhook_secret: Secret,
    pub(crate) seller: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Stripe {
    pub(crate) account: Account,
    pub(crate) http: Outbound,
    pub(crate) clock: Clock,
}

impl Stripe {
    fn is_live(&self) -> bool {
        self.account.key.expose().get(2..8) == Some("_live_")
    }

    async fn get(&self, path: &str) -> Result<Value, GatewayError> {
        self.send(self.http.get(&format!("{}{path}", self.account.url))).await
    }

    fn post(&self, path: &str, form: &str) -> Request {
        let url = format!("{}{path}", self.account.url);
        self.http.post(&url, "application/x-www-form-urlencoded", form)
    }

    async fn send(&self, request: Request) -> Result<Value, GatewayError> {
        let request = request.bearer(&self.account.key).header("stripe-version", API_VERSION);
        gateway::json(&request.send().await?, &ERRORS, &self.account.key)
    }
}

fn session_path(record: &CheckoutRecord) -> String {
    format!("/v1/checkout/sessions/{}", record.provider_id.as_deref().unwrap_or_default())
}

#[async_trait]
impl Gateway for Stripe {
    fn mode(&self) -> Mode {
        Mode::of(&self.account.url, self.is_live())
    }

    fn request(&self, &Draft { checkout, description, return_url, cancel_url }: &Draft) -> String {
        let (id, amount) = (checkout.id.to_string(), checkout.amount);
        let expires_at = checkout.deadline.as_second() + OUTLASTS_DEADLINE_SECS;
        let mut form = Serializer::new(String::new());
        form.extend_pairs([
            ("mode", "payment"),
            ("success_url", return_url),
            ("cancel_url", cancel_url),
            ("client_reference_id", &id),
            ("expires_at", &expires_at.to_string()),
            ("allowed_payment_method_types[0]", "card"),
            ("adaptive_pricing[enabled]", "false"),
            // On many accounts it is on by default, and then refuses this request.
            ("managed_payments[enabled]", "false"),
            ("line_items[0][quantity]", "1"),
            ("line_items[0][price_data][currency]", &amount.currency().code().to_lowercase()),
            ("line_items[0][price_data][unit_amount]", &units(amount)),
            ("line_items[0][price_data][product_data][name]", description),
            ("metadata[reference]", &checkout.reference),
            ("payment_intent_data[metadata][checkout]", &id),
        ]);
        if let Some((fee, seller)) = checkout.commission.zip(self.account.seller.as_ref()) {
            form.append_pair("payment_intent_data[transfer_data][destination]", seller);
            if fee.minor() > 0 {
                form.append_pair("payment_intent_data[application_fee_amount]", &units(fee));
            }
        }
        form.finish()
    }

    async fn create(&self, record: &CheckoutRecord, _: bool) -> Result<Page, GatewayError> {
        let request = self.post("/v1/checkout/sessions", &record.request);
        let key = record.idempotency_key.to_string();
        let session = self.send(request.header("idempotency-key", &key)).await?;
        Page::new(&session["id"], &session["url"])
    }

    async fn observe(&self, record: &CheckoutRecord) -> Result<Observation, GatewayError> {
        let path = format!("{}?expand[0]=payment_intent.latest_charge", session_path(record));
        let session = self.get(&path).await?;
        let status = read_status(&session, self.is_live(), record.checkout.deadline)?;
        let PaymentStatus::Paid(receipt) = &status else { return Ok(status.into()) };
        let charge = &session["payment_intent"]["latest_charge"];
        let mut refunds = Vec::new();
        if charge["amount_refunded"] != 0 || !record.refunds.is_empty() {
            let path = format!("/v1/refunds?payment_intent={}&limit=100", receipt.provider_id);
            let list = self.get(&path).await?;
            let list = list["data"].as_array().ok_or_else(|| gateway::malformed("the refunds"))?;
            refunds = list.iter().rev().map(read_refund).collect::<Result<_, _>>()?;
        }
        let payer = gateway::parsed(&session["customer_details"]["email"]);
        Ok(Observation { status, refunds, is_disputed: charge["disputed"] == true, payer })
    }

    async fn expire(&self, record: &CheckoutRecord) -> Result<Option<Observation>, GatewayError> {
        match self.send(self.post(&format!("{}/expire", session_path(record)), "")).await {
            // A refusal means that it is no longer open: the buyer may just have paid.
            Ok(_) | Err(GatewayError::Refused { .. }) => self.observe(record).await.map(Some),
            Err(fault) => Err(fault),
        }
    }

    async fn refund(
        &self,
        record: &CheckoutRecord,
        payment: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, GatewayError> {
        let (id, units) = (refund.id.to_string(), units(refund.amount));
        let commission = record.checkout.commission;
        let fields = [
            Some(("payment_intent", payment.provider_id.as_str())),
            Some(("amount", &units)),
            Some(("metadata[refund]", &id)),
            commission.map(|_| ("reverse_transfer", "true")),
            commission.filter(|fee| fee.minor() > 0).map(|_| ("refund_application_fee", "true")),
        ];
        let form = Serializer::new(String::new()).extend_pairs(fields.iter().flatten()).finish();
        let request = self.post("/v1/refunds", &form).header("idempotency-key", &id);
        read_refund(&self.send(request).await?)
    }

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError> {
        let header = gateway::header(headers, "stripe-signature")?;
        let values = |key| header.split(',').filter_map(move |it| it.trim().strip_prefix(key));
        let time = values("t=").next().unwrap_or_default();
        let signed = [time.as_bytes(), b".", body];
        // Stripe sends one for each secret that is in use, so two while one is being replaced.
        let mut claims = values("v1=").take(8);
        if !claims.any(|claim| gateway::is_signed(&self.account.webhook_secret, &signed, claim)) {
            return Err(WebhookError::Forged("the signature does not match"));
        }
        let age = time.parse().map(|time| self.clock.now().as_second().abs_diff(time));
        let is_fresh = age.is_ok_and(|age| age <= SIGNATURE_TOLERANCE_SECS);
        is_fresh.then_some(()).ok_or(WebhookError::Forged("its time is over 5 minutes from ours"))
    }

    fn subject_of(&self, event: &Value) -> WebhookSubject {
        let object = &event["data"]["object"];
        let names = [&object["id"], &object["payment_intent"], &object["metadata"]["checkout"]];
        WebhookSubject::new(names.map(Value::as_str), event["type"] == "charge.dispute.created")
    }

    async fn ping(&self) -> Result<(), GatewayError> {
        self.get("/v1/checkout/sessions?limit=1").await.map(drop)
    }
}

/// The number of Stripe's units in one minor unit, as a fraction. Stripe differs from ISO 4217 on
/// three currencies.
fn scale(currency: Currency) -> (i128, i128) {
    match currency.code() {
        "ISK" | "UGX" => (100, 1),
        "MGA" => (1, 100),
        _ => (1, 1),
    }
}

fn units(amount: Money) -> String {
    let (times, over) = scale(amount.currency());
    (i128::from(amount.minor()) * times / over).to_string()
}

fn read_money(units: &Value, currency: &Value) -> Result<Money, GatewayError> {
    let money = gateway::parsed(currency).zip(units.as_i64()).and_then(|(currency, units)| {
        let (times, over) = scale(currency);
        Some(Money::new((i128::from(units) * over / times).try_into().ok()?, currency))
    });
    money.ok_or_else(|| gateway::malformed("an amount"))
}

/// `session` has its payment intent and that one's charge expanded.
fn read_status(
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
            let paid_at = paid_at.ok_or_else(|| gateway::malformed("the charge"))?;
            let mode = (session["livemode"] != is_live).then_some(Flaw::Mode);
            PaymentStatus::Paid(Receipt {
                provider_id: gateway::id(&intent["id"])?,
                reference: gateway::word(&session["client_reference_id"]).unwrap_or_default(),
                total: read_money(&session["amount_total"], &session["currency"])?,
                flaw: mode.or((paid_at > deadline).then_some(Flaw::Late)),
                paid_at,
            })
        }
        (Some("open"), _) => PaymentStatus::Open,
        (Some("complete"), Some("unpaid")) if !has_failed => PaymentStatus::Pending,
        (Some("complete"), Some("unpaid" | "no_payment_required")) | (Some("expired"), _) => {
            PaymentStatus::Closed
        }
        _ => return Err(gateway::malformed("a status that we know")),
    })
}

fn read_refund(refund: &Value) -> Result<SeenRefund, GatewayError> {
    Ok(SeenRefund {
        provider_id: Some(gateway::id(&refund["id"])?),
        label: gateway::parsed(&refund["metadata"]["refund"]),
        amount: read_money(&refund["amount"], &refund["currency"])?,
        state: match refund["status"].as_str() {
            Some("succeeded") => RefundState::Succeeded,
            Some("failed" | "canceled") => RefundState::Failed,
            _ => RefundState::Pending,
        },
        claim_url: None,
        failure: gateway::word(&refund["failure_reason"]),
    })
}
