//! Market's checks in `gangway doctor`.

use gangway_chain::Pool;
use gangway_web::{Check, Context};

use crate::log::cursor::Cursor;
use crate::settings::Settings;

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
