//! The `store` command, which works on the databases as a whole.

mod backup;
pub(crate) mod location;

use std::path::PathBuf;

use gangway_core::config::Config;
use gangway_core::db::DatabaseUrl;
use gangway_core::{async_trait, restore};
use gangway_web::{App, Command, Context, Fatal, Parts};

pub(crate) struct Store;

/// Back up the database, or mark it as restored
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

    fn commands(&self) -> Vec<Command<DatabaseUrl>> {
        vec![Command::new(Self::NAME, run).inspecting(&["backup", "restored"])]
    }
}

async fn run(action: Action, url: DatabaseUrl, context: Context) -> anyhow::Result<()> {
    match action {
        Action::Backup { folder } => backup::run(&url, &context, &folder).await,
        Action::Restored => {
            for (_, db) in context.databases().iter() {
                restore::mark(db).await?;
            }
            println!("Marked as a restored backup.");
            Ok(())
        }
    }
}
