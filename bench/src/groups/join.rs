//! Orders that are open at once, each with its page open, from their payments to their accounts.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gangway_devnet::{Devnet, Genesis, Node};
use gangway_graphene::{Operation, SignedTransaction};
use gangway_kernel::core::Clock;
use tokio::task::JoinSet;
use tokio::time::{Interval, interval_at};

use crate::harness::join_devnet::{JoinDevnet, Newcomer, wait_for_message};
use crate::harness::now;
use crate::harness::store::Store;
use crate::harness::wrk::CONNECTIONS;
use crate::report::{self, Cost, Target, grouped, rounded};

const ORDERS: u32 = 1_000;
const PAID_PER_BLOCK: usize = 100;
/// Mainnet's block interval, which is also the default time between Join's polls.
const BLOCK_INTERVAL: Duration = Duration::from_secs(3);
const MAX_BLOCKS_PAST_THE_LAST_PAYMENT: usize = 200;
/// Requests are counted only between these blocks, while even a single order is in progress.
/// Otherwise the first and last polls would weigh more in a short run.
const COUNTED: Range<usize> = 3..33;

struct Run {
    opening: Cost,
    whole: Cost,
    /// The largest delay of any order, in blocks, beyond the earliest that the chain allows.
    blocks_late: u32,
    /// Requests for heads and blocks.
    requests_per_block: f64,
}

pub(crate) async fn measure(scales: &[u32]) -> Result<()> {
    report::table("Join");
    let (alone, mut openings, mut wholes) = (run(1).await?, Vec::new(), Vec::new());
    for orders in scales.iter().map(|scale| scale * ORDERS) {
        let Run { opening, whole, blocks_late, requests_per_block } = run(orders).await?;
        let work = format!("{} orders: the latest, past the chain's floor", grouped(orders));
        let baseline = format!("{} for one order", alone.blocks_late);
        report::row(&work, "", baseline, blocks_late.into(), Target::AtMost(3.0, " blocks"));
        let [ours, baseline] = [requests_per_block, alone.requests_per_block];
        let work = "Their requests for heads and blocks, for each block";
        report::row(
            work,
            rounded(ours),
            format!("{} for one order", rounded(baseline)),
            ours / baseline,
            Target::AtMost(1.0, "×"),
        );
        openings.push(opening);
        wholes.push(whole);
    }
    report::growth("Opening the orders", &openings);
    report::growth("Completing them", &wholes);
    Ok(())
}

async fn run(orders: u32) -> Result<Run> {
    let (network, store) = (JoinDevnet::new().await?, Store::sqlite()?);
    let setup = network.setup("join", &store)?.without("HEAD_POLL_INTERVAL_MS");
    let (service, producing) = (setup.serve().await?, network.keep_producing(BLOCK_INTERVAL));
    let started = Instant::now();
    let order_many = Newcomer::order_many(&service, orders, CONNECTIONS).await?;
    let opening = service.cost(started.elapsed())?;

    let mut completions = JoinSet::new();
    for newcomer in &order_many {
        let (mut socket, devnet, name) =
            (newcomer.watch(&service).await?, network.devnet.clone(), newcomer.name.clone());
        completions.spawn(async move {
            wait_for_message(&mut socket, r#""provisioning":{"status":"complete""#).await?;
            anyhow::Ok((name, devnet.head().number))
        });
    }
    drop(producing);

    let (started, mut asked_by_block) = (Instant::now(), Vec::new());
    let (mut earliest, mut blocks_late) = (EarliestBlocks::default(), 0);
    let mut payers =
        order_many.chunks(PAID_PER_BLOCK).chain([&[][..]; MAX_BLOCKS_PAST_THE_LAST_PAYMENT]);
    let mut slots = slots();
    while !completions.is_empty() {
        let paying = payers.next();
        ensure!(paying.is_some(), "{} orders never completed", completions.len());
        for Newcomer { name, amount, memo, .. } in paying.unwrap_or_default() {
            network.devnet.transfer("alice", "join", *amount, memo)?;
            earliest.payers.insert(memo.clone(), name.clone());
        }
        slots.tick().await;
        asked_by_block.push(ingestion(&network.nodes));
        earliest.produce_block(&network.devnet);
        while let Some(completion) = completions.try_join_next() {
            let (name, block) = completion??;
            blocks_late = blocks_late.max(block.saturating_sub(earliest.by_name[&name]));
        }
    }
    let created = network
        .devnet
        .operations()
        .into_iter()
        .filter(|it| matches!(it.operation, Operation::AccountCreate(_)));
    ensure!(created.count() == order_many.len(), "some accounts are missing");
    let requests = asked_by_block[COUNTED.end] - asked_by_block[COUNTED.start];
    let requests_per_block = requests as f64 / COUNTED.len() as f64;
    Ok(Run { opening, whole: service.cost(started.elapsed())?, blocks_late, requests_per_block })
}

/// Ticks once in each block's slot. As on mainnet, slots begin at multiples of the interval.
fn slots() -> Interval {
    let now = Clock::system().now().as_duration().unsigned_abs();
    let into_this_one = Duration::from_nanos_u128(now.as_nanos() % BLOCK_INTERVAL.as_nanos());
    interval_at((Instant::now() + BLOCK_INTERVAL - into_this_one).into(), BLOCK_INTERVAL)
}

fn ingestion(nodes: &[Node]) -> usize {
    let is_ingestion =
        |method: &str| method.contains("get_block") || method.contains("global_properties");
    let calls = nodes.iter().flat_map(Node::calls_by_method);
    calls.filter(|(method, _)| is_ingestion(method)).map(|(_, calls)| calls).sum()
}

/// For each order, the first block at which the chain would allow it to be complete: its payment is
/// final, the next block creates the account, and that is final too.
#[derive(Default)]
struct EarliestBlocks {
    /// Names, by memo.
    payers: HashMap<String, String>,
    by_name: HashMap<String, u32>,
}

impl EarliestBlocks {
    fn produce_block(&mut self, devnet: &Devnet) {
        let (pending, block) = (devnet.pending(), devnet.produce_block(now()).number());
        let finality = Genesis::default().finality_lag;
        for SignedTransaction { transaction, .. } in pending {
            let is_included = devnet.find(transaction.id()).is_some();
            let name = match &transaction.operations[0] {
                Operation::Transfer(payment) if is_included => {
                    let name = self.payers[&payment.memo.to_string()].clone();
                    self.by_name.insert(name, block + finality + 1 + finality);
                    continue;
                }
                Operation::AccountCreate(creation) => Some(&creation.new_account_name),
                Operation::CustomJson(referral) => referral.required_posting_auths.first(),
                _ => None,
            };
            // Waiting for room in a block is the chain's delay, and not Join's.
            if let Some(name) = name.filter(|_| !is_included) {
                self.by_name.entry(name.to_string()).and_modify(|floor| *floor += 1);
            }
        }
    }
}
