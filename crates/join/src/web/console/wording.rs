//! The labels and sentences that the console shows for Join's states and ledger entries.

use gangway_core::ledger::Entry;
use gangway_web::console::{Badge, Tone, grouped};
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::domain::{Disposition, Payment, PriceLines, Refund, RefundState, Stage};
use crate::service::admin::wording::why_held;
pub(super) use crate::service::admin::wording::{accepted, attached, memo, sums};

pub(super) fn stage(stage: Stage) -> Badge {
    let (tone, text) = match stage {
        Stage::AwaitingPayment => (Tone::Busy, "Awaiting payment"),
        Stage::PaymentObserved => (Tone::Busy, "Payment seen"),
        Stage::Expired => (Tone::Neutral, "Expired"),
        Stage::PaymentHeld => (Tone::Warning, "Payment held"),
        Stage::ManualReview => (Tone::Warning, "Manual review"),
        Stage::Creating => (Tone::Busy, "Creating account"),
        Stage::WaitingForFunds => (Tone::Bad, "Waiting for funds"),
        Stage::NeedsIntervention => (Tone::Bad, "Needs intervention"),
        Stage::Complete => (Tone::Good, "Complete"),
        Stage::Refunded => (Tone::Neutral, "Refunded"),
    };
    Badge::new(tone, text)
}

pub(super) fn standing(payment: &Payment) -> Badge {
    match payment.disposition {
        Disposition::Consumed if payment.taken_back > 0 => Badge::new(Tone::Bad, "Taken back"),
        Disposition::Consumed => Badge::new(Tone::Good, "Accepted"),
        Disposition::Refunded => Badge::new(Tone::Neutral, "Refunded"),
        Disposition::Held => Badge::new(Tone::Warning, why_held(payment)),
    }
}

pub(super) fn refund(refund: &Refund) -> Badge {
    match refund.state {
        RefundState::Pending => Badge::new(Tone::Busy, "On its way"),
        RefundState::Done => Badge::new(Tone::Good, "Sent"),
        RefundState::Failed => Badge::new(Tone::Bad, "Failed"),
    }
}

/// Such as `a surcharge of 0.33 USD and a margin of 0.06 USD`. `None` if there is neither.
pub(super) fn markup(lines: &PriceLines) -> Option<String> {
    let parts = [("surcharge", lines.surcharge), ("margin", lines.margin)].into_iter();
    let parts =
        parts.filter_map(|(name, amount)| Some(format!("a {name} of {}", grouped(amount?))));
    parts.reduce(|first, second| format!("{first} and {second}"))
}

/// A review's reason or a transaction's outcome, as a sentence.
pub(super) fn trouble(word: &str) -> &str {
    match word {
        "underpaid" => "Less than the quote was paid in time.",
        "overpaid" => "More was paid than BLURT_MAX_OVERPAYMENT allows.",
        "wrong_asset" => "It was paid in another asset than the quote's.",
        "fee_unpayable" => "The creation fee rose above the whole payment.",
        "attempts_exhausted" => "Every transaction that was signed for it expired.",
        "name_taken" => "Someone else took the name first.",
        "referral_window_missed" => "The hour in which a referral counts had passed.",
        "already_spent" => "The chain shows that the payment may have been used before a restore.",
        "not_required" => {
            "There was no account, too little in it for the fee, or it was made before a restore."
        }
        other => other,
    }
}

/// `part` of `whole`, such as `42%`, or a dash if there is no whole.
pub(super) fn rate(part: u64, whole: u64) -> String {
    (200 * part + whole).checked_div(2 * whole).map_or("–".to_owned(), |it| format!("{it}%"))
}

/// A ledger entry. A kind or a detail that has no text here is shown as it is stored, so nothing is
/// left out.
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
        let word = take("reason").or_else(|| take("ending"));
        let explanation = word.map(|it| trouble(&it).to_owned()).or_else(|| take("cause"));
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
