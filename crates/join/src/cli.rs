//! `gangway orders`. It works beside `serve`, whose engine carries out what is decided here.

pub(crate) mod doctor;
mod report;

use anyhow::bail;
use gangway_graphene::{AccountName, Asset, TransactionId};
use gangway_web::Output;
use jiff::Timestamp;
use jiff::civil::Date;

use crate::domain::{Period, Rail, Reference, RefundState};
use crate::service::admin::refund::RefundOrder;
use crate::service::admin::{Admin, parse};
use crate::settings;
use crate::store::listing::{self, ListCursor};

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
            let worth = admin.accept(&payment, worth).await?;
            println!(
                "Accepted as {worth}. The account will be created, unless it is already on chain."
            );
        }
        Action::Attach { payment, order } => match admin.attach(&payment, order).await? {
            true => println!(
                "Attached. It pays the order, and the account will be created, unless it is already on chain."
            ),
            false => {
                println!(
                    "Attached. It does not pay the order by itself: accept it, or refund it if it bought nothing."
                )
            }
        },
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
            output.text(report::books(&books).trim_end())?;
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
            output.text(report::payment(received))?;
            output.json(&report::payment_json(received))?;
        }
    }
}
