//! What `gangway orders` prints: lists, one order, and the books.

use std::fmt::{self, Display, Write};

use anyhow::Context as _;
use gangway_web::Output;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::domain::{
    Books, Obligation, OrderSummary, OtherTransfer, Payment, RequestView, shown_memo,
};
use crate::service::admin::timeline::TimelineEntry;
use crate::service::admin::{Admin, parse, wording};
use crate::service::json;
use crate::store::listing::{self, HeldFilter, ListCursor, Received, Show};
use crate::store::requests::{self, OpenRequest};
use crate::store::{self, transfers};

const PAGE: u32 = 500;
/// The most payments and ledger entries that are shown of one order.
const MAX_SHOWN: u32 = 200;

/// Prints up to `limit` orders, and counts them.
pub(super) async fn orders(
    admin: &Admin,
    show: Show,
    limit: u32,
    output: Output,
) -> anyhow::Result<u32> {
    let (mut after, mut count, now) = (ListCursor::default(), 0, admin.join.clock.now());
    loop {
        let mut tx = admin.join.db.read().await?;
        let page = listing::orders(&mut tx, show, &after, PAGE.min(limit - count), now).await?;
        drop(tx);
        let Some(last) = page.last() else { return Ok(count) };
        after = ListCursor::after_order(last);
        for order in &page {
            output.text(order_line(order, now))?;
            output.json(&json::order(order, now))?;
            count += 1;
        }
    }
}

fn order_line(summary: &OrderSummary, now: Timestamp) -> String {
    let (order, stage) = (&summary.order, wording::stage(summary.stage(now)));
    let (rail, worth) = (order.rail.map_or("", |it| it.as_str()), summary.paid());
    let line = format!(
        "{}  {}  {:17}  {stage:18}  {rail:9}  {:>16}",
        order.created_at.strftime("%F %R"),
        order.reference,
        order.title(),
        worth.map(|it| it.to_string()).unwrap_or_default(),
    );
    line.trim_end().to_owned()
}

/// Prints the order with the reference `name`, or else the newest one for the account `name`.
pub(super) async fn order(admin: &Admin, name: &str, output: Output) -> anyhow::Result<()> {
    let (mut tx, now) = (admin.join.db.read().await?, admin.join.clock.now());
    let summary = match (parse::reference(name), parse::account(name)) {
        (Ok(reference), _) => listing::order(&mut tx, reference).await?,
        (_, Ok(name)) => (listing::orders_named(&mut tx, name.as_str(), 1).await?.pop())
            .filter(|it| it.order.username == name),
        _ => None,
    };
    let summary = summary.context("There is no order with that reference or for that name")?;
    let reference = summary.order.reference;
    let quotes = store::obligations::of_order(&mut tx, reference).await?;
    let payments = listing::payments_of(&mut tx, reference, MAX_SHOWN).await?;
    let transfers = transfers::of_order(&mut tx, reference, MAX_SHOWN).await?;
    let request = requests::of_order(&mut tx, reference).await?;
    let subject = reference.to_string();
    let entries = admin.join.ledger.latest(&mut tx, Some(&subject), None, MAX_SHOWN).await?;
    let mut refunds = Vec::new();
    for Received { payment, .. } in &payments {
        refunds.push(store::refunds::of_payment(&mut tx, &payment.id).await?);
    }
    drop(tx);

    output.text(order_line(&summary, now))?;
    if let Some(trouble) = summary.trouble() {
        output.text(wording::trouble(trouble))?;
    }
    let attribution = &summary.order.attribution;
    let campaign = attribution.campaign.as_ref().map(|it| format!(", campaign {:?}", it.as_str()));
    output.text(format!("Referrer @{}{}", attribution.referrer, campaign.unwrap_or_default()))?;
    let paid = payments.iter().zip(&refunds).map(|(received, refund)| {
        let refund = refund.as_ref().map(|it| format!("; refund: {}", wording::refund_state(it)));
        payment_line(received) + &refund.unwrap_or_default()
    });
    let sections: [(_, Vec<_>); 4] = [
        (
            "Quotes",
            quotes.iter().map(|it| format!("{} by {}", it.quote.amount, it.rail())).collect(),
        ),
        ("Payments", paid.chain(transfers.iter().map(transfer_line)).collect()),
        ("Request", request.iter().map(request_line).collect()),
        (
            "Timeline",
            entries.iter().rev().map(|it| timeline_line(&TimelineEntry::of(it))).collect(),
        ),
    ];
    for (title, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        output.text(format!("\n{title}\n  {}", lines.join("\n  ")))?;
    }

    let mut all = json::order(&summary, now);
    let quote = |it: &Obligation| json!({"rail": it.rail(), "amount": it.quote.amount});
    all["quotes"] = quotes.iter().map(quote).collect();
    let paid = payments.iter().zip(&refunds).map(|(received, refund)| {
        let mut payment = json::payment(received);
        payment["refund"] = refund.as_ref().map_or(Value::Null, json::refund);
        payment
    });
    all["payments"] = paid.collect();
    all["transfersThatCannotPay"] = transfers.iter().map(json::transfer).collect();
    all["request"] = json!(request);
    let entries = entries.iter().rev().map(|it| {
        let details: Value = serde_json::from_str(&it.details).unwrap_or_default();
        json!({"at": it.at, "kind": it.kind, "details": details})
    });
    all["timeline"] = entries.collect();
    Ok(output.json(&all)?)
}

fn timeline_line(entry: &TimelineEntry) -> String {
    let by = entry.by.iter().map(|by| format!("by {by}"));
    let facts = entry.facts.iter().map(|(name, value)| format!("{name} {value}"));
    let facts: Vec<_> = by.chain(facts).chain(entry.transaction.clone()).collect();
    let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join("; ")) };
    let explanation = entry.explanation.as_deref().unwrap_or_default();
    let line = format!("{}  {}{facts}. {explanation}", entry.at.strftime("%F %T"), entry.title);
    line.trim_end().to_owned()
}

/// Prints the payments that pass `filter` and were recorded from `since` on, and counts them.
pub(super) async fn held(
    admin: &Admin,
    filter: HeldFilter,
    since: Timestamp,
    output: Output,
) -> anyhow::Result<usize> {
    let (mut after, mut count) = (ListCursor::default(), 0);
    loop {
        let mut page =
            listing::held(&mut admin.join.db.read().await?, filter, &after, PAGE).await?;
        page.retain(|it| it.payment.recorded_at.as_millisecond() >= since.as_millisecond());
        let Some(last) = page.last() else { return Ok(count) };
        after = ListCursor::after_payment(last);
        count += page.len();
        for received in &page {
            output.text(payment_line(received))?;
            output.json(&json::payment(received))?;
        }
    }
}

/// Tells of the money that the list of waiting payments leaves out.
pub(super) async fn left_out(admin: &Admin) -> anyhow::Result<()> {
    let mut tx = admin.join.db.read().await?;
    for transfer in transfers::listed(&mut tx, PAGE).await? {
        eprintln!("{}", transfer_line(&transfer));
    }
    if listing::count_dust(&mut tx, 1).await? > 0 {
        eprintln!("Dust is left out. List it with --show dust, or run `orders dismiss --dust`.");
    }
    Ok(())
}

fn payment_line(Received { payment, username, is_refunding, .. }: &Received) -> String {
    let from = payment.sender().map(|it| format!("from @{it}, ")).unwrap_or_default();
    let about = match payment.order.zip(username.as_ref()) {
        Some((order, name)) => format!("order {order} for @{name}"),
        None => format!("memo {:?}", shown_memo(payment.memo())),
    };
    let Payment { id, amount, paid_at, disposition, .. } = payment;
    let state = match (payment.is_held(), is_refunding) {
        (true, _) => wording::why_held(payment),
        (false, true) => "being refunded",
        (false, false) => disposition.as_str(),
    };
    format!("{}  {id:20}  {amount:>16}  {state:17}  {from}{about}", paid_at.strftime("%F %R"))
}

fn transfer_line(transfer: &OtherTransfer) -> String {
    let OtherTransfer { id, amount, sender, time, .. } = transfer;
    let (kind, memo) = (wording::transfer_kind(transfer.kind), shown_memo(&transfer.memo));
    let time = time.strftime("%F %R");
    format!("{time}  {id:20}  {amount:>16}  {kind:17}  cannot pay, from @{sender}, memo {memo:?}")
}

/// Prints the open requests, and counts them.
pub(super) async fn requests(admin: &Admin, output: Output) -> anyhow::Result<usize> {
    let (mut after, mut count) = (ListCursor::default(), 0);
    loop {
        let page = requests::open(&mut admin.join.db.read().await?, &after, PAGE).await?;
        let Some(last) = page.last() else { return Ok(count) };
        after = last.cursor();
        count += page.len();
        for OpenRequest { request, reference, username } in &page {
            output.text(format!("{reference}  @{username}  {}", request_line(request)))?;
            let mut json = json!(request);
            json["order"] = json!(reference);
            output.json(&json)?;
        }
    }
}

/// A buyer wrote these texts, so they are quoted and escaped.
fn request_line(request: &RequestView) -> String {
    let RequestView { created_at, message, contact, is_open } = request;
    let contact = contact.as_ref().map(|it| format!(", contact {it:?}")).unwrap_or_default();
    let state = if *is_open { "" } else { " (closed)" };
    format!("{}  {message:?}{contact}{state}", created_at.strftime("%F %R"))
}

fn write_row(out: &mut impl Write, rail: impl Display, cells: &[impl Display]) -> fmt::Result {
    write!(out, "{rail:10}")?;
    cells.iter().try_for_each(|cell| write!(out, "{cell:>19}"))?;
    writeln!(out)
}

pub(super) fn write_books(out: &mut impl Write, books: &Books) -> fmt::Result {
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
        write_row(out, "Rail", &["Consumed", "Surcharges", "Margins", "Refund fees"])?;
    }
    for it in books.takings.iter().filter(|it| it.has_markup()) {
        write_row(out, it.rail, &[it.consumed, it.surcharge, it.margin, it.refund_fees])?;
    }
    for (title, rows) in wording::sums(books) {
        writeln!(out, "\n{title}")?;
        for (label, amount) in rows {
            writeln!(out, "  {label:34}{:>22}", amount.to_string())?;
        }
    }
    writeln!(out)?;
    if books.findings.is_empty() {
        writeln!(out, "{}", wording::verdict(books))?;
    }
    books.findings.iter().try_for_each(|finding| writeln!(out, "! {finding}"))
}
