//! The app's subcommands. They work beside `serve`, and send no mail.

mod ip_block;
mod seed;
mod tenant;
mod user;

use std::sync::Arc;

use gangway_web::{Command, Context};

use crate::realm::{Choices, Realm};
use crate::settings::Settings;

pub(crate) fn all(choices: &Choices) -> Vec<Command<Settings>> {
    vec![
        command("user", choices, user::run).inspecting(&["link", "role", "rebuild"]),
        command("tenant", choices, tenant::run).inspecting(&["list", "suspend", "resume"]),
        command("ip-block", choices, ip_block::run).inspecting(&["list", "lift"]),
    ]
}

fn command<A, F>(
    name: &'static str,
    choices: &Choices,
    run: fn(A, Arc<Realm>) -> F,
) -> Command<Settings>
where
    A: clap::Parser + Send + 'static,
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let choices = choices.clone();
    Command::new(name, move |action, settings, context: Context| {
        run(action, Realm::new(settings, &context, &choices))
    })
}
