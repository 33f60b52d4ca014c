//! The `gangway` binary: picks the apps, and adds the commands that belong to none of them.

mod chain;
mod demo;
mod devnet;
mod manual;

use std::ffi::c_long;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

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
    return_freed_memory();
    program().run()
}

/// By default the allocator keeps freed memory for a second, which adds a fifth to a catch-up's
/// peak, and an idle process keeps it for good. With no delay, a catch-up is a third slower.
fn return_freed_memory() {
    const DELAY_MS: c_long = 1;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, DELAY_MS);
    thread::spawn(|| {
        loop {
            thread::sleep(Duration::from_secs(1));
            mimalloc::collect(true);
        }
    });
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
