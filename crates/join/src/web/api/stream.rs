//! Pushes an order's view over a WebSocket whenever it changes. It changes no order.
//! While it is open, Join keeps looking for the order's payments.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::DbError;
use gangway_web::{Response, Socket, State, Upgrade};
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::{OrderFacts, Token, View};
use crate::service::notifications::Signal;
use crate::service::state::JoinState;
use crate::web::visitor::{HeldOrders, WebState};

/// How often the order is read again without a notification. This catches a command's changes on
/// SQLite, and the expiry of the cookie.
const REREAD_INTERVAL: Duration = Duration::from_secs(15);

/// The same, while the page waits to hear that the chain has been checked.
const CHECKING_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Serialize, ToSchema)]
pub(super) struct Snapshot<'a> {
    version: u8,
    sequence: u64,
    order: Option<&'a View>,
}

enum End {
    NoOrder,
    Superseded,
    Hangup,
}

struct Stream {
    socket: Socket,
    sequence: u64,
}

pub(super) async fn open(
    State(web): State<WebState>,
    held: HeldOrders,
    upgrade: Upgrade,
) -> Response {
    let token = held.token();
    upgrade.accept(|socket| async move {
        let mut stream = Stream { socket, sequence: 0 };
        let end = match &token {
            Some(token) => stream.follow(&web.join, token).await,
            None => Ok(End::NoOrder),
        };
        match end {
            Ok(End::NoOrder) if stream.send(None).await => {
                stream.socket.close(1000, "no order").await
            }
            Ok(End::NoOrder | End::Hangup) => {}
            Ok(End::Superseded) => stream.socket.close(4001, "superseded").await,
            Err(error) => {
                tracing::warn!(%error, "A status stream cannot read its order");
                stream.socket.close(1011, "try again").await;
            }
        }
    })
}

impl Stream {
    async fn follow(&mut self, join: &Arc<JoinState>, token: &Token) -> Result<End, DbError> {
        let orders = join.orders();
        // The reads are boxed, so that a stream that waits does not hold their memory.
        let mut subscription = match Box::pin(orders.current(token)).await? {
            Some(order) => join.feed.subscribe(order.reference),
            None => return Ok(End::NoOrder),
        };
        let mut shown = None;
        loop {
            let Some(mut facts) = Box::pin(orders.revisit(token)).await? else {
                return Ok(End::NoOrder);
            };
            let reread = tokio::time::sleep(until_reread(&facts, join.clock.now()));
            tokio::pin!(reread);
            // A new block changes no row of most orders, and so costs their streams no query.
            loop {
                let view = Some(View::of(&facts, join.clock.now()));
                if view != shown && !self.send(view.as_ref()).await {
                    return Ok(End::Hangup);
                }
                shown = view;
                tokio::select! {
                    signal = subscription.next(View::watched_chain(&facts.details)) => match signal {
                        Signal::ScanMoved(moved) => facts.scan = moved.unwrap_or(facts.scan),
                        Signal::OrderChanged => break,
                        Signal::Superseded => return Ok(End::Superseded),
                    },
                    () = &mut reread => break,
                    () = self.socket.closed() => return Ok(End::Hangup),
                }
            }
        }
    }

    /// Whether the peer is still there.
    async fn send(&mut self, order: Option<&View>) -> bool {
        self.sequence += 1;
        self.socket
            .send_json(&Snapshot { version: 1, sequence: self.sequence, order })
            .await
            .is_ok()
    }
}

/// The deadline changes the view without changing a row.
fn until_reread(facts: &OrderFacts, now: Timestamp) -> Duration {
    let longest = if facts.has_unchecked_blocks { CHECKING_INTERVAL } else { REREAD_INTERVAL };
    let until_deadline = facts.details.order.expires_at.duration_since(now);
    Duration::try_from(until_deadline).unwrap_or(longest).min(longest)
}
