//! The app's subcommands. They work beside `serve`, and send no mail.

mod user;

use std::sync::Arc;

use gangway_web::{Command, Context, Output};
use serde_json::{Value, json};

use crate::context::state::{AccountsState, Overrides};
use crate::model::tenant::TenantRecord;
use crate::service::admin::tenants::{self, Correction, NewTenant};
use crate::service::admin::{Actor, ip_blocks};
use crate::settings::Settings;

pub(crate) fn all(overrides: &Overrides) -> Vec<Command<Settings>> {
    vec![
        command("user", overrides, user::run).inspecting(&["link", "role", "rebuild"]),
        command("tenant", overrides, run_tenant).inspecting(&["list", "edit", "suspend", "resume"]),
        command("ip-block", overrides, run_ip_block).inspecting(&["list", "lift"]),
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

/// Manage the sites that have users of their own
#[derive(clap::Parser)]
enum TenantAction {
    /// Add a tenant
    Create {
        /// Its name in commands and in the ledger, such as `bakery`. It cannot be changed
        slug: String,
        /// Where it is served. ALLOWED_HOSTS must cover it
        #[arg(long)]
        host: String,
        /// What its users see it called [default: the slug]
        #[arg(long)]
        name: Option<String>,
    },
    /// Correct a tenant's name or host
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Edit {
        /// As `list` prints it
        slug: String,
        /// Where it is served from now on. Its users' sessions and passkeys do not follow
        #[arg(long, group = "change")]
        host: Option<String>,
        /// What its users see it called
        #[arg(long, group = "change")]
        name: Option<String>,
    },
    /// List the tenants
    List(Output),
    /// Keep a tenant's users from signing in, and from using their sessions
    Suspend {
        /// As `list` prints it
        slug: String,
    },
    /// Let a suspended tenant's users sign in again
    Resume {
        /// As `list` prints it
        slug: String,
    },
}

async fn run_tenant(action: TenantAction, state: Arc<AccountsState>) -> anyhow::Result<()> {
    match action {
        TenantAction::Create { slug, host, name } => {
            let new = NewTenant { name: name.unwrap_or_else(|| slug.clone()), slug, host };
            let tenant = tenants::create(&state, Actor::CommandLine, &new).await?;
            let (slug, origin) = (&tenant.slug, state.hosts.site_of(&tenant).origin);
            println!("Created the tenant {slug} at {origin}");
            println!(
                "Give it an admin with `user create EMAIL --tenant {slug} --role super_admin`."
            );
        }
        TenantAction::Edit { slug, host, name } => {
            let correction = Correction { name, host };
            let tenant = tenants::correct(&state, Actor::CommandLine, &slug, &correction).await?;
            println!("{} is at {}", tenant.name, state.hosts.site_of(&tenant).origin);
        }
        TenantAction::List(output) => {
            let tenants = state.hosts.list().await?;
            let slugs = tenants.iter().map(|it| it.slug.as_str().len()).max().unwrap_or(0);
            let hosts = tenants.iter().map(|it| it.host.len()).max().unwrap_or(0);
            let mut listed = Vec::new();
            for TenantRecord { slug, name, host, is_suspended, .. } in &tenants {
                let state = if *is_suspended { "suspended" } else { "active" };
                output.text(format!("{slug:slugs$}  {host:hosts$}  {state:9}  {name}"))?;
                listed.push(json!({"slug": slug, "host": host, "state": state, "name": name}));
            }
            output.json(&listed)?;
            if tenants.is_empty() {
                eprintln!("There is no tenant but the default one.");
            }
        }
        TenantAction::Suspend { slug } => {
            tenants::set_suspended(&state, Actor::CommandLine, &slug, true).await?;
            println!("The tenant {slug} is suspended.");
        }
        TenantAction::Resume { slug } => {
            tenants::set_suspended(&state, Actor::CommandLine, &slug, false).await?;
            println!("The tenant {slug} is active.");
        }
    }
    Ok(())
}

/// List or lift the blocks that admins have put on addresses
#[derive(clap::Parser)]
enum BlockAction {
    /// List the blocks in force
    List(Output),
    /// Lift a block
    Lift {
        /// As `list` prints it
        range: String,
    },
}

async fn run_ip_block(action: BlockAction, state: Arc<AccountsState>) -> anyhow::Result<()> {
    match action {
        BlockAction::List(output) => {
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
        BlockAction::Lift { range } => {
            let range = ip_blocks::parse_range(&range)?.to_string();
            ip_blocks::lift(&state, Actor::CommandLine, |block| block.range == range).await?;
            println!("Lifted the block on {range}");
        }
    }
    Ok(())
}
