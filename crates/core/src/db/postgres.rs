//! Opening PostgreSQL. A stalled transaction is cut off sooner than a lease expires, so a paused
//! instance cannot keep its successor from writing.

use std::io;

use futures_util::TryFutureExt;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection};
use url::Url;

use super::driver::{Target, within};
use super::pool::Pool;
use super::{ACQUIRE_TIMEOUT, Access, Database, DbError, MAX_READERS, OpenError, Peers, WriteTx};
use crate::config::Secret;
use crate::sql;
use crate::urls::is_local_host;

pub(super) const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// Each statement after the lock on the ledger's tip must see what the last writer committed.
pub(super) const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// The advisory lock that every `serve` shares, and that a copy takes for itself.
pub(super) const SERVING: &str = "hashtext('gangway.serving'), hashtext(current_schema())";

/// How many tenants of one process can write at once.
const MAX_WRITERS: u32 = 4;
/// JIT compiling takes half a second for each run of a query that PostgreSQL expects to be costly,
/// which is longer than any of ours takes without it.
const READER_SETUP: &str = "SET idle_in_transaction_session_timeout = '60s'; SET jit = off";
/// A client that stops reading a long reply is not idle. Only `tcp_user_timeout` ends that wait.
const WRITER_SETUP: &str = "SET idle_in_transaction_session_timeout = '5s';
                            SET tcp_user_timeout = '5s'; SET lock_timeout = '10s'; SET jit = off";

pub(super) async fn connect(url: &Secret, access: Access) -> Result<Database, OpenError> {
    let options = options(url)?;
    // A pool retries a refused connection and then reports only a timeout. This names the cause.
    let found = name_and_encoding(&options).map_err(with_advice_on_tls);
    let (name, encoding) = within(ACQUIRE_TIMEOUT, found).await?;
    if encoding != "UTF8" {
        return Err(OpenError::Encoding { name, encoding });
    }
    let pool = |size, setup| Pool::new(Target::Postgres(options.clone().into()), size, setup);
    let (readers, writer) = (pool(MAX_READERS, READER_SETUP), pool(MAX_WRITERS, WRITER_SETUP));
    Ok(Database { peers: Some(Peers::new(options)), ..Database::new(readers, writer, access) })
}

/// sqlx asks for the client encoding UTF8 when it connects, and that overrides any other setting.
fn options(url: &Secret) -> sqlx::Result<PgConnectOptions> {
    let url = Url::parse(url.expose()).map_err(|why| sqlx::Error::Configuration(why.into()))?;
    let options = PgConnectOptions::from_url(&url)?
        // PgBouncer refuses this start-up parameter, and it does not affect binary results.
        .extra_float_digits(None)
        // A copy is expected to be slow, and sqlx's warning about it would quote the whole
        // statement.
        .disable_statement_logging();
    // This is how libpq asks for `verify-full` with the system's roots. sqlx would open a file.
    if url.query_pairs().any(|(key, value)| key == "sslrootcert" && value == "system") {
        return Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(Vec::new()));
    }
    // The driver's default checks no certificate, and falls back to no encryption at all.
    let has_mode = url.query_pairs().any(|(key, _)| key.replace('-', "") == "sslmode")
        || !matches!(options.get_ssl_mode(), PgSslMode::Prefer);
    let host = options.get_host();
    let is_here = options.get_socket().is_some() || host.starts_with('/') || is_local_host(host);
    Ok(if has_mode || is_here { options } else { options.ssl_mode(PgSslMode::VerifyFull) })
}

fn with_advice_on_tls(error: sqlx::Error) -> DbError {
    match &error {
        sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => {}
        sqlx::Error::Tls(_) => {}
        _ => return error.into(),
    }
    DbError::Engine(format!(
        "{error}. Name the server's authority with ?sslrootcert=FILE, or on a network that you \
         trust, use ?sslmode=prefer"
    ))
}

async fn name_and_encoding(options: &PgConnectOptions) -> sqlx::Result<(String, String)> {
    let mut connection = options.connect().await?;
    let query = "SELECT current_database()::text, current_setting('server_encoding')";
    let found = sqlx::query_as(query).fetch_one(&mut connection).await?;
    connection.close().await?;
    Ok(found)
}

/// Waits for the tenant's writers in other processes, by locking the row of its ledger tip. A
/// tenant's first write creates that row.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_on_another_machine_must_prove_its_name_unless_the_url_says_otherwise() {
        for (url, is_verified) in [
            ("postgres://me@db.example/shop", true),
            ("postgres://me@localhost/shop?host=db.example", true),
            ("postgres://me@db.example/shop?sslmode=prefer", false),
            ("postgres://me@[::1]/shop", false),
            ("postgres://me@localhost/shop?host=/run/postgresql", false),
        ] {
            let mode = options(&Secret::new(url)).unwrap().get_ssl_mode();
            assert_eq!(matches!(mode, PgSslMode::VerifyFull), is_verified, "{url}");
        }
    }
}
