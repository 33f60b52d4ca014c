//! Shows ledger entries as a timeline. A kind or a detail that has no text here is shown as it is
//! stored, so nothing is left out.

use gangway_core::ledger::Entry;
use gangway_web::console::{Tone, grouped};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::wording;

pub(super) struct TimelineEntry {
    pub at: Timestamp,
    pub tone: Tone,
    pub title: String,
    pub explanation: Option<String>,
    pub facts: Vec<(String, String)>,
    pub transaction: Option<String>,
}

impl TimelineEntry {
    pub(super) fn of(entry: &Entry) -> Self {
        let mut facts: Map<String, Value> =
            serde_json::from_str(&entry.details).unwrap_or_default();
        let mut take = |name: &str| facts.shift_remove(name).map(plain);
        let (purpose, transaction) = (take("purpose"), take("transaction"));
        let trouble = take("reason").or_else(|| take("ending"));
        let explanation =
            trouble.map(|it| wording::trouble(&it).to_owned()).or_else(|| take("cause"));
        let (tone, title) = headline(&entry.kind);
        let subject = match purpose.as_deref() {
            Some("referral") => "Referral",
            Some("refund") => "Refund",
            _ => "Account creation",
        };
        let fact = |(name, value): (String, Value)| {
            let value = plain(value);
            let value = match &*name {
                "amount" | "paid" | "fee" | "block" => grouped(value),
                _ => value,
            };
            (name, value)
        };
        let facts = facts.into_iter().map(fact).collect();
        Self {
            at: entry.at,
            tone,
            title: title.replace("{}", subject),
            explanation,
            facts,
            transaction,
        }
    }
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
        "payment.held_again" => (Tone::Warning, "Payment held again"),
        "payment.accepted" => (Tone::Good, "Payment accepted by an operator"),
        "payment.attached" => (Tone::Neutral, "Payment attached by an operator"),
        "payment.disputed" => (Tone::Bad, "Payment disputed"),
        "payment.charged_back" => (Tone::Neutral, "Recorded as charged back"),
        "payment.refunded_at_provider" => (Tone::Warning, "Refunded at the provider"),
        "refund.ordered" => (Tone::Busy, "Refund ordered"),
        "refund.done" => (Tone::Good, "Refund sent by the provider"),
        "refund.adopted" => (Tone::Warning, "An earlier refund found on chain"),
        "refund.failed" => (Tone::Bad, "Refund failed"),
        "order.retried" => (Tone::Busy, "Tried again by an operator"),
        "order.renamed" => (Tone::Busy, "Another name picked"),
        "window.drained" => (Tone::Neutral, "Time to pay ran out"),
        "order.in_review" => (Tone::Warning, "Sent to manual review"),
        "order.settled" => (Tone::Good, "Order paid in full"),
        "order.waiting_for_funds" => (Tone::Bad, "Waiting for funds"),
        "chain.read_failed" => (Tone::Warning, "The chain could not be read"),
        "transaction.signed" => (Tone::Busy, "{} signed"),
        "transaction.accepted" => (Tone::Busy, "{} taken by a node"),
        "transaction.not_accepted" => (Tone::Warning, "{} not taken"),
        "transaction.included" => (Tone::Busy, "{} in a block"),
        "transaction.forked_out" => (Tone::Warning, "{} dropped by a fork"),
        "transaction.expired" => (Tone::Warning, "{} expired"),
        "transaction.confirmed" => (Tone::Good, "{} final"),
        "transaction.ended" => (Tone::Bad, "{} abandoned"),
        _ => (Tone::Neutral, kind),
    }
}
