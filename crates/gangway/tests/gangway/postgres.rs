//! The ways to reach PostgreSQL: through PgBouncer, over TLS, and in another encoding.

use gangway_core::db::{Access, Database, Heard, Topic};
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use gangway_test_postgres::{PgBouncer, Postgres};
use sqlx::{Connection, Executor, PgConnection};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;

use crate::support::{
    Certificate, Crowd, DEADLINE, Port, Process, Site, eventually, gangway, outcome,
};

/// A server of the test's own.
fn postgres(port: &Port) -> Postgres {
    let programs = gangway_test_postgres::programs();
    let programs = programs.expect("install PostgreSQL, or pass `--skip postgres`");
    Postgres::start(programs, port.address().port()).unwrap()
}

fn pgbouncer(postgres: &Postgres, port: &Port) -> PgBouncer {
    let program = PgBouncer::program().expect("install PgBouncer, or pass `--skip pgbouncer`");
    PgBouncer::start(&program, postgres, port.address().port()).unwrap()
}

/// `doctor` wraps its lines.
fn says(printed: &str, words: &str) -> bool {
    Vec::from_iter(printed.split_whitespace()).join(" ").contains(words)
}

async fn open(url: &str) -> Database {
    Database::open(&url.parse().unwrap(), Access::Guest, &[]).await.unwrap()
}

#[tokio::test]
async fn pgbouncer_as_shipped_carries_sales_locks_and_news() {
    let ports = [Port::reserve(), Port::reserve()];
    let postgres = postgres(&ports[0]);
    let pgbouncer = pgbouncer(&postgres, &ports[1]);
    let (site, url) = (Site::brisk(TestDatabase::sqlite()).await, pgbouncer.url());
    let command = |line: &str| {
        let mut command = site.with_market(line);
        command.env("DATABASE_URL", &url);
        command
    };
    outcome(&mut command("doctor")).await.unwrap();
    site.keep_head_fresh();
    let mut serve = Process::listening(&mut command("serve")).await;
    let crowd = Crowd::gather(&site.devnet, vec![site.origin()]);
    crowd.pays_more().await;
    crowd.finds_nothing_lost_or_doubled(&site, command).await;

    // PgBouncer keeps the server's session when a client leaves, and the lock must not stay on it.
    let db = open(&url).await;
    assert!(db.exclusive().await.unwrap().is_none());
    serve.kill().await;
    drop(eventually("the lock come free", async || db.exclusive().await.unwrap()).await);

    hears_a_peer(&db, &open(&url).await).await;
}

async fn hears_a_peer(db: &Database, peer: &Database) {
    const TOPIC: Topic<u8> = Topic::new("shop");
    let (sender, mut heard) = unbounded_channel();
    db.subscribe(&TOPIC, move |it| _ = sender.send(it));
    let story = async {
        assert_eq!(heard.recv().await, Some(Heard::Gap));
        let mut tx = peer.write().await.unwrap();
        tx.announce(&TOPIC, &7).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(heard.recv().await, Some(Heard::Payload(7)));
    };
    tokio::select! {
        never = db.listen() => match never {},
        told = timeout(DEADLINE, story) => told.unwrap(),
    }
}

#[tokio::test]
async fn verify_full_trusts_the_systems_roots_and_the_named_file_and_nothing_else() {
    let (certificate, other) =
        tokio::join!(Certificate::for_localhost(), Certificate::for_localhost());
    let (port, site) = (Port::reserve(), Site::new(TestDatabase::sqlite()).await);
    let mut postgres = postgres(&port);
    postgres.offer_tls(&certificate.file, &certificate.key).unwrap();

    let named_file = format!("sslmode=verify-full&sslrootcert={}", certificate.file.display());
    let untrusted = Some("invalid peer certificate");
    for (host, query, root, complaint) in [
        ("localhost", "sslmode=verify-full", &certificate, None),
        ("localhost", "sslrootcert=system", &certificate, None),
        ("localhost", &named_file, &other, None),
        ("localhost", "sslmode=verify-full", &other, untrusted),
        ("localhost", "sslrootcert=system", &other, untrusted),
        ("127.0.0.1", "sslmode=verify-full", &certificate, Some("not valid for name")),
    ] {
        let url = format!("{}?{query}", postgres.url().replace("127.0.0.1", host));
        let mut doctor = site.subcommand("doctor");
        site.keep_head_fresh();
        match (
            outcome(doctor.env("DATABASE_URL", &url).envs(root.as_system_root())).await,
            complaint,
        ) {
            (Ok(_), None) => {}
            (Err(said), Some(complaint)) if says(&said, complaint) => {}
            (said, _) => panic!("{url}: {said:?}"),
        }
    }
}

#[tokio::test]
async fn a_database_that_is_not_utf8_is_refused_untouched_by_every_command() {
    let (port, site) = (Port::reserve(), Site::new(TestDatabase::sqlite()).await);
    let postgres = postgres(&port);
    let mut admin = PgConnection::connect(&postgres.url()).await.unwrap();
    site.store.open(&[]).await.close().await;

    for encoding in ["LATIN1", "SQL_ASCII"] {
        let create =
            format!(r#"CREATE DATABASE "{encoding}" ENCODING {encoding} TEMPLATE template0"#);
        admin.execute(sqlx::AssertSqlSafe(create)).await.unwrap();
        let url = format!("postgres://postgres@{}/{encoding}", port.address());
        let mut commands = ["serve", "doctor", "orders reconcile", "ledger verify", "outbox list"]
            .map(|line| site.with_market(line));
        commands.iter_mut().for_each(|command| _ = command.env("DATABASE_URL", &url));
        let copy = gangway(&["store", "copy", "--from", site.store.url(), "--to", &url]);

        for mut command in commands.into_iter().chain([copy]) {
            let said = timeout(DEADLINE, outcome(&mut command)).await.unwrap().unwrap_err();
            let parts = [&format!("has the encoding {encoding}"), "createdb --encoding=UTF8"];
            assert!(parts.iter().all(|part| says(&said, part)), "{said}");
        }
        let mut db = PgConnection::connect(&url).await.unwrap();
        let tables = db.fetch_all("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").await;
        assert!(tables.unwrap().is_empty());
    }
}

#[tokio::test]
async fn text_stays_utf8_whatever_client_encoding_is_set() {
    let store = TestDatabase::postgres().await;
    let db = open(&format!("{}&options[client_encoding]=LATIN1", store.url())).await;
    let echo = sql!("SELECT $1, char_length($1)", "é🚢");
    let echoed: (String, u8) = db.read().await.unwrap().one(echo).await.unwrap();
    assert_eq!(echoed, ("é🚢".to_owned(), 2));
}
