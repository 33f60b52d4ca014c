//! The badges and phrases that only the console shows.

use gangway_core::ledger::Entry;
use gangway_web::Error;
use gangway_web::console::{Badge, Frame, Tone, grouped};

use crate::domain::{
    Books, BooksStatus, Disposition, Payment, PriceLines, Refund, RefundState, Stage,
};
use crate::service::admin::timeline::TimelineEntry;
use crate::service::admin::wording as shared;
pub(super) use crate::service::admin::wording::{
    accepted, attached, booked, invitation_state, send_by_hand, sums, transfer_kind, trouble,
    verdict,
};

pub(super) fn stage(stage: Stage) -> Badge {
    let tone = match stage {
        Stage::Expired | Stage::Refunded | Stage::NotCreated => Tone::Neutral,
        Stage::AwaitingPayment | Stage::PaymentObserved | Stage::Creating | Stage::UnusedGift => {
            Tone::Busy
        }
        Stage::PaymentHeld | Stage::ManualReview => Tone::Warning,
        Stage::WaitingForFunds | Stage::NeedsIntervention => Tone::Bad,
        Stage::Complete => Tone::Good,
    };
    Badge::new(tone, shared::stage(stage))
}

/// `is_refunding` says that its refund is not finished.
pub(super) fn standing(payment: &Payment, is_refunding: bool) -> Badge {
    match payment.disposition {
        Disposition::Consumed if payment.taken_back > 0 => Badge::new(Tone::Bad, "Taken back"),
        Disposition::Consumed => Badge::new(Tone::Good, "Accepted"),
        Disposition::Refunded if is_refunding => Badge::new(Tone::Busy, "Being refunded"),
        Disposition::Refunded => Badge::new(Tone::Neutral, "Refunded"),
        Disposition::Held if payment.is_dust() => Badge::new(Tone::Neutral, "Dust"),
        Disposition::Held => Badge::new(Tone::Warning, shared::why_held(payment)),
    }
}

pub(super) fn refund(refund: &Refund) -> Badge {
    let tone = match refund.state {
        RefundState::Pending => Tone::Busy,
        RefundState::Done => Tone::Good,
        RefundState::Failed => Tone::Bad,
    };
    Badge::new(tone, shared::refund_state(refund))
}

pub(super) fn tone_of_books(books: &Books) -> Tone {
    match books.status {
        BooksStatus::Balanced => Tone::Good,
        BooksStatus::NotCompared => Tone::Neutral,
        BooksStatus::Incomplete => Tone::Warning,
        BooksStatus::Different => Tone::Bad,
    }
}

pub(super) fn books(books: &Books) -> Badge {
    let text = match books.status {
        BooksStatus::Balanced => "Balanced",
        BooksStatus::NotCompared => "Not compared",
        BooksStatus::Incomplete => "Incomplete",
        BooksStatus::Different => "Not balanced",
    };
    Badge::new(tone_of_books(books), text)
}

/// The ledger's `entries`, which come newest first, as a story. Each operator is named.
pub(super) async fn timeline(
    frame: &Frame,
    entries: &[Entry],
) -> Result<Vec<TimelineEntry>, Error> {
    let mut moments: Vec<_> = entries.iter().rev().map(TimelineEntry::of).collect();
    for by in moments.iter_mut().filter_map(|moment| moment.by.as_mut()) {
        if let Ok(id) = by.parse() {
            *by = frame.name_of(id).await?.unwrap_or_else(|| format!("the former user {id}"));
        }
    }
    Ok(moments)
}

/// Such as `a surcharge of 0.33 USD and a margin of 0.06 USD`. `None` if there is neither.
pub(super) fn markup(lines: &PriceLines) -> Option<String> {
    let parts = [("surcharge", lines.surcharge), ("margin", lines.margin)].into_iter();
    let parts =
        parts.filter_map(|(name, amount)| Some(format!("a {name} of {}", grouped(amount?))));
    parts.reduce(|first, second| format!("{first} and {second}"))
}

/// `part` of `whole`, such as `42%`, or a dash if there is no whole.
pub(super) fn rate(part: u64, whole: u64) -> String {
    (200 * part + whole).checked_div(2 * whole).map_or("–".to_owned(), |it| format!("{it}%"))
}
