//! `morphit_feedback_response_v1`: the subject of a review answers it, as often as they like.

use crate::features::op::{Checked, Reason, Sent, require};
use crate::protocol::payload::Object;
use crate::protocol::text::{code_points, is_lower_hex, is_made_of};

#[derive(Debug)]
pub(crate) struct Response {
    /// The transaction that holds the review.
    pub feedback_trx_id: String,
    pub comment: String,
}

pub(crate) struct Facts {
    /// The review's id and subject.
    pub review: Option<(i64, String)>,
    /// Whether this transaction holds a stored response already.
    pub is_duplicate: bool,
}

pub(crate) fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Response> {
    let is_id = |text: &str| is_made_of(text, 1..=64, is_lower_hex);
    let feedback_trx_id = payload.field("feedback_trx_id").matching(is_id, "invalid")?.to_owned();
    let comment = payload.field("comment").line(code_points, 256)?;
    require(!comment.is_empty(), "comment_empty")?;
    Ok(Response { feedback_trx_id, comment })
}

/// The id of the review to attach it to.
pub(crate) fn decide(facts: Facts, signer: &str) -> Checked<i64> {
    let (id, subject) = facts.review.ok_or(Reason::of("feedback_not_found"))?;
    require(subject == signer, "responder_not_subject")?;
    require(!facts.is_duplicate, "duplicate_response")?;
    Ok(id)
}
