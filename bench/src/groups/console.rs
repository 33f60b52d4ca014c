//! The cost of a console page as the number of orders grows. Each site sells 100 accounts a day, so
//! the larger one has a longer history.

use std::time::Duration;

use anyhow::{Result, ensure};
use gangway_devnet::key;
use gangway_graphene::Role;
use gangway_kernel::core::sql;

use crate::harness::join_devnet::JoinDevnet;
use crate::harness::now;
use crate::harness::store::Store;
use crate::report::{self, grouped};

const ORDERS: u32 = 10_000;
const RUNS: usize = 9;
const FAILURES: [&str; 3] = ["could not be read", "Nothing matches", "No orders here"];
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

pub(crate) async fn measure(scales: &[u32]) -> Result<()> {
    let mut runs = Vec::new();
    for store in Store::BOTH {
        for orders in scales.iter().map(|scale| scale * ORDERS) {
            let store = store()?;
            runs.push((
                format!("{}, {}", store.engine(), grouped(orders)),
                time_all(&store, orders).await?,
            ));
        }
    }
    report::times("The console's pages", &PAGES.map(|(label, _)| label), &runs);
    Ok(())
}

async fn time_all(store: &Store, orders: u32) -> Result<Vec<Duration>> {
    let network = JoinDevnet::new().await?;
    let setup = network.setup("join,accounts", store)?;
    let service = setup.serve().await?;
    fill(store, orders).await?;
    let (cookies, mut times) = (setup.sign_in(&service, "staff").await?.cookies(), Vec::new());
    for (_, path) in PAGES {
        let runs = if path.ends_with(".csv") { 1 } else { RUNS };
        let (time, page) = service.time(&format!("/admin{path}"), &cookies, runs).await?;
        let is_shown =
            !FAILURES.iter().any(|it| page.contains(it)) && !page.contains("<title>Sign in");
        ensure!(is_shown, "/admin{path} shows nothing");
        times.push(time);
    }
    Ok(times)
}

/// Every other order is paid and complete, and the payments of 25 are held.
async fn fill(store: &Store, size: u32) -> Result<()> {
    let (public_key, now) =
        (key("join", Role::Posting).public_key().to_string(), now().timestamp());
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
                 100000, 200000, 300000, created_at, 0, 0, 0, 0, 0, 0 FROM join_orders"
        ),
        sql!(
            "INSERT INTO join_payments SELECT reference, 'BLURT', reference, 'alice', 'join', paid,
                 'BLURT', $1, 1, '0000000000000000' || reference, 'completing',
                 CASE WHEN username <= 'user1000050' THEN 'held' ELSE 'consumed' END, 1, 0,
                 created_at, 0, 0
             FROM join_orders WHERE paid IS NOT NULL",
            b"memo",
        ),
        sql!(
            "INSERT INTO join_chain_transactions (subject, purpose, attempts, waiting_for_funds, ending)
             SELECT reference, column1, 1, 0, 'confirmed'
             FROM join_orders, (VALUES ('provision'), ('referral')) AS purposes WHERE paid IS NOT NULL"
        ),
    ];
    let db = store.open(None).await?;
    let mut tx = db.write().await?;
    for statement in statements {
        tx.execute(statement).await?;
    }
    // Autovacuum would have done this by now. SQLite has no equivalent, here or in production.
    if !db.is_sqlite() {
        tx.execute(sql!(
            "ANALYZE join_orders, join_obligations, join_payments, join_chain_transactions"
        ))
        .await?;
    }
    tx.commit().await?;
    db.close().await;
    Ok(())
}
