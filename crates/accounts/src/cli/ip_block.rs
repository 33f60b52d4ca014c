//! `ip-block list` and `ip-block lift`, for an operator whose own address is blocked.

use std::sync::Arc;

use gangway_web::Output;
use serde_json::{Value, json};

use crate::context::state::AccountsState;
use crate::service::admin::{Actor, ip_blocks};

/// List or lift the blocks that admins have put on addresses
#[derive(clap::Parser)]
pub(super) enum Action {
    /// List the blocks in force
    List(Output),
    /// Lift a block
    Lift {
        /// As `list` prints it
        range: String,
    },
}

pub(super) async fn run(action: Action, state: Arc<AccountsState>) -> anyhow::Result<()> {
    match action {
        Action::List(output) => {
            let blocks = ip_blocks::list(&state).await?;
            let widest = blocks.iter().map(|it| it.range.len()).max().unwrap_or(0);
            for block in &blocks {
                let end = block.expires_at.map(|at| at.strftime("%Y-%m-%d %H:%M UTC").to_string());
                let end = end.as_deref().unwrap_or("lifted");
                output
                    .text(format!("{:widest$}  until {end:20}  {}", block.range, block.reason))?;
            }
            output.json(&Value::from_iter(blocks.iter().map(
                |it| json!({"range": it.range, "expires_at": it.expires_at, "reason": it.reason}),
            )))?;
            if blocks.is_empty() {
                eprintln!("No address is blocked.");
            }
        }
        Action::Lift { range } => {
            let range = ip_blocks::parse_range(&range)?.to_string();
            ip_blocks::lift(&state, Actor::CommandLine, |block| block.range == range).await?;
            println!("Lifted the block on {range}");
        }
    }
    Ok(())
}
