//! A binary whose app keeps uploaded files, for the tests of commands that must cover them.

use std::path::PathBuf;
use std::process::ExitCode;

use gangway_kernel::Kernel;
use gangway_kernel::core::async_trait;
use gangway_kernel::core::config::{Config, Key};
use gangway_kernel::core::db::Migrations;
use gangway_kernel::files::{self, Accept, Audience, FileId, Files, Settings};
use gangway_kernel::web::axum::body::to_bytes;
use gangway_kernel::web::{App, Command, Context, Fatal, Parts};

const MIGRATIONS: Migrations =
    Migrations::new("keeper", &["CREATE TABLE keeper_weights (kilos DOUBLE PRECISION)"]);

fn main() -> ExitCode {
    Kernel::new().name("keeper").app(Keeper).run()
}

struct Keeper;

/// Keep or show a file
#[derive(clap::Parser)]
enum Action {
    Keep { path: PathBuf },
    Show { id: FileId },
}

#[async_trait]
impl App for Keeper {
    const NAME: &'static str = "keeper";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        files::KEYS.to_vec()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Some(Settings::read(config))
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![files::MIGRATIONS, MIGRATIONS]
    }

    async fn start(&self, _: Settings, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![Command::new("file", run)]
    }
}

async fn run(action: Action, settings: Settings, context: Context) -> anyhow::Result<()> {
    let files = Files::new(settings, &context);
    match action {
        Action::Keep { path } => {
            let received = files.receive("a.txt", std::fs::read(path)?, Accept::Any).await?;
            let mut tx = context.db.write().await?;
            print!("{}", received.keep(&mut tx, Audience::Private, None).await?);
            tx.commit().await?;
        }
        Action::Show { id } => {
            let bytes = to_bytes(files.download(id).await?.into_body(), usize::MAX).await?;
            print!("{}", str::from_utf8(&bytes)?);
        }
    }
    Ok(())
}
