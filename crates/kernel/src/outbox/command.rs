//! `outbox list`, `outbox retry` and `outbox test`.

use anyhow::{Context as _, bail};
use gangway_core::db::Database;
use gangway_core::mail::{Address, Email};
use gangway_core::outbox::Queued;
use gangway_core::{Id, Tenant};
use gangway_web::Context;

use super::Settings;

const PAGE: u32 = 500;

/// See what has not been delivered, retry it, or try the mail settings
#[derive(clap::Parser)]
pub(super) enum Action {
    /// Print each undelivered message, with why its last attempt failed
    List,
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
        Action::List => list(&context).await,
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

async fn outboxes(context: &Context) -> anyhow::Result<Vec<Database>> {
    let mut outboxes = Vec::new();
    for (_, db) in context.databases() {
        let tenants: Vec<Tenant> = context.outbox.tenants(&mut db.read().await?).await?;
        outboxes.extend(tenants.into_iter().map(|tenant| db.for_tenant(tenant)));
    }
    Ok(outboxes)
}

async fn list(context: &Context) -> anyhow::Result<()> {
    let outboxes = outboxes(context).await?;
    if outboxes.is_empty() {
        println!("Nothing is waiting.");
    }
    for db in outboxes {
        let mut after = None;
        loop {
            let page = context.outbox.list(&mut db.read().await?, after, PAGE).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.id);
            for Queued { id, channel, attempts, due_at, error, .. } in page {
                let state = due_at.map_or("failed".to_owned(), |at| format!("due {at:.0}"));
                let error = error.map(|error| format!(": {error}")).unwrap_or_default();
                println!("{id} {} {channel}, {state}, tried {attempts}×{error}", db.tenant());
            }
        }
    }
    Ok(())
}

async fn retry(id: Id, context: &Context) -> anyhow::Result<()> {
    for db in outboxes(context).await? {
        if super::retry(context, &db, id, None).await? {
            println!("{id} is due again.");
            return Ok(());
        }
    }
    bail!("no failed message has the id {id}")
}
