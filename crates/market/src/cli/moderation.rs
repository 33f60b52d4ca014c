//! The commands that block accounts and clear flags on this instance.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use gangway_core::Timestamp;
use gangway_web::console::counted;
use gangway_web::{Context, Output};
use serde::Deserialize;

use crate::features::accounts;
use crate::features::moderation::blocks::{self, HiddenAccount, MAX_LISTED};
use crate::features::moderation::flags::{self, Flag, FlagKind};
use crate::protocol::text::{is_account, typed_account};

/// It holds the most blocks that an indexer lists, each with the longest reason.
const MAX_LIST_BYTES: u64 = 40_000_000;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Hide accounts' orders on this instance
    Block {
        /// The accounts to block
        #[arg(required = true, value_parser = typed_account)]
        accounts: Vec<String>,
        /// Why. Anyone can read it, and the client shows it to the account
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Show blocked accounts' orders again on this instance
    Unblock {
        /// The accounts to unblock
        #[arg(required = true, value_parser = typed_account)]
        accounts: Vec<String>,
    },
    /// List the blocked accounts
    Blocks(Output),
    /// Block the accounts that another indexer blocks
    ImportBlocks {
        /// A file with its response to /v1/operator-blocks/by-operator/OPERATOR
        file: PathBuf,
    },
    /// List the flags that keep reviews and trades from counting
    Flags {
        /// Only the flags that name this account
        #[arg(value_parser = typed_account)]
        account: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Count the reviews and trades that a flag excludes, on this instance
    ClearFlag(Pair),
    /// Undo `clear-flag`
    RestoreFlag(Pair),
}

#[derive(clap::Args)]
pub(crate) struct Pair {
    /// The account whose reputation the flag affects
    #[arg(value_parser = typed_account)]
    subject: String,
    /// The account that reviewed it or traded with it
    #[arg(value_parser = typed_account)]
    other: String,
    /// Only the flag of this kind, as `market flags` prints it
    #[arg(long, value_parser = parse_kind)]
    kind: Option<FlagKind>,
}

fn parse_kind(text: &str) -> Result<FlagKind, String> {
    let kinds = || FlagKind::ALL.map(FlagKind::as_str).join(", ");
    text.to_ascii_lowercase()
        .replace('-', "_")
        .parse()
        .map_err(|_| format!("must be one of {}", kinds()))
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<()> {
    let (db, now) = (&context.db, context.clock.now());
    match command {
        Command::Block { accounts, reason } => {
            blocks::block(db, &accounts, &reason, now).await?;
            for account in &accounts {
                let is_known = accounts::is_known(&mut db.read().await?, account).await?;
                let doubt = if is_known { "" } else { accounts::UNKNOWN_NAME };
                println!("@{account} is blocked.{doubt}");
            }
        }
        Command::Unblock { mut accounts } => {
            accounts.sort();
            accounts.dedup();
            blocks::unblock(db, &accounts, now).await?;
            accounts.iter().for_each(|account| println!("@{account} is no longer blocked."));
        }
        Command::Blocks(output) => {
            let list = blocks::latest(&mut db.read().await?, 0, u32::MAX).await?;
            output.text(lines(&list, describe_block, "No account is blocked."))?;
            output.json(&list)?;
        }
        Command::ImportBlocks { file } => {
            let list = read_list(&file).context(format!("cannot import {}", file.display()))?;
            let new = blocks::import(db, &list).await?;
            let all = counted(u32::try_from(list.len())?, "block", "blocks");
            println!(
                "Read {all}: {new} new, {} already imported or decided since.",
                list.len() - new
            );
        }
        Command::Flags { account, output } => {
            let list =
                flags::latest(&mut db.read().await?, account.as_deref(), 0, u32::MAX).await?;
            output.text(lines(&list, describe_flag, "There is no flag."))?;
            output.json(&list)?;
        }
        Command::ClearFlag(pair) => println!("Cleared {}.", pair.set(context, Some(now)).await?),
        Command::RestoreFlag(pair) => println!("Restored {}.", pair.set(context, None).await?),
    }
    Ok(())
}

impl Pair {
    /// Clears or restores its flags, and names them.
    async fn set(&self, context: &Context, cleared_at: Option<Timestamp>) -> Result<String> {
        let Self { subject, other, kind } = self;
        let kinds = flags::set_cleared(&context.db, (subject, other), *kind, cleared_at).await?;
        ensure!(
            !kinds.is_empty(),
            "@{subject} has no such flag for @{other}. `market flags {subject}` lists its flags."
        );
        let kinds: Vec<_> = kinds.iter().map(|kind| kind.as_str()).collect();
        Ok(format!("{} for @{subject} and @{other}", kinds.join(", ")))
    }
}

fn lines<T>(items: &[T], describe: fn(&T) -> String, if_none: &str) -> String {
    let lines: Vec<_> = items.iter().map(describe).collect();
    if lines.is_empty() { if_none.to_owned() } else { lines.join("\n") }
}

fn describe_block(HiddenAccount { blocked, terms }: &HiddenAccount) -> String {
    let (since, origin) = (terms.created_at.0, if terms.is_local() { "local" } else { "chain" });
    let reason = terms.reason.replace('\n', " ");
    format!("{blocked:16}  {}  {origin}  {reason}", since.strftime("%F"))
}

fn describe_flag(flag: &Flag) -> String {
    let Flag { subject, other, kind, .. } = flag;
    format!(
        "{subject:16}  {other:16}  {:20}  {}  {:8}  {}, {}",
        kind.as_str(),
        flag.raised_at.0.strftime("%F"),
        if flag.cleared_at.is_some() { "cleared" } else { "standing" },
        counted(flag.reviews, "review", "reviews"),
        counted(flag.trades, "trade", "trades"),
    )
}

#[derive(Deserialize)]
struct BlockList {
    operator: String,
    items: Vec<HiddenAccount>,
}

fn read_list(file: &Path) -> Result<Vec<HiddenAccount>> {
    let mut text = String::new();
    File::open(file)?.take(MAX_LIST_BYTES + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= MAX_LIST_BYTES, "it is over the limit of {MAX_LIST_BYTES} bytes");
    let BlockList { operator, items } = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|why| {
        anyhow!("it is not a response of /v1/operator-blocks/by-operator/OPERATOR: {why}")
    })?;
    // An indexer responds with an empty list, and no error, when it is asked about another account.
    ensure!(
        !items.is_empty(),
        "it lists no block. If that is unexpected, check that @{operator} is that indexer's operator"
    );
    ensure!(items.len() <= MAX_LISTED as usize, "it lists more than {MAX_LISTED} blocks");
    for item in &items {
        ensure!(is_account(&item.blocked), "{:?} is not an account name", item.blocked);
    }
    Ok(items)
}
