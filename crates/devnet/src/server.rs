//! Puts a node on a loopback port.
//!
//! Any page may call it, as with a public node: nothing on a devnet is secret or worth anything.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::{Node, Reply};

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_CONNECTIONS: usize = 256;
const BODY_DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A node that answers HTTP until this is dropped.
pub struct Server {
    address: SocketAddr,
    accepting: JoinHandle<()>,
}

impl Server {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub async fn bind(node: Node, port: u16) -> io::Result<Self> {
        Self::on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, node)
    }

    pub fn on(listener: TcpListener, node: Node) -> io::Result<Self> {
        let address = listener.local_addr()?;
        Ok(Self { address, accepting: tokio::spawn(accept(listener, node)) })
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

async fn accept(listener: TcpListener, node: Node) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, node.clone()))),
                // Out of file descriptors, most likely, which trying again at once cannot mend.
                Err(_) => sleep(POLL_INTERVAL).await,
            },
        }
    }
}

async fn converse(stream: TcpStream, node: Node) -> hyper::Result<()> {
    let service = service_fn(|request| respond(&node, request));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await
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
