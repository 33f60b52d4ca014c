//! The `gangway market` commands. Each can run beside the service, and none calls a node.

mod accounts;
mod compare;
mod moderation;
mod prepare;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use gangway_chain::Pool;
use gangway_core::db::Database;
use gangway_web::{Check, Context, Output};
use serde_json::json;

use crate::features;
use crate::indexer::digest::Digest;
use crate::indexer::export::{self, Transferred};
use crate::indexer::{Rebuilt, rebuild};
use crate::log::Cursor;
use crate::log::{self, LogRow};
use crate::settings::Settings;

/// The commands that fail if there is no database, since a mistyped path would hide their effect.
pub(crate) const NEED_A_DATABASE: &[&str] = &[
    "rebuild",
    "export",
    "ops",
    "digest",
    "block",
    "unblock",
    "blocks",
    "import-blocks",
    "flags",
    "clear-flag",
    "restore-flag",
    "prepare",
];

/// Inspect, moderate, rebuild and move the marketplace's index
#[derive(clap::Parser)]
pub(crate) enum Arguments {
    /// Derive the tables again from the log, while reads go on
    Rebuild,
    /// Write the log to one compressed, checksummed file
    Export {
        /// The file to write
        file: PathBuf,
    },
    /// Take the log from an exported file, and derive the tables
    Import {
        /// A file that `market export` wrote
        file: PathBuf,
    },
    /// Print each op's verdict as a line of JSON, in chain order
    Ops {
        /// Only the rejected ones
        #[arg(long)]
        rejected: bool,
        /// Only those that have no handler, and so no verdict
        #[arg(long, conflicts_with = "rejected")]
        unhandled: bool,
        #[command(flatten)]
        _always_json: Output,
    },
    /// Print one hash of the derived state as JSON, to compare with another operator's
    Digest(Output),
    /// Ask another indexer and this instance the same questions, and list the differences
    Compare(compare::Arguments),
    #[command(flatten)]
    Moderation(moderation::Command),
    /// Check one of the operator's own ops, and print it for a wallet to sign
    #[command(subcommand)]
    Prepare(prepare::OwnOp),
}

pub(crate) async fn run(arguments: Arguments, settings: Settings, context: Context) -> Result<()> {
    let db = &context.db;
    match arguments {
        Arguments::Rebuild => {
            let mut tx = db.write().await?;
            let Rebuilt { cursor, ops, changed } = rebuild(db, &mut tx, &settings).await?;
            tx.commit().await?;
            let block = cursor.block();
            println!("Rebuilt from {ops} ops through block {block}; {changed} verdicts changed.");
        }
        Arguments::Export { file } => {
            let moved = export::export(db, &settings, &file).await;
            let Transferred { entries, block } =
                moved.context(format!("cannot export to {}", file.display()))?;
            println!("Exported {entries} entries through block {block} to {}.", file.display());
        }
        Arguments::Import { file } => {
            let moved = export::import(db, &settings, &file).await;
            let Transferred { entries, block } =
                moved.context(format!("cannot import {}", file.display()))?;
            println!("Imported {entries} entries through block {block}.");
        }
        Arguments::Ops { rejected, unhandled, .. } => {
            let is_wanted = |it: &LogRow| {
                it.status.is_none() == unhandled && (!rejected || it.reason.is_some())
            };
            match print_ops(db, is_wanted).await {
                // The reader closed the pipe, as `head` does.
                Err(error)
                    if error.downcast_ref().map(std::io::Error::kind)
                        == Some(ErrorKind::BrokenPipe) => {}
                outcome => outcome?,
            }
        }
        Arguments::Moderation(command) => moderation::run(command, &context).await?,
        Arguments::Prepare(op) => prepare::run(op, &settings, &context).await?,
        Arguments::Compare(arguments) => compare::run(arguments, &settings, &context).await?,
        Arguments::Digest(_) => println!("{}", json!(Digest::of(db, &settings).await?)),
    }
    Ok(())
}

async fn print_ops(db: &Database, is_wanted: impl Fn(&LogRow) -> bool) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout());
    log::for_each(&mut db.read().await?, |logged| {
        let Some(op) = logged.entry.op().filter(|_| is_wanted(&logged)) else { return Ok(()) };
        let location = logged.entry.location;
        let line = json!({
            "block_num": location.block,
            "trx_in_block": location.trx,
            "op_in_trx": location.op,
            "trx_id": op.trx_id,
            "op_id": features::handler_of(&op.id).map_or(op.id.as_str(), |handler| handler.id),
            "signer": features::signer_of(op).unwrap_or(op.posting.first().map_or("", String::as_str)),
            "status": logged.status,
            "reason": logged.reason,
            "mark": op.mark,
        });
        Ok(writeln!(out, "{line}")?)
    })
    .await?;
    Ok(out.flush()?)
}

pub(crate) async fn checks(settings: &Settings, context: &Context) -> Vec<Check> {
    let subject = "Market's log";
    let log = match Cursor::load_checked(&context.db, settings).await {
        Ok(cursor) if cursor.position.is_none() => Check::pass(subject, "is empty"),
        Ok(cursor) => Check::pass(subject, format_args!("has reached block {}", cursor.block())),
        Err(error) => Check::fail(subject, error, "Restore that setting, or use a new database."),
    };
    let mut checks = vec![log];
    match settings.open_pool(context) {
        Ok(pool) => {
            checks.extend(pool.checks("market:", settings.http.proxy.is_some()).await);
            checks.push(quorum(&pool, context).await);
            checks.extend(accounts::checks(settings, &pool).await);
        }
        Err(error) => checks.push(Check::fail("market: nodes", error, "Check SOCKS_PROXY.")),
    }
    checks
}

/// Stale heads are only a warning, because Market can still index the final blocks.
async fn quorum(pool: &Pool, context: &Context) -> Check {
    let (subject, remedy) =
        ("market: quorum", "List nodes in BLURT_RPC_NODES that are up and on this chain.");
    match pool.heads_with_blocks().await.map(|heads| (heads.check(context.clock.now()), heads)) {
        Ok((Ok(()), heads)) => {
            Check::pass(subject, format!("Current, at block {}.", heads.head_number()))
        }
        Ok((Err(why), _)) => Check::warn(subject, why, remedy),
        Err(why) => Check::fail(subject, why, remedy),
    }
}
