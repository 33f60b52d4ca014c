//! WebSockets. An open socket counts against its route's limit, so a peer that is dead or does not
//! read is disconnected.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use serde::Serialize;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::extract::from_pipeline;
use crate::Error;

const HEARTBEAT: Duration = Duration::from_secs(30);
/// This is 100 a second. The rate limits do not count messages on an open socket.
const MAX_MESSAGES_PER_HEARTBEAT: u32 = 3_000;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The library's default of 128 KiB a socket would be most of an idle server's memory.
const READ_BUFFER_BYTES: usize = 4 * 1024;

/// Counts one open stream against its route's limit. Shutdown waits until it is dropped.
pub(crate) struct StreamPermit {
    /// Cancelled on shutdown, and when a signed-in reader loses their access.
    pub(crate) stop: CancellationToken,
    pub(crate) max_message_bytes: usize,
    pub(crate) _held: Box<dyn Send + Sync>,
}

/// A request to open a WebSocket, on a [stream route](crate::Route::stream).
pub struct Upgrade {
    inner: WebSocketUpgrade,
    slot: Arc<StreamPermit>,
}

impl<S: Send + Sync> FromRequestParts<S> for Upgrade {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let slot = from_pipeline(parts)?;
        match WebSocketUpgrade::from_request_parts(parts, state).await {
            Ok(inner) => Ok(Self { inner, slot }),
            Err(_) => Err(Error::new(StatusCode::UPGRADE_REQUIRED, "upgrade_required")),
        }
    }
}

impl Upgrade {
    /// Returns the response that opens the socket. `talk` then runs in a task of its own.
    pub fn accept<F>(self, talk: impl FnOnce(Socket) -> F + Send + 'static) -> Response
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let Self { inner, slot } = self;
        inner
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_frame_size(slot.max_message_bytes)
            .max_message_size(slot.max_message_bytes)
            .on_upgrade(|inner| {
                let next_ping = Instant::now() + HEARTBEAT;
                talk(Socket { inner, slot, next_ping, awaiting_pong: false, received: 0 })
            })
    }
}

/// An open WebSocket. Whenever it is not sending, await [`Socket::receive`] or [`Socket::closed`],
/// usually in a `select!`: they ping the peer every 30 s, close with 1008 if it floods us, and
/// with 1001 on shutdown or when its user loses their access.
pub struct Socket {
    inner: WebSocket,
    slot: Arc<StreamPermit>,
    next_ping: Instant,
    awaiting_pong: bool,
    /// The messages received since the last ping.
    received: u32,
}

/// A message could not be sent. Drop the socket.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the socket is closed")]
#[non_exhaustive]
pub struct SocketClosed;

impl Socket {
    /// Sends `message` as JSON text, within 10 s.
    ///
    /// # Errors
    /// If the socket is closed, the send times out, or `message` cannot be serialized.
    pub async fn send_json(&mut self, message: &impl Serialize) -> Result<(), SocketClosed> {
        let text = serde_json::to_string(message).map_err(|error| {
            tracing::error!(%error, "A socket message cannot be written as JSON");
            SocketClosed
        })?;
        self.send(Message::text(text)).await
    }

    /// The peer's next text message, or `None` once the socket has closed. Safe to cancel.
    pub async fn receive(&mut self) -> Option<String> {
        loop {
            tokio::select! {
                biased;
                () = self.slot.stop.cancelled() => {
                    self.go_away().await;
                    return None;
                }
                message = self.inner.recv() => {
                    (self.awaiting_pong, self.received) = (false, self.received + 1);
                    if self.received > MAX_MESSAGES_PER_HEARTBEAT {
                        self.send_close(close_code::POLICY, "too many messages").await;
                        return None;
                    }
                    if let Message::Text(text) = message?.ok()? {
                        return Some(text.to_string());
                    }
                }
                () = sleep_until(self.next_ping) => {
                    if std::mem::replace(&mut self.awaiting_pong, true) {
                        return None;
                    }
                    (self.next_ping, self.received) = (Instant::now() + HEARTBEAT, 0);
                    self.send(Message::Ping(Default::default())).await.ok()?;
                }
            }
        }
    }

    /// Waits until the socket closes, and ignores the peer's messages. Safe to cancel.
    pub async fn closed(&mut self) {
        while self.receive().await.is_some() {}
    }

    /// Closes with `code`: 1000 for a normal end, or 4000 and above for the app's own meanings.
    pub async fn close(mut self, code: u16, reason: &'static str) {
        self.send_close(code, reason).await;
    }

    async fn send(&mut self, message: Message) -> Result<(), SocketClosed> {
        if self.slot.stop.is_cancelled() {
            self.go_away().await;
            return Err(SocketClosed);
        }
        let sent = timeout(SEND_TIMEOUT, self.inner.send(message)).await;
        sent.ok().and_then(Result::ok).ok_or(SocketClosed)
    }

    async fn go_away(&mut self) {
        self.send_close(close_code::AWAY, "going away").await;
    }

    /// Sends a close frame and waits for the peer's. Closing with unread bytes would reset the
    /// connection, and the peer might not get the code.
    async fn send_close(&mut self, code: u16, reason: &'static str) {
        let frame = Message::Close(Some(CloseFrame { code, reason: reason.into() }));
        let _ = timeout(CLOSE_TIMEOUT, async {
            if self.inner.send(frame).await.is_ok() {
                while let Some(Ok(_)) = self.inner.recv().await {}
            }
        })
        .await;
    }
}
