//! One stand-in's HTTP server, the requests that it has received, and the events that it sends.

use std::io;
use std::sync::Arc;

use askama::Template;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Json, Router};
use gangway_core::config::Env;
use gangway_core::outbound::Outbound;
use gangway_core::{Clock, Random};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::Value;
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::form_urlencoded;

use crate::state::{Dialect, ProviderState};
use crate::{btcpay, paypal, stripe};

pub(crate) const DOWN: &str = "The stand-in is down.";

/// One provider's stand-in. It stops when dropped.
pub struct StandIn {
    pub(crate) shared: Shared,
    /// `None` if it has no server.
    _stop: Option<DropGuard>,
}

#[derive(Clone)]
pub(crate) struct Shared {
    state: Arc<Mutex<ProviderState>>,
    pub(crate) http: Outbound,
}

impl Shared {
    /// Locks the state, after expiring the checkouts that are due.
    pub(crate) fn state(&self) -> MutexGuard<'_, ProviderState> {
        let mut state = self.state.lock();
        state.expire_what_is_due();
        state
    }

    /// Sends the webhooks that are waiting. One that fails is not sent again.
    pub(crate) fn flush(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.state();
        let (url, unsent) = (state.webhook_url.clone(), std::mem::take(&mut state.unsent));
        let (url, http) = (url.unwrap_or_default(), self.http.clone());
        async move {
            for webhook in unsent {
                webhook.post(&http, &url).await;
            }
        }
    }
}

impl StandIn {
    /// Starts a stand-in for Stripe, on a free port.
    pub async fn stripe(clock: Clock) -> io::Result<Self> {
        Self::start(&stripe::Stripe, clock).await
    }

    /// Starts a stand-in for PayPal, on a free port.
    pub async fn paypal(clock: Clock) -> io::Result<Self> {
        Self::start(&paypal::PayPal, clock).await
    }

    /// Starts a stand-in for BTCPay, on a free port.
    pub async fn btcpay(clock: Clock) -> io::Result<Self> {
        Self::start(&btcpay::BtcPay, clock).await
    }

    async fn start(dialect: &'static dyn Dialect, clock: Clock) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let state = ProviderState::new(dialect, url, clock, Random::system());
        let Self { shared, .. } = Self::unserved(state, Outbound::new().map_err(io::Error::other)?);
        let router = Router::new()
            .route("/pay/{id}", get(show).post(choose))
            .route("/claim/{id}", get(show_claim).post(claim))
            .fallback(api)
            .with_state(shared.clone());
        Ok(Self { shared, _stop: Some(spawn(listener, router)) })
    }

    pub(crate) fn unserved(state: ProviderState, http: Outbound) -> Self {
        Self { shared: Shared { state: Arc::new(Mutex::new(state)), http }, _stop: None }
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        self.shared.state().url.clone()
    }

    /// The settings that point a service at it.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let state = self.shared.state();
        state.dialect.settings(&state.url)
    }

    /// `env`, with those settings.
    pub fn env(&self, env: Env) -> Env {
        self.settings().into_iter().fold(env, |env, (key, value)| env.with(key, value))
    }
}

/// Serves until the guard is dropped.
pub(crate) fn spawn(listener: TcpListener, router: Router) -> DropGuard {
    let stop = CancellationToken::new();
    let server = axum::serve(listener, router);
    tokio::spawn(server.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
    stop.drop_guard()
}

async fn api(
    State(shared): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let (path, query) = (uri.path().to_owned(), uri.query().unwrap_or_default().to_owned());
    let call = Call { method, path, query, headers, body };
    let holder = shared.state().holds_next_request.take_if(|_| call.is_change());
    if let Some(holder) = holder {
        let (release, released) = oneshot::channel();
        _ = holder.send(release);
        _ = released.await;
    }
    let mut state = shared.state();
    state.calls.push(call.clone());
    if state.is_down {
        return (StatusCode::SERVICE_UNAVAILABLE, DOWN).into_response();
    }
    let dialect = state.dialect;
    let (status, json) = dialect.answer(&mut state, &call);
    let is_lost = call.is_change() && std::mem::take(&mut state.loses_next_reply);
    state.exchanges.push(Exchange { call, status, reply: json.clone() });
    drop(state);
    // Webhooks are sent in the background, because the caller may also be their receiver, and is
    // waiting for this response.
    tokio::spawn(shared.flush());
    if is_lost {
        let cut = async { Err::<Vec<u8>, _>(io::Error::other("the reply is lost")) };
        return Body::from_stream(futures_util::stream::once(cut)).into_response();
    }
    (StatusCode::from_u16(status).unwrap_or_default(), Json(json)).into_response()
}

type Refusal = (StatusCode, &'static str);

const UNKNOWN: Refusal = (StatusCode::NOT_FOUND, "This demo stand-in knows no such checkout.");

#[derive(Template)]
#[template(path = "checkout.html")]
struct Page<'a> {
    provider: &'a str,
    description: &'a str,
    amount: String,
    is_open: bool,
    can_decline: bool,
}

async fn show(
    State(shared): State<Shared>,
    Path(id): Path<String>,
) -> Result<Html<String>, Refusal> {
    let state = shared.state();
    let checkout = &state.checkouts[state.find(&id).ok_or(UNKNOWN)?];
    let page = Page {
        provider: state.dialect.name(),
        description: &checkout.description,
        amount: format!("{} {}", checkout.show(checkout.price), checkout.currency),
        is_open: checkout.is_payable(),
        can_decline: state.dialect.name() == "PayPal",
    };
    Ok(Html(page.to_string()))
}

#[derive(Deserialize)]
struct Button {
    choice: String,
    email: Option<String>,
}

async fn choose(
    State(shared): State<Shared>,
    Path(id): Path<String>,
    Form(Button { choice, email }): Form<Button>,
) -> Result<Redirect, Refusal> {
    let mut state = shared.state();
    let at = state.find(&id).ok_or(UNKNOWN)?;
    let checkout = state.checkouts[at].clone();
    if !matches!(&*choice, "pay" | "decline") {
        return Ok(Redirect::to(&checkout.cancel_url));
    }
    if !checkout.is_payable() {
        return Ok(Redirect::to(&state.page_of(&checkout)));
    }
    state.checkouts[at].typed_email = email.filter(|email| !email.is_empty());
    match &*choice {
        "decline" => state.pay_refused(at, "INSTRUMENT_DECLINED"),
        _ if checkout.capture_issue.is_some() => state.pay(at, checkout.price),
        _ => state.pay(at, checkout.price - checkout.received),
    }
    drop(state);
    // The webhook and the buyer race, as they do at the real providers.
    tokio::spawn(shared.flush());
    Ok(Redirect::to(&checkout.return_url))
}

async fn show_claim() -> Html<&'static str> {
    Html(concat!(
        r#"<!doctype html><html lang="en"><title>Claim a refund</title><form method="post">"#,
        "<p>Demo stand-in, no real money.</p><button>Claim the refund</button></form>",
    ))
}

/// The seller approves the claim at once.
async fn claim(
    State(shared): State<Shared>,
    Path(id): Path<String>,
) -> Result<&'static str, Refusal> {
    shared.state().set_payout(&id, "Completed").ok_or(UNKNOWN)?;
    Ok("The refund is paid out.")
}

/// A request to a stand-in's API.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method.
    pub method: Method,
    /// Its path.
    pub path: String,
    /// Its query, as sent.
    pub query: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: String,
}

/// A request, and the JSON with which the stand-in answered it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The request.
    pub call: Call,
    /// The status of the reply.
    pub status: u16,
    /// The body of the reply.
    pub reply: Value,
}

impl Call {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body's JSON, or else the fields of its form or query as one flat object.
    pub fn fields(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| {
            let form = if self.body.is_empty() { &self.query } else { &self.body };
            form_urlencoded::parse(form.as_bytes()).into_owned().collect()
        })
    }

    /// Whether it changes something. PayPal's sign-in and signature check are POSTs that do not.
    pub(crate) fn is_change(&self) -> bool {
        let is_read =
            ["/v1/oauth2/", "/v1/notifications/"].iter().any(|it| self.path.starts_with(it));
        self.method == Method::POST && !is_read
    }

    pub(crate) fn route(&self) -> (&str, Vec<&str>) {
        (self.method.as_str(), self.path.split('/').skip(1).collect())
    }
}

/// One delivery, as it goes over the wire.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// The event's type, such as `checkout.session.completed`.
    pub kind: String,
    /// The URL of the page of the checkout that it is about.
    pub checkout: String,
    /// The headers of its signature.
    pub headers: HeaderMap,
    /// Its JSON.
    pub body: Vec<u8>,
}

impl Webhook {
    pub(crate) async fn post(&self, http: &Outbound, url: &str) -> Option<u16> {
        let mut request = http.post(url, "application/json", self.body.clone());
        for (name, value) in &self.headers {
            request = request.header(name.as_str(), value.to_str().ok()?);
        }
        request.send().await.ok().map(|reply| reply.status)
    }
}

pub(crate) fn hmac(secret: &str, parts: &[&[u8]]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("any key will do");
    parts.iter().for_each(|part| mac.update(part));
    const_hex::encode(mac.finalize().into_bytes())
}

pub(crate) fn headers<const N: usize>(pairs: [(&'static str, &str); N]) -> HeaderMap {
    let header = |(name, value): (_, &str)| {
        (HeaderName::from_static(name), value.parse().expect("a signature is ASCII"))
    };
    pairs.into_iter().map(header).collect()
}
