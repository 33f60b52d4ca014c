//! Join's part of the console's overview.

use std::sync::Arc;

use askama::Template;
use gangway_chain::NodeState;
use gangway_graphene::Asset;
use gangway_web::console::{Badge, Columns, Figure, Frame, Icon, Summary, Tone, counted, grouped};

use super::reports::{Days, in_blurt};
use super::{CONVERSION, HELD, ORDERS, wording};
use crate::domain::Funds;
use crate::service::health::Health;
use crate::service::offers::Offer;
use crate::service::state::JoinState;
use crate::store::listing::{self, Backlog};

/// Funds that cover fewer accounts than this are shown as running low.
const FEW_ACCOUNTS: i64 = 10;

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Panel<'a> {
    per_day: Columns,
    nodes: &'a [NodeState],
    offers: &'a [Offer],
}

pub(super) async fn summary(join: Arc<JoinState>, frame: Frame) -> anyhow::Result<Summary> {
    let health = Health::read(&join).await?;
    let mut tx = join.db.read().await?;
    let per_day = Days::Month.chart(&mut tx, frame.now).await?;
    let open = Figure::new("Open orders", grouped(health.open_orders)).note("May still be paid");
    let summary = tasks(&listing::backlog(&mut tx).await?)
        .figure(funds(health.funds))
        .figure(open.link(format!("{ORDERS}?show=open")))
        .figure(pool(&health))
        .figure(lag(&health));
    Ok(summary.panel(&Panel { per_day, nodes: &health.nodes, offers: &health.offers })?)
}

fn tasks(backlog: &Backlog) -> Summary {
    let Backlog { reviews, interventions, waiting_for_funds, strays } = *backlog;
    let (stuck, paid) = (format!("{ORDERS}?show=stuck"), format!("{ORDERS}?show=paid"));
    let tasks = [
        (
            interventions,
            Tone::Bad,
            ["paid order needs", "paid orders need"],
            "intervention",
            &*stuck,
        ),
        (
            waiting_for_funds,
            Tone::Bad,
            ["paid order waits", "paid orders wait"],
            "for funds",
            &paid,
        ),
        (reviews, Tone::Warning, ["order needs", "orders need"], "manual review", &stuck),
        (strays, Tone::Warning, ["stray payment is", "stray payments are"], "held", HELD),
    ];
    let tasks = tasks.into_iter().filter(|task| task.0 > 0);
    tasks.fold(Summary::new(), |summary, (count, tone, [one, many], what, path)| {
        summary.task(tone, format!("{} {what}", counted(count, one, many)), path)
    })
}

fn funds(funds: Option<Funds>) -> Figure {
    let label = "Available funds";
    let Some(funds) = funds else {
        return Figure::new(label, "Unknown")
            .tone(Tone::Warning)
            .note("Not read from the nodes yet");
    };
    let tone = match funds.accounts() {
        0 => Tone::Bad,
        1..FEW_ACCOUNTS => Tone::Warning,
        _ => Tone::Good,
    };
    let covered = counted(funds.accounts(), "more account", "more accounts");
    in_blurt(label, Asset::blurt(funds.available)).tone(tone).note(format!("Enough for {covered}"))
}

fn pool(health: &Health) -> Figure {
    let (healthy, all) = (health.healthy_nodes(), health.nodes.len());
    let tone = match (health.has_quorum, healthy == all) {
        (false, _) => Tone::Bad,
        (true, false) => Tone::Warning,
        (true, true) => Tone::Good,
    };
    let quorum = format!("The quorum is {}", health.quorum);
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
