//! The proxy that browsers connect to. It holds a request during a build, forwards it to the site,
//! and adds the reload script to each page.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, ETAG, HOST,
};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use gangway_kernel::core::{Id, urls};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::watch::Receiver;

use super::{BuildState, Failure};

const SCRIPT: &str = "/.gangway/reload.js";
/// A longer build gets a page that says so.
const HOLD: Duration = Duration::from_secs(10);
const MAX_PAGE_BYTES: usize = 64 * 1024 * 1024;

pub(super) fn router(state: Receiver<BuildState>) -> Router {
    let script = ([(CONTENT_TYPE, "text/javascript")], include_str!("../../assets/reload.js"));
    let version = async |state: State<Receiver<BuildState>>| state.borrow().version.to_string();
    Router::new()
        .route(SCRIPT, get(script))
        .route("/.gangway/version", get(version))
        .fallback(answer)
        .with_state(state)
}

async fn answer(State(mut state): State<Receiver<BuildState>>, request: Request) -> Response {
    // A failure page shows source code. Checking `Host` stops DNS rebinding from reading it.
    if !is_for_this_computer(&request) {
        return (StatusCode::BAD_REQUEST, "`gangway dev` serves localhost alone.").into_response();
    }
    _ = tokio::time::timeout(HOLD, state.wait_for(|state| state.outcome.is_some())).await;
    let BuildState { version, outcome } = state.borrow().clone();
    let is_reloadable = request.method() == Method::GET;
    let page = |status, failure: &Failure| (status, Html(failure.to_string())).into_response();
    let answered = async {
        let response = match outcome {
            Some(Ok(site)) => forward(site, request).await?,
            Some(Err(failure)) => page(StatusCode::INTERNAL_SERVER_ERROR, &failure),
            None => {
                let building = Failure { heading: "Building…", problems: Vec::new() };
                page(StatusCode::SERVICE_UNAVAILABLE, &building)
            }
        };
        // Reloading the answer to a form would send the form again.
        if is_reloadable { with_script(response, version).await } else { Ok(response) }
    };
    answered.await.unwrap_or_else(|error| {
        (StatusCode::BAD_GATEWAY, format!("The site did not answer: {error:#}")).into_response()
    })
}

fn is_for_this_computer(request: &Request) -> bool {
    let host = request.headers().get(HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    host.is_some_and(|it| urls::is_local_host(it.host()))
}

async fn forward(site: SocketAddr, mut request: Request) -> Result<Response> {
    request.headers_mut().remove(ACCEPT_ENCODING);
    let from_browser = hyper::upgrade::on(&mut request);
    let (mut sender, connection) =
        http1::handshake(TokioIo::new(TcpStream::connect(site).await?)).await?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let from_site = hyper::upgrade::on(&mut response);
        tokio::spawn(async {
            let (browser, site) = tokio::try_join!(from_browser, from_site)?;
            let (mut browser, mut site) = (TokioIo::new(browser), TokioIo::new(site));
            anyhow::Ok(tokio::io::copy_bidirectional(&mut browser, &mut site).await?)
        });
    }
    Ok(response.map(Body::new))
}

async fn with_script(response: Response, version: Id) -> Result<Response> {
    if !response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
    {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(ETAG);
    head.headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let script = format!(r#"<script type="module" src="{SCRIPT}?{version}"></script>"#);
    let page = [&to_bytes(body, MAX_PAGE_BYTES).await?, script.as_bytes()].concat();
    Ok(Response::from_parts(head, page.into()))
}
