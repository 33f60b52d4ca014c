//! `morphit_feedback_v1`: reviews someone whom the signer has talked to.

use crate::features::chat::conversation::Conversation;
use crate::features::op::{Checked, Reason, Sent, require};
use crate::protocol::payload::Object;
use crate::protocol::text::{code_points, is_slug, utf16_len};

/// Other indexers find this out only as they store the review, so it uses up an id.
pub(crate) const DUPLICATE: Reason = Reason::of("duplicate_feedback");

#[derive(Debug)]
pub(crate) struct Review {
    pub subject: String,
    pub rating: u8,
    pub comment: Option<String>,
    pub order_permlink: Option<String>,
}

pub(crate) struct Facts {
    /// Whether either party has the cited order, with the fee status `verified`.
    pub is_order_verified: bool,
    pub conversation: Conversation,
    /// Whether the same review, or another in this transaction, is stored.
    pub is_duplicate: bool,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Review> {
    let subject = payload.field("subject");
    let subject = subject.string().and(subject.account())?;
    require(subject != sent.signer, "self_review")?;
    let stars = payload.field("rating").as_number();
    let rating = (1..=5).find(|&rating| stars == Some(f64::from(rating)));
    Ok(Review {
        subject,
        rating: rating.ok_or(Reason::of("rating_out_of_range"))?,
        comment: payload.field("comment").optional(|it| it.line(code_points, 256))?,
        order_permlink: payload.field("order_permlink").optional(|field| {
            field.require(utf16_len(field.string()?) <= 32, "too_long")?;
            field.matching(is_slug, "bad_chars").map(str::to_owned)
        })?,
    })
}

impl Review {
    pub(crate) fn decide(&self, facts: &Facts) -> Checked<()> {
        let is_cited_well = self.order_permlink.is_none() || facts.is_order_verified;
        require(is_cited_well, "order_permlink_not_found_or_unverified")?;
        require(facts.conversation.is_proven(), "no_verified_counterparty")?;
        if facts.is_duplicate { Err(DUPLICATE) } else { Ok(()) }
    }
}
