//! The built-in app for the `store` command, and `doctor`'s check on a move.

use std::path::PathBuf;

use anyhow::bail;
use gangway_accounts::store::Stores;
use gangway_core::config::Config;
use gangway_core::db::DatabaseUrl;
use gangway_core::moving::{Mark, Stage, ensure_servable, mark_of, replace_mark};
use gangway_core::{async_trait, restore};
use gangway_web::{App, Check, Command, Context, Fatal, Parts};

use super::backup;

const MOVE: &str = "move";
const SEE_MANUAL: &str = "See docs/operate/moving.md.";

pub(crate) struct Store;

/// Back up the database, mark it as restored, or move it to another store
#[derive(clap::Parser)]
enum Action {
    /// Copy the SQLite files into a new folder while the service runs, and verify the copies
    Backup {
        /// The folder to make
        folder: PathBuf,
    },
    /// Mark a database that was restored by other means, before `serve` starts on it
    Restored,
}

#[async_trait]
impl App for Store {
    const NAME: &'static str = "store";
    const ABOUT: &'static str = "Backs up and moves the database, on command";
    type Settings = DatabaseUrl;

    fn configure(&self, config: &mut Config) -> Option<DatabaseUrl> {
        DatabaseUrl::read(config)
    }

    async fn start(&self, _: DatabaseUrl, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }

    async fn check(&self, _: DatabaseUrl, context: Context) -> Vec<Check> {
        let failed = |why| Some(Check::fail(MOVE, format!("{why:#}"), SEE_MANUAL));
        check_move(&context).await.unwrap_or_else(failed).into_iter().collect()
    }

    fn commands(&self) -> Vec<Command<DatabaseUrl>> {
        vec![Command::new(Self::NAME, run).inspecting(&["backup", "restored"])]
    }
}

/// `None` if no move is under way.
async fn check_move(context: &Context) -> anyhow::Result<Option<Check>> {
    refuse_if_moving(context).await?;
    let Some((stores, open)) = Stores::of(context).zip(context.document_stores()) else {
        return Ok(None);
    };
    let Stores::Dual(dual) = stores else { return stores.ensure_open().await.map(|()| None) };
    let mut reasons = dual.reading().await?.reasons;
    let diverged = dual.check_chains().await.err();
    reasons.extend(diverged.map(|why| format!("the mirror cannot follow: {why:#}")));
    let role = if dual.has_switched().await? { "leads" } else { "follows" };
    Ok(Some(match reasons.is_empty() {
        true => Check::pass(MOVE, format!("{} {role}.", open.keys.mirror_url.name)),
        false => Check::warn(MOVE, reasons.join("; "), SEE_MANUAL),
    }))
}

async fn run(action: Action, url: DatabaseUrl, context: Context) -> anyhow::Result<()> {
    match action {
        Action::Backup { folder } => backup::run(&url, &context, &folder).await,
        Action::Restored => mark_restored(&context).await,
    }
}

/// Fails if a move has closed a database, or has not finished it. Writes to it would be lost.
pub(crate) async fn refuse_if_moving(context: &Context) -> anyhow::Result<()> {
    for (_, db) in context.databases() {
        ensure_servable(&mut db.read().await?).await?;
    }
    Ok(())
}

/// `store restored`. It also reopens a store that a move has closed, for when the other store is
/// lost.
async fn mark_restored(context: &Context) -> anyhow::Result<()> {
    let mut was_closed = false;
    for (_, db) in context.databases() {
        let mark = mark_of(db).await?;
        was_closed |= mark.refusal().is_some();
        if let Some(why) = mark.refusal().filter(|_| mark.stage == Stage::Unfinished) {
            bail!("this database {why}");
        }
        restore::mark(db).await?;
        if mark.stage != Stage::Free && !replace_mark(db, &mark, &Mark::default()).await? {
            bail!("a `store copy` is using this database");
        }
    }
    match Stores::of(context) {
        Some(Stores::Single(single)) => was_closed |= single.reopen().await?,
        Some(Stores::Dual(dual)) => dual.ensure_configured_is_open().await?,
        None => {}
    }
    println!("Marked as a restored backup.");
    if was_closed {
        println!(
            "A move had closed this store, and it is open again. It lacks what the other store has \
             taken since. Never serve both."
        );
    }
    Ok(())
}
