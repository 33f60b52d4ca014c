//! The labels and sentences that the console shows for Join's states.

use gangway_web::console::{Badge, Tone, grouped};

use crate::domain::{Disposition, Payment, PriceLines, Refund, RefundState, Stage};
use crate::service::admin::wording::why_held;
pub(super) use crate::service::admin::wording::{memo, sums};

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
