//! BTCPay Server's Greenfield API. It has no idempotency keys, so a retry looks first.
//!
//! An invoice is never cut short. Nothing can stop a transfer that is on its way, and an invoice
//! that runs its course is still watched for one.

mod checks;
mod invoice;
mod links;

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Request};
use gangway_core::{Clock, async_trait};
use gangway_web::Check;
use gangway_web::axum::http::HeaderMap;
pub(crate) use links::Links;
use serde_json::{Value, json};

use super::wire;
use super::{Draft, Fault, Gateway, Hint, Mode, Page, SeenRefund, Sighting};
use crate::dossier::Dossier;
use crate::{Payment, Refund, RefundState, WebhookError};

const MONITORING_MINUTES: u32 = 24 * 60;
/// An error is one object, or a list of the fields that are at fault.
const ERRORS: wire::ErrorFormat =
    wire::ErrorFormat { code: &["/code", "/0/path"], message: &["/message", "/0/message"] };
/// A store's pull payments come as one list.
const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;

#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) url: String,
    pub(crate) links: Links,
    pub(crate) store: String,
    pub(crate) key: Secret,
    pub(crate) webhook_secret: Secret,
    pub(crate) methods: Vec<String>,
    pub(crate) speed_policy: &'static str,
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
        wire::json(&request.send().await?, &ERRORS, &self.account.key)
    }

    /// The checkout's invoice, with its payments wherever they decide how much has arrived.
    async fn invoice(&self, dossier: &Dossier) -> Result<Value, Fault> {
        let path = invoice_path(dossier);
        let mut invoice = self.get(&format!("{path}?includePaymentMethods=true")).await?;
        if invoice["id"].as_str() != dossier.provider_id.as_deref() {
            return Err(wire::malformed("the invoice"));
        }
        // Servers before 2.4.1 give them only on a route of their own.
        if invoice::lacks_payments(&invoice, dossier) {
            match self.get(&format!("{path}/payment-methods")).await {
                Ok(methods) => invoice["paymentMethods"] = methods,
                Err(Fault::Refused { .. }) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(invoice)
    }

    /// A page of the server's, at an address that a buyer can open.
    fn page(&self, id: &Value, link: &Value) -> Result<Page, Fault> {
        let page = Page::new(id, link)?;
        Ok(Page { url: self.account.links.for_buyer(&page.url)?, ..page })
    }

    fn claim(&self, pull_payment: &Value, refund: &Refund) -> Result<SeenRefund, Fault> {
        let Page { provider_id, url } =
            self.page(&pull_payment["id"], &pull_payment["viewLink"])?;
        Ok(SeenRefund {
            provider_id: Some(provider_id),
            label: Some(refund.id),
            amount: refund.amount,
            state: RefundState::Succeeded,
            claim_url: Some(url),
            failure: None,
        })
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
            |refund| Some(self.claim(list.iter().find(|it| it["name"] == label(refund))?, refund));
        sent.into_iter().filter_map(made).collect()
    }
}

fn invoice_path(dossier: &Dossier) -> String {
    format!("/invoices/{}", dossier.provider_id.as_deref().unwrap_or_default())
}

fn label(refund: &Refund) -> String {
    format!("Refund {}", refund.id)
}

#[async_trait]
impl Gateway for BtcPay {
    fn mode(&self) -> Mode {
        Mode::of(self.account.links.base(), true)
    }

    fn misconfiguration(&self) -> Option<&'static str> {
        self.account.links.check().err()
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
                // The store's own policy may settle an invoice with no confirmation.
                "speedPolicy": self.account.speed_policy,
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
        self.page(&invoice["id"], &invoice["checkoutLink"])
    }

    async fn look(&self, dossier: &Dossier) -> Result<Sighting, Fault> {
        let progress = invoice::progress(&self.invoice(dossier).await?, dossier, self.clock.now())?;
        Ok(Sighting { refunds: self.unconfirmed_refunds(dossier).await?, ..progress.into() })
    }

    async fn refund(
        &self,
        dossier: &Dossier,
        _: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, Fault> {
        self.account.links.check().map_err(|why| Fault::Failed(why.to_owned()))?;
        let method = self.account.methods.first();
        let body = json!({
            "name": label(refund),
            "payoutMethods": [method],
            // Servers before 2.4.1 know only this one.
            "payoutMethodId": method,
            "refundVariant": "Custom",
            "customAmount": refund.amount.decimal(),
            "customCurrency": refund.amount.currency(),
        });
        let path = format!("{}/refund", invoice_path(dossier));
        self.claim(&self.post(&path, &body.to_string()).await?, refund)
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

    async fn checks(&self) -> Vec<Check> {
        let get = |path| self.send(self.http.get(&format!("{}/api/v1/{path}", self.account.url)));
        let (server, key) = tokio::join!(get("server/info"), get("api-keys/current"));
        vec![checks::version(server), checks::permissions(key, &self.account.store)]
    }
}
