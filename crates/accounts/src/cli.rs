//! The app's subcommands. They work beside `serve`, and send no mail.

mod ip_block;
mod seed;
mod tenant;
mod user;

use std::sync::Arc;

use gangway_web::{Command, Context};

use crate::context::state::{AccountsState, Overrides};
use crate::settings::Settings;

pub(crate) fn all(overrides: &Overrides) -> Vec<Command<Settings>> {
    vec![
        command("user", overrides, user::run).inspecting(&["link", "role", "rebuild"]),
        command("tenant", overrides, tenant::run).inspecting(&["list", "suspend", "resume"]),
        command("ip-block", overrides, ip_block::run).inspecting(&["list", "lift"]),
    ]
}

fn command<A, F>(
    name: &'static str,
    overrides: &Overrides,
    run: fn(A, Arc<AccountsState>) -> F,
) -> Command<Settings>
where
    A: clap::Parser + Send + 'static,
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let overrides = overrides.clone();
    Command::new(name, move |action, settings, context: Context| {
        run(action, AccountsState::new(settings, &context, &overrides))
    })
}
