//! Hands Market to the kernel.

use std::sync::Arc;

use gangway_chain::{BLURT_KEYS, HttpTransport, Pool};
use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::Migrations;
use gangway_core::outbound::OutboundError;
use gangway_core::worker::Job;
use gangway_web::{App, Check, Command, Context, Fatal, Parts};

use crate::cursor::Cursor;
use crate::watch::{CursorWatch, HeadWatch};
use crate::{Feed, Indexer, MIGRATIONS, Settings, commands, settings, site};

/// The marketplace indexer.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Market;

impl Market {
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl App for Market {
    const NAME: &'static str = "market";
    const ABOUT: &'static str = "Indexes and serves the Morphit marketplace";
    const OWN_SQLITE_FILE: bool = true;
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        [&settings::KEYS[..], &site::KEYS, BLURT_KEYS].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Settings::read(config)
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let feed = Feed::default();
        feed.publish(&stored_cursor(&settings, &context).await.map_err(Fatal::startup)?);
        let pool = Arc::new(open_pool(&settings, &context).map_err(Fatal::startup)?);

        let parts = site::mount(&settings, &context, pool.clone(), feed.clone()).await?;
        let head_watch = HeadWatch::new(settings.clone(), pool.clone(), feed.clone());
        let indexer = Indexer::new(settings, pool.clone(), feed.clone(), &context);
        let lease = context.lease(Indexer::LEASE);
        Ok(parts
            .job(Job::leased_if(Indexer::LEASE, lease, indexer, move || pool.has_quorum()))
            .job(Job::local("market.head", head_watch))
            .job(Job::local("market.cursor", CursorWatch { db: context.db.clone(), feed })))
    }

    async fn check(&self, settings: Settings, context: Context) -> Vec<Check> {
        let subject = "Market's log";
        let log = match stored_cursor(&settings, &context).await {
            Ok(cursor) if cursor.position.is_none() => Check::pass(subject, "is empty"),
            Ok(cursor) => {
                Check::pass(subject, format_args!("has reached block {}", cursor.block()))
            }
            Err(error) => {
                Check::fail(subject, error, "Restore that setting, or use a new database.")
            }
        };
        let mut checks = vec![log];
        match open_pool(&settings, &context) {
            Ok(pool) => {
                checks.extend(pool.checks("market:", settings.http.proxy.is_some()).await);
                checks.push(quorum(&pool, &context).await);
            }
            Err(error) => checks.push(Check::fail("market: nodes", error, "Check SOCKS_PROXY.")),
        }
        checks
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![
            Command::new(Self::NAME, commands::run)
                .inspecting(&["rebuild", "export", "ops", "digest"]),
        ]
    }
}

fn open_pool(settings: &Settings, context: &Context) -> Result<Pool, OutboundError> {
    let clock = &context.clock;
    let transport = HttpTransport::new(settings.http.clone(), &context.outbound, clock.clone())?;
    Ok(Pool::new(settings.pool.clone(), Arc::new(transport), clock.clone()))
}

/// Market indexes whatever is final, so heads that are stale stop nothing.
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

async fn stored_cursor(settings: &Settings, context: &Context) -> anyhow::Result<Cursor> {
    let cursor = Cursor::load(&mut context.db.read().await?).await?;
    cursor.check_origin(settings).map(|()| cursor)
}
