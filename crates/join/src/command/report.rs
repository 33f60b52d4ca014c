//! What `gangway orders` prints.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::Books;
use crate::console::wording;
use crate::payment::Payment;
use crate::store::listing::Received;

pub(super) fn payment(Received { payment, username }: &Received) -> String {
    let (at, why) = (payment.recorded_at, wording::why_held(payment));
    let from = payment.sender.as_ref().map(|it| format!("from @{it}, ")).unwrap_or_default();
    let about = match payment.order.zip(username.as_ref()) {
        Some((order, name)) => format!("order {order} for @{name}"),
        None => format!("memo {:?}", unmatched_memo(payment).unwrap_or_default()),
    };
    format!(
        "{}  {:20}  {:>16}  {why:17}  {from}{about}",
        at.strftime("%F %R"),
        payment.id,
        payment.amount
    )
}

pub(super) fn payment_json(Received { payment, username }: &Received) -> Value {
    json!({
        "id": payment.id,
        "rail": payment.rail,
        "amount": payment.amount,
        "standing": payment.standing.as_str(),
        "takenBack": payment.amount_taken_back(),
        "from": payment.sender,
        "transactionId": payment.transaction_id,
        "order": payment.order,
        "username": username,
        "memo": unmatched_memo(payment),
        "recordedAt": payment.recorded_at,
    })
}

fn unmatched_memo(payment: &Payment) -> Option<String> {
    payment.order.is_none().then(|| wording::memo(&payment.memo))
}

pub(super) fn books(books: &Books) -> String {
    let mut out = String::new();
    write_books(&mut out, books).expect("a string takes all that is written to it");
    out
}

fn write_books(out: &mut String, books: &Books) -> std::fmt::Result {
    let heads = ["Received", "= Consumed", "+ Refunded", "+ Held", "Taken back"];
    writeln!(out, "{:10}{}", "Rail", heads.map(|it| format!("{it:>19}")).concat())?;
    for it in &books.takings {
        let amounts = [it.received, it.consumed, it.refunded, it.held, it.taken_back];
        writeln!(out, "{:10}{}", it.rail, amounts.map(|it| format!("{it:>19}")).concat())?;
    }
    if books.takings.is_empty() {
        writeln!(out, "Nothing was received.")?;
    }
    for (title, rows) in wording::sums(books) {
        writeln!(out, "\n{title}")?;
        for (label, amount) in rows {
            writeln!(out, "  {label:34}{:>22}", amount.to_string())?;
        }
    }
    writeln!(out)?;
    if books.findings.is_empty() {
        writeln!(out, "The books balance.")?;
    }
    books.findings.iter().try_for_each(|finding| writeln!(out, "! {finding}"))
}
