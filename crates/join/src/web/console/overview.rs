//! Join's part of the console's overview.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use futures_util::future::join_all;
use gangway_chain::NodeState;
use gangway_graphene::Asset;
use gangway_web::console::{Badge, Columns, Figure, Frame, Icon, Summary, Tone, counted, grouped};
use jiff::Timestamp;

use super::reports::{Days, in_blurt};
use super::{BOOKS, CONVERSION, HELD, ORDERS, PAUSE, REQUESTS, RESOLVE, wording};
use crate::domain::{Funds, TOP_UP_MEMO};
use crate::service::health::Health;
use crate::service::offers::Offer;
use crate::service::state::JoinState;
use crate::store::counts::{self, Backlog};
use crate::store::{delegations, pause, restores};

/// Funds that cover fewer accounts than this are shown as running low.
const FEW_ACCOUNTS: i64 = 10;
/// How old a reading may be before opening the overview takes a new one.
const MAX_AGE: Duration = Duration::from_secs(3);
/// How long the page waits for that. The reading goes on, for the next view.
const NODES_PATIENCE: Duration = Duration::from_millis(2_500);
/// A reading that is older than this, after that wait, cannot be relied on.
const STALE_AFTER: Duration = Duration::from_mins(1);
/// A refund is final within a few minutes, also just after a start.
const REFUND_PATIENCE: Duration = Duration::from_mins(10);

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Panel<'a> {
    per_day: Columns,
    nodes: &'a [NodeState],
    offers: &'a [Offer],
    /// The label of the pause switch, if the viewer may use it.
    switch: Option<&'static str>,
}

pub(super) async fn summary(join: Arc<JoinState>, frame: Frame) -> anyhow::Result<Summary> {
    _ = tokio::time::timeout(NODES_PATIENCE, tokio::spawn(refresh(join.clone()))).await;
    let (health, now) = (Health::read(&join).await?, join.clock.now());
    let mut tx = join.db.read().await?;
    let per_day = Days::Month.chart(&mut tx, now).await?;
    let backlog = counts::backlog(&mut tx, now, now - REFUND_PATIENCE).await?;
    let (pause, restored) =
        (pause::get(&mut tx).await?, restores::count_unresolved(&mut tx).await?);
    let delegations = delegations::count(&mut tx).await?;
    drop(tx);
    let reading = health.funds.zip(join.last_terms().map(|terms| terms.read_at));

    let mut tasks = backlog_tasks(&backlog, restored);
    tasks.extend(funds_task(reading, now, join.settings.provisioner.as_str()));
    if let Some(pause) = &pause {
        let since = pause.since.strftime("%-d %B, %H:%M UTC");
        let text = format!("The sales are paused, since {since}. {}", pause.reason);
        tasks.push((Tone::Warning, text.trim_end().to_owned(), PAUSE.to_owned()));
    }
    let summary = tasks
        .into_iter()
        .fold(Summary::new(), |all, (tone, text, path)| all.task(tone, text, path));
    let open = Figure::new("Open orders", grouped(health.open_orders)).note("May still be paid");
    let summary = summary
        .figure(funds(reading, now))
        .figure(open.link(format!("{ORDERS}?show=open")))
        .figure(still_delegating(&delegations))
        .figure(pool(&health, now))
        .figure(lag(&health));
    let switch = if pause.is_some() { "Resume the sales" } else { "Pause the sales" };
    let switch = frame.may(RESOLVE).then_some(switch);
    Ok(summary.panel(&Panel { per_day, nodes: &health.nodes, offers: &health.offers, switch })?)
}

/// Reads the funds and each chain's heads again. A failure shows in the figures.
async fn refresh(join: Arc<JoinState>) {
    let heads = join_all(join.chains.values().map(|chain| chain.pool.refresh_heads(MAX_AGE)));
    _ = tokio::join!(join.terms(MAX_AGE), heads);
}

/// Its urgency, its text, and the page on which it is done.
type Task = (Tone, String, String);

fn backlog_tasks(backlog: &Backlog, restored: u64) -> Vec<Task> {
    let (stuck, paid) = (format!("{ORDERS}?show=stuck"), format!("{ORDERS}?show=paid"));
    let refunding = format!("{HELD}?show=refunding");
    let mut tasks = Vec::new();
    let mut add = |count: u64, tone, one, many, rest: &str, path: &str| {
        let text = format!("{} {rest}", counted(count, one, many));
        tasks.extend((count > 0).then(|| (tone, text, path.to_owned())));
    };
    let Backlog { reviews, interventions, strays, unusable, requests, .. } = *backlog;
    let (waiting, refunds) = (backlog.waiting_for_funds, backlog.unfinished_refunds);
    add(interventions, Tone::Bad, "paid order needs", "paid orders need", "intervention", &stuck);
    add(waiting, Tone::Bad, "paid order waits", "paid orders wait", "for funds", &paid);
    add(
        restored,
        Tone::Bad,
        "account is",
        "accounts are",
        "not accounted for since a restore",
        BOOKS,
    );
    add(reviews, Tone::Warning, "order needs", "orders need", "manual review", &stuck);
    add(requests, Tone::Warning, "buyer has", "buyers have", "left a request", REQUESTS);
    add(strays, Tone::Warning, "stray payment is", "stray payments are", "held", HELD);
    add(refunds, Tone::Warning, "refund is", "refunds are", "not finished", &refunding);
    add(unusable, Tone::Warning, "transfer", "transfers", "arrived that cannot pay", HELD);
    tasks
}

fn funds_task(reading: Option<(Funds, Timestamp)>, now: Timestamp, account: &str) -> Option<Task> {
    let (tone, text) = match reading.filter(|&(_, at)| now < at + STALE_AFTER) {
        None => (Tone::Bad, "The funds cannot be read from the nodes".to_owned()),
        Some((funds, _)) if funds.accounts() >= FEW_ACCOUNTS => return None,
        Some((funds, _)) => {
            let covered = match funds.accounts() {
                0 => "no more accounts".to_owned(),
                count => format!("only {}", counted(count, "more account", "more accounts")),
            };
            let text = format!(
                "The funds cover {covered}. Send BLURT to @{account} with the memo {TOP_UP_MEMO}"
            );
            (tone_of(funds), text)
        }
    };
    Some((tone, text, BOOKS.to_owned()))
}

fn tone_of(funds: Funds) -> Tone {
    match funds.accounts() {
        0 => Tone::Bad,
        1..FEW_ACCOUNTS => Tone::Warning,
        _ => Tone::Good,
    }
}

/// When a reading was taken, such as `at 14:05:30 UTC`.
fn age(at: Timestamp, now: Timestamp) -> String {
    match now < at + STALE_AFTER {
        true => at.strftime("at %T UTC").to_string(),
        false => at.strftime("on %-d %b, %R UTC").to_string(),
    }
}

fn funds(reading: Option<(Funds, Timestamp)>, now: Timestamp) -> Figure {
    let label = "Available funds";
    let Some((funds, at)) = reading else {
        return Figure::new(label, "Unknown")
            .tone(Tone::Warning)
            .note("Not read from the nodes yet");
    };
    let covered = counted(funds.accounts(), "more account", "more accounts");
    let note = format!("Enough for {covered}. Read {}", age(at, now));
    in_blurt(label, Asset::blurt(funds.available)).tone(tone_of(funds)).note(note)
}

/// The accounts that a leak of the server's keys would reach.
fn still_delegating(count: &delegations::Count) -> Figure {
    let created = counted(count.accounts, "account", "accounts");
    Figure::new("Still delegating", grouped(count.delegated)).note(format!("Of {created} created"))
}

fn pool(health: &Health, now: Timestamp) -> Figure {
    let (healthy, all) = (health.healthy_nodes(), health.nodes.len());
    let tone = match (health.has_quorum, healthy == all) {
        (false, _) => Tone::Bad,
        (true, false) => Tone::Warning,
        (true, true) => Tone::Good,
    };
    let quorum = format!("The quorum is {}. Asked {}", health.quorum, age(now, now));
    Figure::new("Nodes answering", format!("{healthy} of {all}")).tone(tone).note(quorum)
}

fn lag(health: &Health) -> Figure {
    let Some(lag) = health.lag else {
        return Figure::new("Chain lag", "Idle").note("No order waits on the chain");
    };
    Figure::new("Chain lag", grouped(lag.age.as_secs()))
        .unit("s")
        .tone(if lag.is_too_long() { Tone::Bad } else { Tone::Good })
        .note(format!("{} behind the head", counted(lag.blocks, "block", "blocks")))
}
