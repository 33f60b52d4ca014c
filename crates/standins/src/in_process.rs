//! Stand-ins that open no port, so that a seed can replay a run, and the statements of account that
//! such a run is checked against.

use axum::http::header::HOST;
use gangway_core::outbound::{Message, Outbound, OutboundError, Reply, Transport};
use gangway_core::{Clock, Random, Timestamp, async_trait};
use url::Position;

use crate::server::DOWN;
use crate::state::{Checkout, Dialect, ONE, ProviderState, Stage};
use crate::{Call, StandIn, StandIns, btcpay, paypal, stripe};

impl StandIns {
    /// Stand-ins that only a client [carried by](Outbound::carried_by) them can reach. Their ids
    /// come from `random`, they keep no [calls](StandIn::calls), and `http` would send their
    /// webhooks.
    pub fn in_process(clock: &Clock, random: &Random, http: &Outbound) -> Self {
        let stand_in = |dialect: &'static dyn Dialect| {
            let url = format!("https://{}.invalid", dialect.name().to_lowercase());
            let state = ProviderState::new(dialect, url, clock.clone(), random.clone());
            StandIn::unserved(state, http.clone())
        };
        Self {
            stripe: stand_in(&stripe::Stripe),
            paypal: stand_in(&paypal::PayPal),
            btcpay: stand_in(&btcpay::BtcPay),
        }
    }
}

#[async_trait]
impl Transport for StandIns {
    async fn exchange(&self, message: Message) -> Result<Reply, OutboundError> {
        let Message { method, url, mut headers, body, .. } = message;
        let mut states = self.each().into_iter().map(|it| it.shared.state());
        let Some(mut state) = states.find(|it| it.url == url[..Position::BeforePath]) else {
            return Err(OutboundError::NotSent("no stand-in has that address".to_owned()));
        };
        if state.is_down {
            return Ok(Reply::new(503, DOWN));
        }
        headers.extend(url.authority().parse().map(|host| (HOST, host)));
        let (path, query) = (url.path().to_owned(), url.query().unwrap_or_default().to_owned());
        let call =
            Call { method, path, query, headers, body: String::from_utf8_lossy(&body).into() };
        let dialect = state.dialect;
        let (status, json) = dialect.answer(&mut state, &call);
        Ok(Reply::new(status, json.to_string()))
    }
}

/// What a provider's own books say of a checkout that has been paid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// The URL of its page.
    pub checkout: String,
    /// The provider's id for the payment.
    pub payment_id: String,
    /// What has reached the seller, in the currency's smallest unit.
    pub received: i64,
    /// When it was paid or, at PayPal, captured.
    pub paid_at: Timestamp,
    /// When the provider's own time for it ends.
    pub expires_at: Timestamp,
    /// Whether the buyer has disputed it.
    pub is_disputed: bool,
    /// Those that have not failed, oldest first.
    pub refunds: Vec<RefundLine>,
}

/// One refund in a [`Statement`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RefundLine {
    /// In the currency's smallest unit.
    pub amount: i64,
    /// When it was made.
    pub created_at: Timestamp,
    /// Whether it was made in the provider's dashboard.
    pub is_outside: bool,
    /// At BTCPay, whether its buyer has claimed it and been paid.
    pub is_paid_out: bool,
}

impl StandIn {
    /// The statement of each paid checkout that has changed since the last call.
    pub fn take_statements(&self) -> Vec<Statement> {
        let mut state = self.shared.state();
        let changed = std::mem::take(&mut state.changed).into_iter();
        let statements = changed.map(|at| Statement::of(&state, &state.checkouts[at]));
        statements.filter(|it| it.received > 0).collect()
    }
}

impl Statement {
    fn of(state: &ProviderState, checkout: &Checkout) -> Self {
        let unit = (0..checkout.decimals).fold(ONE, |unit, _| unit / 10);
        let refunds = checkout.refunds.iter().filter(|it| it.stage != Stage::Failed);
        let refunds = refunds.map(|it| RefundLine {
            amount: it.amount / unit,
            created_at: it.created_at,
            is_outside: it.label.is_none(),
            is_paid_out: it.payout == Some("Completed"),
        });
        Self {
            checkout: state.page_of(checkout),
            payment_id: match &*checkout.payment_id {
                "" => checkout.id.clone(),
                id => id.to_owned(),
            },
            received: match checkout.stage {
                Stage::Approved => 0,
                _ => (checkout.received - checkout.unconfirmed) / unit,
            },
            paid_at: checkout.paid_at,
            expires_at: checkout.expires_at,
            is_disputed: checkout.is_disputed,
            refunds: refunds.collect(),
        }
    }
}
