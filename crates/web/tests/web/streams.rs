//! Streams have a budget and no deadline, and shutdown ends them politely.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use gangway_core::async_trait;
use gangway_web::axum::response::sse::{Event, Sse};
use gangway_web::host::Guards;
use gangway_web::{Authenticator, Credentials, Principal, Role};
use gangway_web::{Gate, IntoResponse, Response, Route, Upgrade};
use tokio::net::TcpStream;
use tokio::sync::Barrier;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::site::{OUR_ORIGIN, Reply, Site, eventually, read_config, read_through};

type Client = WebSocketStream<TcpStream>;

async fn echo(upgrade: Upgrade) -> Response {
    upgrade.accept(async |mut socket| {
        while let Some(text) = socket.receive().await {
            if text == "bye" {
                return socket.close(4001, "superseded").await;
            }
            socket.send_json(&text).await.unwrap();
        }
    })
}

async fn events() -> Response {
    let late = stream::once(async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok::<_, Infallible>(Event::default().data("late"))
    });
    Sse::new(late.chain(stream::pending())).into_response()
}

async fn shop() -> Site {
    Site::start([
        Route::get("/socket", Gate::SameOrigin, echo).stream(1).body_limit(8),
        Route::get("/events", Gate::Open, events).stream(1).deadline(Duration::from_millis(10)),
    ])
    .await
}

/// The socket, or the status with which it was refused.
async fn connect(site: &Site, origin: &str) -> Result<Client, u16> {
    let mut request = "ws://shop.test/socket".into_client_request().unwrap();
    request.headers_mut().insert("origin", origin.parse().unwrap());
    match client_async(request, TcpStream::connect(site.address).await.unwrap()).await {
        Ok((client, _)) => Ok(client),
        Err(Error::Http(refusal)) => Err(refusal.status().as_u16()),
        Err(error) => panic!("{error}"),
    }
}

async fn connect_when_free(site: &Site) -> Client {
    eventually(async {
        loop {
            if let Ok(client) = connect(site, "https://shop.test").await {
                return client;
            }
        }
    })
    .await
}

async fn close_code(mut client: Client) -> Option<u16> {
    let Some(Ok(Message::Close(frame))) = eventually(client.next()).await else { return None };
    frame.map(|frame| frame.code.into())
}

#[tokio::test]
async fn a_socket_needs_our_origin_and_a_free_place() {
    let site = shop().await;
    assert_eq!(connect(&site, "https://other.test").await.err(), Some(403));
    site.get("/socket", &[OUR_ORIGIN]).await.assert_error(426, "upgrade_required");

    let mut client = connect(&site, "https://shop.test").await.unwrap();
    client.send("hi".into()).await.unwrap();
    assert_eq!(client.next().await.unwrap().unwrap(), r#""hi""#.into());
    site.get("/socket", &[OUR_ORIGIN]).await.assert_error(503, "too_many_streams");
    client.send("bye".into()).await.unwrap();
    assert_eq!(close_code(client).await, Some(4001));

    let mut client = connect_when_free(&site).await;
    client.send("nine byte".into()).await.unwrap();
    assert!(!matches!(eventually(client.next()).await, Some(Ok(_))));
    connect_when_free(&site).await;
}

#[tokio::test]
async fn a_peer_that_floods_a_socket_is_closed_with_1008() {
    let site = shop().await;
    let mut client = connect_when_free(&site).await;
    for _ in 0..3_001 {
        client.feed(Message::binary(&b"noise"[..])).await.unwrap();
    }
    client.send("bye".into()).await.unwrap();
    assert_eq!(close_code(client).await, Some(1008));
}

#[tokio::test]
async fn shutdown_closes_sockets_with_1001_and_ends_events() {
    let site = shop().await;
    let client = connect_when_free(&site).await;
    let mut events = site.open("GET /events", &[], "").await;
    assert!(read_through(&mut events, "data: late").await.contains("x-accel-buffering: no"));
    site.get("/events", &[]).await.assert_error(503, "too_many_streams");

    site.stop.cancel();
    assert_eq!(close_code(client).await, Some(1001));
    read_through(&mut events, "\r\n0\r\n\r\n").await;
    eventually(site.served).await.unwrap();
}

/// Lets anyone in, and ends their session at once.
struct Fleeting;

#[async_trait]
impl Authenticator for Fleeting {
    async fn authenticate(
        &self,
        _: Credentials<'_>,
    ) -> Result<Option<Principal>, gangway_web::Error> {
        let id = "0".repeat(26).parse().unwrap();
        Ok(Some(Principal::new(id, Default::default(), Role::Customer, id)))
    }

    async fn confirm(&self, _: Principal) -> Result<Option<Principal>, gangway_web::Error> {
        Ok(None)
    }
}

#[tokio::test]
async fn a_socket_ends_with_its_session_even_if_its_handler_only_sends() {
    let talk = async |upgrade: Upgrade| {
        upgrade.accept(async |mut socket| {
            while socket.send_json(&"news").await.is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        })
    };
    let config = read_config(&[("COOKIE_INTEGRITY_KEY", &"k".repeat(32))]).unwrap();
    let guards = Guards { authenticators: vec![Arc::new(Fleeting)], ..Guards::default() };
    let routes = [Route::get("/socket", Gate::SignedIn, talk).stream(1)];
    let site = Site::guarded(config, routes, guards).await.unwrap();

    let mut client =
        connect_when_free(&site).await.filter(|it| ready(!matches!(it, Ok(Message::Text(_)))));

    let last = eventually(client.next()).await;
    assert!(matches!(last, Some(Ok(Message::Close(Some(frame)))) if u16::from(frame.code) == 1001));
}

#[tokio::test]
async fn shutdown_lets_a_request_under_way_finish() {
    let barrier = Arc::new(Barrier::new(2));
    let handlers = barrier.clone();
    let slow = move || async move {
        handlers.wait().await;
        handlers.wait().await;
        "done"
    };
    let site = Site::start([Route::get("/", Gate::Open, slow)]).await;
    let request = site.open("GET /", &[], "").await;
    barrier.wait().await;
    site.stop.cancel();
    eventually(async { while TcpStream::connect(site.address).await.is_ok() {} }).await;
    assert!(!site.served.is_finished());
    barrier.wait().await;
    assert_eq!(Reply::read(request).await.text(), "200 done");
}
