//! `gangway demo`: the real apps on a devnet in the same process, with no config.
//!
//! Both ports are taken before anything is written, so a second demo that fails to start leaves the
//! first one's settings alone.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use gangway_demo::{Demo, Folder, PAY_SCRIPT, post_samples};
use gangway_graphene::Network;
use gangway_join::Join;
use gangway_kernel::accounts::{Accounts, Directory};
use gangway_kernel::core::Tenant;
use gangway_kernel::core::mail::Link;
use gangway_kernel::web::{Fatal, Role};
use gangway_kernel::{Launch, stop_signal};

use crate::devnet::{LocalChain, block_time, listen, now};

const OPERATOR: &str = "operator@example.org";

/// Try everything on this computer, on a local chain with play money
#[derive(clap::Parser)]
pub(crate) struct Arguments {
    /// The site's port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 4000)]
    port: u16,
    /// The local chain's port
    #[arg(long, value_name = "PORT", default_value_t = 8090)]
    devnet_port: u16,
    /// Keep the chain and the orders in this folder, in place of a temporary one
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Milliseconds between blocks, from 100 to 10000
    #[arg(long = "block-ms", value_name = "MS", default_value = "1000", value_parser = block_time())]
    block_time: Duration,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { port, devnet_port, data, block_time } = arguments;
    let stop = stop_signal()?;
    let site = listen(port, "--port").await?;
    let node = listen(devnet_port, "--devnet-port").await?;

    let folder = Folder::open(data.as_deref()).map_err(Fatal::startup)?;
    if !folder.settings_file().exists() {
        post_samples(folder.path(), block_time, now()).map_err(Fatal::startup)?;
    }
    let chain = LocalChain::start(Network::Blurt, node, Some(folder.path()), block_time)?;
    let node_url = chain.url();
    let settings = folder.write_settings(site.local_addr()?.port(), &node_url, block_time);
    let launch =
        Launch::new(settings.map_err(Fatal::startup)?.with("APPS", "accounts,join,market,demo"));
    let join = Join::new().with_script(PAY_SCRIPT.url());
    let accounts = Accounts::new();
    let users = accounts.directory();
    let kernel = crate::kernel(accounts, join).app(Demo::new(chain.devnet().clone()));

    let serve = async {
        let running = kernel.start(launch.listener(site)).await?;
        let console = console_link(&users).await?;
        println!("The demo is at {}", running.public_origin());
        println!("  Market    {}/market", running.public_origin());
        println!("  Console   {console}");
        println!("            (signs you in once; `gangway user link {OPERATOR}` gives another)");
        println!("  Devnet    {node_url}");
        println!("  Settings  {}", folder.settings_file().display());
        println!("Its BLURT is play money. Stop it with Ctrl-C.");
        running.until(stop).await
    };
    chain.produce_during(serve).await
}

async fn console_link(users: &Directory) -> Result<Link> {
    let (tenant, email) = (Tenant::default(), OPERATOR.parse().map_err(anyhow::Error::msg)?);
    let operator = users.find_or_create(&tenant, &email, Role::SuperAdmin).await?;
    Ok(users.sign_in_link(&tenant, operator.id).await?)
}
