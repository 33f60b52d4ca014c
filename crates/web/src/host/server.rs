//! Accepting connections, and draining them on shutdown. HTTP/1.1 only: TLS and HTTP/2 end at the
//! proxy.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use futures_util::FutureExt;
use gangway_core::alert::Alerts;
use gangway_core::db::Database;
use gangway_core::{Clock, Random, Tenant};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Sleep, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::form::Forms;
use super::limits::Budget;
use super::observe::AccessLog;
use super::pipeline::{self, ServerState};
use super::router::Router;
use super::{Guards, HttpConfig, openapi, router};
use crate::{Declaration, Fatal, HostTenant, Route};

/// Also how long a connection may idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 32 * 1024;
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

/// Checked routes, ready to serve.
pub struct Server {
    router: Arc<Router>,
    state: Arc<ServerState>,
    routes: Vec<Declaration>,
}

impl Server {
    /// Checks the routes and builds the router. `code_prefix` starts the codes that the server
    /// logs.
    ///
    /// # Errors
    /// If a route is wrongly declared, or its gate lacks a setting or an authenticator.
    pub fn new(
        config: HttpConfig,
        routes: Vec<Route>,
        mut guards: Guards,
        clock: Clock,
        alerts: Alerts,
        code_prefix: &str,
        stop: CancellationToken,
    ) -> Result<Self, Fatal> {
        let mut routes = config.pages.complete(routes, config.public_origin())?;
        router::declarations(&routes, &config)?;
        routes.retain(|it| it.declaration.service.is_none_or(|it| config.services().contains(&it)));
        router::needs(&routes, &config, &guards)?;
        let mut live: Vec<_> = routes.iter().map(|route| route.declaration.clone()).collect();
        live.push(openapi::route(&config.origin, std::iter::empty()).declaration);
        let router = Router::new(&config, routes)?;

        let capacity = config.limits.in_flight;
        let share = if router.has_tenants() { capacity - capacity / 4 } else { capacity };
        guards.block_lists.push(config.limits.blocked.clone());
        let state = Arc::new(ServerState {
            clock,
            random: Random::system(),
            alerts,
            authenticator: guards.authenticators.pop(),
            block_lists: guards.block_lists,
            in_flight: Budget::new(capacity, share),
            access_log: AccessLog::new(config.access_log),
            code_prefix: code_prefix.to_owned(),
            refusals: Default::default(),
            default_tenant: HostTenant::new(Tenant::default(), config.pages.brand.clone().into()),
            all_streams: Budget::new(config.limits.streams(), usize::MAX),
            stop,
            streams: TaskTracker::new(),
            forms: Default::default(),
            costly: Default::default(),
            config,
            observer: Default::default(),
        });
        Ok(Self { router: router.into(), state, routes: live })
    }

    /// Tells `observer` of every request. The first call wins.
    pub fn observe(&self, observer: Arc<dyn super::Observer>) {
        let _ = self.state.observer.set(observer);
    }

    /// Remembers sent and refused forms in `db`, which has [`MIGRATIONS`](super::MIGRATIONS). The
    /// first call wins.
    pub fn keep_forms_in(&self, db: Database) {
        let (tasks, authenticator) = (self.state.streams.clone(), self.state.authenticator.clone());
        let _ = self.state.forms.set(Forms { db, tasks, authenticator });
    }

    /// The live routes, in the order declared.
    pub fn routes(&self) -> &[Declaration] {
        &self.routes
    }

    /// Serves until stopped, then waits for requests and streams to end. Dropping the future cuts
    /// them off.
    pub async fn serve(self, listener: TcpListener) {
        let (mut connections, most) = (JoinSet::new(), self.state.config.limits.connections);
        let sockets = self.state.config.limits.sockets().min(Semaphore::MAX_PERMITS);
        let sockets = Arc::new(Semaphore::new(sockets));
        loop {
            tokio::select! {
                () = self.state.stop.cancelled() => break,
                Some(_) = connections.join_next() => {}
                accepted = accept(&listener, &sockets), if connections.len() < most => {
                    connections.spawn(serve_connection(accepted, self.router.clone(), self.state.clone()));
                }
            }
        }
        drop(listener);
        while connections.join_next().await.is_some() {}
        self.state.streams.close();
        self.state.streams.wait().await;
    }
}

type Accepted = (TcpStream, SocketAddr, OwnedSemaphorePermit);

/// Retries after an error. Running out of file descriptors is temporary, and must not stop the
/// server.
async fn accept(listener: &TcpListener, sockets: &Arc<Semaphore>) -> Accepted {
    let permit = sockets.clone().acquire_owned().await.expect("it is never closed");
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => return (stream, peer, permit),
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "Cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

/// A connection's errors are caused by its peer, so they are not logged.
async fn serve_connection(
    (stream, peer, _permit): Accepted,
    router: Arc<Router>,
    server: Arc<ServerState>,
) {
    let _ = stream.set_nodelay(true);
    let stream =
        WriteTimeout { stream, timeout: server.config.limits.send_timeout, stalled: None, _permit };
    // A child, so that connections do not all contend for one token's lock.
    let (stop, server, router) = (server.stop.child_token(), &*server, &*router);
    // Boxed, so that an idle connection does not hold the memory of a whole request's future.
    let service = service_fn(move |request: hyper::Request<_>| {
        let response =
            Box::pin(pipeline::handle(server, router, peer.ip(), request.map(Body::new)));
        response.map(Ok::<_, Infallible>)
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

/// A connection that times out when its peer stops reading. Otherwise that peer would keep its
/// response in memory, and count against the connection or stream limit, for ever.
struct WriteTimeout {
    stream: TcpStream,
    timeout: Duration,
    /// Runs while the peer reads nothing.
    stalled: Option<Pin<Box<Sleep>>>,
    /// Counts the socket for as long as it is open, also after it has become a WebSocket.
    _permit: OwnedSemaphorePermit,
}

impl AsyncRead for WriteTimeout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for WriteTimeout {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, timeout, stalled, .. } = &mut *self;
        let written = Pin::new(stream).poll_write_vectored(context, slices);
        if written.is_ready() {
            *stalled = None;
            return written;
        }
        ready!(stalled.get_or_insert_with(|| Box::pin(sleep(*timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
