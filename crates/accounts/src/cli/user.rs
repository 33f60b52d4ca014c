//! `user create`, `link`, `role`, `remove-authenticator`, `seed` and `rebuild`.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use gangway_core::config::text_file;
use gangway_core::{Id, Tenant};
use gangway_web::{Error, Role};
use serde::Deserialize;
use serde_json::Value;

use crate::context::refusal::{conflict, retrying};
use crate::context::state::AccountsState;
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Name, NewPassword, Username};
use crate::projections;
use crate::service::admin::{self, Actor, NewUser, enrol};
use crate::service::key_check;
use crate::store::{ChangeSet, Records};

/// Far above the limit on a password, so that a long one gets the password's own error.
const MAX_INPUT_BYTES: u64 = 4_096;
const SEED_VERSION: u64 = 1;
const MAX_ACCOUNTS: usize = 100;

/// Manage the people who sign in
#[derive(clap::Parser)]
pub(super) struct Arguments {
    /// The tenant whose users to manage
    #[arg(long, global = true, default_value = "default", value_name = "SLUG")]
    tenant: Tenant,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an account, and print a link that signs it in once
    Create {
        /// The address that they sign in with
        email: EmailAddress,
        /// customer, staff, admin or super_admin
        #[arg(long)]
        role: Role,
        /// The name to show
        #[arg(long)]
        name: Option<Name>,
        /// A username, which they can also sign in with
        #[arg(long)]
        username: Option<Username>,
        /// Read a password from standard input. Without one, they choose it after following the
        /// link
        #[arg(long)]
        password_stdin: bool,
    },
    /// Print a link that signs someone in once
    Link {
        /// The address of their account
        email: EmailAddress,
    },
    /// Change someone's role, even a super admin's
    Role {
        /// The address of their account
        email: EmailAddress,
        /// customer, staff, admin or super_admin
        role: Role,
    },
    /// Turn off the authenticator app of someone who has lost it, and sign them out everywhere
    RemoveAuthenticator {
        /// The address of their account
        email: EmailAddress,
    },
    /// Make the accounts that a JSON file lists: all of them, or none
    Seed {
        /// An object with `version` and `accounts`
        file: PathBuf,
    },
    /// Derive users, counts, devices and places again from the ledger
    Rebuild,
}

pub(super) async fn run(
    Arguments { tenant, action }: Arguments,
    state: Arc<AccountsState>,
) -> anyhow::Result<()> {
    if tenant != Tenant::default() {
        state.hosts.get(tenant.as_str()).await?;
    }
    // These hash a password or seal a link, which the service could not read under other keys.
    if matches!(action, Action::Create { .. } | Action::Link { .. } | Action::Seed { .. }) {
        key_check::verify(&state, true).await?;
    }
    let records = &state.records(tenant);
    match action {
        Action::Create { email, role, name, username, password_stdin } => {
            let password = password_stdin.then(read_password).transpose()?;
            let new_user = NewUser { email, role, name, username, password };
            for Account { user, .. } in enrol(&state, records, vec![new_user], "command").await? {
                eprintln!("Created {} as {role}.", user.email);
                print_link(&state, records, user.id).await?;
            }
            Ok(())
        }
        Action::Link { email } => {
            print_link(&state, records, find(records, &email).await?.user.id).await
        }
        Action::Role { email, role } => set_role(records, &email, role).await,
        Action::RemoveAuthenticator { email } => remove_authenticator(records, &email).await,
        Action::Seed { file } => enrol_from(&state, records, &file).await,
        Action::Rebuild => rebuild(records).await,
    }
}

fn read_password() -> anyhow::Result<NewPassword> {
    ensure!(!io::stdin().is_terminal(), "pipe the password in, since a terminal would show it");
    let mut text = String::new();
    io::stdin()
        .take(MAX_INPUT_BYTES)
        .read_to_string(&mut text)
        .context("cannot read the password")?;
    let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    ensure!(
        !line.contains(['\r', '\n']),
        "standard input must hold the password alone, on one line"
    );
    line.parse().map_err(|why: &str| anyhow!(why))
}

async fn find(records: &Records, email: &EmailAddress) -> Result<Account, Error> {
    let why = || format!("The tenant `{}` has no account for {email}.", records.tenant());
    Account::find(records, Handle::Email(email))
        .await?
        .ok_or_else(|| Error::not_found().message(why()))
}

/// Only the link goes to standard output, so that a script can read it.
async fn print_link(state: &AccountsState, records: &Records, user: Id) -> anyhow::Result<()> {
    let link = state.issue_link(records.tenant(), user).await?;
    eprintln!("This link signs them in once, within 15 minutes:");
    println!("{link}");
    Ok(())
}

async fn set_role(records: &Records, email: &EmailAddress, role: Role) -> anyhow::Result<()> {
    retrying(|| async {
        let (mut account, mut changes) = (find(records, email).await?, ChangeSet::default());
        if account.user.role == role {
            return Ok(());
        }
        admin::set_role(&mut account, role, Actor::CommandLine, &mut changes)?;
        Ok(records.commit(changes).await?)
    })
    .await?;
    println!("The role of {email} is {role}.");
    Ok(())
}

async fn remove_authenticator(records: &Records, email: &EmailAddress) -> anyhow::Result<()> {
    retrying(|| async {
        let (mut account, mut changes) = (find(records, email).await?, ChangeSet::default());
        if account.secrets.totp.is_none() {
            return Err(conflict("totp_off", format!("{email} has no authenticator app.")));
        }
        account.secrets.remove_totp();
        account.revoke_sessions(&mut changes);
        account.save(Actor::CommandLine.sign(account.event("user.totp_disabled")), &mut changes);
        Ok(records.commit(changes).await?)
    })
    .await?;
    println!("{email} now signs in without an authenticator app.");
    Ok(())
}

async fn enrol_from(state: &AccountsState, records: &Records, file: &Path) -> anyhow::Result<()> {
    let refused = || format!("no account was made from {}", file.display());
    let new_users = read_seed(file).with_context(refused)?;
    let accounts = enrol(state, records, new_users, "seed").await.with_context(refused)?;
    for Account { user, secrets, .. } in &accounts {
        let hint = if secrets.password_hash.is_some() {
            ""
        } else {
            ", with no password: see `user link`"
        };
        println!("Created {} as {}{hint}", user.email, user.role);
    }
    if accounts.iter().any(|account| account.secrets.password_hash.is_some()) {
        eprintln!("{} holds a password. Delete it now.", file.display());
    }
    Ok(())
}

async fn rebuild(records: &Records) -> anyhow::Result<()> {
    let rebuilt = projections::rebuild(records).await?;
    println!("Users in the ledger: {}. Documents repaired: {}.", rebuilt.users, rebuilt.repaired);
    let unknown_users = rebuilt.unknown_users.join(", ");
    ensure!(
        unknown_users.is_empty(),
        "these users are not in the ledger, and were left as they are: {unknown_users}"
    );
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `version` and `accounts`")]
struct Seed {
    #[expect(dead_code, reason = "it is checked before the fields that depend on it")]
    version: u64,
    accounts: Vec<SeededAccount>,
}

/// Each field accepts any JSON value, since serde's error for a wrong type would quote the value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `email` and `role`")]
struct SeededAccount {
    email: Value,
    role: Value,
    #[serde(default)]
    name: Value,
    #[serde(default)]
    username: Value,
    #[serde(default)]
    password: Value,
}

/// Reads the file of `user seed`. No error quotes a password.
fn read_seed(path: &Path) -> anyhow::Result<Vec<NewUser>> {
    let text = text_file::read(path)?;
    ensure!(!text.trim().is_empty(), "it is empty");
    let outline: Value = serde_json::from_str(&text).context("it is not JSON")?;
    ensure!(
        outline.get("version").is_some_and(|it| *it == SEED_VERSION),
        "its `version` must be {SEED_VERSION}, with no quotes or point"
    );
    let is_list = outline["accounts"].as_array().is_some_and(|it| it.iter().all(Value::is_object));
    ensure!(is_list, "its `accounts` must be a list of objects");

    let Seed { accounts, .. } = serde_json::from_str(&text)?;
    ensure!(
        (1..=MAX_ACCOUNTS).contains(&accounts.len()),
        "it must list 1 to {MAX_ACCOUNTS} accounts"
    );
    let numbered = accounts.iter().zip(1..);
    numbered.map(|(it, number)| it.parse().with_context(|| format!("account {number}"))).collect()
}

impl SeededAccount {
    fn parse(&self) -> anyhow::Result<NewUser> {
        Ok(NewUser {
            email: field("email", &self.email)?.context("`email` is required")?,
            role: field("role", &self.role)?.context("`role` is required")?,
            name: field("name", &self.name)?,
            username: field("username", &self.username)?,
            password: field("password", &self.password)?,
        })
    }
}

fn field<T: FromStr<Err: Display>>(name: &str, value: &Value) -> anyhow::Result<Option<T>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => text.parse().map(Some).map_err(|why| anyhow!("`{name}`: {why}")),
        _ => bail!("`{name}` must be text, in quotes"),
    }
}
