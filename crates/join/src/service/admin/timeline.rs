//! The ledger's entries about an order or a payment, in plain words.

use gangway_core::ledger::Entry;
use gangway_web::console::{Tone, grouped};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::wording;
use crate::domain::{PaymentMatch, TransferKind};

/// A ledger entry. A kind or a detail that has no text here is shown as it is stored, so nothing is
/// left out.
pub(crate) struct TimelineEntry {
    pub at: Timestamp,
    pub tone: Tone,
    pub title: String,
    /// Who acted: a user's id, the command line, or the buyer.
    pub by: Option<String>,
    pub explanation: Option<String>,
    pub facts: Vec<(String, String)>,
    pub transaction: Option<String>,
}

impl TimelineEntry {
    pub(crate) fn of(entry: &Entry) -> Self {
        let mut facts: Map<String, Value> =
            serde_json::from_str(&entry.details).unwrap_or_default();
        let mut take = |name: &str| facts.shift_remove(name).map(plain);
        let (purpose, transaction) = (take("purpose"), take("transaction"));
        let word = take("reason").or_else(|| take("ending")).or_else(|| take("cause"));
        // The cause says more than its class does.
        take("class");
        let (mut tone, title) = headline(&entry.kind);
        let mut explanation = word.as_deref().map(|it| wording::trouble(it).to_owned());
        let standing = take("standing").and_then(|it| it.parse().ok());
        if let Some(standing) = standing.filter(|&it| it != PaymentMatch::Completing) {
            tone = Tone::Warning;
            explanation = Some(format!("Held: {}.", wording::standing(standing).to_lowercase()));
        }
        if word.as_deref() == Some("not_required") {
            tone = Tone::Neutral;
        }
        let by = take("by").map(|by| match &*by {
            "intent" => "the buyer, with the same name and keys".to_owned(),
            "owner_key" => "the buyer, with their backup".to_owned(),
            "command line" => "an operator at the command line".to_owned(),
            _ => by,
        });
        let subject = match purpose.as_deref() {
            Some("referral") => "Referral",
            Some("refund") => "Refund",
            _ => "Account creation",
        };
        let (title, facts) = (title.replace("{}", subject), facts.into_iter().map(fact).collect());
        Self { at: entry.at, tone, title, by, explanation, facts, transaction }
    }
}

fn fact((name, value): (String, Value)) -> (String, String) {
    let value = plain(value);
    let (name, value) = match &*name {
        "amount" | "block" | "fee" => (&*name, grouped(value)),
        "paid" => ("worth", grouped(value)),
        "expiration" if let Ok(at) = value.parse::<Timestamp>() => {
            ("valid until", at.strftime("%T UTC").to_string())
        }
        "kind" if let Ok(kind) = value.parse::<TransferKind>() => {
            ("sent", wording::transfer_kind(kind).to_lowercase())
        }
        _ => (&*name, value),
    };
    (name.replace('_', " "), value)
}

fn plain(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `{}` stands for what a transaction is for.
fn headline(kind: &str) -> (Tone, &str) {
    match kind.trim_start_matches("join.") {
        "order.opened" => (Tone::Neutral, "Order opened"),
        "order.recovered" => (Tone::Warning, "Found on chain after a restore"),
        "order.resumed" => (Tone::Neutral, "Resumed in a browser"),
        "order.abandoned" => (Tone::Neutral, "Abandoned by the newcomer"),
        "order.superseded" => (Tone::Neutral, "Replaced by a newer order"),
        "instructions.issued" => (Tone::Neutral, "Payment instructions shown"),
        "payment.observed" => (Tone::Busy, "Payment seen, not final yet"),
        "payment.recorded" => (Tone::Good, "Payment final"),
        "payment.forked_out" => (Tone::Warning, "Payment dropped by a fork"),
        "payment.unusable" => (Tone::Warning, "Money arrived that cannot pay"),
        "payment.dismissed" => (Tone::Neutral, "Taken off the lists"),
        "payment.held_again" => (Tone::Warning, "Payment held again"),
        "payment.accepted" => (Tone::Good, "Payment accepted"),
        "payment.attached" => (Tone::Neutral, "Payment attached"),
        "payment.disputed" => (Tone::Bad, "Payment disputed"),
        "payment.charged_back" => (Tone::Neutral, "Recorded as charged back"),
        "payment.refunded_at_provider" => (Tone::Warning, "Refunded at the provider"),
        "refund.ordered" => (Tone::Busy, "Refund ordered"),
        "refund.done" => (Tone::Good, "Refund sent by the provider"),
        "refund.claimable" => (Tone::Busy, "Refund ready to be claimed"),
        "refund.verified" => (Tone::Good, "Refund by hand found on chain"),
        "refund.adopted" => (Tone::Warning, "An earlier refund found on chain"),
        "refund.failed" => (Tone::Bad, "Refund failed"),
        "order.retried" => (Tone::Busy, "Tried again"),
        "order.renamed" => (Tone::Busy, "Another name picked"),
        "order.withdrawn" => (Tone::Warning, "Payment instructions withdrawn"),
        "request.left" => (Tone::Warning, "The buyer left a request"),
        "request.closed" => (Tone::Neutral, "Request closed"),
        "window.drained" => (Tone::Neutral, "Time to pay ran out"),
        "order.in_review" => (Tone::Warning, "Sent to manual review"),
        "order.settled" => (Tone::Good, "Order paid in full"),
        "order.sponsored" => (Tone::Good, "Order opened, and settled by its sponsor"),
        "gift.link_issued" => (Tone::Neutral, "A link was issued, and any earlier one is void"),
        "gift.redeemed" => (Tone::Good, "Gift redeemed"),
        "gift.given_back" => (Tone::Warning, "No account was made, so the gift is unused again"),
        "gift.revoked" | "invitation.revoked" => (Tone::Warning, "The link is void"),
        "order.waiting_for_funds" => (Tone::Bad, "Waiting for funds"),
        "chain.read_failed" => (Tone::Warning, "The chain could not be read"),
        "transaction.signed" => (Tone::Busy, "{} signed"),
        "transaction.accepted" => (Tone::Busy, "{} sent to a node"),
        "transaction.not_accepted" => (Tone::Warning, "{} not accepted by the nodes"),
        "transaction.included" => (Tone::Busy, "{} in a block"),
        "transaction.forked_out" => (Tone::Warning, "{} dropped by a fork"),
        "transaction.expired" => (Tone::Warning, "{} expired"),
        "transaction.confirmed" => (Tone::Good, "{} final"),
        "transaction.ended" => (Tone::Bad, "{} given up"),
        _ => (Tone::Neutral, kind),
    }
}
