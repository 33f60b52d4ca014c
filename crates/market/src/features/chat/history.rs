//! Chat. The text is encrypted for its two parties, and we only carry it.

use std::cmp::Reverse;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;

use crate::protocol::rows::{Page, TimeCursor, record};
use crate::protocol::wire::{Raw, Time};

record! {
    #[derive(Clone, Debug, Serialize, ToSchema)]
    #[schema(as = market::Message)]
    pub(crate) struct Message {
        id: i64,
        sender: String,
        recipient: String,
        ciphertext: String,
        header: Raw,
        created_at: Time,
        /// Only streams have it.
        #[serde(rename = "source_trx_id", skip_serializing_if = "Option::is_none")]
        trx_id: Option<String>,
        order_permlink: Option<String>,
    }
}

/// Two different accounts, in no order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pair([String; 2]);

impl Pair {
    pub(crate) fn new(a: &str, b: &str) -> Self {
        Self([a.min(b).to_owned(), a.max(b).to_owned()])
    }
}

impl Message {
    pub(crate) fn pair(&self) -> Pair {
        Pair::new(&self.sender, &self.recipient)
    }
}

pub(crate) async fn between(
    tx: &mut ReadTx,
    Pair([a, b]): &Pair,
    after: TimeCursor,
    limit: usize,
) -> Result<Page<Message, TimeCursor>, DbError> {
    let mut messages: Vec<Message> = Vec::new();
    for (sender, recipient) in [(a, b), (b, a)] {
        let one_way = sql!(
            "SELECT * FROM market_messages
             WHERE sender = $1 AND recipient = $2
               AND created_at <= $3 AND (created_at < $3 OR id > $4)
             ORDER BY created_at DESC, id LIMIT $5",
            sender,
            recipient,
            after.created_at.0,
            after.id,
            limit + 1
        );
        messages.extend(tx.all(one_way).await?);
    }
    messages.sort_by_key(|message| (Reverse(message.created_at), message.id));
    Ok(Page::cut(messages, limit, |last| TimeCursor { created_at: last.created_at, id: last.id }))
}

/// Those stored after `block`, in the order applied.
pub(crate) async fn since(tx: &mut ReadTx, block: u32) -> Result<Vec<Message>, DbError> {
    let stored = sql!(
        "SELECT * FROM market_messages WHERE changed_block > $1 ORDER BY changed_block, id",
        block
    );
    tx.all(stored).await
}

/// How a message from a block that is not final yet may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    Blocked,
    /// Only to those who are listening now.
    ListenersOnly,
    /// In snapshots too.
    InSnapshots,
}

pub(crate) async fn visibility(
    tx: &mut ReadTx,
    message: &Message,
    now: Timestamp,
) -> Result<Visibility, DbError> {
    let facts = sql!(
        "SELECT
             EXISTS (SELECT 1 FROM market_blocks
                     WHERE blocker = $2 AND blocked = $1 AND is_blocked = 1),
             EXISTS (SELECT 1 FROM market_conversations WHERE sender = $2 AND recipient = $1),
             EXISTS (SELECT 1 FROM market_orders WHERE account IN ($1, $2) AND permlink = $3),
             EXISTS (SELECT 1 FROM market_orders WHERE account = $2 AND permlink = $3
                     AND status = 'live' AND (expires_at IS NULL OR expires_at > $4))",
        message.sender,
        message.recipient,
        message.order_permlink,
        now
    );
    let (is_blocked, was_written_to, order_exists, order_invites): (bool, bool, bool, bool) =
        tx.one(facts).await?;
    let cites_nothing_false = order_exists || message.order_permlink.is_none();
    Ok(if is_blocked {
        Visibility::Blocked
    } else if cites_nothing_false && (was_written_to || order_invites) {
        Visibility::InSnapshots
    } else {
        Visibility::ListenersOnly
    })
}
