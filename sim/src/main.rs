//! Runs Join's real follower, settlement, provisioning, checkouts, refunds and SQL, and Market's
//! indexer, against the devnet's rules and the providers' stand-ins. It does so through every fault
//! that they claim to survive, on a virtual clock.
//!
//! A run has one thread, awaits one thing at a time, and derives all randomness from its seed. So a
//! seed gives the same run and the same standard output on any machine.
//!
//! | Part | Modules |
//! | --- | --- |
//! | The loop | `run`, `scenario`, `world` |
//! | Who acts | `people`, `behaviour`, `guests`, `operator` |
//! | What is tried | `service`, `instance`, `backup` and `market`, on `process` |
//! | What goes wrong | `faults` |
//! | What must hold | `judge`, from `history` and `action_log` |

mod action_log;
mod backup;
mod behaviour;
mod counters;
mod faults;
mod guests;
mod history;
mod instance;
mod judge;
mod market;
mod operator;
mod people;
mod process;
mod report;
mod rng;
mod run;
mod scenario;
mod service;
mod timeline;
mod world;

use std::io;
use std::num::NonZero;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, value_parser};
use futures_util::{StreamExt, stream};
use gangway_chain::compute;
use tokio::runtime::Builder;

use crate::report::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Join and Market through faults on a virtual clock, and judges them from the chain.
#[derive(Parser)]
#[command(bin_name = "cargo xtask sim")]
struct Options {
    /// The first seed. Each further run takes the next.
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// How many runs to make [default: 1, or as many as fit into --minutes]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Stop after about this many minutes.
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    minutes: Option<u32>,
    /// How many runs to make at once, which changes no output [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZero<u8>>,
    /// Go on after a run that fails.
    #[arg(long)]
    keep_going: bool,
    /// Print each run's whole timeline.
    #[arg(long)]
    timeline: bool,
}

/// Runs are reported in order, and a long one must not leave the other cores idle.
const RUNS_AHEAD_PER_JOB: usize = 8;

fn main() -> ExitCode {
    match sweep_on_threads(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("cannot print the report: {error}");
            ExitCode::FAILURE
        }
    }
}

fn sweep_on_threads(options: &Options) -> io::Result<bool> {
    let jobs = options.jobs.map_or_else(compute::cores, |jobs| jobs.get().into());
    let runtime = Builder::new_current_thread().max_blocking_threads(jobs).build()?;
    runtime.block_on(sweep(options, jobs))
}

/// Whether every run kept every rule.
async fn sweep(options: &Options, jobs: usize) -> io::Result<bool> {
    let started = Instant::now();
    let budget = options.minutes.map(|minutes| Duration::from_mins(minutes.into()));
    let runs = options.runs.unwrap_or(if budget.is_some() { u32::MAX } else { 1 });
    let seeds = (options.seed..=options.seed.saturating_add(runs - 1))
        .take_while(|_| budget.is_none_or(|budget| started.elapsed() < budget));
    let mut outcomes = stream::iter(seeds)
        .map(|seed| tokio::task::spawn_blocking(move || run::simulate(seed)))
        .buffered(jobs * RUNS_AHEAD_PER_JOB);

    let mut report = Report::new(io::stdout(), options.timeline);
    while let Some(outcome) = outcomes.next().await {
        report.add(&outcome?)?;
        if !report.is_clean() && !options.keep_going {
            break;
        }
    }
    report.sum_up()?;
    eprintln!("It took {} s.", started.elapsed().as_secs());
    Ok(report.is_clean())
}
