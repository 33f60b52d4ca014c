//! BTCPay Server's Greenfield API. It has no idempotency keys, so a retry first checks what exists.
//!
//! We never end an invoice early. A transfer that is on its way cannot be stopped, and BTCPay goes
//! on watching for one after an invoice has expired by itself.
//!
//! Only confirmed payments count. Money whose amount or confirmation cannot be read is reported as
//! [unsettled](Flaw::Unsettled), for a person to judge.

use std::net::IpAddr;

use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Request};
use gangway_core::{Clock, Timestamp, async_trait, urls};
use gangway_web::Check;
use gangway_web::axum::http::HeaderMap;
use serde_json::{Value, json};
use url::{Position, Url};

use super::{
    Draft, Gateway, GatewayError, Mode, Observation, Page, PaymentStatus, Receipt, SeenRefund,
    WebhookSubject, web_url,
};
use crate::domain::money;
use crate::domain::record::CheckoutRecord;
use crate::{Currency, Flaw, Money, Payment, Refund, RefundState, WebhookError, gateway};

const MONITORING_MINUTES: u32 = 24 * 60;
/// An error is one object, or a list of the fields that are at fault.
const ERRORS: gateway::ErrorFormat =
    gateway::ErrorFormat { code: &["/code", "/0/path"], message: &["/message", "/0/message"] };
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
        gateway::json(&request.send().await?, &ERRORS, &self.account.key)
    }

    /// Fetches the checkout's invoice, with its payments if they are needed to tell how much has
    /// arrived.
    async fn invoice(&self, record: &CheckoutRecord) -> Result<Value, GatewayError> {
        let path = invoice_path(record);
        let mut invoice = self.get(&format!("{path}?includePaymentMethods=true")).await?;
        if invoice["id"].as_str() != record.provider_id.as_deref() {
            return Err(gateway::malformed("the invoice"));
        }
        // Servers before 2.4.1 give them only on a route of their own.
        if lacks_payments(&invoice, record) {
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
        let list = list.as_array().ok_or_else(|| gateway::malformed("the pull payments"))?;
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
        let status = progress(&self.invoice(record).await?, record, self.clock.now())?;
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

    async fn is_paid_out(&self, refund: &Refund) -> Result<bool, GatewayError> {
        let id = refund.provider_id.as_deref().unwrap_or_default();
        // This route needs no permission. A buyer may claim a refund in several payouts.
        let url = format!("{}/api/v1/pull-payments/{id}/payouts", self.account.url);
        let payouts = self.send(self.http.get(&url)).await?;
        let paid = gateway::items(&payouts)
            .filter(|payout| payout["state"] == "Completed")
            .filter_map(|payout| amount(&payout["originalAmount"], refund.amount.currency()));
        Ok(paid.map(Money::minor).fold(0, i64::saturating_add) >= refund.amount.minor())
    }

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError> {
        let claim = gateway::header(headers, "btcpay-sig")?.strip_prefix("sha256=");
        let holds =
            claim.is_some_and(|it| gateway::is_signed(&self.account.webhook_secret, &[body], it));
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
        version.map_err(|_| gateway::malformed("a version"))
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
    let granted = gateway::items(&key["permissions"]).filter_map(Value::as_str);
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

/// Lightning counts in thousandths of a satoshi.
const COIN_DECIMALS: u32 = 11;
const RATE_DECIMALS: u32 = 6;

fn progress(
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
        _ => return Err(gateway::malformed("a status that we know")),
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
        provider_id: gateway::id(&invoice["id"])?,
        reference: gateway::word(&invoice["metadata"]["orderId"]).unwrap_or_default(),
        paid_at: expiry.filter(|_| is_in_time).map_or(now, |expiry| expiry.min(now)),
        total,
        flaw,
    }))
}

/// Whether [`progress`] needs the invoice's payments, and the invoice came without them.
fn lacks_payments(invoice: &Value, record: &CheckoutRecord) -> bool {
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
    let currency = gateway::parsed(&invoice["currency"])?;
    if status(invoice) == ("Settled", "None") {
        // What was paid differs from the price only by the rounding of the rate.
        return amount(&invoice["amount"], currency);
    }
    let methods = invoice["paymentMethods"].as_array()?.iter();
    let payments: Vec<_> = methods
        .flat_map(|method| gateway::items(&method["payments"]).map(|it| (it, &method["rate"])))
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
    let currency = gateway::parsed(&invoice["currency"]).unwrap_or(price.currency());
    let claimed = amount(&invoice["paidAmount"], currency).filter(|paid| paid.minor() > 0);
    claimed
        .or(record.payments.is_empty().then_some(price))
        .ok_or_else(|| gateway::malformed("an amount"))
}

const UNREACHABLE: &str = "its links would lead buyers to a loopback address; set \
                           BTCPAY_PUBLIC_URL to the server's public address";

/// BTCPay builds its links from the address at which we call it. This makes them ones that a buyer
/// can open.
#[derive(Clone, Debug)]
pub(crate) struct Links {
    api_url: String,
    public_url: Option<String>,
    /// Whether buyers are on this computer themselves.
    is_site_local: bool,
}

impl Links {
    /// A site with no `origin` is served at localhost.
    pub(crate) fn new(api_url: &str, public_url: Option<String>, origin: Option<&str>) -> Self {
        Self { api_url: api_url.to_owned(), public_url, is_site_local: origin.is_none_or(is_local) }
    }

    /// Where buyers reach the server.
    fn base(&self) -> &str {
        self.public_url.as_ref().unwrap_or(&self.api_url)
    }

    /// Fails if the settings give no address that buyers can reach.
    fn check(&self) -> Result<(), &'static str> {
        if self.is_site_local || !is_local(self.base()) { Ok(()) } else { Err(UNREACHABLE) }
    }

    /// `link`, moved to the public address if one is set. A loopback link is always moved, since a
    /// proxy in front of a public server may hide the host that we asked for.
    fn for_buyer(&self, link: &str) -> Result<String, GatewayError> {
        self.check().map_err(|why| GatewayError::Failed(why.to_owned()))?;
        if self.public_url.is_none() && !is_local(link) {
            return Ok(link.to_owned());
        }
        let urls = web_url(link).zip(web_url(&self.api_url));
        let (link, api) = urls.ok_or_else(|| gateway::malformed("a page's address"))?;
        let path = &link[Position::BeforePath..];
        let root = api.path().trim_end_matches('/');
        let path = path.strip_prefix(root).filter(|rest| rest.starts_with('/')).unwrap_or(path);
        Ok(format!("{}{path}", self.base()))
    }
}

/// Whether a browser would take `url` for its own computer.
fn is_local(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => urls::is_local_host(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_this_computer_reaches_the_buyer_of_a_public_site() {
        let site = Some("https://shop.test");
        let proxied = Links::new("https://pay.test/btc", None, site);
        for host in ["127.9.9.9:23000", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "a.localhost."] {
            let link = format!("https://{host}/btc/i/1?lang=en");
            assert_eq!(proxied.for_buyer(&link).unwrap(), "https://pay.test/btc/i/1?lang=en");
            let local = format!("https://{host}");
            assert!(Links::new(&local, None, site).for_buyer(&link).is_err());
            assert!(Links::new("https://pay.test", Some(local), site).for_buyer(&link).is_err());
        }
        assert_eq!(proxied.for_buyer("https://other.test/i/1").unwrap(), "https://other.test/i/1");
    }
}
