//! `outbox list`, `outbox retry` and `outbox test`.

use anyhow::{Context as _, bail};
use gangway_core::Id;
use gangway_core::mail::{Address, Email};
use gangway_core::outbox::Queued;
use gangway_web::{Context, Output};
use serde_json::json;

use super::Settings;
use crate::storage::tenant_ledger::TenantLedger;

const PAGE: u32 = 500;

/// See what has not been delivered, retry it, or try the mail settings
#[derive(clap::Parser)]
pub(super) enum Action {
    /// Print each undelivered message, with why its last attempt failed
    List(Output),
    /// Give a failed message another 24 hours
    Retry {
        /// As `outbox list` prints it
        id: Id,
    },
    /// Send an e-mail now, and report what the provider says
    Test {
        /// Who gets it
        to: Address,
    },
}

pub(super) async fn run(
    action: Action,
    settings: Settings,
    context: Context,
) -> anyhow::Result<()> {
    match action {
        Action::List(output) => list(&context, output).await,
        Action::Retry { id } => retry(id, &context).await,
        Action::Test { to } => {
            let mailer = settings.mailer(&context).context("set SMTP_URL or PLUNK_API_KEY")?;
            let email = Email::new(to, "A test message").paragraph("Your mail settings work.");
            mailer.send_now(&email).await?;
            println!("{} took the message.", mailer.provider());
            Ok(())
        }
    }
}

async fn list(context: &Context, output: Output) -> anyhow::Result<()> {
    let outboxes = TenantLedger::with_messages(context).await?;
    if outboxes.is_empty() {
        output.text("Nothing is waiting.")?;
    }
    for outbox in outboxes {
        let mut after = None;
        loop {
            let page = outbox.journal.queued(&outbox.tenant, after, PAGE).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.id);
            for Queued { id, channel, attempts, due_at, error, .. } in page {
                output.json(&json!({
                    "id": id,
                    "outbox": outbox.to_string(),
                    "channel": channel,
                    "due_at": due_at,
                    "attempts": attempts,
                    "error": error,
                }))?;
                let state = due_at.map_or("failed".to_owned(), |at| format!("due {at:.0}"));
                let error = error.map(|error| format!(": {error}")).unwrap_or_default();
                output
                    .text(format!("{id} {outbox} {channel}, {state}, tried {attempts}×{error}"))?;
            }
        }
    }
    Ok(())
}

async fn retry(id: Id, context: &Context) -> anyhow::Result<()> {
    for outbox in TenantLedger::with_messages(context).await? {
        if super::retry(context, &outbox, id, None).await? {
            println!("{id} is due again.");
            return Ok(());
        }
    }
    bail!("no failed message has the id {id}")
}
