//! Measures the release binary from outside, as processes on loopback, each job beside its
//! baseline. `docs/judge/performance.md` has the method and the figures.

mod groups;
mod harness;
mod options;
mod report;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::groups::{reads, wide};
use crate::options::Options;

/// Prints a Markdown table for each group
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// All of them, if none is named
    groups: Vec<Group>,
    /// Leave out the runs at ten times the size
    #[arg(long)]
    quick: bool,
    /// The parts of the group `wide`
    #[arg(long, value_delimiter = ',', default_value = "accounts,join,market")]
    sites: Vec<wide::Site>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Group {
    /// Market reading a quiet chain
    CatchUp,
    /// Indexing orders, rebuilding, the order book under load, and peak memory
    Market,
    /// Market's pages at two sizes, on both databases
    Pages,
    /// An account's orders, its reviews, 20 profiles and a conversation, beside nginx
    Reads,
    /// Market's other reads about one account, beside nginx
    AccountReads,
    /// Market's reads that are the same for everyone, beside nginx
    SharedReads,
    /// Indexing and rebuilding a mix of all ops, on both databases
    Mix,
    /// A precompressed page, beside nginx
    Http,
    /// The kernel's own routes and its memory, beside PocketBase
    Kernel,
    /// Opening an order and getting its quote
    Quotes,
    /// Orders from payment to account
    Join,
    /// Idle WebSocket and SSE subscribers
    Streams,
    /// Start to ready, and memory at rest
    Start,
    /// An export of a million ledger entries
    Export,
    /// Every route, console page and command at two sizes, on both databases
    Wide,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { groups, quick, sites, options } = Arguments::parse();
    options::choose(options);
    let scales: &[u32] = if quick { &[1] } else { &[1, 10] };
    report::machine()?;
    for group in if groups.is_empty() { Group::value_variants() } else { &groups } {
        match group {
            Group::CatchUp => groups::catch_up::measure(scales).await,
            Group::Market => groups::market::measure(scales).await,
            Group::Pages => groups::pages::measure(scales).await,
            Group::Reads => reads::measure(reads::MAIN).await,
            Group::AccountReads => reads::measure(reads::BY_ACCOUNT).await,
            Group::SharedReads => reads::measure(reads::SHARED).await,
            Group::Mix => groups::mix::measure().await,
            Group::Http => groups::http::measure().await,
            Group::Kernel => groups::kernel::measure().await,
            Group::Quotes => groups::quotes::measure().await,
            Group::Join => groups::join::measure(scales).await,
            Group::Streams => groups::streams::measure().await,
            Group::Start => groups::start::measure().await,
            Group::Export => groups::export::measure().await,
            Group::Wide => wide::measure(&sites, scales).await,
        }?;
    }
    Ok(())
}
