//! The events that a trader wants to hear of at once: a message, a review, and a lost slot.
//!
//! A message or a review is noticed in the head block, if the tables as they stand would accept it,
//! and again once it is stored. Both notices name the same transaction.

use gangway_chain::{Action, Block};
use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_graphene::operations::CustomJson;

use super::chat::Message;
use super::op::read_early;
use super::reviews::Review;
use crate::settings::Rules;

/// Something that has happened to an account.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    pub account: String,
    /// The transaction that caused it.
    pub trx_id: String,
    /// The time of that transaction's block.
    pub at: Timestamp,
    pub event: NoticeEvent,
}

/// What a [`Notice`] is about. An order is named by its permlink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoticeEvent {
    Message { sender: String, order: Option<String> },
    Review { reviewer: String },
    Outbid { order: String },
}

/// The notices of the stored blocks after `block`, from the time `since` on.
pub(crate) async fn stored(
    tx: &mut ReadTx,
    block: u32,
    since: Timestamp,
) -> Result<Vec<Notice>, DbError> {
    let messages = sql!(
        "SELECT recipient, trx_id, created_at, sender, order_permlink FROM market_messages
         WHERE changed_block > $1 AND created_at + 0 >= $2 ORDER BY changed_block, id",
        block,
        since
    );
    let reviews = sql!(
        "SELECT subject, trx_id, created_at, reviewer FROM market_reviews
         WHERE changed_block > $1 AND created_at + 0 >= $2",
        block,
        since
    );
    let outbids = sql!(
        "SELECT account, trx_id, created_at, order_permlink FROM market_outbids
         WHERE block > $1 AND created_at >= $2",
        block,
        since
    );
    let mut notices = Vec::new();
    for (account, trx_id, at, sender, order) in tx.all(messages).await? {
        notices.push(Notice { account, trx_id, at, event: NoticeEvent::Message { sender, order } });
    }
    for (account, trx_id, at, reviewer) in tx.all(reviews).await? {
        notices.push(Notice { account, trx_id, at, event: NoticeEvent::Review { reviewer } });
    }
    for (account, trx_id, at, order) in tx.all(outbids).await? {
        notices.push(Notice { account, trx_id, at, event: NoticeEvent::Outbid { order } });
    }
    Ok(notices)
}

/// The notices of a block that is not final.
pub(crate) async fn early(
    tx: &mut ReadTx,
    block: &Block,
    rules: &Rules,
) -> Result<Vec<Notice>, DbError> {
    let (at, mut notices) = (block.time.timestamp(), Vec::new());
    for transaction in &block.transactions {
        // Without its id, the notice could not be told from the one that follows when it is final.
        let Some(id) = transaction.id else { continue };
        for action in &transaction.actions {
            let Action::CustomJson(op) = action else { continue };
            let trx_id = id.to_string();
            if let Some((account, event)) = judge(tx, op, &trx_id, at, rules).await? {
                notices.push(Notice { account, trx_id, at, event });
            }
        }
    }
    Ok(notices)
}

/// Whom `op` concerns and how, if it is a message or a review that would be applied.
async fn judge(
    tx: &mut ReadTx,
    op: &CustomJson,
    trx_id: &str,
    at: Timestamp,
    rules: &Rules,
) -> Result<Option<(String, NoticeEvent)>, DbError> {
    if let Some((sender, message)) = read_early::<Message>(op, at, rules)
        && message.would_apply(tx, &sender, at.as_millisecond(), trx_id).await?
    {
        let order = message.cited().map(str::to_owned);
        return Ok(Some((message.recipient, NoticeEvent::Message { sender, order })));
    }
    if let Some((reviewer, review)) = read_early::<Review>(op, at, rules)
        && review.would_apply(tx, &reviewer, trx_id).await?
    {
        return Ok(Some((review.subject, NoticeEvent::Review { reviewer })));
    }
    Ok(None)
}
