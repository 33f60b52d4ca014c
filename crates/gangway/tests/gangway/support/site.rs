//! Everything around one `gangway serve`: a chain with two nodes, a database and a port.

use gangway_core::Clock;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Devnet, Genesis, Node, Server, key};
use gangway_graphene::{ChainTime, Role};
use tokio::net::TcpStream;
use tokio::process::Command;

use super::{Port, Process, gangway};

pub(crate) fn now() -> ChainTime {
    ChainTime::floor(Clock::system().now())
}

/// No block is made unless the test makes it.
pub(crate) struct Site {
    pub(crate) devnet: Devnet,
    pub(crate) nodes: [Node; 2],
    pub(crate) store: TestDatabase,
    servers: Vec<Server>,
    port: Port,
}

impl Site {
    pub(crate) async fn new(store: TestDatabase) -> Self {
        Self::on(Genesis::default(), store).await
    }

    /// With a chain whose blocks are soon final.
    pub(crate) async fn brisk(store: TestDatabase) -> Self {
        Self::on(Genesis { finality_lag: 3, ..Genesis::default() }, store).await
    }

    async fn on(genesis: Genesis, store: TestDatabase) -> Self {
        let devnet = Devnet::start(genesis, now());
        let nodes = [devnet.node(), devnet.node()];
        let mut servers = Vec::new();
        for node in &nodes {
            servers.push(Server::bind(node.clone(), 0).await.unwrap());
        }
        Self { devnet, nodes, store, servers, port: Port::reserve() }
    }

    pub(crate) fn origin(&self) -> String {
        self.port.origin()
    }

    pub(crate) async fn is_listening(&self) -> bool {
        TcpStream::connect(self.port.address()).await.is_ok()
    }

    /// Gives a command this site's port and nodes.
    pub(crate) fn point_here<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.port.settings()).env("BLURT_RPC_NODES", self.node_urls())
    }

    pub(crate) fn node_urls(&self) -> String {
        Vec::from_iter(self.servers.iter().map(Server::url)).join(",")
    }

    /// A command line, with Market on beside Join.
    pub(crate) fn with_market(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = self.subcommand(words.next().unwrap());
        (command.args(words).env("APPS", "join,market"))
            .env("MARKET_START_BLOCK", "1")
            .env("HEAD_POLL_INTERVAL_MS", "400")
            .env("UNPAID_ORDERS_PER_HOUR", "0")
            .env("ACCESS_LOG", "off");
        command
    }

    /// `gangway serve`, with settings that pass the gate.
    pub(crate) fn command(&self) -> Command {
        self.subcommand("serve")
    }

    pub(crate) fn subcommand(&self, name: &str) -> Command {
        let mut command = gangway(&[name]);
        self.point_here(&mut command)
            .env("COOKIE_INTEGRITY_KEY", "a test key of more than 32 characters")
            .env("DATABASE_URL", self.store.url())
            .env("BLURT_CHAIN_ID", self.devnet.chain_id().to_string())
            .env("BLURT_PROVISIONING_ACCOUNT", "join")
            .env("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif())
            .env("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Role::Posting).to_wif())
            .env("BLURT_MAX_OVERPAYMENT", "10")
            .env("SUPPORT_CONTACT", "help@example.org")
            .env("HEAD_POLL_INTERVAL_MS", "50")
            .env("RPC_MAX_REQUESTS_PER_SEC", "0")
            .env("RPC_RETRY_BASE_MS", "50")
            .env("RPC_RETRY_MAX_MS", "200")
            .env("RATE_LIMITS", "off");
        command
    }

    pub(crate) async fn serve(&self) -> Process {
        self.keep_head_fresh();
        Process::listening(&mut self.command()).await
    }

    /// Makes a block only if Join would soon call the head stale, which takes a slow machine.
    pub(crate) fn keep_head_fresh(&self) {
        if self.devnet.head().time.plus_seconds(10) <= now() {
            self.devnet.produce_block(now());
        }
    }
}
