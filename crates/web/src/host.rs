//! The machinery that serves what apps declare. Its public items are for `gangway-kernel` alone,
//! and are no part of the stable API.

mod config;
pub(crate) mod encoding;
mod headers;
mod origin;
mod pipeline;
mod proxy;
mod reply;
mod router;
mod server;

pub use config::HttpConfig;
use futures_util::future::BoxFuture;
use gangway_core::worker::Job;
pub use server::Server;

use crate::{Command, Context, Parts, Route};

/// Takes an app's parts apart.
pub fn split(parts: Parts) -> (Vec<Route>, Vec<Job>) {
    (parts.routes, parts.jobs)
}

/// A command's name, arguments and help.
pub fn definition<S>(command: &Command<S>) -> &clap::Command {
    &command.definition
}

/// Runs a command.
pub fn run<S>(
    command: Command<S>,
    arguments: clap::ArgMatches,
    settings: S,
    context: Context,
) -> BoxFuture<'static, anyhow::Result<()>> {
    (command.run)(arguments, settings, context)
}
