//! Opening PostgreSQL. A stalled transaction is cut off sooner than a lease expires, so a paused
//! instance cannot keep its successor from writing.

use std::io;
use std::sync::Arc;

use sqlx::any::AnyConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::{ACQUIRE_TIMEOUT, Access, Database, DbError, MAX_READERS, OpenError};
use super::{Peers, Turns, WriteTx, pool};
use crate::config::Secret;
use crate::{Tenant, sql};

pub(super) const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// Each statement after the lock on the ledger's tip must see what the last writer committed.
pub(super) const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// The advisory lock that every `serve` shares, and that a copy takes for itself.
pub(super) const SERVING: &str = "hashtext('gangway.serving'), hashtext(current_schema())";

/// So many tenants of one process can write at once.
const MAX_WRITERS: u32 = 4;
const READER_SETUP: &str = "SET idle_in_transaction_session_timeout = '60s'";
/// A client that stops reading a long reply is not idle. Only `tcp_user_timeout` ends that wait.
const WRITER_SETUP: &str = "SET idle_in_transaction_session_timeout = '5s';
                            SET tcp_user_timeout = '5s'; SET lock_timeout = '10s'";

pub(super) async fn connect(url: &Secret, access: Access) -> Result<Database, OpenError> {
    let options: AnyConnectOptions = url.expose().parse()?;
    // A pool retries a refused connection and then reports only a timeout. This names the cause.
    let first = tokio::time::timeout(ACQUIRE_TIMEOUT, options.connect()).await;
    first.map_err(|elapsed| sqlx::Error::Io(io::Error::from(elapsed)))??.close().await?;
    Ok(Database {
        readers: pool(&options, MAX_READERS, READER_SETUP),
        writer: pool(&options, MAX_WRITERS, WRITER_SETUP),
        tenant: Tenant::default(),
        archive: None,
        turns: Turns::default(),
        intercept: Default::default(),
        is_postgres: true,
        access,
        peers: Some(Peers::new(url)),
        owner_lock: Arc::default(),
    })
}

/// Waits for the tenant's writers in other processes. A tenant's first write makes its tip.
pub(super) async fn lock_tip(tx: &mut WriteTx) -> Result<(), DbError> {
    let tenant = tx.tenant().clone();
    let lock = || sql!("SELECT seq FROM core_ledger_tips WHERE tenant = $1 FOR UPDATE", tenant);
    if tx.optional::<i64>(lock()).await?.is_none() {
        tx.execute(sql!(
            "INSERT INTO core_ledger_tips (tenant, seq) VALUES ($1, 0) ON CONFLICT DO NOTHING",
            tenant
        ))
        .await?;
        tx.one::<i64>(lock()).await?;
    }
    Ok(())
}

/// Waits for any instance that is migrating this schema, then checks that it is ours or empty.
pub(super) async fn claim(tx: &mut WriteTx, access: Access) -> Result<(), OpenError> {
    tx.script(
        "SET LOCAL lock_timeout = 0;
         SELECT 1 FROM pg_advisory_xact_lock(hashtext('gangway.' || current_schema()))",
    )
    .await?;
    let tables: Vec<String> = tx
        .all(sql!("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"))
        .await?;
    match tables.first() {
        Some(table) if !tables.iter().any(|table| table == "core_migrations") => {
            Err(OpenError::Foreign(format!("the PostgreSQL schema with the table `{table}`")))
        }
        None if access == Access::Inspector => {
            let name: String = tx.one(sql!("SELECT current_database()::text")).await?;
            Err(OpenError::Missing(format!("the schema in the PostgreSQL database `{name}`")))
        }
        _ => Ok(()),
    }
}
