//! `gangway devnet`, and the running devnet that the demo shares with it.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::builder::TypedValueParser;
use clap::value_parser;
use gangway_devnet::{Devnet, Node, PASSWORD, Producer, Server};
use gangway_graphene::{ChainTime, Network};
use gangway_kernel::core::Clock;
use gangway_kernel::stop_signal;
use gangway_kernel::web::Fatal;
use tokio::net::TcpListener;

/// Run a local stand-in for Blurt, Hive or Steem, as a JSON-RPC node
#[derive(clap::Parser)]
pub(crate) struct Arguments {
    /// The chain to play: blurt, hive or steem
    #[arg(long = "chain", value_name = "CHAIN", default_value = "blurt")]
    network: Network,
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8090)]
    port: u16,
    /// Keep the chain in this folder, and resume it from there
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Milliseconds between blocks, from 100 to 10000
    #[arg(long = "block-ms", value_name = "MS", default_value = "3000", value_parser = block_time())]
    block_time: Duration,
    /// Answer as a node without the history plugin does
    #[arg(long)]
    no_history: bool,
    /// Keep connections open, as a node behind a proxy does. By default it hangs up after each
    /// reply
    #[arg(long)]
    keep_alive: bool,
}

/// Join pauses when the head block is 30 s old, so a much slower chain would be of no use.
pub(crate) fn block_time() -> impl TypedValueParser<Value = Duration> {
    value_parser!(u64).range(100..=10_000).map(Duration::from_millis)
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { network, port, data, block_time, no_history, keep_alive } = arguments;
    let stop = stop_signal()?;
    let listener = listen(port, "--port").await?;
    let chain = LocalChain::start(network, listener, data.as_deref(), block_time)?;
    if no_history {
        chain.node.disable_history();
    }
    if keep_alive {
        chain.server.keep_alive();
    }
    println!("The devnet is at {}", chain.url());
    println!("  Chain id  {}", chain.devnet().chain_id());
    println!("  Accounts  alice, bob and join, with the master password `{PASSWORD}`");
    chain
        .produce_during(async {
            stop.await;
            Ok(())
        })
        .await
}

/// Takes a loopback port. `flag` is how the user picks another.
pub(crate) async fn listen(port: u16, flag: &str) -> Result<TcpListener, Fatal> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        Fatal::startup(match error.kind() {
            ErrorKind::AddrInUse => format!("port {port} is taken; choose another with {flag}"),
            _ => format!("cannot listen on port {port} ({error}); choose another with {flag}"),
        })
    })
}

/// A devnet on the wall clock, with one node.
pub(crate) struct LocalChain {
    producer: Producer,
    node: Node,
    server: Server,
}

impl LocalChain {
    pub(crate) fn start(
        network: Network,
        listener: TcpListener,
        folder: Option<&Path>,
        block_time: Duration,
    ) -> Result<Self, Fatal> {
        let producer = Producer::open(network, block_time, folder, now())
            .map_err(|error| Fatal::startup(anyhow::Error::new(error)))?;
        let node = producer.devnet().node();
        let server = Server::on(listener, node.clone()).map_err(Fatal::startup)?;
        Ok(Self { producer, node, server })
    }

    pub(crate) fn devnet(&self) -> &Devnet {
        self.producer.devnet()
    }

    pub(crate) fn url(&self) -> String {
        self.server.url()
    }

    /// Makes blocks until `work` ends, or until one cannot be saved.
    pub(crate) async fn produce_during(self, work: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::select! {
            outcome = work => outcome,
            Err(error) = self.producer.run(now) => Err(error.into()),
        }
    }
}

pub(crate) fn now() -> ChainTime {
    ChainTime::floor(Clock::system().now())
}
