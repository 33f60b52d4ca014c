//! `morphit_chat_v1`: an encrypted message, behind the gates that keep strangers from flooding.

use crate::features::op::{Checked, Reason, Sent, require};
use crate::protocol::payload::Object;
use crate::protocol::text::{is_base64, is_slug, utf16_len};

/// Other indexers find this out only as they store the message, so it uses up an id.
pub(crate) const DUPLICATE: Reason = Reason::of("duplicate_message");

const MAX_CIPHERTEXT_UNITS: usize = 1536;
const MAX_UNANSWERED_SENDERS: u32 = 20;
const MAX_UNANSWERED_MESSAGES: u32 = 50;

#[derive(Debug)]
pub(crate) struct Message {
    pub recipient: String,
    pub ciphertext: String,
    /// JSON.
    pub header: String,
    /// A fault here counts only once the sender is known not to be blocked.
    pub order_permlink: Checked<Option<String>>,
}

pub(crate) struct Facts {
    pub is_sender_blocked: bool,
    /// Whether either party has the cited order.
    pub is_order_known: bool,
    /// Whether it is the recipient's, live and unexpired.
    pub is_order_open: bool,
    pub has_paid_stranger_fee: bool,
    /// The sender's stored messages to the recipient.
    pub sent_before: u32,
    pub has_recipient_written: bool,
    /// Who else wrote to the recipient in the last day, and was neither answered nor blocked.
    pub other_unanswered_senders: u32,
    /// Whether this transaction holds a stored message already.
    pub is_duplicate: bool,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Message> {
    let recipient = payload.field("recipient").account()?;
    require(recipient != sent.signer, "self_chat")?;

    let field = payload.field("ciphertext");
    let ciphertext = field.string()?;
    field.require(!ciphertext.is_empty(), "empty")?;
    field.require(utf16_len(ciphertext) <= MAX_CIPHERTEXT_UNITS, "too_long")?;
    field.require(is_base64(ciphertext), "not_base64")?;

    let header = payload.field("header").compact_object(4096)?;
    check_self_copy(payload.field("header").object()?)?;
    let order_permlink = payload.field("order_permlink").optional(|field| {
        let permlink = field.string()?;
        field.require(permlink.len() <= 256 && is_slug(permlink), "bad_chars")?;
        Ok(permlink.to_owned())
    });
    Ok(Message { recipient, ciphertext: ciphertext.to_owned(), header, order_permlink })
}

/// The copy that the sender encrypts to their own key.
fn check_self_copy(header: Object<'_>) -> Checked<()> {
    let copy = (header.field("self_ciphertext").value, header.field("self_nonce").value);
    let (ciphertext, nonce) = match copy {
        (None, None) => return Ok(()),
        (Some(ciphertext), Some(nonce)) => {
            ciphertext.as_str().zip(nonce.as_str()).ok_or(Reason::of("self_copy_not_string"))?
        }
        _ => return Err(Reason::of("self_copy_incomplete")),
    };
    require(
        (1..=MAX_CIPHERTEXT_UNITS).contains(&utf16_len(ciphertext)),
        "self_ciphertext_too_long",
    )?;
    require(is_base64(ciphertext) && is_base64(nonce), "self_copy_not_base64")
}

impl Message {
    pub(crate) fn cited(&self) -> Option<&str> {
        self.order_permlink.as_ref().ok()?.as_deref()
    }

    pub(crate) fn decide(&self, facts: &Facts) -> Checked<()> {
        require(!facts.is_sender_blocked, "recipient_blocked_sender")?;
        let cited = self.order_permlink.as_ref().map_err(|reason| *reason)?;
        require(cited.is_none() || facts.is_order_known, "order_permlink_not_found")?;

        let is_answered = facts.has_recipient_written;
        let have_talked = is_answered || facts.sent_before > 0;
        let is_admitted = facts.is_order_open || have_talked || facts.has_paid_stranger_fee;
        require(is_admitted, "stranger_fee_required")?;
        let unanswered = facts.other_unanswered_senders + u32::from(!is_answered);
        require(unanswered <= MAX_UNANSWERED_SENDERS, "recipient_fan_in_exceeded")?;
        let has_room = is_answered || facts.sent_before < MAX_UNANSWERED_MESSAGES;
        require(has_room, "sender_no_reply_cap_exceeded")?;
        if facts.is_duplicate { Err(DUPLICATE) } else { Ok(()) }
    }
}
