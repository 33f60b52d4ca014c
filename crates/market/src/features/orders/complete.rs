//! `morphit_order_complete_v1`: closes an order as traded, and may say with whom.

use super::close as order_cancel;
use crate::features::chat::conversation::Conversation;
use crate::features::op::{Checked, Sent, require};
use crate::protocol::payload::Object;

#[derive(Debug)]
pub(crate) struct Complete {
    pub permlink: String,
    pub counterparty: Option<String>,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Complete> {
    let permlink = payload.field("permlink").permlink()?;
    let counterparty = payload.field("counterparty").optional(|it| it.account())?;
    require(counterparty.as_deref() != Some(sent.signer), "counterparty_is_self")?;
    Ok(Complete { permlink, counterparty })
}

impl Complete {
    /// The counterparty to store. One that the signer has not talked to is dropped.
    pub(crate) fn decide(&self, status: Option<&str>, talk: Conversation) -> Checked<Option<&str>> {
        order_cancel::decide(status)?;
        Ok(self.counterparty.as_deref().filter(|_| talk.is_proven()))
    }
}
