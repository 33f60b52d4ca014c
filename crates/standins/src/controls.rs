//! The controls with which a test makes things happen. A checkout is identified by its page's URL.
//! A control that changes a checkout returns once its webhooks have been answered, and panics if
//! the change is impossible.

use serde_json::Value;
use tokio::sync::oneshot;

use crate::state::{Change, Checkout, ProviderState, Stage, parse_amount};
use crate::{Call, Exchange, StandIn, Webhook};

/// A refund that a stand-in has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefundMade {
    /// The URL of its checkout's page.
    pub checkout: String,
    /// Such as `12.50 USD`.
    pub amount: String,
}

/// A request that is on its way to a stand-in. It arrives when this is dropped.
#[derive(Debug)]
pub struct HeldRequest {
    _release: oneshot::Sender<()>,
}

impl StandIn {
    /// The buyer pays the price or, at PayPal, approves it. BTCPay takes money after expiry too.
    pub async fn pay(&self, checkout: &str) {
        self.change(checkout, |state, at| state.pay(at, state.checkouts[at].price)).await;
    }

    /// As [`pay`](Self::pay), with another amount, such as `4.99`.
    pub async fn pay_amount(&self, checkout: &str, amount: &str) {
        self.change(checkout, |state, at| state.pay(at, decimal(amount))).await;
    }

    /// The buyer pays by a method that stays pending until [`settle`](Self::settle) or
    /// [`decline`](Self::decline).
    pub async fn pay_slowly(&self, checkout: &str) {
        self.change(checkout, |state, at| state.checkouts[at].is_slow = true).await;
        self.pay(checkout).await;
    }

    /// At PayPal, the buyer approves the price, and each capture is refused with `issue`, such as
    /// `INSTRUMENT_DECLINED`. The buyer can then [pay](Self::pay) again.
    pub async fn pay_refused(&self, checkout: &str, issue: &str) {
        self.change(checkout, |state, at| state.pay_refused(at, issue)).await;
    }

    /// A pending payment arrives. At BTCPay, the invoice may have ended meanwhile.
    pub async fn settle(&self, checkout: &str) {
        self.change(checkout, |state, at| {
            let checkout = &mut state.checkouts[at];
            assert!(std::mem::take(&mut checkout.unconfirmed) > 0, "no payment is pending");
            let stage = if checkout.stage == Stage::Pending { Stage::Paid } else { checkout.stage };
            state.advance(at, stage);
        })
        .await;
    }

    /// A pending payment fails.
    pub async fn decline(&self, checkout: &str) {
        assert_eq!(self.stage(checkout), Stage::Pending, "no payment is pending");
        self.change(checkout, |state, at| state.advance(at, Stage::Failed)).await;
    }

    /// From now on the provider says that the checkout is in `currency`.
    pub async fn switch_currency(&self, checkout: &str, currency: &str) {
        self.change(checkout, |state, at| state.checkouts[at].currency = currency.into()).await;
    }

    /// From now on BTCPay gives `value` for this member of the invoice. A null leaves it out.
    pub async fn misreport(&self, checkout: &str, member: &str, value: Value) {
        self.change(checkout, |state, at| {
            state.checkouts[at].overrides.insert(member.to_owned(), value);
        })
        .await;
    }

    /// The buyer disputes the payment. BTCPay has no disputes, so it sends no webhook.
    pub async fn dispute(&self, checkout: &str) {
        self.change(checkout, |state, at| {
            assert_eq!(state.checkouts[at].stage, Stage::Paid, "only a payment can be disputed");
            state.checkouts[at].is_disputed = true;
            state.raise(at, Change::Disputed);
        })
        .await;
    }

    /// Someone refunds `amount` in the provider's dashboard.
    pub async fn refund_at_provider(&self, checkout: &str, amount: &str) {
        self.change(checkout, |state, at| {
            state.refund(at, decimal(amount), None).expect("that much is left to refund");
        })
        .await;
    }

    /// New refunds at Stripe and PayPal stay pending until [`end_refunds`](Self::end_refunds).
    pub fn delay_refunds(&self) {
        self.shared.state().delays_refunds = true;
    }

    /// Every refund of the checkout succeeds, or fails. One that has failed stays so.
    pub async fn end_refunds(&self, checkout: &str, succeed: bool) {
        self.change(checkout, |state, at| {
            let stage = if succeed { Stage::Paid } else { Stage::Failed };
            let refunds = state.checkouts[at].refunds.iter_mut();
            refunds.filter(|it| it.stage != Stage::Failed).for_each(|refund| refund.stage = stage);
            state.raise(at, Change::Refunded);
        })
        .await;
    }

    /// The buyer claims the refund at this link of BTCPay's. It is paid out only if the seller has
    /// approved the claim.
    pub fn claim_refund(&self, link: &str, is_approved: bool) {
        let id = link.rsplit('/').next().unwrap_or_default();
        let payout = if is_approved { "Completed" } else { "AwaitingApproval" };
        self.shared.state().set_payout(id, payout).expect("the link is a refund's");
    }

    /// Refuses to open checkouts, and at PayPal to capture, until
    /// [`accept_payments`](Self::accept_payments).
    pub fn refuse_payments(&self, code: &str, message: &str) {
        self.shared.state().account.refusal = Some((code.to_owned(), message.to_owned()));
    }

    /// Ends [`refuse_payments`](Self::refuse_payments).
    pub fn accept_payments(&self) {
        self.shared.state().account.refusal = None;
    }

    /// Stripe converts each charge into `currency`, and applies that currency's minimum.
    pub fn set_payout_currency(&self, currency: &str) {
        self.shared.state().account.payout_currency = Some(currency.to_owned());
    }

    /// BTCPay behaves as this version does, such as `[2, 1, 1]`.
    pub fn set_version(&self, version: [u32; 3]) {
        self.shared.state().account.version = Some(version);
    }

    /// BTCPay's key has only these permissions.
    pub fn set_permissions(&self, permissions: &[&str]) {
        let permissions = permissions.iter().map(|&it| it.to_owned()).collect();
        self.shared.state().account.permissions = Some(permissions);
    }

    /// Stops the next request that changes something before it arrives, as if its sender had been
    /// paused. The future is ready once that request has been sent.
    pub fn hold_next_request(&self) -> impl Future<Output = HeldRequest> + use<> {
        let (holder, held) = oneshot::channel();
        self.shared.state().holds_next_request = Some(holder);
        async { HeldRequest { _release: held.await.expect("the stand-in is running") } }
    }

    /// While it is down, its API answers 503.
    pub fn set_down(&self, is_down: bool) {
        self.shared.state().is_down = is_down;
    }

    /// The next request that changes something takes effect, and its connection is then cut.
    pub fn lose_next_reply(&self) {
        self.shared.state().loses_next_reply = true;
    }

    /// Forgets every idempotency key, as providers do after some time.
    pub fn forget_keys(&self) {
        self.shared.state().replays.clear();
    }

    /// Sends webhooks to the route that the service at `origin` has for this provider. Until then
    /// they are only [kept](Self::take_webhooks).
    pub fn send_webhooks_to(&self, origin: &str) {
        let url = self.webhook_url(origin);
        self.shared.state().webhook_url = Some(url);
    }

    /// How often each new webhook is sent: 0 drops it, and 2 duplicates it.
    pub fn set_webhook_copies(&self, copies: usize) {
        self.shared.state().webhook_copies = copies;
    }

    /// The webhooks that were raised since the last call, whether or not they were sent.
    pub fn take_webhooks(&self) -> Vec<Webhook> {
        std::mem::take(&mut self.shared.state().webhooks)
    }

    /// Sends `webhook` to the service at `origin`, and returns the status of the response, if one
    /// came.
    pub async fn deliver(&self, webhook: &Webhook, origin: &str) -> Option<u16> {
        webhook.post(&self.shared.http, &self.webhook_url(origin)).await
    }

    /// Signs `webhook` for the present time, as a provider does for each new attempt.
    pub fn sign_again(&self, webhook: &mut Webhook) {
        let state = self.shared.state();
        webhook.headers = state.dialect.sign(&webhook.body, state.clock.now());
    }

    /// A webhook which says that the checkout is paid, or else disputed where the provider has
    /// disputes. Its signature is fresh and well formed, but was made for another body.
    pub fn forge(&self, checkout: &str, is_dispute: bool) -> Webhook {
        let state = self.shared.state();
        let real = &state.checkouts[position(&state, checkout)];
        let paid = Checkout { stage: Stage::Paid, received: real.price, ..real.clone() };
        let dispute = is_dispute.then(|| state.webhook(&paid, Change::Disputed)).flatten();
        let claim = dispute.or_else(|| state.webhook(&paid, Change::Moved { from: Stage::Open }));
        let headers = state.dialect.sign(b"{}", state.clock.now());
        Webhook { headers, ..claim.expect("every provider announces a payment") }
    }

    /// Where the checkout's page sends a buyer who has paid.
    pub fn return_url(&self, checkout: &str) -> String {
        let state = self.shared.state();
        state.checkouts[position(&state, checkout)].return_url.clone()
    }

    /// The URLs of its checkouts' pages, oldest first.
    pub fn checkouts(&self) -> Vec<String> {
        self.pages(|_| true)
    }

    /// Those whose payment waits to [settle](Self::settle) or be [declined](Self::decline).
    pub fn pending_payments(&self) -> Vec<String> {
        self.pages(|it| it.stage == Stage::Pending)
    }

    /// Those with a refund that waits to [end](Self::end_refunds).
    pub fn pending_refunds(&self) -> Vec<String> {
        self.pages(|it| it.refunds.iter().any(|refund| refund.stage == Stage::Pending))
    }

    /// Whether the checkout's page still takes a payment.
    pub fn is_open(&self, checkout: &str) -> bool {
        let state = self.shared.state();
        state.checkouts[position(&state, checkout)].is_payable()
    }

    /// Whether the seller has the checkout's money.
    pub fn is_paid(&self, checkout: &str) -> bool {
        self.stage(checkout) == Stage::Paid
    }

    /// Every refund that has not failed.
    pub fn refunds(&self) -> Vec<RefundMade> {
        let (state, mut made) = (self.shared.state(), Vec::new());
        for checkout in &state.checkouts {
            let refunds = checkout.refunds.iter().filter(|refund| refund.stage != Stage::Failed);
            made.extend(refunds.map(|refund| RefundMade {
                checkout: state.page_of(checkout),
                amount: format!("{} {}", checkout.show(refund.amount), checkout.currency),
            }));
        }
        made
    }

    /// Every request to its API so far.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.state().calls.clone()
    }

    /// Every request that it has answered while it was up, with the reply.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.shared.state().exchanges.clone()
    }

    fn pages(&self, is_wanted: fn(&Checkout) -> bool) -> Vec<String> {
        let state = self.shared.state();
        state.checkouts.iter().filter(|it| is_wanted(it)).map(|it| state.page_of(it)).collect()
    }

    fn webhook_url(&self, origin: &str) -> String {
        format!("{origin}/v1/pay/webhooks/{}", self.shared.state().dialect.name().to_lowercase())
    }

    fn stage(&self, checkout: &str) -> Stage {
        let state = self.shared.state();
        state.checkouts[position(&state, checkout)].stage
    }

    async fn change(&self, checkout: &str, change: impl FnOnce(&mut ProviderState, usize)) {
        {
            let mut state = self.shared.state();
            let at = position(&state, checkout);
            change(&mut state, at);
        }
        self.shared.flush().await;
    }
}

fn position(state: &ProviderState, checkout: &str) -> usize {
    let id = checkout.rsplit('/').next().unwrap_or_default();
    state.find(id).unwrap_or_else(|| panic!("{checkout} is not this stand-in's"))
}

fn decimal(amount: &str) -> i64 {
    parse_amount(amount, 8).expect("an amount such as 4.99")
}
