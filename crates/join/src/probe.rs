//! Join's health and metrics. They come from the database and from what the nodes last said, and
//! never from a request to one: being watched must not wake an idle service.

use gangway_web::{Gauge, Reading};

use crate::context::Context;
use crate::{Desk, Rail, store};

/// A final block is about a minute old; a cursor that is five minutes old is stuck or far behind.
const MAX_LAG_SECONDS: f64 = 300.0;
const UNITS_PER_BLURT: f64 = 1_000.0;

pub(crate) async fn read(desk: Desk) -> anyhow::Result<Reading> {
    let Context { db, pool, clock, settings, .. } = &**desk.context();
    let (now, mut tx) = (clock.now(), db.read().await?);
    let open = store::orders::count_open(&mut tx, now).await?;
    let unfinished = store::outbox::count_unfinished(&mut tx).await?;
    let is_scanning = store::scans::is_wanted(&mut tx, Rail::Blurt).await?;
    let scan = store::scans::get(&mut tx, Rail::Blurt).await?.filter(|_| is_scanning);
    let funds = desk.last_funds(&mut tx).await?;

    let lag = scan.map_or(0.0, |it| now.duration_since(it.cursor.time.timestamp()).as_secs_f64());
    let lag_blocks =
        scan.map_or(0, |it| pool.last_head().max(it.tip_block).saturating_sub(it.cursor.number()));
    let nodes = pool.nodes();
    let healthy = nodes.iter().filter(|node| node.trouble.is_none()).count();
    let mut reading = [
        ("join_open_orders", "Orders that are open", f64::from(open)),
        ("join_outbox_depth", "Our chain transactions that are not yet final", unfinished.into()),
        ("join_scanning", "1 while an order depends on the chain", u8::from(is_scanning).into()),
        ("join_chain_lag_seconds", "Age of the last final block scanned; 0 if idle", lag.max(0.0)),
        ("join_chain_lag_blocks", "From that block to the head; 0 if idle", lag_blocks.into()),
        ("join_pool_nodes", "Nodes that are configured", nodes.len() as f64),
        ("join_pool_healthy_nodes", "Nodes that answered when last asked", healthy as f64),
        ("join_pool_quorum", "Nodes that must agree", settings.pool.quorum() as f64),
    ]
    .into_iter()
    .fold(Reading::new(), |all, (name, help, value)| all.gauge(Gauge::new(name, help, value)));

    if let Some(funds) = funds {
        let available = funds.available as f64 / UNITS_PER_BLURT;
        let accounts = funds.accounts() as f64;
        reading = reading
            .gauge(Gauge::new(
                "join_available_funds_blurt",
                "What no one has a claim on",
                available,
            ))
            .gauge(Gauge::new("join_affordable_accounts", "The accounts that it covers", accounts));
    }
    let troubles = [
        (!pool.looks_healthy(), "no quorum of nodes is answering and current"),
        (funds.is_some_and(|funds| funds.accounts() == 0), "the funds cover no further account"),
        (lag > MAX_LAG_SECONDS, "the scan is over five minutes behind"),
    ];
    Ok(troubles
        .into_iter()
        .filter(|(is_so, _)| *is_so)
        .fold(reading, |it, (_, why)| it.degraded(why)))
}
