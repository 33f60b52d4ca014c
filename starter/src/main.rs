//! The site's binary. `serve`, `doctor`, `init` and its other commands are the kernel's.

mod app;
mod assets;
mod layout;
mod migrations;
mod orders;
mod pages;
mod resources;
mod routes;
mod settings;
mod workers;

use std::process::ExitCode;

use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;

fn main() -> ExitCode {
    kernel().run()
}

fn kernel() -> Kernel {
    Kernel::new()
        .project()
        .name(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .code_prefix("SITE")
        .preset("ACCOUNTS_REGISTRATION", "true")
        .app(Accounts::new())
        .app(app::SiteApp)
}
