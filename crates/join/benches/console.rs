//! How long the console's pages take with 1,000 orders and with 100,000.
//!
//!     cargo bench -p gangway-join --bench console
//!
//! Both shops sell 100 accounts a day, so the larger has the longer history. PostgreSQL is measured
//! too if `GANGWAY_TEST_POSTGRES_URL` is set.

use std::time::{Duration, Instant};

use gangway_core::testing::TestDatabase;
use gangway_core::{Timestamp, sql};
use gangway_devnet::{Genesis, Server, key};
use gangway_graphene::Role::{Active, Posting};
use gangway_join::{Join, MIGRATIONS};
use gangway_kernel::{Kernel, Launch};
use gangway_testkit::{Cluster, Doorman, Operator};
use gangway_web::Role;
use tokio::net::TcpListener;

const SIZES: [u32; 2] = [1_000, 100_000];
const RUNS: usize = 9;
const PAGES: [(&str, &str); 11] = [
    ("Overview", ""),
    ("Orders", "/join/orders"),
    ("Orders, paid", "/join/orders?show=paid"),
    ("Orders, needing a person", "/join/orders?show=stuck"),
    ("Search by name", "/join/orders?q=user1000"),
    ("Search by transaction", "/join/orders?q=0000000000000000000000000000000001000500"),
    ("One order", "/join/orders/000000000000000001000500"),
    ("Held payments", "/join/held"),
    ("Conversion, 7 days", "/join/conversion?days=7"),
    ("Referrers, 7 days", "/join/referrers?days=7"),
    ("Export, once", "/join/orders.csv"),
];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut columns = Vec::new();
    for size in SIZES {
        columns.push((format!("SQLite, {size}"), measure(TestDatabase::sqlite(), size).await?));
    }
    for size in
        SIZES.into_iter().filter(|_| std::env::var_os("GANGWAY_TEST_POSTGRES_URL").is_some())
    {
        let store = TestDatabase::postgres().await;
        columns.push((format!("PostgreSQL, {size}"), measure(store, size).await?));
    }
    let row = |label: &str, cells: Vec<String>| println!("| {label} | {} |", cells.join(" | "));
    row("Median, in ms", columns.iter().map(|(name, _)| name.clone()).collect());
    for (index, (page, _)) in PAGES.iter().enumerate() {
        let millis =
            |(_, times): &(_, Vec<Duration>)| format!("{:.1}", times[index].as_secs_f64() * 1e3);
        row(page, columns.iter().map(millis).collect());
    }
    Ok(())
}

async fn measure(store: TestDatabase, size: u32) -> anyhow::Result<Vec<Duration>> {
    let cluster = Cluster::new(1, Genesis::default());
    fill(&store, size, cluster.clock.now()).await?;

    let node = Server::bind(cluster.nodes[0].clone(), 0).await?;
    let env = Doorman::env(cluster.env())
        .with("BLURT_RPC_NODES", node.url())
        .with("DATABASE_URL", store.url())
        .with("BLURT_PROVISIONING_ACCOUNT", "join")
        .with("ACCOUNT_CREATE_KEY", key("join", Active).to_wif())
        .with("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Posting).to_wif())
        .with("BLURT_MAX_OVERPAYMENT", "50");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let launch = Launch::new(env).clock(cluster.clock.clock()).listener(listener);
    let running = Kernel::new().app(Join::new()).app(Doorman).start(launch).await?;
    let mut staff = Operator::new(running.public_origin(), Role::Staff, "default");
    let mut medians = Vec::new();
    for (_, path) in PAGES {
        let mut times = Vec::new();
        for _ in 0..if path.ends_with(".csv") { 1 } else { RUNS } {
            let began = Instant::now();
            let page = staff.open(&format!("/admin{path}")).await;
            times.push(began.elapsed());
            assert_eq!(page.status, 200, "{path}");
            page.assert_hides(&["could not be read", "Nothing matches", "No orders here"]);
        }
        times.sort();
        medians.push(times[times.len() / 2]);
    }
    running.shutdown().await;
    Ok(medians)
}

/// Every other order is paid and complete, and the payments of 25 are held.
async fn fill(store: &TestDatabase, size: u32, now: Timestamp) -> anyhow::Result<()> {
    let public_key = key("join", Posting).public_key().to_string();
    let statements = [
        sql!(
            "WITH RECURSIVE count (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM count WHERE n < $1)
             INSERT INTO join_orders (reference, username, owner_key, active_key, posting_key,
                 memo_key, referrer, campaign, created_at, expires_at, readable_until, token_hash,
                 paid, decided_at)
             SELECT '00000000000000000' || (1000000 + n), 'user' || (1000000 + n), $2, $2, $2, $2,
                 'ref' || (n % 40), 'spring', $3 - CAST(n AS BIGINT) * 864000, 0, 0,
                 CAST('' || n AS BYTEA), CASE WHEN n % 2 = 0 THEN 300000 END,
                 CASE WHEN n % 2 = 0 THEN 0 END
             FROM count",
            size,
            public_key,
            now,
        ),
        sql!(
            "INSERT INTO join_obligations SELECT reference, 'BLURT', 'join', NULL, 300000, 'BLURT',
                 100000, 200000, 300000, created_at, 0, 0, 0, 0 FROM join_orders"
        ),
        sql!(
            "INSERT INTO join_payments SELECT reference, 'BLURT', reference, 'alice', 'join', paid,
                 'BLURT', $1, 1, '0000000000000000' || reference, 'completing',
                 CASE WHEN username <= 'user1000050' THEN 'held' ELSE 'consumed' END, 1, 0,
                 created_at
             FROM join_orders WHERE paid IS NOT NULL",
            b"memo",
        ),
        sql!(
            "INSERT INTO join_chain_transactions (subject, purpose, attempts, waiting_for_funds, ending)
             SELECT reference, column1, 1, 0, 'confirmed'
             FROM join_orders, (VALUES ('provision'), ('referral')) AS purposes WHERE paid IS NOT NULL"
        ),
    ];
    let db = store.open(&[MIGRATIONS]).await;
    let mut tx = db.write().await?;
    for statement in statements {
        tx.execute(statement).await?;
    }
    // As autovacuum would have by now. SQLite gets no such help, here or in service.
    if store.url().starts_with("postgres") {
        tx.execute(sql!(
            "ANALYZE join_orders, join_obligations, join_payments, join_chain_transactions"
        ))
        .await?;
    }
    tx.commit().await?;
    db.close().await;
    Ok(())
}
