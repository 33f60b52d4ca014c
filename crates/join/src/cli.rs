//! `gangway orders`. It works beside `serve`, whose engine carries out what is decided here.

pub(crate) mod doctor;

use std::fmt::{self, Display, Write};

use anyhow::bail;
use gangway_graphene::{AccountName, Asset, TransactionId};
use gangway_web::Output;
use jiff::Timestamp;
use jiff::civil::Date;
use serde_json::{Value, json};

use crate::domain::{Books, Payment, Period, Rail, Reference, RefundState};
use crate::service::admin::refund::RefundOrder;
use crate::service::admin::{Admin, parse, wording};
use crate::settings;
use crate::store::listing::{self, ListCursor, Received};

pub(crate) const SUBCOMMANDS: &[&str] =
    &["held", "accept", "attach", "retry", "refund", "scan", "reconcile"];

/// Resolve Join's held payments and failed orders, and check its books
#[derive(clap::Parser)]
pub(crate) enum Action {
    /// List the payments that have bought nothing, newest first
    Held(Output),
    /// Make the account with a held payment, and all that its order holds in the same asset
    Accept {
        /// The payment's id, or its order's reference
        payment: String,
        /// What they are worth together, creation fee included [default: by the order's quote]
        #[arg(long, value_name = "BLURT", value_parser = settings::blurt)]
        worth: Option<Asset>,
    },
    /// Give a transfer whose memo names no order to one
    Attach {
        /// The payment's id
        payment: String,
        /// The order's reference
        #[arg(value_parser = parse::reference)]
        order: Reference,
    },
    /// Try again the step of an order that failed
    Retry {
        /// The order's reference
        #[arg(value_parser = parse::reference)]
        order: Reference,
        /// After a restore: record its account as bought by card, PayPal or Lightning
        #[arg(long)]
        paid_off_chain: bool,
    },
    /// Give a held payment back
    Refund {
        /// The payment's id, or its order's reference
        payment: String,
        /// For BLURT: the account to send it to. Ask the payer, since the sender may be an exchange
        #[arg(long, value_name = "ACCOUNT", value_parser = parse::account, conflicts_with = "transaction")]
        to: Option<AccountName>,
        /// For HIVE and STEEM: the transaction in which you have sent it back
        #[arg(long, value_name = "ID")]
        transaction: Option<TransactionId>,
        /// For a disputed payment: record that the payer has won, and so has it back
        #[arg(long, conflicts_with_all = ["to", "transaction"])]
        charged_back: bool,
    },
    /// Look for payments in a range of final blocks, and hold those that are new
    Scan {
        /// blurt, hive or steem
        #[arg(long, default_value = "blurt", value_parser = parse::chain)]
        chain: Rail,
        /// The first block
        #[arg(long)]
        from: u32,
        /// The last block
        #[arg(long)]
        to: u32,
    },
    /// Show the books, and fail if they differ from the chain or blocks are unscanned
    Reconcile {
        /// The first day, in UTC [default: the beginning]
        #[arg(long, value_name = "YYYY-MM-DD")]
        from: Option<Date>,
        /// The last day [default: now]
        #[arg(long, value_name = "YYYY-MM-DD")]
        to: Option<Date>,
        #[command(flatten)]
        output: Output,
    },
}

pub(crate) async fn run(action: Action, admin: Admin) -> anyhow::Result<()> {
    match action {
        Action::Held(output) => {
            if list_held(&admin, Timestamp::UNIX_EPOCH, output).await? == 0 {
                eprintln!("No payment is held.");
            }
        }
        Action::Accept { payment, worth } => {
            println!("{}", wording::accepted(admin.accept(&payment, worth).await?));
        }
        Action::Attach { payment, order } => {
            println!("{}", wording::attached(admin.attach(&payment, order).await?));
        }
        Action::Retry { order, paid_off_chain: true } => {
            admin.record_as_paid_off_chain(order).await?;
            println!("Recorded. Nothing is sent.");
        }
        Action::Retry { order, .. } => {
            admin.retry(order).await?;
            println!("Retrying the steps that are not on chain yet.");
        }
        Action::Refund { payment, to, transaction, charged_back } => {
            let how = to.map(RefundOrder::To).or(transaction.map(RefundOrder::MadeByHand));
            let how = how.or(charged_back.then_some(RefundOrder::ChargedBack));
            match admin.refund(&payment, how.unwrap_or(RefundOrder::ThroughProvider)).await? {
                RefundState::Done => println!("Recorded as refunded."),
                _ => println!("The refund is queued."),
            }
        }
        Action::Scan { chain, from, to } => {
            let start = admin.join.clock.now();
            admin.scan(chain, from, to).await?;
            let found = list_held(&admin, start, Output::default()).await?;
            eprintln!("Scanned the {chain} blocks {from} to {to}. New payments held: {found}.");
        }
        Action::Reconcile { from, to, output } => {
            let books = admin.books(Period::of_days(from, to)?).await?;
            output.text(fmt::from_fn(|out| write_books(out, &books)).to_string().trim_end())?;
            output.json(&books)?;
            if !books.findings.is_empty() {
                bail!("The books do not balance, or cannot be checked yet");
            }
        }
    }
    Ok(())
}

/// Prints the held payments that were recorded from `since` on, and counts them.
async fn list_held(admin: &Admin, since: Timestamp, output: Output) -> anyhow::Result<usize> {
    let (mut after, mut count) = (ListCursor::default(), 0);
    loop {
        let mut page = listing::held(&mut admin.join.db.read().await?, &after, 500).await?;
        page.retain(|it| it.payment.recorded_at.as_millisecond() >= since.as_millisecond());
        let Some(last) = page.last() else { return Ok(count) };
        after = ListCursor::new(last.payment.recorded_at, &last.payment.id);
        count += page.len();
        for received in &page {
            output.text(payment_line(received))?;
            output.json(&payment_json(received))?;
        }
    }
}

fn payment_line(Received { payment, username }: &Received) -> String {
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

fn payment_json(Received { payment, username }: &Received) -> Value {
    json!({
        "id": payment.id,
        "rail": payment.rail(),
        "amount": payment.amount,
        "standing": payment.standing.as_str(),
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

fn write_row(out: &mut impl Write, rail: impl Display, cells: &[impl Display]) -> fmt::Result {
    write!(out, "{rail:10}")?;
    cells.iter().try_for_each(|cell| write!(out, "{cell:>19}"))?;
    writeln!(out)
}

fn write_books(out: &mut impl Write, books: &Books) -> fmt::Result {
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
