//! Accepting connections, and draining them on shutdown. HTTP/1.1 only: TLS and HTTP/2 end at the
//! proxy.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use gangway_core::{Clock, Random};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::pipeline::{Peer, Site};
use super::{HttpConfig, headers, router};
use crate::{Declaration, Fatal, Route};

/// Also how long a connection may idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 32 * 1024;
const MAX_CONNECTIONS: usize = 10_000;
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

/// Checked routes, ready to serve.
pub struct Server {
    router: Router,
    site: Arc<Site>,
    routes: Vec<Declaration>,
}

impl Server {
    /// Checks the declarations. `code_prefix` starts the codes that the server logs.
    pub fn new(
        config: HttpConfig,
        mut routes: Vec<Route>,
        clock: Clock,
        code_prefix: &str,
        stop: CancellationToken,
    ) -> Result<Self, Fatal> {
        routes.retain(|it| it.declaration.service.is_none_or(|it| config.services.contains(&it)));
        let live = routes.iter().map(|route| route.declaration.clone()).collect();
        let site = Arc::new(Site {
            security_headers: headers::security(&config.origin).map_err(Fatal::startup)?,
            config,
            clock,
            random: Random::system(),
            origin_code: format!("{code_prefix}-ORIGIN"),
            origin_logged_at: Default::default(),
            stop,
            streams: TaskTracker::new(),
        });
        Ok(Self { router: router::build(&site, routes)?, site, routes: live })
    }

    /// The live routes, in the order declared.
    pub fn routes(&self) -> &[Declaration] {
        &self.routes
    }

    /// Serves until stopped, then waits for requests and streams to end. Dropping the future cuts
    /// them off.
    pub async fn serve(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = self.site.stop.cancelled() => break,
                Some(_) = connections.join_next() => {}
                accepted = accept(&listener), if connections.len() < MAX_CONNECTIONS => {
                    connections.spawn(talk(accepted, self.router.clone(), self.site.stop.clone()));
                }
            }
        }
        drop(listener);
        while connections.join_next().await.is_some() {}
        self.site.streams.close();
        self.site.streams.wait().await;
    }
}

/// Running out of file descriptors passes, so it must not end the server.
async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "Cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

/// A connection's errors are its peer's doing, and are not logged.
async fn talk((stream, peer): (TcpStream, SocketAddr), router: Router, stop: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(Peer(peer.ip()));
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_header_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
