//! The job that asks explorers about BTC and XMR fees. Ingestion never waits for it.
//!
//! Every such fee is asked about, with back-off, until it has a final answer. One whose order is
//! closed is given up in the end. A final answer counts from the order's own block, so there are
//! two cases:
//!
//! - Nothing since has depended on the fee. The answer is logged, and the order's row is changed to
//!   what a rebuild would give.
//! - A later op found the fee pending. The answer is held, outside the log. Held answers are logged
//!   together, and the indexer then derives the tables again. That is rationed, because it stops
//!   ingestion for a while and anyone can cause it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use gangway_core::db::{DbError, FromRow, Json, ReadTx, WriteTx};
use gangway_core::lease::Fence;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::worker::LeasedWorker;
use gangway_core::{Timestamp, async_trait, sql};

use super::explorers::{ExplorerClient, Question};
use super::{FeeStatus, external};
use crate::features::{self, MarketState};
use crate::log::{self, Cursor, EntryLocation, ExplorerAnswer, LogRow};
use crate::protocol::json::Document;
use crate::settings::fees::{Explorers, ExternalCoin};

/// Each wait earns the right to ask about one more fee, which makes two a second in the long run.
const STEP_EVERY: Duration = Duration::from_millis(500);
const MAX_ALLOWANCE: usize = 128;
/// How many fees in one coin a step asks about.
const AT_ONCE: usize = 16;
/// How often the fee of a closed order is asked about, which takes over two days. A trade can end
/// before its fee is confirmed, and an instance that syncs later gets the answer at once.
const ATTEMPTS_IF_CLOSED: u32 = 30;
/// How long held answers wait for those of fees that are still being asked about.
const GATHER_FOR: Duration = Duration::from_secs(30);

/// The reasons for which an op that cites an order is rejected while that order's fee is pending.
const REJECTIONS_WHILE_PENDING: [&str; 2] =
    ["order_permlink_not_found_or_unverified", "referenced_order_fee_not_verified"];

pub(crate) struct FeeVerifier {
    market: Arc<MarketState>,
    client: ExplorerClient,
    /// It is not empty.
    explorers: Vec<Explorers>,
    /// How many fees may be asked about now.
    allowance: usize,
    /// The generation of the tables, and their last block, whose fees all have an inquiry.
    queued_through: Option<(u64, u32)>,
    holding_since: Option<Timestamp>,
    ration: RebuildRation,
}

/// A fee that is due to be asked about.
#[derive(FromRow)]
struct Inquiry {
    #[row(flatten)]
    location: EntryLocation,
    account: String,
    permlink: String,
    coin: ExternalCoin,
    tx_id: String,
    proof: Option<String>,
    address: String,
    due: i64,
    attempts: u32,
    is_live: bool,
}

#[async_trait]
impl LeasedWorker for FeeVerifier {
    async fn step(&mut self, fence: &Fence) -> Result<Duration> {
        let market = self.market.clone();
        let cursor = Cursor::load(&mut market.db.read().await?).await?;
        if cursor.derived_with != features::derivation(&market.settings) {
            return Ok(STEP_EVERY);
        }
        self.ration.finish(market.clock.now(), market.settings.poll_interval(&market.pool));
        if !self.queue(&cursor, fence).await? {
            return Ok(STEP_EVERY);
        }

        let asked = self.ask().await?;
        if !asked.is_empty()
            && let Some(mut tx) = self.write(&cursor, fence).await?
        {
            record(&mut tx, &asked, market.clock.now()).await?;
            tx.commit().await?;
        }
        if cursor.is_caught_up {
            self.release_held(&cursor, !asked.is_empty(), fence).await?;
        }
        if !asked.is_empty() && self.allowance > 0 {
            return Ok(Duration::ZERO);
        }
        self.allowance = MAX_ALLOWANCE.min(self.allowance + 1);
        Ok(STEP_EVERY)
    }
}

impl FeeVerifier {
    pub(super) const LEASE: &str = "market.fees";

    pub(crate) fn new(
        market: Arc<MarketState>,
        outbound: &Outbound,
    ) -> Result<Self, OutboundError> {
        Ok(Self {
            client: ExplorerClient::new(market.clone(), outbound)?,
            explorers: market.settings.explorers.clone(),
            market,
            allowance: MAX_ALLOWANCE,
            queued_through: None,
            holding_since: None,
            ration: RebuildRation::default(),
        })
    }

    /// Begins a transaction, unless the tables were derived again since `read` was loaded.
    async fn write(&self, read: &Cursor, fence: &Fence) -> Result<Option<WriteTx>, DbError> {
        let mut tx = self.market.db.write_fenced(fence).await?;
        Ok((Cursor::load(&mut tx).await?.generation == read.generation).then_some(tx))
    }

    /// Opens an inquiry for each new fee. One that is open keeps its schedule through a rebuild.
    /// Returns false if the tables are no longer those of `read`.
    async fn queue(&mut self, read: &Cursor, fence: &Fence) -> Result<bool, DbError> {
        let known = self.queued_through.filter(|(generation, _)| *generation == read.generation);
        let after = known.map_or(0, |(_, block)| block);
        let has_new =
            sql!("SELECT EXISTS (SELECT 1 FROM market_external_fees WHERE block > $1)", after);
        if known.is_none() || self.market.db.read().await?.one(has_new).await? {
            let Some(mut tx) = self.write(read, fence).await? else { return Ok(false) };
            if known.is_none() {
                // A rebuild or an import may have answered an inquiry, or removed its fee.
                tx.execute(sql!(
                    "DELETE FROM market_fee_inquiries AS i WHERE NOT EXISTS (
                         SELECT 1 FROM market_external_fees f
                         WHERE f.block = i.block AND f.trx_in_block = i.trx_in_block
                           AND f.op_in_trx = i.op_in_trx AND f.address = i.address AND f.paid IS NULL)"
                ))
                .await?;
            }
            tx.execute(sql!(
                "INSERT INTO market_fee_inquiries
                     (block, trx_in_block, op_in_trx, address, coin, attempts, ask_at)
                 SELECT block, trx_in_block, op_in_trx, address, coin, 0, 0 FROM market_external_fees
                 WHERE block > $1 AND paid IS NULL ON CONFLICT DO NOTHING",
                after
            ))
            .await?;
            tx.commit().await?;
        }
        self.queued_through = Some((read.generation, read.block()));
        Ok(true)
    }

    /// Asks about the fees that are due, new ones first.
    async fn ask(&mut self) -> Result<Vec<(Inquiry, Option<ExplorerAnswer>)>, DbError> {
        let MarketState { db, clock, .. } = &*self.market;
        let mut due = Vec::new();
        // The coins take turns to go first, so that a flood in one does not hold up the other.
        self.explorers.rotate_left(1);
        for explorers in &self.explorers {
            let inquiries = sql!(
                "SELECT i.*, f.account, f.permlink, f.tx_id, f.proof, f.due,
                     (SELECT status = 'live' FROM market_orders o
                      WHERE o.account = f.account AND o.permlink = f.permlink) AS is_live
                 FROM (SELECT * FROM market_fee_inquiries WHERE coin = $1 AND ask_at <= $2
                       ORDER BY ask_at, block LIMIT $3) AS i
                 JOIN market_external_fees f USING (block, trx_in_block, op_in_trx, address)",
                explorers.coin,
                clock.now(),
                AT_ONCE.min(self.allowance),
            );
            let inquiries: Vec<Inquiry> = db.read().await?.all(inquiries).await?;
            self.allowance -= inquiries.len();
            due.extend(inquiries.into_iter().map(|inquiry| (explorers, inquiry)));
        }
        let client = &self.client;
        let asking = due.into_iter().map(|(explorers, inquiry)| async move {
            let Inquiry { tx_id, address, proof, .. } = &inquiry;
            let question = Question { tx_id, address, proof: proof.as_deref().unwrap_or_default() };
            let is_wanted = inquiry.is_wanted();
            let answer = if is_wanted { client.ask(explorers, question).await } else { None };
            (inquiry, answer)
        });
        Ok(join_all(asking).await)
    }

    /// Logs the held answers if their turn has come, and marks the tables as out of date.
    async fn release_held(&mut self, read: &Cursor, is_busy: bool, fence: &Fence) -> Result<()> {
        let is_any =
            sql!("SELECT EXISTS (SELECT 1 FROM market_fee_inquiries WHERE answer IS NOT NULL)");
        let (is_any_held, now): (bool, _) =
            (self.market.db.read().await?.one(is_any).await?, self.market.clock.now());
        self.holding_since = is_any_held.then(|| self.holding_since.unwrap_or(now));
        let has_gathered = self.holding_since.is_some_and(|at| !is_busy || now >= at + GATHER_FOR);
        if !has_gathered || !self.ration.allows(now) {
            return Ok(());
        }
        let Some(mut tx) = self.write(read, fence).await? else { return Ok(()) };
        let held = sql!("DELETE FROM market_fee_inquiries WHERE answer IS NOT NULL RETURNING *");
        let held: Vec<Held> = tx.all(held).await?;
        let answers = held.len();
        for Held { location, answer } in held {
            log::add_answer(&mut tx, location, answer).await?;
        }
        log::demand_rebuild(&mut tx).await?;
        tx.commit().await?;
        tracing::info!(answers, "Explorers' answers change later ops, so Market will be rebuilt");
        self.holding_since = None;
        self.ration.start(now);
        Ok(())
    }
}

#[derive(FromRow)]
struct Held {
    #[row(flatten)]
    location: EntryLocation,
    #[row(json)]
    answer: ExplorerAnswer,
}

/// Applies, holds or postpones each inquiry.
async fn record(
    tx: &mut WriteTx,
    asked: &[(Inquiry, Option<ExplorerAnswer>)],
    now: Timestamp,
) -> Result<(), DbError> {
    let mut settled = Vec::new();
    for (inquiry, answer) in asked {
        let judged =
            answer.as_ref().map(|it| (it, external::status(inquiry.coin, inquiry.due, it)));
        match judged.filter(|(_, status)| *status != FeeStatus::PendingExternal) {
            Some((answer, status)) => settled.push((inquiry, answer, status)),
            None => {
                let ask_at = inquiry.is_wanted().then(|| now + wait_after(inquiry.attempts));
                inquiry.postpone(tx, ask_at, None).await?;
            }
        }
    }
    // An op that was rejected for a pending fee is rejected alike for an unpaid one.
    let verified = settled.iter().filter(|(.., status)| matches!(status, FeeStatus::Verified(_)));
    let verified = Vec::from_iter(verified.map(|(inquiry, ..)| *inquiry));
    let cited = cited_while_pending(tx, &verified).await?;
    for (inquiry, answer, status) in settled {
        if cited.contains(&inquiry.location) || !inquiry.apply(tx, answer, status).await? {
            inquiry.postpone(tx, None, Some(answer)).await?;
        }
    }
    Ok(())
}

/// Those of `inquiries` whose order a rejected review or bid has cited.
async fn cited_while_pending(
    tx: &mut ReadTx,
    inquiries: &[&Inquiry],
) -> Result<BTreeSet<EntryLocation>, DbError> {
    let mut cited = BTreeSet::new();
    let Some(since) = inquiries.iter().map(|it| it.location.block).min() else { return Ok(cited) };
    for reason in REJECTIONS_WHILE_PENDING {
        let rejected =
            sql!("SELECT * FROM market_log WHERE reason = $1 AND block >= $2", reason, since);
        tx.for_each(rejected, |row: LogRow| {
            let Some(op) = row.entry.op() else { return Ok(()) };
            let payload = str::from_utf8(&op.payload).ok().and_then(Document::parse);
            let text = |key| payload.as_ref()?.root().get(key)?.as_str();
            let parties = [features::signer_of(op).ok(), text("subject")];
            let is_cited = |it: &&&Inquiry| {
                text("order_permlink") == Some(&it.permlink) && parties.contains(&Some(&it.account))
            };
            cited.extend(inquiries.iter().filter(is_cited).map(|it| it.location));
            Ok::<_, DbError>(())
        })
        .await?;
    }
    Ok(cited)
}

impl Inquiry {
    fn is_wanted(&self) -> bool {
        self.is_live || self.attempts < ATTEMPTS_IF_CLOSED
    }

    /// Logs a final answer, and changes the tables as a rebuild would. Returns false, and changes
    /// nothing, if attestations have verified the order meanwhile.
    async fn apply(
        &self,
        tx: &mut WriteTx,
        answer: &ExplorerAnswer,
        status: FeeStatus,
    ) -> Result<bool, DbError> {
        let update = sql!(
            "UPDATE market_orders SET fee_status = $3
             WHERE account = $1 AND permlink = $2 AND fee_status = 'pending_external'",
            self.account,
            self.permlink,
            <&str>::from(status),
        );
        if tx.execute(update).await? == 0 {
            return Ok(false);
        }
        log::add_answer(tx, self.location, answer.clone()).await?;
        let revision = match status {
            FeeStatus::Verified(_) => Some(log::next_fee_revision(tx).await?),
            _ => None,
        };
        let EntryLocation { block, trx, op } = self.location;
        tx.execute(sql!(
            "UPDATE market_external_fees SET paid = $4, revision = $5
             WHERE block = $1 AND trx_in_block = $2 AND op_in_trx = $3",
            block,
            trx,
            op,
            answer.paid,
            revision,
        ))
        .await?;
        tx.execute(sql!(
            "DELETE FROM market_fee_inquiries WHERE block = $1 AND trx_in_block = $2 AND op_in_trx = $3",
            block,
            trx,
            op,
        ))
        .await?;
        Ok(true)
    }

    /// Counts an attempt. The next one is at `ask_at`, or never.
    async fn postpone(
        &self,
        tx: &mut WriteTx,
        ask_at: Option<Timestamp>,
        held: Option<&ExplorerAnswer>,
    ) -> Result<(), DbError> {
        let EntryLocation { block, trx, op } = self.location;
        let update = sql!(
            "UPDATE market_fee_inquiries SET attempts = attempts + 1, ask_at = $5, answer = $6
             WHERE block = $1 AND trx_in_block = $2 AND op_in_trx = $3 AND address = $4",
            block,
            trx,
            op,
            self.address,
            ask_at,
            held.map(Json),
        );
        tx.execute(update).await.map(drop)
    }
}

/// 5 s after the first attempt, and half as long again after each further one, up to 6 hours.
fn wait_after(earlier_attempts: u32) -> Duration {
    let growth = 0..earlier_attempts.min(30);
    growth.fold(Duration::from_secs(5), |wait, _| wait * 3 / 2).min(Duration::from_hours(6))
}

/// Spaces the rebuilds that answers cause. A lone one is not delayed. In a series, the rest after
/// each is twice the one before, and is ten times as long as the rebuild took, up to an hour.
#[derive(Default)]
struct RebuildRation {
    running_since: Option<Timestamp>,
    finished_at: Timestamp,
    rest: Duration,
}

impl RebuildRation {
    const SHORTEST_REST: Duration = Duration::from_secs(5);
    /// The doubling stops here. A rebuild that comes this long after its turn begins a new series.
    const USUAL_LONGEST_REST: Duration = Duration::from_mins(15);

    /// A rebuild seems to take far longer than it did if the clock jumps, or the host is suspended.
    const LONGEST_REST: Duration = Duration::from_hours(1);

    fn allows(&self, now: Timestamp) -> bool {
        !(self.finished_at..self.finished_at + self.rest).contains(&now)
    }

    fn start(&mut self, now: Timestamp) {
        if now >= self.finished_at + self.rest + Self::USUAL_LONGEST_REST {
            self.rest = Duration::ZERO;
        }
        self.running_since = Some(now);
    }

    /// Notes that the tables are up to date. The indexer may have taken `to_notice` to begin.
    fn finish(&mut self, now: Timestamp, to_notice: Duration) {
        let Some(since) = self.running_since.take() else { return };
        let took = Duration::try_from(now.duration_since(since)).unwrap_or_default();
        let doubled = (self.rest * 2).clamp(Self::SHORTEST_REST, Self::USUAL_LONGEST_REST);
        let rest = (took.saturating_sub(to_notice) * 10).clamp(doubled, Self::LONGEST_REST);
        (self.finished_at, self.rest) = (now, rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which rebuilds of this length begin, when one is always wanted.
    fn starts(ration: &mut RebuildRation, seconds: std::ops::Range<i64>, length: i64) -> Vec<i64> {
        let at = |second| Timestamp::from_second(1_800_000_000 + second).unwrap();
        let mut free_from = seconds.start;
        let mut starts = Vec::new();
        for second in seconds {
            if second >= free_from && ration.allows(at(second)) {
                free_from = second + length;
                ration.start(at(second));
                ration.finish(at(free_from), Duration::ZERO);
                starts.push(second);
            }
        }
        starts
    }

    #[test]
    fn a_series_of_rebuilds_slows_down_and_a_lone_one_does_not_wait() {
        let ration = &mut RebuildRation::default();
        assert_eq!(starts(ration, 0..2_200, 0), [0, 5, 15, 35, 75, 155, 315, 635, 1_275, 2_175]);
        assert_eq!(starts(ration, 4_000..4_010, 0), [4_000, 4_005]);
    }

    #[test]
    fn rebuilds_take_at_most_an_eleventh_of_the_time() {
        assert_eq!(starts(&mut RebuildRation::default(), 0..5_000, 200), [0, 2_200, 4_400]);
    }

    #[test]
    fn a_clock_that_jumps_during_a_rebuild_delays_the_next_by_an_hour_at_most() {
        assert_eq!(starts(&mut RebuildRation::default(), 0..100_000, 86_400), [0, 90_000]);
    }
}
