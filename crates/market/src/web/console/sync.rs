//! How far the index has come, and how its nodes are doing.

use std::sync::Arc;

use askama::Template;
use gangway_chain::NodeState;
use gangway_core::db::DbError;
use gangway_web::console::{Badge, Figure, Frame, Screen, Summary, Tone, counted, grouped};
use gangway_web::{Error, State};

use super::{REJECTED, SYNC, rejected};
use crate::features::MarketState;
use crate::log::cursor::Cursor;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    CatchingUp,
    Following,
    Behind,
}

#[derive(Template)]
#[template(path = "console/sync.html")]
struct SyncPage<'a> {
    frame: &'a Frame,
    first_block: u32,
    cursor: Cursor,
    /// `None` until this process has heard from a quorum.
    head: Option<u32>,
    phase: Phase,
    nodes: Vec<NodeState>,
}

impl<'a> SyncPage<'a> {
    async fn read(market: &MarketState, frame: &'a Frame) -> Result<Self, DbError> {
        let (cursor, lag) = (Cursor::load(&mut market.db.read().await?).await?, market.lag());
        let phase = match (cursor.is_caught_up, lag.is_stale || market.pool.trouble().is_some()) {
            (false, _) => Phase::CatchingUp,
            (true, false) => Phase::Following,
            (true, true) => Phase::Behind,
        };
        let head = Some(lag.head_block).filter(|&head| head > 0);
        Ok(Self {
            frame,
            first_block: market.settings.start_block,
            cursor,
            head,
            phase,
            nodes: market.pool.nodes(),
        })
    }

    fn label(&self) -> (Tone, &'static str) {
        match self.phase {
            Phase::CatchingUp => (Tone::Busy, "Catching up"),
            Phase::Following => (Tone::Good, "In sync"),
            Phase::Behind => (Tone::Bad, "Behind"),
        }
    }

    /// How much of the chain from the first block to the head is indexed, rounded down.
    fn percent(&self) -> u64 {
        let past_start = |block: u32| u64::from(block.saturating_sub(self.first_block));
        let whole = past_start(self.head.unwrap_or(0));
        (100 * past_start(self.cursor.block())).checked_div(whole).unwrap_or(0).min(100)
    }

    fn figures(&self) -> [Figure; 3] {
        let (tone, label) = self.label();
        let block = self.cursor.block();
        let trails = self.head.map_or("The head is not known".to_owned(), |head| {
            format!("{} behind the head", counted(head.saturating_sub(block), "block", "blocks"))
        });
        let index = match self.phase {
            Phase::CatchingUp => Figure::new("Index", format!("{}%", self.percent())).note(label),
            _ => Figure::new("Index", label),
        };
        let (all, answering) =
            (self.nodes.len(), self.nodes.iter().filter(|it| it.trouble.is_none()).count());
        let pool = match (answering == all, self.phase) {
            (true, _) => Tone::Good,
            (false, Phase::Behind) => Tone::Bad,
            (false, _) => Tone::Warning,
        };
        [
            index.tone(tone),
            Figure::new("Last block read", grouped(block)).note(trails),
            Figure::new("Nodes answering", format!("{answering} of {all}")).tone(pool),
        ]
    }
}

pub(super) async fn page(
    State(market): State<Arc<MarketState>>,
    frame: Frame,
) -> Result<Screen, Error> {
    let page = SyncPage::read(&market, &frame).await?;
    let about = "Market reads final blocks only, so it always trails the head a little.";
    Ok(frame.page("Sync", &page).about(about))
}

pub(super) async fn summary(market: Arc<MarketState>, frame: Frame) -> anyhow::Result<Summary> {
    let page = SyncPage::read(&market, &frame).await?;
    let figures = page.figures().into_iter().map(|figure| figure.link(SYNC));
    let mut summary = figures.fold(Summary::new(), Summary::figure);
    if page.phase == Phase::Behind {
        summary = summary.task(Tone::Bad, "The index is not keeping up with the chain", SYNC);
    }
    let count = rejected::of_last_day(&mut market.db.read().await?, frame.now).await?;
    Ok(summary
        .figure(Figure::new("Rejected ops", count).note("In the last 24 hours").link(REJECTED)))
}
