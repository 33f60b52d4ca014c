//! The `gangway` binary: picks the apps, and adds the commands that belong to none of them.

mod chain;
mod demo;
mod devnet;
mod manual;

use std::process::ExitCode;

use gangway_join::Join;
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_market::Market;
use gangway_relay::Relay;

/// Rows and blocks are often freed by another thread than allocated them, which is slow with the C
/// library's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // By default it keeps freed memory for a second, which adds a fifth to a catch-up's peak. With
    // no delay at all, a catch-up is a third slower.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 1);
    program().run()
}

fn program() -> Kernel {
    gangway_scaffold::with_commands(kernel(Accounts::new(), Join::new()))
        .command("chain", chain::run)
        .command("demo", demo::run)
        .command("devnet", devnet::run)
        .command("manual", manual::run)
}

/// What `serve` runs. The demo runs the same, with one app more.
fn kernel(accounts: Accounts, join: Join) -> Kernel {
    let join = join.with_protected_accounts(Relay::market_accounts);
    let market = Market::new().with_default_relay_account(Relay::account);
    let relay = Relay::new(&join, &market);
    Kernel::new()
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .code_prefix("JOIN")
        .default_apps("join")
        .document_node_names()
        .app(accounts)
        .app(join)
        .app(market)
        .app(relay)
}
