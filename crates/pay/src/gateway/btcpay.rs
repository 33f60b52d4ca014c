//! BTCPay Server's Greenfield API. It has no idempotency keys, so a retry first checks what exists.
//!
//! We never end an invoice early. A transfer that is on its way cannot be stopped, and BTCPay goes
//! on watching for one after an invoice has expired by itself.

mod invoice;
mod links;

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Request};
use gangway_core::{Clock, async_trait};
use gangway_web::Check;
use gangway_web::axum::http::HeaderMap;
use serde_json::{Value, json};

pub(crate) use self::links::Links;
use super::{
    Draft, Gateway, GatewayError, Mode, Observation, Page, SeenRefund, WebhookSubject, wire,
};
use crate::domain::record::CheckoutRecord;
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
pub(crate) struct BtcPay {
    pub(crate) account: Account,
    pub(crate) http: Outbound,
    pub(crate) clock: Clock,
}

impl BtcPay {
    fn url(&self, path: &str) -> String {
        format!("{}/api/v1/stores/{}{path}", self.account.url, self.account.store)
    }

    async fn get(&self, path: &str) -> Result<Value, GatewayError> {
        self.send(self.http.get(&self.url(path))).await
    }

    async fn post(&self, path: &str, body: &str) -> Result<Value, GatewayError> {
        self.send(self.http.post(&self.url(path), "application/json", body)).await
    }

    async fn send(&self, request: Request) -> Result<Value, GatewayError> {
        let token = format!("token {}", self.account.key.expose());
        let request = request.header("authorization", &token).max_reply_bytes(MAX_REPLY_BYTES);
        wire::json(&request.send().await?, &ERRORS, &self.account.key)
    }

    /// Fetches the checkout's invoice, with its payments if they are needed to tell how much has
    /// arrived.
    async fn invoice(&self, record: &CheckoutRecord) -> Result<Value, GatewayError> {
        let path = invoice_path(record);
        let mut invoice = self.get(&format!("{path}?includePaymentMethods=true")).await?;
        if invoice["id"].as_str() != record.provider_id.as_deref() {
            return Err(wire::malformed("the invoice"));
        }
        // Servers before 2.4.1 give them only on a route of their own.
        if invoice::lacks_payments(&invoice, record) {
            match self.get(&format!("{path}/payment-methods")).await {
                Ok(methods) => invoice["paymentMethods"] = methods,
                Err(GatewayError::Refused { .. }) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(invoice)
    }

    /// A page of the server's, at an address that a buyer can open.
    fn page(&self, id: &Value, link: &Value) -> Result<Page, GatewayError> {
        let page = Page::new(id, link)?;
        Ok(Page { url: self.account.links.for_buyer(&page.url)?, ..page })
    }

    fn claim(&self, pull_payment: &Value, refund: &Refund) -> Result<SeenRefund, GatewayError> {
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

    /// Our refunds that BTCPay has made, although we got no response that said so.
    async fn unconfirmed_refunds(
        &self,
        record: &CheckoutRecord,
    ) -> Result<Vec<SeenRefund>, GatewayError> {
        let sent: Vec<_> = record.unfinished_refunds().filter(|it| it.sent_at.is_some()).collect();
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

fn invoice_path(record: &CheckoutRecord) -> String {
    format!("/invoices/{}", record.provider_id.as_deref().unwrap_or_default())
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

    async fn create(&self, record: &CheckoutRecord, is_retry: bool) -> Result<Page, GatewayError> {
        let mut invoice = Value::Null;
        if is_retry {
            let earlier = self.get(&format!("/invoices?orderId={}", record.checkout.id)).await?;
            invoice = earlier[0].clone();
        }
        if invoice.is_null() {
            invoice = self.post("/invoices", &record.request).await?;
        }
        self.page(&invoice["id"], &invoice["checkoutLink"])
    }

    async fn observe(&self, record: &CheckoutRecord) -> Result<Observation, GatewayError> {
        let status = invoice::progress(&self.invoice(record).await?, record, self.clock.now())?;
        Ok(Observation { refunds: self.unconfirmed_refunds(record).await?, ..status.into() })
    }

    async fn refund(
        &self,
        record: &CheckoutRecord,
        _: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, GatewayError> {
        self.account.links.check().map_err(|why| GatewayError::Failed(why.to_owned()))?;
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
        let path = format!("{}/refund", invoice_path(record));
        self.claim(&self.post(&path, &body.to_string()).await?, refund)
    }

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError> {
        let claim = wire::header(headers, "btcpay-sig")?.strip_prefix("sha256=");
        let holds =
            claim.is_some_and(|it| wire::is_signed(&self.account.webhook_secret, &[body], it));
        holds.then_some(()).ok_or(WebhookError::Forged("the signature does not match"))
    }

    fn subject_of(&self, event: &Value) -> WebhookSubject {
        WebhookSubject::new([event["invoiceId"].as_str()], false)
    }

    async fn ping(&self) -> Result<(), GatewayError> {
        self.get("/invoices?take=1").await.map(drop)
    }

    async fn checks(&self) -> Vec<Check> {
        let get = |path| self.send(self.http.get(&format!("{}/api/v1/{path}", self.account.url)));
        let (server, key) = tokio::join!(get("server/info"), get("api-keys/current"));
        vec![version(server), permissions(key, &self.account.store)]
    }
}

/// The first version that reports an invoice's `paidAmount`.
const OLDEST_VERSION: [u32; 3] = [2, 1, 2];

/// Each permission that we need, followed by the wider ones that include it.
const NEEDED: [&[&str]; 3] = [
    &["cancreateinvoice", "canmodifyinvoices", "canmodifystoresettings"],
    &["canviewinvoices", "canmodifyinvoices", "canviewstoresettings", "canmodifystoresettings"],
    &[
        "cancreatenonapprovedpullpayments",
        "cancreatepullpayments",
        "canmanagepullpayments",
        "canmodifystoresettings",
    ],
];

fn version(server: Result<Value, GatewayError>) -> Check {
    const SUBJECT: &str = "BTCPay version";
    const REMEDY: &str = "Run BTCPay Server 2.1.2 or later.";
    let version = server.and_then(|server| {
        let numbers = server["version"].as_str().unwrap_or_default().trim_start_matches('v');
        let numbers = numbers.split(['.', '-', '+']).map_while(|part| part.parse().ok());
        let version: Result<[u32; 3], _> = numbers.take(3).collect::<Vec<_>>().try_into();
        version.map_err(|_| wire::malformed("a version"))
    });
    match version {
        Err(fault) => Check::warn(SUBJECT, format!("It cannot be read: {fault}"), REMEDY),
        Ok(version @ [major, minor, patch]) if version < OLDEST_VERSION => {
            Check::fail(SUBJECT, format!("{major}.{minor}.{patch} is older than 2.1.2."), REMEDY)
        }
        Ok([major, minor, patch]) => Check::pass(SUBJECT, format!("{major}.{minor}.{patch}")),
    }
}

fn permissions(key: Result<Value, GatewayError>, store: &str) -> Check {
    const SUBJECT: &str = "BTCPay permissions";
    const REMEDY: &str = "Set BTCPAY_API_KEY to a key that can create and view this store's \
                          invoices, and create its non-approved pull payments.";
    let key = match key {
        Ok(key) => key,
        Err(fault) => return Check::warn(SUBJECT, format!("They cannot be read: {fault}"), REMEDY),
    };
    // A permission holds for every store, unless it names one after a colon.
    let granted = wire::items(&key["permissions"]).filter_map(Value::as_str);
    let scope = format!(":{store}");
    let granted: Vec<_> = granted.map(|it| it.strip_suffix(&scope).unwrap_or(it)).collect();
    let in_full = |name: &str| format!("btcpay.store.{name}");
    let has = |name: &&str| granted.contains(&"unrestricted") || granted.contains(&&*in_full(name));
    let missing = NEEDED.iter().filter(|names| !names.iter().any(has));
    let missing: Vec<_> = missing.map(|names| in_full(names[0])).collect();
    if missing.is_empty() {
        Check::pass(SUBJECT, "The key can create and read invoices, and make refunds.")
    } else {
        Check::fail(SUBJECT, format!("The key lacks {}.", missing.join(" and ")), REMEDY)
    }
}
