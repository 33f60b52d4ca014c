//! `tenant create`, `list`, `suspend` and `resume`.

use std::sync::Arc;

use gangway_web::Output;
use serde_json::json;

use crate::context::state::AccountsState;
use crate::model::tenant::TenantRecord;
use crate::service::admin::Actor::CommandLine;
use crate::service::admin::tenants::{self, NewTenant};

/// Manage the sites that have users of their own
#[derive(clap::Parser)]
pub(super) enum Action {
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

pub(super) async fn run(action: Action, state: Arc<AccountsState>) -> anyhow::Result<()> {
    match action {
        Action::Create { slug, host, name } => {
            let new = NewTenant { name: name.unwrap_or_else(|| slug.clone()), slug, host };
            let tenant = tenants::create(&state, CommandLine, &new).await?;
            let (slug, origin) = (&tenant.slug, state.hosts.site_of(&tenant).origin);
            println!("Created the tenant {slug} at {origin}");
            println!(
                "Give it an admin with `user create EMAIL --tenant {slug} --role super_admin`."
            );
        }
        Action::List(output) => {
            let tenants = tenants::list(&state).await?;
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
        Action::Suspend { slug } => {
            tenants::set_suspended(&state, CommandLine, &slug, true).await?;
            println!("The tenant {slug} is suspended.");
        }
        Action::Resume { slug } => {
            tenants::set_suspended(&state, CommandLine, &slug, false).await?;
            println!("The tenant {slug} is active.");
        }
    }
    Ok(())
}
