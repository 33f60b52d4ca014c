//! Real databases for tests, one per test, a real mail server, and a log that a test can read.
//!
//! ```
//! use gangway_core::testing::TestDatabase;
//!
//! gangway_core::test_on_both_databases! {
//!     async fn an_order_survives_a_crash(store: TestDatabase) {
//!         let db = store.open(&[/* the app's migrations */]).await;
//!         // … write …
//!         db.close().await;
//!         let db = store.open(&[]).await;
//!         // … read …
//!     }
//! }
//! ```

mod smtp;

use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;
use tracing::subscriber::DefaultGuard;
use url::Url;

use crate::config::{Config, Env};
use crate::db::{Access, Database, DatabaseUrl, Migrations};
use crate::log::Logging;
use crate::{Clock, Random};

pub use smtp::{ReceivedMail, SmtpFault, SmtpOptions, SmtpServer};

const SERVER_KEY: &str = "GANGWAY_TEST_POSTGRES_URL";

/// Turns each `async fn name(store: TestDatabase)` into the tests `name::sqlite` and
/// `name::postgres`. The calling crate needs `tokio`.
#[macro_export]
macro_rules! test_on_both_databases {
    ($($(#[$attribute:meta])* async fn $name:ident($store:ident: $type:ty) $body:block)+) => {$(
        $(#[$attribute])*
        async fn $name($store: $type) $body

        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name($crate::testing::TestDatabase::sqlite()).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name($crate::testing::TestDatabase::postgres().await).await;
            }
        }
    )+};
}

/// An empty database, removed when this is dropped. Its methods panic on failure.
#[derive(Debug)]
pub struct TestDatabase {
    url: String,
    home: Home,
}

#[derive(Debug)]
enum Home {
    Folder { _removed_on_drop: TempDir },
    Schema { server: String, name: String },
}

impl TestDatabase {
    /// A file in a temporary folder.
    pub fn sqlite() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let url = format!("sqlite://{}", folder.path().join("test.db").display());
        Self { url, home: Home::Folder { _removed_on_drop: folder } }
    }

    /// A schema of its own on the server that `GANGWAY_TEST_POSTGRES_URL` names.
    pub async fn postgres() -> Self {
        let Ok(server) = std::env::var(SERVER_KEY) else {
            panic!("set {SERVER_KEY} to a PostgreSQL server, or pass `--skip postgres`");
        };
        let name = format!("test_{}", const_hex::encode(Random::system().bytes::<8>()));
        if let Err(error) = run(&server, format!("CREATE SCHEMA {name}")).await {
            panic!("cannot use the server in {SERVER_KEY}: {error}");
        }
        let mut url = Url::parse(&server).expect("a URL that has just connected");
        url.query_pairs_mut()
            .append_pair("options[search_path]", &name)
            .append_pair("application_name", &name);
        Self { url: url.into(), home: Home::Schema { server, name } }
    }

    /// The value for `DATABASE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Opens and migrates it as `serve` would, except that SQLite never waits for the disk.
    ///
    /// To simulate a crash, [`close`](Database::close) it without releasing leases, and open it
    /// again. On PostgreSQL the old leases then last for their term: see [`Self::age_leases`].
    pub async fn open(&self, apps: &[Migrations]) -> Database {
        self.open_as(Access::Owner, apps).await
    }

    /// Lets `time` pass for the leases. Call it whenever a test advances its clock: PostgreSQL
    /// judges leases by a clock of its own, which a test cannot move. On SQLite it does nothing.
    pub async fn age_leases(&self, time: std::time::Duration) {
        let Home::Schema { server, name } = &self.home else { return };
        let millis = time.as_millis();
        let update = format!("UPDATE {name}.core_leases SET expires_at = expires_at - {millis}");
        run(server, update).await.expect("the leases can be updated");
    }

    /// As [`open`](Self::open), with another [`Access`].
    pub async fn open_as(&self, access: Access, apps: &[Migrations]) -> Database {
        let mut url: DatabaseUrl = self.url.parse().expect("a valid URL");
        url.durable = false;
        Database::open(&url, access, apps).await.unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let Home::Schema { server, name } = &self.home else { return };
        // The test's runtime is blocked in this call, so its connections cannot let go of their
        // locks, and it cannot run the clean-up.
        let clean_up = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE application_name = '{name}'; DROP SCHEMA {name} CASCADE"
        );
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                runtime.block_on(run(server, clean_up))
            });
        });
    }
}

async fn run(server: &str, statements: String) -> Result<(), sqlx::Error> {
    let mut connection = PgConnection::connect(server).await?;
    connection.execute(AssertSqlSafe(statements)).await?;
    connection.close().await
}

/// The lines logged on this thread for as long as this lives. A `#[tokio::test]` runs all its tasks
/// on one thread.
#[derive(Debug)]
pub struct CapturedLog {
    lines: Arc<Mutex<Vec<String>>>,
    _guard: DefaultGuard,
}

impl CapturedLog {
    /// Starts capturing, with `LOG_LEVEL` and `LOG_FORMAT` from `env`.
    pub fn start(env: Env, clock: Clock) -> Self {
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let sink = lines.clone();
        let logging = Logging::read(&mut Config::new(env), clock);
        let subscriber = logging.subscriber(move |_, line| sink.lock().push(line.to_owned()));
        // While there is just one subscriber, `tracing` lets the first thread to reach a log call
        // decide for all whether it is on. Another test's thread would turn it off.
        let _ = tracing::subscriber::set_global_default(logging.subscriber(|_, _| {}));
        Self { lines, _guard: tracing::subscriber::set_default(subscriber) }
    }

    /// The lines so far.
    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().clone()
    }
}

const HOST_KEY: &str = "GANGWAY_TEST_FIRESTORE_HOST";

/// An empty project of its own, in the emulator that `GANGWAY_TEST_FIRESTORE_HOST` names.
///
/// A test that uses it has `firestore` in its path.
#[derive(Debug)]
pub struct TestFirestore {
    url: String,
    host: String,
}

impl TestFirestore {
    /// Panics if no emulator is named.
    #[expect(clippy::new_without_default, reason = "it depends on the environment")]
    pub fn new() -> Self {
        let Ok(host) = std::env::var(HOST_KEY) else {
            panic!("set {HOST_KEY} to a Firestore emulator, or pass `--skip firestore`");
        };
        let project = const_hex::encode(Random::system().bytes::<8>());
        Self { url: format!("firestore://demo-{project}"), host }
    }

    /// The value for `ACCOUNTS_STORE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The value for `FIRESTORE_EMULATOR_HOST`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// `env`, with both of those.
    pub fn env(&self, env: Env) -> Env {
        env.with("ACCOUNTS_STORE_URL", &self.url).with("FIRESTORE_EMULATOR_HOST", &self.host)
    }
}
