//! What `gangway orders` prints.

use std::fmt::{Display, Write};

use serde_json::{Value, json};

use crate::domain::{Books, Payment};
use crate::service::admin::wording;
use crate::store::listing::Received;

pub(super) fn payment(Received { payment, username }: &Received) -> String {
    let (at, why) = (payment.recorded_at, wording::why_held(payment));
    let from = payment.sender().map(|it| format!("from @{it}, ")).unwrap_or_default();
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
        "rail": payment.rail(),
        "amount": payment.amount,
        "standing": payment.standing.into_str(),
        "takenBack": payment.amount_taken_back(),
        "from": payment.sender(),
        "transactionId": payment.transaction_id(),
        "order": payment.order,
        "username": username,
        "memo": unmatched_memo(payment),
        "recordedAt": payment.recorded_at,
    })
}

fn unmatched_memo(payment: &Payment) -> Option<String> {
    payment.order.is_none().then(|| wording::memo(payment.memo()))
}

pub(super) fn books(books: &Books) -> String {
    let mut out = String::new();
    write_books(&mut out, books).expect("a string takes all that is written to it");
    out
}

fn write_row(out: &mut String, rail: impl Display, cells: &[impl Display]) -> std::fmt::Result {
    write!(out, "{rail:10}")?;
    cells.iter().try_for_each(|cell| write!(out, "{cell:>19}"))?;
    writeln!(out)
}

fn write_books(out: &mut String, books: &Books) -> std::fmt::Result {
    let heads = ["Received", "= Consumed", "+ Refunded", "+ Held", "Taken back"];
    write_row(out, "Rail", &heads)?;
    for it in &books.takings {
        write_row(out, it.rail, &[it.received, it.consumed, it.refunded, it.held, it.taken_back])?;
    }
    if books.takings.is_empty() {
        writeln!(out, "Nothing was received.")?;
    }
    if books.has_markup() {
        writeln!(out, "\nSurcharges and margins")?;
        write_row(out, "Rail", &["Consumed", "Surcharges", "Margins"])?;
    }
    for it in books.takings.iter().filter(|it| it.has_markup()) {
        write_row(out, it.rail, &[it.consumed, it.surcharge, it.margin])?;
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
