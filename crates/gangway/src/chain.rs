//! `gangway chain`: reads a chain through one node, and trusts that node.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use gangway_chain::{Block, HttpSettings, HttpTransport, Node, NodeUrl, RpcError};
use gangway_graphene::AccountName;
use gangway_kernel::core::Clock;
use gangway_kernel::core::config::{Config, Env};
use gangway_kernel::core::outbound::Outbound;
use gangway_kernel::web::Output;
use serde_json::json;

const BLOCKS_AT_ONCE: u32 = 100;

/// The pauses before a failed request is made again.
const RETRY_SECONDS: [u64; 3] = [1, 2, 4];

/// Read a Blurt, Hive or Steem node
#[derive(clap::Parser)]
pub(crate) enum Arguments {
    /// Print each transfer in a range of blocks as one line of JSON
    Transfers(Transfers),
}

#[derive(clap::Args)]
pub(crate) struct Transfers {
    /// The node's address
    #[arg(long, value_name = "URL")]
    node: NodeUrl,
    /// The first block
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    from: u32,
    /// The last block
    #[arg(long, value_name = "N")]
    to: u32,
    /// Only transfers from or to this account
    #[arg(long, value_name = "NAME")]
    account: Option<AccountName>,
    #[command(flatten)]
    _always_json: Output,
}

pub(crate) async fn run(Arguments::Transfers(wanted): Arguments) -> anyhow::Result<()> {
    ensure!(wanted.from <= wanted.to, "--to {} is before --from {}", wanted.to, wanted.from);
    let mut config = Config::new(Env::load(None)?);
    let http = HttpSettings::read(&mut config);
    let transport =
        HttpTransport::new(config.finish(Some(http))?, &Outbound::new()?, Clock::system())?;
    let node = Node::new(wanted.node.clone(), Arc::new(transport));
    let identity = retrying(|| node.identity())
        .await
        .with_context(|| format!("cannot tell which chain {node} is on"))?;

    let fetch = async |first, last| retrying(|| node.blocks(first..=last, identity.network)).await;
    for first in (wanted.from..=wanted.to).step_by(BLOCKS_AT_ONCE as usize) {
        let last = first.saturating_add(BLOCKS_AT_ONCE - 1).min(wanted.to);
        let (blocks, shortfall) = match fetch(first, last).await {
            // What comes before the missing block is printed, so that a rerun knows where to start.
            Err(error @ RpcError::MissingBlock(missing)) => {
                (fetch(first, missing - 1).await, Err(error))
            }
            blocks => (blocks, Ok(())),
        };
        let cannot_read = || format!("cannot read blocks {first} to {last} from {node}");
        match print(&blocks.with_context(cannot_read)?, wanted.account.as_ref()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            printed => printed?,
        }
        shortfall.with_context(cannot_read)?;
    }
    Ok(())
}

async fn retrying<T, F>(ask: impl Fn() -> F) -> Result<T, RpcError>
where
    F: Future<Output = Result<T, RpcError>>,
{
    for seconds in RETRY_SECONDS {
        match ask().await {
            outcome @ (Ok(_) | Err(RpcError::MissingBlock(_))) => return outcome,
            Err(_) => tokio::time::sleep(Duration::from_secs(seconds)).await,
        }
    }
    ask().await
}

fn print(blocks: &[Block], account: Option<&AccountName>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for block in blocks {
        for placed in block.transfers() {
            let transfer = placed.transfer;
            if account.is_none_or(|account| transfer.from == *account || transfer.to == *account) {
                let line = json!({
                    "block": block.number(),
                    "trx": placed.transaction_index,
                    "op": placed.operation_index,
                    "trx_id": placed.transaction_id,
                    "from": transfer.from.to_string(),
                    "to": transfer.to.to_string(),
                    "amount": transfer.amount,
                    "memo": transfer.memo.to_string(),
                });
                writeln!(out, "{line}")?;
            }
        }
    }
    out.flush()
}
