//! How far the index has come, and how its nodes are doing.

use std::sync::Arc;

use askama::Template;
use gangway_chain::NodeState;
use gangway_core::db::DbError;
use gangway_web::console::{Badge, Figure, Frame, Screen, Summary, Tone, counted, grouped};
use gangway_web::{Error, State};

use super::{REJECTED, SYNC, rejected};
use crate::features::state::Site;
use crate::log::cursor::Cursor;

#[derive(Clone)]
pub(super) struct Index {
    pub site: Arc<Site>,
    pub first_block: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    CatchingUp,
    Following,
    Behind,
}

#[derive(Template)]
#[template(path = "console/sync.html")]
struct Progress<'a> {
    frame: &'a Frame,
    first_block: u32,
    cursor: Cursor,
    /// `None` until this process has heard from a quorum.
    head: Option<u32>,
    phase: Phase,
    nodes: Vec<NodeState>,
}

impl<'a> Progress<'a> {
    async fn read(Index { site, first_block }: &Index, frame: &'a Frame) -> Result<Self, DbError> {
        let (cursor, lag) = (Cursor::load(&mut site.db.read().await?).await?, site.lag());
        let phase = match (cursor.is_caught_up, lag.is_stale || site.pool.trouble().is_some()) {
            (false, _) => Phase::CatchingUp,
            (true, false) => Phase::Following,
            (true, true) => Phase::Behind,
        };
        let head = Some(lag.head_block).filter(|&head| head > 0);
        Ok(Self { frame, first_block: *first_block, cursor, head, phase, nodes: site.pool.nodes() })
    }

    fn standing(&self) -> (Tone, &'static str) {
        match self.phase {
            Phase::CatchingUp => (Tone::Busy, "Catching up"),
            Phase::Following => (Tone::Good, "In sync"),
            Phase::Behind => (Tone::Bad, "Behind"),
        }
    }

    /// Of the way from the first block to the head, rounded down.
    fn percent(&self) -> u64 {
        let past_start = |block: u32| u64::from(block.saturating_sub(self.first_block));
        let whole = past_start(self.head.unwrap_or(0));
        (100 * past_start(self.cursor.block())).checked_div(whole).unwrap_or(0).min(100)
    }

    fn figures(&self) -> [Figure; 3] {
        let (tone, standing) = self.standing();
        let block = self.cursor.block();
        let trails = self.head.map_or("The head is not known".to_owned(), |head| {
            format!("{} behind the head", counted(head.saturating_sub(block), "block", "blocks"))
        });
        let index = match self.phase {
            Phase::CatchingUp => {
                Figure::new("Index", format!("{}%", self.percent())).note(standing)
            }
            _ => Figure::new("Index", standing),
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

pub(super) async fn page(State(index): State<Index>, frame: Frame) -> Result<Screen, Error> {
    let progress = Progress::read(&index, &frame).await?;
    let about = "Market reads final blocks only, so it always trails the head a little.";
    Ok(frame.page("Sync", &progress).about(about))
}

pub(super) async fn summary(index: Index, frame: Frame) -> anyhow::Result<Summary> {
    let progress = Progress::read(&index, &frame).await?;
    let figures = progress.figures().into_iter().map(|figure| figure.link(SYNC));
    let mut summary = figures.fold(Summary::new(), Summary::figure);
    if progress.phase == Phase::Behind {
        summary = summary.task(Tone::Bad, "The index is not keeping up with the chain", SYNC);
    }
    let count = rejected::of_last_day(&mut index.site.db.read().await?, frame.now).await?;
    Ok(summary
        .figure(Figure::new("Rejected ops", count).note("In the last 24 hours").link(REJECTED)))
}
