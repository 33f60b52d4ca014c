//! A server around some routes, and a client that sends exactly the bytes that it is given.

use std::net::SocketAddr;
use std::time::Duration;

use gangway_core::ManualClock;
use gangway_core::alert::Alerts;
use gangway_core::config::{Config, Env, Faults};
use gangway_web::host::{Guards, HttpConfig, Server};
use gangway_web::{Fatal, Route};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) const OUR_ORIGIN: &str = "origin: https://shop.test";
pub(crate) const JSON: &str = "content-type: application/json";

pub(crate) struct Site {
    pub(crate) address: SocketAddr,
    pub(crate) clock: ManualClock,
    pub(crate) stop: CancellationToken,
    pub(crate) served: JoinHandle<()>,
}

pub(crate) fn read_config(overrides: &[(&str, &str)]) -> Result<HttpConfig, Faults> {
    let base = [
        ("PUBLIC_ORIGIN", "https://Shop.test:443/"),
        ("ALLOWED_HOSTS", "shop.test,*.cdn.test"),
        ("ACCESS_LOG", "off"),
    ];
    let mut config = Config::new(base.iter().chain(overrides).copied().collect::<Env>());
    let http = HttpConfig::read(&mut config);
    config.finish(http)
}

impl Site {
    pub(crate) async fn start(routes: impl Into<Vec<Route>>) -> Self {
        Self::with(&[], routes).await.unwrap()
    }

    pub(crate) async fn with(
        env: &[(&str, &str)],
        routes: impl Into<Vec<Route>>,
    ) -> Result<Self, Fatal> {
        Self::guarded(read_config(env)?, routes, Guards::default()).await
    }

    pub(crate) async fn guarded(
        config: HttpConfig,
        routes: impl Into<Vec<Route>>,
        guards: Guards,
    ) -> Result<Self, Fatal> {
        let clock = ManualClock::new("2026-01-02T03:04:05Z".parse().unwrap());
        let stop = CancellationToken::new();
        let (routes, alerts) = (routes.into(), Alerts::new(clock.clock()));
        let server =
            Server::new(config, routes, guards, clock.clock(), alerts, "SHOP", stop.clone())?;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        Ok(Self { address, clock, stop, served: tokio::spawn(server.serve(listener)) })
    }

    pub(crate) async fn get(&self, path: &str, headers: &[&str]) -> Reply {
        self.send(&format!("GET {path}"), headers, "").await
    }

    pub(crate) async fn post(&self, path: &str, headers: &[&str], body: &str) -> Reply {
        let length = format!("content-length: {}", body.len());
        self.send(&format!("POST {path}"), &[headers, &[&length]].concat(), body).await
    }

    pub(crate) async fn send(&self, target: &str, headers: &[&str], body: &str) -> Reply {
        Reply::read(self.open(target, headers, body).await).await
    }

    pub(crate) async fn open(&self, target: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut lines = [&["connection: close"], headers].concat();
        if !headers.iter().any(|header| header.starts_with("host:")) {
            lines.push("host: shop.test");
        }
        let request = format!("{target} HTTP/1.1\r\n{}\r\n\r\n{body}", lines.join("\r\n"));
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }
}

pub(crate) async fn eventually<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it never happened")
}

pub(crate) async fn read_through(stream: &mut (impl AsyncReadExt + Unpin), end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        text.push(eventually(stream.read_u8()).await.unwrap().into());
    }
    text
}

pub(crate) struct Reply {
    head: String,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(crate) async fn read(mut stream: TcpStream) -> Self {
        let (head, mut body) = (read_through(&mut stream, "\r\n\r\n").await, Vec::new());
        // A server that refuses a request before its end may reset the connection after replying.
        let _ = eventually(stream.read_to_end(&mut body)).await;
        Self { head, body }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn status(&self) -> &str {
        &self.head[9..12]
    }

    /// The status and the body.
    pub(crate) fn text(&self) -> String {
        format!("{} {}", self.status(), String::from_utf8_lossy(&self.body))
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, status: u16, code: &str) {
        assert_eq!(self.text(), format!(r#"{status} {{"error":"{code}"}}"#));
        assert_eq!(self.header("content-type"), Some("application/json"));
        assert_eq!(self.header("cache-control"), Some("no-store"));
        assert!(self.header("content-security-policy").is_some());
    }
}
