//! Market reading a long, quiet chain: from one node at full speed, from three that are far off,
//! and from a mix like that of the public nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use gangway_graphene::operations::{Comment, Vote};
use gangway_graphene::{BlockId, ChainTime, Operation, SignedTransaction, Transaction};
use gangway_testkit::Replay;
use tokio::net::TcpSocket;

use crate::harness::blocks::{Blocks, UNCHECKED};
use crate::harness::client;
use crate::harness::node::{Node, index_through};
use crate::harness::service::Setup;
use crate::harness::store::Store;
use crate::report::{self, Cost, Target, grouped, median, per_second, rate};

const BLOCKS: u32 = 200_000;
const RUNS: usize = 3;
const LATENCY: Duration = Duration::from_millis(50);
/// Three nodes, ten requests a second to each, and the largest batch that Gangway asks for.
const ALLOWED_PER_SECOND: f64 = 3.0 * 10.0 * 1_000.0;

pub(crate) async fn measure(scales: &[u32]) -> Result<()> {
    report::table("Catch-up");
    let (mut near, mut far) = (Vec::new(), Vec::new());
    for blocks in scales.iter().map(|scale| scale * BLOCKS) {
        let replay = quiet_chain(blocks);
        let (mut runs, mut loops) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let node = Node::serve(&replay, Duration::ZERO).await?;
            runs.push(catch_up(&replay, &[&node], |setup| setup).await?);
            loops.push(fetch_and_drop(&node).await?);
        }
        runs.sort_by_key(|run| run.time);
        let (cost, baseline) = (runs[RUNS / 2], rate(blocks, median(loops)));
        let (work, ours) =
            (format!("{} blocks, cap lifted", grouped(blocks)), rate(blocks, cost.time));
        report::row(
            &work,
            per_second(ours),
            per_second(baseline),
            ours / baseline,
            Target::AtLeast(0.5, "×"),
        );
        near.push(cost);

        let nodes = try_join_all([(); 3].map(|()| Node::serve(&replay, LATENCY))).await?;
        let polite = |setup: Setup| setup.without("RPC_MAX_REQUESTS_PER_SEC");
        let cost = catch_up(&replay, &Vec::from_iter(&nodes), polite).await?;
        let (ours, allowed) = (rate(blocks, cost.time), ALLOWED_PER_SECOND);
        let batches: usize = nodes.iter().map(|node| node.batches().len()).sum();
        let work = "The same from three nodes, 50 ms away, at the default cap";
        report::row(
            work,
            format!(
                "{}, {} a batch",
                per_second(ours),
                grouped(f64::from(blocks) / batches as f64)
            ),
            per_second(allowed),
            ours / allowed,
            Target::AtLeast(0.9, "×"),
        );
        far.push(cost);
    }
    unequal_nodes().await?;
    report::growth("Cap lifted", &near);
    report::growth("Default cap", &far);
    Ok(())
}

/// Two nodes that take no batches, one that takes 100 blocks, and one that is down.
async fn unequal_nodes() -> Result<()> {
    const BLOCKS: u32 = 60_000;
    const ALLOWED: f64 = 10.0 * (1.0 + 1.0 + 100.0);

    let replay = quiet_chain(BLOCKS);
    let nodes =
        try_join_all([1, 1, 100].map(|calls| Node::limited(&replay, LATENCY, calls))).await?;
    // Bound and never listening, so it refuses every connection.
    let down = TcpSocket::new_v4()?;
    down.bind("127.0.0.1:0".parse()?)?;
    let urls: String = nodes.iter().map(|node| format!("{},", node.url)).collect();
    let urls = format!("{urls}http://{}/", down.local_addr()?);
    let adjust =
        |setup: Setup| setup.without("RPC_MAX_REQUESTS_PER_SEC").with("BLURT_RPC_NODES", &urls);
    let ours = rate(BLOCKS, catch_up(&replay, &Vec::from_iter(&nodes), adjust).await?.time);
    let work = "60,000 blocks from two nodes with no batches, one with 100 and one that is down";
    report::row(
        work,
        per_second(ours),
        per_second(ALLOWED),
        ours / ALLOWED,
        Target::AtLeast(0.9, "×"),
    );
    Ok(())
}

async fn catch_up(
    replay: &Replay,
    nodes: &[&Node],
    adjust: impl Fn(Setup) -> Setup,
) -> Result<Cost> {
    let (store, urls) = (Store::sqlite()?, Vec::from_iter(nodes.iter().map(|node| &*node.url)));
    replay.move_to(1, 1);
    let setup = Setup::new("market", &store)?.indexing(&urls).without("HEAD_POLL_INTERVAL_MS");
    let service = adjust(setup).serve().await?;
    let market = store.open(Some("market")).await?;
    index_through(replay, &market, 1).await?;

    let shown = Instant::now();
    index_through(replay, &market, replay.last_block()).await?;
    // The wait for the next poll is not counted as work.
    let started = nodes.iter().filter_map(|node| node.first_asked_after(shown)).min();
    service.cost(started.context("no node was asked")?.elapsed())
}

/// Sends `node` the batches that it has been sent, one after the other.
async fn fetch_and_drop(node: &Node) -> Result<Duration> {
    let (client, batches, started) = (client()?, node.batches(), Instant::now());
    for batch in batches {
        let mut reply = client.post(&node.url).body(batch).send().await?.error_for_status()?;
        while reply.chunk().await?.is_some() {}
    }
    Ok(started.elapsed())
}

/// One block in ten has one to three votes, and one in a hundred has a post of 3 KB too.
fn quiet_chain(length: u32) -> Arc<Replay> {
    let transaction = |operation: Operation| SignedTransaction {
        transaction: Transaction::new(BlockId::default(), ChainTime::default(), vec![operation]),
        signatures: vec![UNCHECKED],
    };
    let permlink = "a-walk-along-the-river-in-autumn";
    let vote = Vote {
        voter: "someone".into(),
        author: "a-writer".into(),
        permlink: permlink.into(),
        weight: 10_000,
    };
    let post = Comment {
        parent_permlink: "photography".into(),
        author: "a-writer".into(),
        permlink: permlink.into(),
        title: "A walk along the river in autumn".into(),
        body: "The light was low, and the path was \"closed\", so we went the long way round.\n\n"
            .repeat(40)
            .into(),
        json_metadata: r#"{"tags":["photography","nature"],"app":"blurt/0.1"}"#.into(),
        ..Comment::default()
    };
    let vote = transaction(vote.into());
    let busy = [transaction(post.into()), vote.clone(), vote.clone(), vote];

    let mut blocks = Blocks::new(length);
    for number in 0..length as usize {
        let (posts, votes) =
            (usize::from(number % 100 == 0), if number % 10 == 0 { 1 + number % 3 } else { 0 });
        blocks.push(&busy[1 - posts..=votes]);
    }
    blocks.into_node(&[])
}
