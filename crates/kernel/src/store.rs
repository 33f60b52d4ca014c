//! The `store` command, which works on the databases as a whole, and the upkeep of a mirror.

mod accounts;
mod backup;
pub(crate) mod location;
pub(crate) mod moving;
mod restored;

use std::path::PathBuf;

use gangway_accounts::store::Stores;
use gangway_core::async_trait;
use gangway_core::config::Config;
use gangway_core::db::DatabaseUrl;
use gangway_core::moving::ensure_servable;
use gangway_web::{App, Check, Command, Context, Fatal, Parts};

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
    const ABOUT: &'static str = "Backs up the database, on command";
    type Settings = DatabaseUrl;

    fn configure(&self, config: &mut Config) -> Option<DatabaseUrl> {
        DatabaseUrl::read(config)
    }

    async fn start(&self, _: DatabaseUrl, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }

    async fn check(&self, _: DatabaseUrl, context: Context) -> Vec<Check> {
        let (subject, remedy) = ("move", "See docs/operate/moving.md.");
        let found = async {
            refuse_if_moving(&context).await?;
            let Some(stores) = Stores::of(&context) else { return Ok(None) };
            stores.ensure_open().await?;
            let Stores::Dual(dual) = stores else { return Ok(None) };
            let mut reasons = dual.reading().await?.reasons;
            let parted = dual.check_chains().await.err();
            reasons.extend(parted.map(|why| format!("the mirror cannot follow: {why:#}")));
            anyhow::Ok(Some((reasons, dual.has_switched().await?)))
        };
        vec![match found.await {
            Ok(None) => return Vec::new(),
            Ok(Some((reasons, _))) if !reasons.is_empty() => {
                Check::warn(subject, reasons.join("; "), remedy)
            }
            Ok(Some((_, true))) => Check::pass(subject, "ACCOUNTS_MIRROR_URL leads."),
            Ok(Some((_, false))) => Check::pass(subject, "ACCOUNTS_MIRROR_URL follows."),
            Err(why) => Check::fail(subject, format!("{why:#}"), remedy),
        }]
    }

    fn commands(&self) -> Vec<Command<DatabaseUrl>> {
        vec![Command::new(Self::NAME, run).inspecting(&["backup", "restored"])]
    }
}

async fn run(action: Action, url: DatabaseUrl, context: Context) -> anyhow::Result<()> {
    match action {
        Action::Backup { folder } => backup::run(&url, &context, &folder).await,
        Action::Restored => restored::run(&context).await,
    }
}

/// What is written to a database that cannot be served would be lost.
pub(crate) async fn refuse_if_moving(context: &Context) -> anyhow::Result<()> {
    for (_, db) in context.databases() {
        ensure_servable(&mut db.read().await?).await?;
    }
    Ok(())
}
