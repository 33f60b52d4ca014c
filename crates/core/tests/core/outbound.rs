//! The client is bounded, and knows whether a request can have arrived.

use std::time::Duration;

use gangway_core::outbound::{Outbound, OutboundError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinHandle;

/// Answers one request with `reply`, hangs up, and yields the request's head.
async fn server(reply: &'static [u8]) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/?key=hunter2", listener.local_addr().unwrap());
    let task = tokio::spawn(async move {
        let (mut stream, mut head) = (listener.accept().await.unwrap().0, String::new());
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        stream.write_all(reply).await.unwrap();
        head
    });
    (url, task)
}

#[tokio::test]
async fn a_reply_comes_back_raw_and_is_not_followed() {
    let (url, request) =
        server(b"HTTP/1.1 307 Go\r\nlocation: /next\r\nretry-after: 7\r\n\r\n\xff\xfe").await;
    let client = Outbound::new().unwrap();
    let reply = client.get(&url).header("user-agent", "Shop/1").send().await.unwrap();
    assert_eq!((reply.status, &*reply.body), (307, &b"\xff\xfe"[..]));
    assert_eq!(reply.retry_after(crate::clock().now()), Some(Duration::from_secs(7)));
    let request = request.await.unwrap();
    assert!(request.contains("user-agent: Shop/1") && !request.contains("Gangway"), "{request}");
}

#[tokio::test]
async fn retry_after_may_be_a_date() {
    let (url, _) =
        server(b"HTTP/1.1 429 No\r\nretry-after: Fri, 02 Jan 2026 03:05:05 GMT\r\n\r\n").await;
    let reply = Outbound::new().unwrap().get(&url).send().await.unwrap();
    assert_eq!(reply.retry_after(crate::clock().now()), Some(Duration::from_secs(60)));
}

#[tokio::test]
async fn a_reply_over_the_cap_is_refused() {
    let (url, _) = server(b"HTTP/1.1 200 OK\r\n\r\n12345").await;
    let error = Outbound::new().unwrap().get(&url).max_reply_bytes(4).send().await.unwrap_err();
    assert_eq!(error, OutboundError::TooLarge(4));
}

#[tokio::test]
async fn only_a_request_that_never_connected_counts_as_not_sent() {
    let client = Outbound::new().unwrap();
    let post = |url: &str| client.post(url, "text/plain", "");
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/?key=hunter2", socket.local_addr().unwrap());
    let mut errors = vec![post(&url).send().await, post("not a url").send().await];

    let _silent = socket.listen(1).unwrap();
    errors.push(post(&url).timeout(Duration::from_millis(50)).send().await);
    for reply in [&b""[..], b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut"] {
        errors.push(post(&server(reply).await.0).send().await);
    }
    let errors: Vec<_> = errors.into_iter().map(Result::unwrap_err).collect();
    let sent: Vec<_> = errors.iter().map(OutboundError::may_have_been_sent).collect();
    assert_eq!(sent, [false, false, true, true, true]);
    assert!(!format!("{errors:?}").contains("hunter2"));
}
