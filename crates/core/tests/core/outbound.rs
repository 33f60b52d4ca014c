//! The client is bounded, and knows whether a request can have arrived.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gangway_core::outbound::{Outbound, OutboundError, Proxy, Restricted};
use gangway_testkit::SocksServer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;

async fn read_head(stream: &mut TcpStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

/// Answers one request with `reply`, hangs up, and yields the request's head.
async fn server(reply: &'static [u8]) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/?key=hunter2", listener.local_addr().unwrap());
    let task = tokio::spawn(async move {
        let mut stream = listener.accept().await.unwrap().0;
        let head = read_head(&mut stream).await;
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

/// Answers the first request on each connection, and closes the connection when a second one comes.
/// Gives its URL, and a count of the requests that it has answered.
async fn server_that_hangs_up() -> (String, Arc<AtomicUsize>) {
    let (listener, answered) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("http://{}/", listener.local_addr().unwrap()), answered.clone());
    tokio::spawn(async move {
        loop {
            let mut stream = listener.accept().await.unwrap().0;
            read_head(&mut stream).await;
            count.fetch_add(1, Ordering::Relaxed);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
            tokio::spawn(async move { stream.read_u8().await });
        }
    });
    (url, answered)
}

#[tokio::test]
async fn a_server_that_hangs_up_without_saying_so_gets_each_request_once() {
    let ((url, answered), client) = (server_that_hangs_up().await, Outbound::new().unwrap());
    for _ in 0..5 {
        client.get(&url).send().await.unwrap();
        client.post(&url, "text/plain", "").send().await.unwrap();
        client.post(&url, "text/plain", "").idempotent().send().await.unwrap();
    }
    assert_eq!(answered.load(Ordering::Relaxed), 15);
}

#[tokio::test]
async fn a_proxy_is_given_the_host_name_and_loopback_goes_around_it() {
    let proxy = SocksServer::start(&server_that_hangs_up().await.0).await;
    let direct = Outbound::new().unwrap();
    let proxied = direct.through(Some(&proxy.url().parse().unwrap())).unwrap();
    for url in ["http://node.onion:8091/", "http://prices.test/", &server_that_hangs_up().await.0] {
        proxied.post(url, "text/plain", "").send().await.unwrap();
    }
    assert_eq!(proxy.targets(), ["node.onion:8091", "prices.test:80"]);

    let refusal = direct.get("http://node.onion/").send().await.unwrap_err();
    assert_eq!(refusal, OutboundError::NotSent("an .onion host needs SOCKS_PROXY".to_owned()));
}

#[tokio::test]
async fn a_proxy_does_not_widen_what_a_restricted_client_may_call() {
    let proxy = SocksServer::start(&server_that_hangs_up().await.0).await;
    let by_name = proxy.url().replace("127.0.0.1", "localhost").parse().unwrap();
    let client = Restricted::through(Some(&by_name), |_| false).unwrap();
    client.get("http://instance.onion/").unwrap().send().await.unwrap();
    for url in ["http://localhost:1/", "http://127.0.0.1:1/"] {
        assert!(client.get(url).is_err(), "{url}");
    }
    assert_eq!(proxy.targets(), ["instance.onion:80"]);
}

#[test]
fn a_proxy_is_read_as_people_write_it_and_shown_without_its_password() {
    for text in ["socks5://127.0.0.1:9050", "SOCKS5H://me:secret@127.0.0.1:9050/", "127.0.0.1:9050"]
    {
        assert_eq!(format!("{:?}", text.parse::<Proxy>().unwrap()), "127.0.0.1:9050");
    }
    for text in ["http://127.0.0.1:8080", "socks4://127.0.0.1:9050", "127.0.0.1", "9050"] {
        assert!(text.parse::<Proxy>().is_err(), "{text}");
    }
}
