//! The texts that both the console and the command line show.

use gangway_graphene::Asset;

use crate::domain::{Books, Payment, PaymentMatch};

const MAX_MEMO_CHARS: usize = 200;

/// A private key has 51 characters, and a master password 52.
const KEY_CHARS: usize = 50;

const WILL_BE_CREATED: &str = "account will be created, unless it is already on chain";

pub(crate) fn accepted(worth: Asset) -> String {
    format!("Accepted as {worth}. The {WILL_BE_CREATED}.")
}

pub(crate) fn attached(pays_the_order: bool) -> String {
    match pays_the_order {
        true => format!("Attached. It pays the order, and the {WILL_BE_CREATED}."),
        false => "Attached. It does not pay the order by itself: accept it, or refund it if it \
                  bought nothing."
            .to_owned(),
    }
}

pub(crate) fn why_held(payment: &Payment) -> &'static str {
    match payment.standing {
        _ if payment.is_disputed() => "Disputed",
        _ if payment.taken_back > 0 => "Partly refunded",
        _ if payment.is_counted => "Account not made",
        PaymentMatch::Suspect => "Not as ordered",
        PaymentMatch::Part => "Part of the quote",
        PaymentMatch::Completing => "Account not made",
        PaymentMatch::Overpaid => "Overpaid",
        PaymentMatch::WrongAsset => "Wrong asset",
        PaymentMatch::Late => "Late",
        PaymentMatch::Again => "Paid again",
        PaymentMatch::Uninvited => "Not asked for",
        PaymentMatch::NoRoom => "Paid after its order was displaced",
        PaymentMatch::Dust => "Dust",
        PaymentMatch::Unmatched => "No matching order",
    }
}

/// The BLURT side of the books, as titled lists.
pub(crate) fn sums(books: &Books) -> Vec<(&'static str, Vec<(String, Asset)>)> {
    let flows = &books.flows;
    let went_out = [
        ("Creation fees", flows.creation_fees),
        ("Network fees", flows.network_fees),
        ("Starting balances", flows.funding),
        ("Refunds", flows.refunds),
        ("Sent by hand", flows.other),
        ("Total", flows.went_out()),
    ];
    let went_out = went_out.map(|(label, amount)| (label.to_owned(), amount));
    let balance = books.balance.map(|it| {
        vec![
            (format!("On chain at block {}", it.opening_block), it.opening),
            ("+ Came in".to_owned(), it.came_in),
            ("- Went out".to_owned(), it.went_out),
            ("= By the books".to_owned(), it.expected),
            (format!("On chain at block {}", it.closing_block), it.on_chain),
        ]
    });
    let balance = balance.map(|rows| ("The provisioning account", rows));
    [("BLURT that went out", went_out.into())].into_iter().chain(balance).collect()
}

/// A memo, made safe to display. People sometimes paste a private key into a memo, so one that may
/// hold a key is hidden.
pub(crate) fn memo(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= KEY_CHARS) {
        return "(hidden, since it may hold a key)".to_owned();
    }
    let mut shown = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = shown.by_ref().take(MAX_MEMO_CHARS).collect();
    if shown.next().is_some() { start + "…" } else { start }
}
