//! What a stand-in remembers, in terms that all three providers share.

use std::collections::{BTreeSet, HashMap};

use axum::http::HeaderMap;
use gangway_core::{Clock, Random, Timestamp};
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use crate::{Call, Exchange, Webhook};

pub(crate) type Answer = (u16, Value);

pub(crate) type Event = (&'static str, Value);

/// One provider's API and event formats.
pub(crate) trait Dialect: Send + Sync {
    fn name(&self) -> &'static str;
    fn settings(&self, url: &str) -> Vec<(&'static str, String)>;
    fn answer(&self, state: &mut ProviderState, call: &Call) -> Answer;
    /// Whether a request with the same idempotency key gets this answer again.
    fn is_replayed(&self, answer: &Answer) -> bool {
        answer.0 < 400
    }
    /// The stage that a checkout reaches when its buyer pays.
    fn stage_on_paying(&self, checkout: &Checkout) -> Stage;
    /// The event that `change` raises, if it raises one.
    fn event(&self, state: &ProviderState, checkout: &Checkout, change: Change) -> Option<Event>;
    fn sign(&self, body: &[u8], now: Timestamp) -> HeaderMap;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Open,
    Approved,
    Pending,
    Paid,
    Failed,
    Expired,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Moved { from: Stage },
    Refunded,
    Disputed,
}

#[derive(Clone, Default)]
pub(crate) struct Checkout {
    pub(crate) id: String,
    pub(crate) payment_id: String,
    /// The body that made it. A form is an object with one key for each field.
    pub(crate) request: Value,
    pub(crate) description: String,
    pub(crate) return_url: String,
    pub(crate) cancel_url: String,
    pub(crate) currency: String,
    pub(crate) decimals: usize,
    pub(crate) price: i64,
    pub(crate) received: i64,
    /// The part of `received` that a slow method has not confirmed.
    pub(crate) unconfirmed: i64,
    pub(crate) created_at: Timestamp,
    pub(crate) expires_at: Timestamp,
    pub(crate) paid_at: Timestamp,
    pub(crate) stage: Stage,
    pub(crate) is_slow: bool,
    pub(crate) is_disputed: bool,
    /// Why PayPal refuses to capture the buyer's approval.
    pub(crate) capture_issue: Option<String>,
    /// Members that replace those of a BTCPay invoice. A null removes one.
    pub(crate) overrides: Map<String, Value>,
    pub(crate) refunds: Vec<Refund>,
    /// The address that the buyer typed on its page.
    pub(crate) typed_email: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Refund {
    pub(crate) id: String,
    pub(crate) label: Option<String>,
    pub(crate) amount: i64,
    pub(crate) created_at: Timestamp,
    /// `Pending`, `Paid` or `Failed`.
    pub(crate) stage: Stage,
    /// At BTCPay, the state of the payout, once the buyer has claimed the refund.
    pub(crate) payout: Option<&'static str>,
}

impl Checkout {
    /// Stripe and PayPal always know an address of whoever pays.
    pub(crate) fn payer(&self) -> &str {
        self.typed_email.as_deref().unwrap_or("payer@example.com")
    }

    /// Whether its page takes a payment. At PayPal the buyer may approve again after a refusal.
    pub(crate) fn is_payable(&self) -> bool {
        self.stage == Stage::Open || self.stage == Stage::Approved && self.capture_issue.is_some()
    }

    pub(crate) fn show(&self, amount: i64) -> String {
        show_amount(amount, self.decimals)
    }

    pub(crate) fn refunded(&self) -> i64 {
        self.refunds.iter().filter(|it| it.stage != Stage::Failed).map(|it| it.amount).sum()
    }
}

/// The seller's account at the provider.
#[derive(Default)]
pub(crate) struct Account {
    /// The code and the message with which it refuses every payment.
    pub(crate) refusal: Option<(String, String)>,
    /// What Stripe pays out in, if that is not the currency of the charge.
    pub(crate) payout_currency: Option<String>,
    /// BTCPay's version, if it is not the newest.
    pub(crate) version: Option<[u32; 3]>,
    /// What the BTCPay key may do, if it is not unrestricted.
    pub(crate) permissions: Option<Vec<String>>,
}

pub(crate) struct ProviderState {
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) url: String,
    pub(crate) clock: Clock,
    pub(crate) checkouts: Vec<Checkout>,
    /// The positions of those that have changed since their statements were last taken.
    pub(crate) changed: BTreeSet<usize>,
    pub(crate) account: Account,
    pub(crate) calls: Vec<Call>,
    pub(crate) exchanges: Vec<Exchange>,
    /// Every webhook that no test has taken, and those that are yet to be sent.
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) unsent: Vec<Webhook>,
    pub(crate) webhook_url: Option<String>,
    pub(crate) webhook_copies: usize,
    pub(crate) is_down: bool,
    pub(crate) loses_next_reply: bool,
    /// Receives, for the next request that changes something, a sender that releases that request.
    pub(crate) holds_next_request: Option<oneshot::Sender<oneshot::Sender<()>>>,
    pub(crate) delays_refunds: bool,
    /// By idempotency key: the request's path and body, and its answer.
    pub(crate) replays: HashMap<String, (String, Answer)>,
    random: Random,
}

impl ProviderState {
    pub(crate) fn new(
        dialect: &'static dyn Dialect,
        url: String,
        clock: Clock,
        random: Random,
    ) -> Self {
        Self {
            dialect,
            url,
            clock,
            checkouts: Vec::new(),
            changed: BTreeSet::new(),
            account: Account::default(),
            calls: Vec::new(),
            exchanges: Vec::new(),
            webhooks: Vec::new(),
            unsent: Vec::new(),
            webhook_url: None,
            webhook_copies: 1,
            is_down: false,
            loses_next_reply: false,
            holds_next_request: None,
            delays_refunds: false,
            replays: HashMap::new(),
            random,
        }
    }

    pub(crate) fn new_id(&self, prefix: &str) -> String {
        format!("{prefix}{}", const_hex::encode_upper(self.random.bytes::<9>()))
    }

    pub(crate) fn page_of(&self, checkout: &Checkout) -> String {
        format!("{}/pay/{}", self.url, checkout.id)
    }

    /// The position of the checkout that has this id, or whose payment has.
    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.checkouts.iter().position(|it| it.id == id || it.payment_id == id)
    }

    /// Runs `act`, or replays its response if `key` has been seen. Returns `None` if the key was
    /// used for a different request.
    pub(crate) fn once(
        &mut self,
        key: Option<&str>,
        call: &Call,
        act: impl FnOnce(&mut Self) -> Answer,
    ) -> Option<Answer> {
        let request = format!("{} {}", call.path, call.body);
        if let Some((first, answer)) = key.and_then(|key| self.replays.get(key)) {
            return (*first == request).then(|| answer.clone());
        }
        let answer = act(self);
        if let Some(key) = key.filter(|_| self.dialect.is_replayed(&answer)) {
            self.replays.insert(key.to_owned(), (request, answer.clone()));
        }
        Some(answer)
    }

    pub(crate) fn expire_what_is_due(&mut self) {
        let now = self.clock.now();
        for at in 0..self.checkouts.len() {
            let Checkout { stage, expires_at, .. } = self.checkouts[at];
            if matches!(stage, Stage::Open | Stage::Approved) && now >= expires_at {
                // An approval that no one captured has moved no money.
                if stage == Stage::Approved {
                    (self.checkouts[at].received, self.checkouts[at].unconfirmed) = (0, 0);
                }
                self.advance(at, Stage::Expired);
            }
        }
    }

    pub(crate) fn pay(&mut self, at: usize, amount: i64) {
        let checkout = &mut self.checkouts[at];
        if checkout.capture_issue.take().is_some() {
            (checkout.stage, checkout.received) = (Stage::Open, 0);
        }
        checkout.received += amount;
        checkout.unconfirmed += if checkout.is_slow { amount } else { 0 };
        checkout.paid_at = self.clock.now();
        let stage = self.dialect.stage_on_paying(checkout);
        if stage == Stage::Paid && checkout.stage == Stage::Open {
            checkout.unconfirmed = 0;
        }
        self.advance(at, stage);
    }

    /// The buyer approves the price, and PayPal will refuse to capture it.
    pub(crate) fn pay_refused(&mut self, at: usize, issue: &str) {
        self.pay(at, self.checkouts[at].price);
        self.checkouts[at].capture_issue = Some(issue.to_owned());
    }

    pub(crate) fn advance(&mut self, at: usize, stage: Stage) {
        let from = std::mem::replace(&mut self.checkouts[at].stage, stage);
        self.raise(at, Change::Moved { from });
    }

    /// Makes a refund. Returns `None` if less than `amount` is left to refund.
    pub(crate) fn refund(&mut self, at: usize, amount: i64, label: Option<&str>) -> Option<Refund> {
        let checkout = &self.checkouts[at];
        let has_money = matches!(checkout.stage, Stage::Paid | Stage::Expired);
        if !has_money || !(1..=checkout.received - checkout.refunded()).contains(&amount) {
            return None;
        }
        Some(self.add_refund(at, amount, label))
    }

    pub(crate) fn add_refund(&mut self, at: usize, amount: i64, label: Option<&str>) -> Refund {
        let refund = Refund {
            id: self.new_id("re_"),
            label: label.map(str::to_owned),
            amount,
            created_at: self.clock.now(),
            stage: if self.delays_refunds { Stage::Pending } else { Stage::Paid },
            payout: None,
        };
        self.checkouts[at].refunds.push(refund.clone());
        self.raise(at, Change::Refunded);
        refund
    }

    /// Sets the state of the payout of the refund `id`. Returns `None` if there is no such refund.
    pub(crate) fn set_payout(&mut self, id: &str, state: &'static str) -> Option<()> {
        self.checkouts.iter_mut().enumerate().find_map(|(at, checkout)| {
            checkout.refunds.iter_mut().find(|refund| refund.id == id)?.payout = Some(state);
            self.changed.insert(at);
            Some(())
        })
    }

    pub(crate) fn raise(&mut self, at: usize, change: Change) {
        self.changed.insert(at);
        let Some(webhook) = self.webhook(&self.checkouts[at], change) else { return };
        if self.webhook_url.is_some() {
            self.unsent.extend(std::iter::repeat_n(webhook.clone(), self.webhook_copies));
        }
        self.webhooks.push(webhook);
    }

    pub(crate) fn webhook(&self, checkout: &Checkout, change: Change) -> Option<Webhook> {
        let (kind, event) = self.dialect.event(self, checkout, change)?;
        // The body is indented, as providers do, so that a verifier that serializes it again fails.
        let body = format!("{event:#}").into_bytes();
        let headers = self.dialect.sign(&body, self.clock.now());
        Some(Webhook { kind: kind.to_owned(), checkout: self.page_of(checkout), headers, body })
    }
}

pub(crate) const ONE: i64 = 100_000_000;

/// Reads a number such as `12.50`, with at most `decimals` decimals.
pub(crate) fn parse_amount(text: &str, decimals: usize) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let amount: u64 = format!("{whole}{fraction:0<8}").parse().ok()?;
    amount.try_into().ok().filter(|_| !whole.is_empty() && fraction.len() <= decimals)
}

/// Formats `amount` with `decimals` decimals, or more if it needs them.
pub(crate) fn show_amount(amount: i64, decimals: usize) -> String {
    let fraction = format!("{:08}", amount % ONE);
    let text = format!("{}.{:0<decimals$}", amount / ONE, fraction.trim_end_matches('0'));
    text.trim_end_matches('.').to_owned()
}
