//! BTCPay Server's Greenfield API. It has no idempotency keys, so a retry looks first.
//!
//! An invoice is never cut short. Nothing can stop a transfer that is on its way, and an invoice
//! that runs its course is still watched for one.

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Request};
use gangway_core::{Clock, Timestamp, async_trait};
use gangway_web::axum::http::HeaderMap;
use serde_json::{Value, json};

use super::wire;
use super::{Draft, Fault, Gateway, Hint, Mode, Page, Progress, Receipt, SeenRefund, Sighting};
use crate::dossier::Dossier;
use crate::{Flaw, Money, Payment, Refund, RefundState, WebhookError};

const MONITORING_MINUTES: u32 = 24 * 60;
/// A store's pull payments come as one list.
const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;

#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) url: String,
    pub(crate) store: String,
    pub(crate) key: Secret,
    pub(crate) webhook_secret: Secret,
    pub(crate) methods: Vec<String>,
}

#[derive(Debug)]
pub(super) struct BtcPay {
    pub(super) account: Account,
    pub(super) http: Outbound,
    pub(super) clock: Clock,
}

impl BtcPay {
    fn url(&self, path: &str) -> String {
        format!("{}/api/v1/stores/{}{path}", self.account.url, self.account.store)
    }

    async fn get(&self, path: &str) -> Result<Value, Fault> {
        self.send(self.http.get(&self.url(path))).await
    }

    async fn post(&self, path: &str, body: &str) -> Result<Value, Fault> {
        self.send(self.http.post(&self.url(path), "application/json", body)).await
    }

    async fn send(&self, request: Request) -> Result<Value, Fault> {
        let token = format!("token {}", self.account.key.expose());
        let request = request.header("authorization", &token).max_reply_bytes(MAX_REPLY_BYTES);
        wire::json(&request.send().await?, &["/code", "/0/path"])
    }

    /// Those of our refunds that were made although no reply said so.
    async fn unconfirmed_refunds(&self, dossier: &Dossier) -> Result<Vec<SeenRefund>, Fault> {
        let sent: Vec<_> = dossier.unfinished_refunds().filter(|it| it.sent_at.is_some()).collect();
        if sent.is_empty() {
            return Ok(Vec::new());
        }
        let list = self.get("/pull-payments?includeArchived=true").await?;
        let list = list.as_array().ok_or_else(|| wire::malformed("the pull payments"))?;
        let made =
            |refund| Some(claim(list.iter().find(|it| it["name"] == label(refund))?, refund));
        sent.into_iter().filter_map(made).collect()
    }
}

fn invoice_path(dossier: &Dossier) -> String {
    format!("/invoices/{}", dossier.provider_id.as_deref().unwrap_or_default())
}

fn label(refund: &Refund) -> String {
    format!("Refund {}", refund.id)
}

fn claim(pull_payment: &Value, refund: &Refund) -> Result<SeenRefund, Fault> {
    let Page { provider_id, url } = Page::new(&pull_payment["id"], &pull_payment["viewLink"])?;
    Ok(SeenRefund {
        provider_id: Some(provider_id),
        label: Some(refund.id),
        amount: refund.amount,
        state: RefundState::Succeeded,
        claim_url: Some(url),
        failure: None,
    })
}

fn progress(invoice: &Value, now: Timestamp) -> Result<Progress, Fault> {
    let detail = invoice["additionalStatus"].as_str().unwrap_or_default();
    let (field, flaw) = match (invoice["status"].as_str().unwrap_or_default(), detail) {
        ("New", _) => return Ok(Progress::Open),
        ("Processing", _) => return Ok(Progress::Pending),
        // What was paid differs from the price only by the rounding of the rate.
        ("Settled", "None") => ("amount", None),
        ("Settled", "PaidOver") | ("Expired", "PaidPartial") => ("paidAmount", None),
        ("Settled", "PaidLate") | ("Expired", _) => ("paidAmount", Some(Flaw::Late)),
        ("Settled" | "Invalid", _) => ("paidAmount", Some(Flaw::Unsettled)),
        _ => return Err(wire::malformed("a status that we know")),
    };
    let parts = invoice[field].as_str().zip(wire::parsed(&invoice["currency"]));
    let total = parts.and_then(|(text, currency)| Money::truncating(text, currency).ok());
    let total = total.ok_or_else(|| wire::malformed("an amount"))?;
    if total.minor() == 0 {
        return Ok(Progress::Closed);
    }
    let expiry = invoice["expirationTime"].as_i64().and_then(|it| Timestamp::from_second(it).ok());
    Ok(Progress::Paid(Receipt {
        provider_id: wire::id(&invoice["id"])?,
        reference: wire::word(&invoice["metadata"]["orderId"]).unwrap_or_default(),
        total,
        paid_at: expiry.filter(|_| flaw.is_none()).map_or(now, |expiry| expiry.min(now)),
        // A partial payment is short, even where it rounds to the price.
        flaw: flaw.or((detail == "PaidPartial").then_some(Flaw::Short)),
    }))
}

#[async_trait]
impl Gateway for BtcPay {
    fn mode(&self) -> Mode {
        Mode::of(&self.account.url, true)
    }

    fn request(&self, &Draft { checkout, description, return_url, .. }: &Draft) -> String {
        let time_to_pay = checkout.deadline.duration_since(checkout.created_at).unsigned_abs();
        let body = json!({
            "amount": checkout.amount.decimal(),
            "currency": checkout.amount.currency(),
            "metadata": {"orderId": checkout.id, "itemDesc": description},
            "checkout": {
                "paymentMethods": self.account.methods,
                "expirationMinutes": (time_to_pay.as_secs() / 60).max(1),
                "monitoringMinutes": MONITORING_MINUTES,
                "paymentTolerance": 0,
                "redirectURL": return_url,
                "redirectAutomatically": true,
            },
        });
        body.to_string()
    }

    async fn create(&self, dossier: &Dossier, is_retry: bool) -> Result<Page, Fault> {
        let mut invoice = Value::Null;
        if is_retry {
            let earlier = self.get(&format!("/invoices?orderId={}", dossier.checkout.id)).await?;
            invoice = earlier[0].clone();
        }
        if invoice.is_null() {
            invoice = self.post("/invoices", &dossier.request).await?;
        }
        Page::new(&invoice["id"], &invoice["checkoutLink"])
    }

    async fn look(&self, dossier: &Dossier) -> Result<Sighting, Fault> {
        let progress = progress(&self.get(&invoice_path(dossier)).await?, self.clock.now())?;
        Ok(Sighting { refunds: self.unconfirmed_refunds(dossier).await?, ..progress.into() })
    }

    async fn refund(
        &self,
        dossier: &Dossier,
        _: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, Fault> {
        let body = json!({
            "name": label(refund),
            "payoutMethodId": self.account.methods.first(),
            "refundVariant": "Custom",
            "customAmount": refund.amount.decimal(),
            "customCurrency": refund.amount.currency(),
        });
        let path = format!("{}/refund", invoice_path(dossier));
        claim(&self.post(&path, &body.to_string()).await?, refund)
    }

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError> {
        let claim = wire::header(headers, "btcpay-sig")?.strip_prefix("sha256=");
        let holds =
            claim.is_some_and(|it| wire::is_signed(&self.account.webhook_secret, &[body], it));
        holds.then_some(()).ok_or(WebhookError::Forged("the signature does not match"))
    }

    fn hint(&self, event: &Value) -> Hint {
        Hint::new([event["invoiceId"].as_str()], false)
    }

    async fn ping(&self) -> Result<(), Fault> {
        self.get("/invoices?take=1").await.map(drop)
    }
}
