//! Measures the release binary from outside, as processes on loopback, each job beside its baseline.
//! `docs/judge/performance.md` has the method and the figures.

mod groups;
mod harness;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::harness::gate_site;

/// The same allocator as `gangway` uses, because this program also serves the [`gate_site`].
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Prints a Markdown table for each group
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// All of them, if none is named
    groups: Vec<Group>,
    /// Leave out the runs at ten times the size
    #[arg(long)]
    quick: bool,
    #[arg(long, hide = true, default_value = "nginx")]
    nginx: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Group {
    /// Market reading a quiet chain
    CatchUp,
    /// Indexing orders, rebuilding, and the order book under load
    Market,
    /// Market's pages at two sizes, on both databases
    Pages,
    /// Market's other routes, rebuild and import, with one heavy trader, on both databases
    Routes,
    /// A precompressed page, and a signed-in read
    Http,
    /// Orders from payment to account
    Join,
    /// Idle WebSocket and SSE subscribers
    Streams,
    /// Start to ready, and memory at rest
    Start,
    /// The console's pages at two sizes, on both databases
    Console,
    /// An export of a million ledger entries
    Export,
}

fn main() -> Result<ExitCode> {
    if std::env::var_os(gate_site::SWITCH).is_some() {
        return Ok(gate_site::run());
    }
    tokio::runtime::Runtime::new()?.block_on(run(Arguments::parse()))?;
    Ok(ExitCode::SUCCESS)
}

async fn run(Arguments { groups, quick, nginx }: Arguments) -> Result<()> {
    let scales: &[u32] = if quick { &[1] } else { &[1, 10] };
    report::machine()?;
    for group in if groups.is_empty() { Group::value_variants() } else { &groups } {
        match group {
            Group::CatchUp => groups::catch_up::measure(scales).await,
            Group::Market => groups::market::measure(scales, &nginx).await,
            Group::Pages => groups::pages::measure(scales).await,
            Group::Routes => groups::routes::measure(scales).await,
            Group::Http => groups::http::measure(&nginx).await,
            Group::Join => groups::join::measure(scales).await,
            Group::Streams => groups::streams::measure().await,
            Group::Start => groups::start::measure().await,
            Group::Console => groups::console::measure(scales).await,
            Group::Export => groups::export::measure().await,
        }?;
    }
    Ok(())
}
