//! `gangway demo`: the real apps on devnets and stand-ins in the same process, with no config.
//!
//! Both ports are taken before anything is written, so a second demo that fails to start leaves the
//! first one's settings alone.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use gangway_demo::{Demo, Folder, PAY_SCRIPT, Rails, WebClient, post_samples};
use gangway_graphene::Network;
use gangway_join::Join;
use gangway_kernel::accounts::{Accounts, Directory};
use gangway_kernel::core::Tenant;
use gangway_kernel::core::mail::Link;
use gangway_kernel::web::{Fatal, Role};
use gangway_kernel::{Launch, stop_signal};
use tokio::net::TcpListener;

use crate::devnet::{LocalChain, block_time, listen, now};

const OPERATOR: &str = "operator@example.org";

/// Try everything on this computer, on local chains with play money
#[derive(clap::Parser)]
pub(crate) struct Arguments {
    /// The site's port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 4000)]
    port: u16,
    /// The local Blurt chain's port
    #[arg(long, value_name = "PORT", default_value_t = 8090)]
    devnet_port: u16,
    /// Keep the chain and the orders in this folder, in place of a temporary one
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Milliseconds between blocks, from 100 to 10000
    #[arg(long = "block-ms", value_name = "MS", default_value = "1000", value_parser = block_time())]
    block_time: Duration,
    /// Also serve Morphit's web client, from its build folder
    #[arg(long, value_name = "DIR")]
    morphit_web: Option<PathBuf>,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { port, devnet_port, data, block_time, morphit_web } = arguments;
    let web_client =
        morphit_web.as_deref().map(WebClient::find).transpose().map_err(Fatal::startup)?;
    let stop = stop_signal()?;
    let site = listen(port, "--port").await?;
    let node = listen(devnet_port, "--devnet-port").await?;

    let folder = Folder::open(data.as_deref()).map_err(Fatal::startup)?;
    if !folder.settings_file().exists() {
        post_samples(folder.path(), block_time, now()).map_err(Fatal::startup)?;
    }
    let start = |network, node| LocalChain::start(network, node, Some(folder.path()), block_time);
    let blurt = start(Network::Blurt, node)?;
    let hive = start(Network::Hive, any_port().await?)?;
    let steem = start(Network::Steem, any_port().await?)?;
    let chains = [&blurt, &hive, &steem];
    let [blurt_url, hive_url, steem_url] = chains.map(LocalChain::url);
    let rails = Rails::start(chains.map(|it| (it.devnet().clone(), it.url())).into()).await;
    let rails = rails.map_err(Fatal::startup)?;
    let port = site.local_addr()?.port();
    let settings = folder.write_settings(port, &rails, block_time, web_client.as_ref());
    let launch = Launch::new(
        settings.map_err(Fatal::startup)?.with("APPS", "accounts,join,market,relay,demo"),
    );
    let join = Join::new().with_script(PAY_SCRIPT.url());
    let accounts = Accounts::new();
    let users = accounts.directory();
    let kernel = crate::kernel(accounts, join).app(Demo::new(rails.devnets()));

    let serve = async {
        let running = kernel.start(launch.listener(site)).await?;
        rails.send_webhooks_to(&format!("http://{}", running.address()));
        let console = console_link(&users).await?;
        let settings_file = folder.settings_file().display().to_string();
        println!("The demo is at {}", running.public_origin());
        println!("  Market    {}/market", running.public_origin());
        if web_client.is_some() {
            print!("{}", WebClient::directions(port));
        }
        println!("  Console   {console}");
        println!("            It signs you in once. For another link:");
        println!("            gangway user link {OPERATOR} --env-file {settings_file}");
        println!("  Devnet    {blurt_url}");
        println!("  Hive      {hive_url}");
        println!("  Steem     {steem_url}");
        println!("  Settings  {settings_file}");
        println!("Its chains are local, and Stripe, PayPal and BTCPay are stand-ins.");
        println!("All of it is play money. Stop it with Ctrl-C.");
        running.until(stop).await
    };
    blurt.produce_during(hive.produce_during(steem.produce_during(Box::pin(serve)))).await
}

async fn any_port() -> Result<TcpListener, Fatal> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Fatal::startup)
}

async fn console_link(users: &Directory) -> Result<Link> {
    let (tenant, email) = (Tenant::default(), OPERATOR.parse().map_err(anyhow::Error::msg)?);
    let operator = users.find_or_create(&tenant, &email, Role::SuperAdmin).await?;
    Ok(users.sign_in_link(&tenant, operator.id).await?)
}
