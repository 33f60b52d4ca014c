//! The memory of an idle subscriber, and the time for a new block to reach every subscriber.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gangway_kernel::core::sql;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::harness::join_devnet::{JoinDevnet, Newcomer, wait_for_message};
use crate::harness::market_chain::{MarketChain, RunningMarket, wait_for_book};
use crate::harness::service::Service;
use crate::harness::store::Store;
use crate::harness::wrk::CONNECTIONS;
use crate::harness::{now, until};
use crate::report::{self, Target, grouped, median, millis};

const SUBSCRIBERS: u32 = 10_000;
const EVENTS: u32 = 9;
const BETWEEN_EVENTS: Duration = Duration::from_secs(1);

pub(crate) async fn measure() -> Result<()> {
    report::table("Streams");
    web_sockets().await?;
    event_streams().await
}

/// Each subscriber has an unpaid order, and gets a message for each new head.
async fn web_sockets() -> Result<()> {
    let (network, store) = (JoinDevnet::new().await?, Store::sqlite()?);
    let setup = network.setup("join", &store)?;
    let (mut service, producing) = (setup.serve().await?, network.keep_producing(BETWEEN_EVENTS));
    let order_many = Newcomer::order_many(&service, SUBSCRIBERS, CONNECTIONS).await?;
    drop(producing);
    // Memory that the orders have freed would hide what the streams take.
    service.stop().await?;
    let service = setup.with("HEAD_POLL_INTERVAL_MS", 10).serve().await?;

    let (mut clients, head) = (StreamClients::of(&service)?, network.devnet.head().number);
    for newcomer in &order_many {
        let (mut socket, heard) = (newcomer.watch(&service).await?, clients.heard.clone());
        clients.listeners.spawn(async move {
            for block in head + 1.. {
                wait_for_message(&mut socket, &format!(r#""headBlock":{block},"#)).await?;
                heard.send(())?;
            }
            Ok(())
        });
    }
    clients.report("WebSockets", &service, |_| _ = network.devnet.produce_block(now())).await
}

/// Each subscriber follows a fifth of the book, and each block adds one order to that fifth.
async fn event_streams() -> Result<()> {
    let (chain, store) = (MarketChain::new(1_000), Store::sqlite()?);
    let mut indexer = RunningMarket::start(&chain, &store).await?;
    indexer.fill(&chain).await?;
    indexer.service.stop().await?;
    // The first restart fetches old accounts' keys, and then ends all streams to show them.
    let mut service = indexer.setup.serve().await?;
    let has_keys = || sql!("SELECT EXISTS (SELECT 1 FROM market_fetched_keys)");
    until("the keys", async || Ok(indexer.db.read().await?.one(has_keys()).await?)).await?;
    service.stop().await?;
    // In a new process, no memory that indexing has freed hides what the streams use.
    let service = &indexer.setup.serve().await?;
    wait_for_book(service, chain.last_review_block).await?;

    let mut clients = StreamClients::of(service)?;
    let request =
        format!("GET /v1/orderbook/stream?asset=BTC HTTP/1.1\r\nhost: {}\r\n\r\n", service.address);
    for _ in 0..SUBSCRIBERS {
        let mut stream = BufReader::new(TcpStream::connect(service.address).await?);
        stream.write_all(request.as_bytes()).await?;
        skip_past(&mut stream, "data: ").await?;
        let heard = clients.heard.clone();
        clients.listeners.spawn(async move {
            loop {
                skip_past(&mut stream, "event: order_upserted").await?;
                heard.send(())?;
            }
        });
    }
    let next_block =
        |nth| chain.replay.move_to(chain.last_review_block + nth, chain.last_review_block + nth);
    clients.report("SSE streams", service, next_block).await
}

async fn skip_past(stream: &mut BufReader<TcpStream>, start_of_line: &str) -> Result<()> {
    let mut line = Vec::new();
    while !line.starts_with(start_of_line.as_bytes()) {
        line.clear();
        ensure!(stream.read_until(b'\n', &mut line).await? > 0, "the stream ended");
    }
    Ok(())
}

struct StreamClients {
    megabytes_before: f64,
    listeners: JoinSet<Result<()>>,
    /// Each listener sends to this for each event.
    heard: mpsc::UnboundedSender<()>,
    hearings: mpsc::UnboundedReceiver<()>,
}

impl StreamClients {
    fn of(service: &Service) -> Result<Self> {
        let (megabytes_before, (heard, hearings)) =
            (service.megabytes("RssAnon")?, mpsc::unbounded_channel());
        Ok(Self { megabytes_before, listeners: JoinSet::new(), heard, hearings })
    }

    /// `cause` makes the chain show its `nth` new block.
    async fn report(mut self, kind: &str, service: &Service, cause: impl Fn(u32)) -> Result<()> {
        let mut times = Vec::new();
        for nth in 1..=EVENTS {
            tokio::time::sleep(BETWEEN_EVENTS).await;
            let caused = Instant::now();
            cause(nth);
            for _ in 0..SUBSCRIBERS {
                tokio::select! {
                    _ = self.hearings.recv() => {}
                    Some(failure) = self.listeners.join_next() => return failure?,
                }
            }
            times.push(caused.elapsed());
        }
        let megabytes = service.megabytes("RssAnon")? - self.megabytes_before;
        let (work, each) = (
            format!("{} {kind}: memory for each", grouped(SUBSCRIBERS)),
            megabytes * 1e3 / f64::from(SUBSCRIBERS),
        );
        report::row(&work, format!("{megabytes:.0} MB"), "", each, Target::AtMost(20.0, " KB"));
        let (usual, slowest) = (median(times.clone()), times.into_iter().max().unwrap_or_default());
        let usual = format!("Usually {:.0} ms", millis(usual));
        report::row(
            "From a new block to the last of them, at worst",
            usual,
            "",
            millis(slowest),
            Target::AtMost(250.0, " ms"),
        );
        Ok(())
    }
}
