//! `gangway orders`. It works beside `serve`, whose engine carries out what is decided here.

pub(crate) mod doctor;
pub(crate) mod invitations;
mod report;

use std::fmt;
use std::io::{self, IsTerminal, Write};

use anyhow::{Context as _, bail};
use futures_util::TryStreamExt;
use gangway_graphene::{AccountName, Asset, TransactionId};
use gangway_web::Output;
use jiff::Timestamp;
use jiff::civil::Date;

use crate::domain::{PaymentMatch, Period, Rail, Reference, RefundState};
use crate::service::admin::refund::RefundOrder;
use crate::service::admin::{self, Admin, parse, wording};
use crate::service::dating;
use crate::settings;
use crate::store::listing::{self, HeldFilter, Pile, Show};

pub(crate) const SUBCOMMANDS: &[&str] = &[
    "list",
    "show",
    "held",
    "requests",
    "accept",
    "attach",
    "retry",
    "refund",
    "dismiss",
    "scan",
    "reconcile",
    "export",
    "book",
    "pause",
    "resume",
];

/// See Join's orders, resolve held payments, pause the sales, and check the books
#[derive(clap::Parser)]
pub(crate) enum Action {
    /// List the orders, newest first
    List {
        /// Which orders
        #[arg(long, value_enum, default_value_t)]
        show: Show,
        /// The most to list
        #[arg(long, default_value_t = 100)]
        limit: u32,
        #[command(flatten)]
        output: Output,
    },
    /// Show one order, with its payments and its timeline
    Show {
        /// The order's reference, or the name that it is for
        order: String,
        #[command(flatten)]
        output: Output,
    },
    /// List the payments that have bought nothing, newest first
    Held {
        /// Which payments
        #[arg(long, value_enum, default_value_t)]
        show: Pile,
        /// Only those on this rail
        #[arg(long, value_parser = parse::rail)]
        rail: Option<Rail>,
        /// Only those held for this reason, such as late or unmatched
        #[arg(long, value_parser = parse::standing)]
        reason: Option<PaymentMatch>,
        #[command(flatten)]
        output: Output,
    },
    /// List the requests that buyers have left
    Requests {
        /// Close this order's request instead
        #[arg(long, value_name = "ORDER", value_parser = parse::reference)]
        close: Option<Reference>,
        #[command(flatten)]
        output: Output,
    },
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
        /// Do not ask first. It asks only at a terminal
        #[arg(long)]
        yes: bool,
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
        /// For HIVE and STEEM: reserve it for a refund that you will send, and show its memo
        #[arg(long, conflicts_with_all = ["to", "transaction", "charged_back"])]
        by_hand: bool,
        /// For a disputed payment: record that the payer has won, and so has it back
        #[arg(long, conflicts_with_all = ["to", "transaction"])]
        charged_back: bool,
    },
    /// Take spam, or money that cannot pay, off the lists. It stays in the books
    Dismiss {
        /// The payment's or the transfer's id
        #[arg(required_unless_present = "dust", conflicts_with = "dust")]
        payment: Option<String>,
        /// Dismiss all the dust
        #[arg(long)]
        dust: bool,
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
        #[command(flatten)]
        days: Days,
        #[command(flatten)]
        output: Output,
    },
    /// Print the payments of a period as CSV. They add up to its books
    Export(Days),
    /// Book a move that Join did not make, such as one to savings
    Book {
        /// What it was
        #[arg(long)]
        reason: String,
        /// Negative if it went out [default: the whole of the oldest difference]
        #[arg(long, value_name = "BLURT", value_parser = parse::signed_blurt, allow_hyphen_values = true)]
        amount: Option<Asset>,
        /// The block in which it happened
        #[arg(long)]
        block: Option<u32>,
    },
    /// Give no new quotes. Those that were given are still honoured
    Pause {
        /// Why, for other operators
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a pause
    Resume,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Days {
    /// The first day, in UTC [default: the beginning]
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<Date>,
    /// The last day [default: now]
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<Date>,
}

impl Days {
    /// The period, once every payment that can be dated is.
    async fn period(self, admin: &Admin) -> anyhow::Result<Period> {
        let period = Period::of_days(self.from, self.to)?;
        while dating::advance(&admin.join, None).await? {}
        Ok(period)
    }
}

pub(crate) async fn run(action: Action, admin: Admin) -> anyhow::Result<()> {
    match action {
        Action::List { show, limit, output } => {
            match report::orders(&admin, show, limit, output).await? {
                0 => eprintln!("There is no such order."),
                count if count == limit => {
                    eprintln!("There may be more. Raise --limit to see them.")
                }
                _ => {}
            }
        }
        Action::Show { order, output } => report::order(&admin, &order, output).await?,
        Action::Held { show, rail, reason, output } => {
            let filter = HeldFilter { pile: show, rail, reason };
            if report::held(&admin, filter, Timestamp::UNIX_EPOCH, output).await? == 0 {
                eprintln!("No payment is held.");
            }
            if show == Pile::Waiting {
                report::left_out(&admin).await?;
            }
        }
        Action::Requests { close: Some(order), output } => {
            admin.close_request(order).await?;
            output.text("The request is closed.")?;
        }
        Action::Requests { output, .. } => {
            if report::requests(&admin, output).await? == 0 {
                eprintln!("No request is open.");
            }
        }
        Action::Accept { payment, worth } => {
            println!("{}", wording::accepted(admin.accept(&payment, worth).await?));
        }
        Action::Attach { payment, order, yes } => {
            let summary = listing::order(&mut admin.join.db.read().await?, order).await?;
            let name =
                summary.with_context(|| format!("There is no order {order}."))?.order.username;
            eprintln!("The order {order} is for @{name}.");
            if !yes && io::stdin().is_terminal() && !is_confirmed("Attach the payment to it?")? {
                bail!("Nothing was attached");
            }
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
        Action::Refund { payment, by_hand: true, .. } => {
            let held =
                admin::held_payment(&mut admin.join.db.read().await?, &payment, false).await?;
            admin.refund(&held.id, RefundOrder::ByHand).await?;
            println!("{}", wording::send_by_hand(&held));
        }
        Action::Refund { payment, to, transaction, charged_back, .. } => {
            let how = to.map(RefundOrder::To).or(transaction.map(RefundOrder::MadeByHand));
            let how = how.or(charged_back.then_some(RefundOrder::ChargedBack));
            match admin.refund(&payment, how.unwrap_or(RefundOrder::ThroughProvider)).await? {
                RefundState::Done => println!("Recorded as refunded."),
                _ if transaction.is_some() => println!("Recorded. It is done once it is final."),
                _ => println!("The refund is queued."),
            }
        }
        Action::Dismiss { payment: Some(id), .. } => {
            admin.dismiss(&id).await?;
            println!("Dismissed.");
        }
        Action::Dismiss { .. } => println!("Transfers dismissed: {}.", admin.dismiss_dust().await?),
        Action::Scan { chain, from, to } => {
            let start = admin.join.clock.now();
            admin.scan(chain, from, to).await?;
            let all = HeldFilter { pile: Pile::All, ..HeldFilter::default() };
            let found = report::held(&admin, all, start, Output::default()).await?;
            eprintln!("Scanned the {chain} blocks {from} to {to}. New payments held: {found}.");
        }
        Action::Reconcile { days, output } => {
            let books = admin.books(days.period(&admin).await?).await?;
            output.text(
                fmt::from_fn(|out| report::write_books(out, &books)).to_string().trim_end(),
            )?;
            output.json(&books)?;
            if !books.findings.is_empty() {
                bail!("{}", wording::verdict(&books).trim_end_matches('.'));
            }
        }
        Action::Export(days) => {
            let mut rows = std::pin::pin!(admin.export_payments(days.period(&admin).await?));
            while let Some(rows) = rows.try_next().await? {
                match io::stdout().write_all(rows.as_bytes()) {
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                    written => written?,
                }
            }
        }
        Action::Book { reason, amount, block } => {
            println!("{}", wording::booked(&admin.book(amount, block, &reason).await?));
        }
        Action::Pause { reason } => match admin.pause(&reason.unwrap_or_default()).await? {
            true => println!("The sales are paused. Quotes that were given are still honoured."),
            false => println!("The sales were paused already."),
        },
        Action::Resume => match admin.resume().await? {
            true => println!("The sales have resumed."),
            false => println!("The sales were not paused."),
        },
    }
    Ok(())
}

fn is_confirmed(question: &str) -> io::Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
