//! One stand-in's HTTP server.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use gangway_core::Clock;
use gangway_core::config::Env;
use gangway_core::outbound::Outbound;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::form_urlencoded;

use crate::world::{Dialect, World};
use crate::{btcpay, page, paypal, stripe};

/// One provider's stand-in. It stops when dropped.
pub struct StandIn {
    pub(crate) shared: Shared,
    _stop: DropGuard,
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

    fn is_change(&self) -> bool {
        self.method == Method::POST && !paypal::changes_nothing(self)
    }

    pub(crate) fn route(&self) -> (&str, Vec<&str>) {
        (self.method.as_str(), self.path.split('/').skip(1).collect())
    }
}

#[derive(Clone)]
pub(crate) struct Shared {
    world: Arc<Mutex<World>>,
    pub(crate) http: Outbound,
}

impl Shared {
    /// The world, as of now.
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock();
        world.expire_what_is_due();
        world
    }

    /// Sends the webhooks that are waiting. One that fails is not sent again.
    pub(crate) fn flush(&self) -> impl Future<Output = ()> + use<> {
        let mut world = self.world();
        let (url, unsent) = (world.webhook_url.clone(), std::mem::take(&mut world.unsent));
        let (url, http) = (url.unwrap_or_default(), self.http.clone());
        async move {
            for webhook in unsent {
                webhook.post(&http, &url).await;
            }
        }
    }
}

impl StandIn {
    /// Stripe's, on a free port.
    pub async fn stripe(clock: Clock) -> io::Result<Self> {
        Self::start(&stripe::Stripe, clock).await
    }

    /// PayPal's, on a free port.
    pub async fn paypal(clock: Clock) -> io::Result<Self> {
        Self::start(&paypal::PayPal, clock).await
    }

    /// BTCPay's, on a free port.
    pub async fn btcpay(clock: Clock) -> io::Result<Self> {
        Self::start(&btcpay::BtcPay, clock).await
    }

    async fn start(dialect: &'static dyn Dialect, clock: Clock) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let world = World::new(dialect, format!("http://{}", listener.local_addr()?), clock);
        let http = Outbound::new().map_err(io::Error::other)?;
        let shared = Shared { world: Arc::new(Mutex::new(world)), http };
        let router = Router::new()
            .route("/pay/{id}", get(page::show).post(page::choose))
            .route("/claim/{id}", get(page::claim))
            .fallback(api)
            .with_state(shared.clone());
        Ok(Self { shared, _stop: spawn(listener, router) })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        self.shared.world().url.clone()
    }

    /// The settings that point a service at it.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let world = self.shared.world();
        world.dialect.settings(&world.url)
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
    let holder = shared.world().holds_next_request.take_if(|_| call.is_change());
    if let Some(holder) = holder {
        let (release, released) = oneshot::channel();
        _ = holder.send(release);
        _ = released.await;
    }
    let mut world = shared.world();
    world.calls.push(call.clone());
    if world.is_down {
        return (StatusCode::SERVICE_UNAVAILABLE, "The stand-in is down.").into_response();
    }
    let dialect = world.dialect;
    let (status, json) = dialect.answer(&mut world, &call);
    let is_lost = call.is_change() && std::mem::take(&mut world.loses_next_reply);
    world.exchanges.push(Exchange { call, status, reply: json.clone() });
    drop(world);
    // The caller may be the receiver too, and is waiting for this answer.
    tokio::spawn(shared.flush());
    if is_lost {
        let cut = async { Err::<Vec<u8>, _>(io::Error::other("the reply is lost")) };
        return Body::from_stream(futures_util::stream::once(cut)).into_response();
    }
    (StatusCode::from_u16(status).unwrap_or_default(), Json(json)).into_response()
}
