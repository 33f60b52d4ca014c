//! Puts a node on a loopback port.
//!
//! Like `blurtd`, it answers one request on each connection and then closes it, without a
//! `Connection` header to say so. [`Server::keep_alive`] makes it behave like a node behind a
//! proxy.
//!
//! Any page may call it, as with a public node: nothing on a devnet is secret or worth anything.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::{Node, Reply};

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_CONNECTIONS: usize = 256;
const BODY_DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a connection stays open after its reply. A request that arrives meanwhile is lost, as
/// it is when a real node's hang-up is still on its way to the client.
const LINGER: Duration = Duration::from_millis(20);

/// A node that answers HTTP until this is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

struct Shared {
    node: Node,
    keeps_alive: AtomicBool,
    connections: AtomicUsize,
}

impl Server {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub async fn bind(node: Node, port: u16) -> io::Result<Self> {
        Self::on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, node)
    }

    pub fn on(listener: TcpListener, node: Node) -> io::Result<Self> {
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared { node, keeps_alive: false.into(), connections: 0.into() });
        Ok(Self { address, accepting: tokio::spawn(accept(listener, shared.clone())), shared })
    }

    /// From now on, answers any number of requests on one connection.
    pub fn keep_alive(&self) {
        self.shared.keeps_alive.store(true, Relaxed);
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Relaxed)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, shared.clone()))),
                // The likely cause is a lack of file descriptors, which an immediate retry cannot
                // fix.
                Err(_) => sleep(POLL_INTERVAL).await,
            },
        }
    }
}

async fn converse(stream: TcpStream, shared: Arc<Shared>) -> hyper::Result<()> {
    shared.connections.fetch_add(1, Relaxed);
    let (is_used, answered) = (&AtomicBool::new(false), &Notify::new());
    let (node, hangs_up) = (&shared.node, !shared.keeps_alive.load(Relaxed));
    let service = service_fn(|request| async move {
        if hangs_up && is_used.swap(true, Relaxed) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        respond(node, request).await.inspect(|_| answered.notify_one())
    });
    let mut http = http1::Builder::new();
    let mut connection =
        pin!(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        outcome = &mut connection => return outcome,
        () = async { answered.notified().await; sleep(LINGER).await }, if hangs_up => {}
    }
    // A long reply is still written to its end.
    connection.as_mut().graceful_shutdown();
    connection.await
}

/// An error closes the connection with no reply.
async fn respond(node: &Node, request: Request<Incoming>) -> io::Result<Response<Body>> {
    let reply = match *request.method() {
        Method::OPTIONS => Reply::Http { status: 204, body: Vec::new() },
        Method::POST => {
            let body = to_bytes(Body::new(request.into_body()), MAX_BODY_BYTES);
            match timeout(BODY_DEADLINE, body).await? {
                Ok(body) => node.handle(&body),
                Err(_) => Reply::page(413, "A request holds at most 1 MiB"),
            }
        }
        _ => Reply::page(405, "This is a JSON-RPC node: send it a POST"),
    };
    let (status, body) = match reply {
        Reply::Http { status, body } => (status, body),
        Reply::Dropped => return Err(io::ErrorKind::ConnectionAborted.into()),
        Reply::Hang => std::future::pending().await,
        Reply::Deferred(deferred) => loop {
            match deferred.poll() {
                Some(body) => break (200, body),
                None => sleep(POLL_INTERVAL).await,
            }
        },
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, if status == 200 { "application/json" } else { "text/html" })
        .header(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")
        .header(header::ACCESS_CONTROL_ALLOW_HEADERS, "*")
        .body(body.into())
        .map_err(io::Error::other)
}
