//! The status stream.

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::site::{Site, Visitor, intent};
use crate::world::blurt;

struct Stream {
    socket: WebSocketStream<TcpStream>,
    sequence: u64,
}

impl Stream {
    async fn open_from(visitor: &Visitor<'_>, origin: &str) -> Result<Self, Error> {
        let url = format!("{}/api/orders/current/stream", visitor.origin().replace("http", "ws"));
        let mut request = url.into_client_request()?;
        request.headers_mut().insert("origin", origin.parse().unwrap());
        request.headers_mut().insert("cookie", visitor.cookie_header().parse().unwrap());
        let connection = TcpStream::connect(visitor.site.running.address()).await?;
        Ok(Self { socket: client_async(request, connection).await?.0, sequence: 0 })
    }

    async fn open(visitor: &Visitor<'_>) -> Self {
        Self::open_from(visitor, visitor.origin()).await.unwrap()
    }

    /// The next snapshot's order, or the code with which the socket closed.
    async fn next(&mut self) -> Result<Value, u16> {
        loop {
            match timeout(Duration::from_mins(2), self.socket.next())
                .await
                .unwrap()
                .unwrap()
                .unwrap()
            {
                Message::Text(text) => {
                    let mut snapshot: Value = serde_json::from_str(&text).unwrap();
                    self.sequence += 1;
                    assert_eq!(
                        json!([snapshot["version"], snapshot["sequence"]]),
                        json!([1, self.sequence])
                    );
                    return Ok(snapshot["order"].take());
                }
                Message::Close(frame) => return Err(frame.unwrap().code.into()),
                _ => {}
            }
        }
    }

    async fn until(&mut self, pointer: &str, value: Value) {
        while self.next().await.unwrap().pointer(pointer) != Some(&value) {}
    }
}

#[tokio::test]
async fn every_stage_of_an_order_is_pushed() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    let order = visitor.order("carol").await;
    let mut stream = Stream::open(&visitor).await;
    assert_eq!(stream.next().await.unwrap()["payment"], order["payment"]);
    let head = site.cluster.produce();
    stream.until("/detection/headBlock", json!(head)).await;

    site.cluster
        .devnet
        .transfer("alice", "join", blurt(300), order["reference"].as_str().unwrap())
        .unwrap();
    for (blocks, pointer, word) in [
        (1, "/status", "payment_observed"),
        (2, "/provisioning/operations/0/status", "broadcast"),
        (1, "/provisioning/operations/2/status", "broadcast"),
        (2, "/provisioning/operations/1/status", "confirmed"),
        (1, "/provisioning/status", "complete"),
    ] {
        (0..blocks).for_each(|_| _ = site.cluster.produce());
        stream.until(pointer, json!(word)).await;
    }
}

#[tokio::test]
async fn a_stream_without_an_order_gets_one_null_and_a_normal_close() {
    let site = Site::start().await;
    let mut stream = Stream::open(&site.visitor()).await;
    assert_eq!([stream.next().await, stream.next().await], [Ok(Value::Null), Err(1000)]);
}

#[tokio::test]
async fn a_newer_stream_supersedes_and_a_new_token_ends_the_old_one() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    visitor.post("/api/orders", intent("carol")).await;
    let mut older = Stream::open(&visitor).await;
    older.next().await.unwrap();
    let mut newer = Stream::open(&visitor).await;
    assert_eq!(newer.next().await.unwrap()["username"], "carol");
    assert_eq!(older.next().await, Err(4001));

    site.visitor().post("/api/orders", intent("carol")).await;
    assert_eq!([newer.next().await, newer.next().await], [Ok(Value::Null), Err(1000)]);
}

#[tokio::test]
async fn another_site_cannot_open_the_stream() {
    let site = Site::start().await;
    let mut visitor = site.visitor();
    visitor.order("carol").await;
    let refusal = Stream::open_from(&visitor, "https://example.org").await;
    assert!(matches!(refusal, Err(Error::Http(reply)) if reply.status() == 403));
}
