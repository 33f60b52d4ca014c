//! Join's words, as the console says them.

use gangway_web::console::{Badge, Tone};

use crate::settlement::Standing;
use crate::stage::Stage;
use crate::store::listing::Received;

const MAX_MEMO_CHARS: usize = 200;
/// A private key has 51 characters, and a master password 52.
const KEY_CHARS: usize = 50;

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

pub(super) fn standing(payment: &Received) -> Badge {
    let why_held = match payment.standing {
        Standing::Part => "Part of the quote",
        Standing::Completing => "Account not made",
        Standing::Overpaid => "Overpaid",
        Standing::WrongAsset => "Wrong asset",
        Standing::Late => "Late",
        Standing::Again => "Paid again",
        Standing::Uninvited => "Not asked for",
        Standing::Unmatched => "No matching order",
    };
    match &*payment.disposition {
        "consumed" => Badge::new(Tone::Good, "Accepted"),
        "refunded" => Badge::new(Tone::Neutral, "Refunded"),
        _ => Badge::new(Tone::Warning, why_held),
    }
}

/// A review's reason or a transaction's ending, as a sentence.
pub(super) fn trouble(word: &str) -> &str {
    match word {
        "underpaid" => "Less than the quote was paid in time.",
        "overpaid" => "More was paid than BLURT_MAX_OVERPAYMENT allows.",
        "wrong_asset" => "It was paid in another asset than the quote's.",
        "fee_unpayable" => "The creation fee rose above the whole payment.",
        "attempts_exhausted" => "Every transaction that was signed for it expired.",
        "name_taken" => "Someone else took the name first.",
        "referral_window_missed" => "The hour in which a referral counts had passed.",
        "not_required" => "There was no account, or too little in it for the fee.",
        other => other,
    }
}

/// People paste keys into memos, and a key on a screen is one more copy of it.
pub(super) fn memo(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= KEY_CHARS) {
        return "(hidden, since it may hold a key)".to_owned();
    }
    let mut shown = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = shown.by_ref().take(MAX_MEMO_CHARS).collect();
    if shown.next().is_some() { start + "…" } else { start }
}

/// `part` of `whole`, such as `42%`, or a dash if there is no whole.
pub(super) fn rate(part: u64, whole: u64) -> String {
    (200 * part + whole).checked_div(2 * whole).map_or("–".to_owned(), |it| format!("{it}%"))
}
