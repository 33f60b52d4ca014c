//! Market's pages in the operator's console. They work during a catch-up, when the API does not.

mod moderation;

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use gangway_chain::NodeState;
use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::console::{
    self, Badge, Figure, Frame, Icon, Pager, Screen, Section, Summary, Tone, counted, grouped,
};
use gangway_web::{Error, Permission, Query, Role, State};
use serde::Deserialize;

use crate::features::MarketState;
use crate::log::{Cursor, EntryLocation, LogRow, LoggedOp};

const VIEW: Permission = Permission::new("market.view", Role::Staff);

const SYNC: &str = "/admin/market/sync";
const REJECTED: &str = "/admin/market/rejected";

pub(super) fn section(market: Arc<MarketState>) -> Section {
    let routes = [console::get(SYNC, VIEW, sync_page), console::get(REJECTED, VIEW, rejected_page)];
    let section = Section::new("Market")
        .link("Sync", Icon::Download, SYNC, VIEW)
        .link("Rejected ops", Icon::Ban, REJECTED, VIEW)
        .routes(market.clone(), routes);
    moderation::add_to(section, market.clone())
        .overview(VIEW, move |frame| summary(market.clone(), frame))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    CatchingUp,
    Following,
    Behind,
}

/// How far the index has come, and how its nodes are doing.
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
        let (first_block, nodes) = (market.settings.start_block, market.pool.nodes());
        Ok(Self { frame, first_block, cursor, head, phase, nodes })
    }

    /// How much of the chain from the first block to the head is indexed, rounded down.
    fn percent(&self) -> u64 {
        let past_start = |block: u32| u64::from(block.saturating_sub(self.first_block));
        let whole = past_start(self.head.unwrap_or(0));
        (100 * past_start(self.cursor.block())).checked_div(whole).unwrap_or(0).min(100)
    }

    fn figures(&self) -> [Figure; 3] {
        let (tone, label) = match self.phase {
            Phase::CatchingUp => (Tone::Busy, "Catching up"),
            Phase::Following => (Tone::Good, "In sync"),
            Phase::Behind => (Tone::Bad, "Behind"),
        };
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

async fn sync_page(State(market): State<Arc<MarketState>>, frame: Frame) -> Result<Screen, Error> {
    let page = SyncPage::read(&market, &frame).await?;
    let about = "Market reads final blocks only, so it always trails the head a little.";
    Ok(frame.page("Sync", &page).about(about))
}

async fn summary(market: Arc<MarketState>, frame: Frame) -> anyhow::Result<Summary> {
    let page = SyncPage::read(&market, &frame).await?;
    let figures = page.figures().into_iter().map(|figure| figure.link(SYNC));
    let mut summary = figures.fold(Summary::new(), Summary::figure);
    if page.phase == Phase::Behind {
        summary = summary.task(Tone::Bad, "The index is not keeping up with the chain", SYNC);
    }
    let count = rejections_of_last_day(&mut market.db.read().await?, frame.now).await?;
    Ok(summary
        .figure(Figure::new("Rejected ops", count).note("In the last 24 hours").link(REJECTED)))
}

const PAGE: u32 = 50;
/// The counts cover at most this many of the latest rejections.
const COUNTED: u32 = 1_000;
const SHOWN_PAYLOAD_BYTES: usize = 1_000;

#[derive(Deserialize)]
struct Filter {
    reason: Option<String>,
    after: Option<String>,
}

/// The ops that were rejected, and why. Anyone can add to them, so every query has a limit.
#[derive(Template)]
#[template(path = "console/rejected.html")]
struct Rejections<'a> {
    frame: &'a Frame,
    reason: Option<&'a str>,
    reasons: Vec<(String, u32)>,
    rows: Vec<LogRow>,
    pager: Pager,
}

async fn rejected_page(
    State(market): State<Arc<MarketState>>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let invalid = || Error::bad_request("invalid_query");
    let reason = filter.reason.as_deref();
    if reason.is_some_and(|reason| reason.contains(char::is_control)) {
        return Err(invalid().message("The reason is not valid"));
    }
    let start = Some(EntryLocation { block: u32::MAX, trx: 0, op: 0 });
    let after = filter.after.as_deref().map_or(start, parse_place);
    let after = after.ok_or_else(|| invalid().message("The position in the list is not valid"))?;
    let mut tx = market.db.read().await?;
    let mut rows = latest(&mut tx, reason, after).await?;
    let pager = frame.paginate(&mut rows, PAGE, |row| {
        let EntryLocation { block, trx, op } = row.entry.location;
        format!("{block}.{trx}.{op}")
    });
    let content =
        Rejections { frame: &frame, reason, reasons: reasons(&mut tx).await?, rows, pager };
    let about =
        "Ops that are on the chain but break a rule of the marketplace. They change nothing.";
    Ok(frame.page("Rejected ops", &content).about(about))
}

fn parse_place(text: &str) -> Option<EntryLocation> {
    let numbers: Vec<u32> = text.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [block, trx, op] = numbers.try_into().ok()?;
    Some(EntryLocation { block, trx, op })
}

async fn latest(
    tx: &mut ReadTx,
    reason: Option<&str>,
    after: EntryLocation,
) -> Result<Vec<LogRow>, DbError> {
    let (EntryLocation { block, trx, op }, limit) = (after, PAGE + 1);
    tx.all(match reason {
        None => sql!(
            "SELECT * FROM market_log
             WHERE reason IS NOT NULL AND (block, trx_in_block, op_in_trx) < ($1, $2, $3)
             ORDER BY block DESC, trx_in_block DESC, op_in_trx DESC LIMIT $4",
            block,
            trx,
            op,
            limit,
        ),
        Some(reason) => sql!(
            "SELECT * FROM market_log
             WHERE reason = $5 AND (block, trx_in_block, op_in_trx) < ($1, $2, $3)
             ORDER BY block DESC, trx_in_block DESC, op_in_trx DESC LIMIT $4",
            block,
            trx,
            op,
            limit,
            reason,
        ),
    })
    .await
}

/// Counts the reasons for the latest rejections, most common first.
async fn reasons(tx: &mut ReadTx) -> Result<Vec<(String, u32)>, DbError> {
    tx.all(sql!(
        "SELECT reason, COUNT(*) FROM (
             SELECT reason FROM market_log WHERE reason IS NOT NULL ORDER BY block DESC LIMIT $1
         ) AS latest GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 12",
        COUNTED,
    ))
    .await
}

async fn rejections_of_last_day(tx: &mut ReadTx, now: Timestamp) -> Result<String, DbError> {
    let query = sql!(
        "SELECT COUNT(*) FROM (
             SELECT time FROM market_log WHERE reason IS NOT NULL ORDER BY block DESC LIMIT $1
         ) AS latest WHERE time > $2",
        COUNTED,
        now - Duration::from_hours(24),
    );
    let count: u32 = tx.one(query).await?;
    Ok(grouped(count) + if count == COUNTED { "+" } else { "" })
}

/// An op may be rejected for having no signer, or several.
fn signers(op: &LoggedOp) -> String {
    op.active.iter().chain(&op.posting).map(|name| format!("@{name}")).collect::<Vec<_>>().join(" ")
}

fn payload(op: &LoggedOp) -> String {
    let (shown, rest) = op.payload.split_at(op.payload.len().min(SHOWN_PAYLOAD_BYTES));
    let text = String::from_utf8_lossy(shown).replace(char::is_control, " ");
    if rest.is_empty() { text } else { text + "…" }
}
