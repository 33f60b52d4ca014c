//! Finds the payments that arrive while no order is open.
//!
//! Join reads no blocks while nothing depends on a chain. It keeps a checkpoint instead: the last
//! block that is known to be clear, and our balances there. At each check it takes a reading of the
//! collector, and [`decide`] says whether the blocks after the checkpoint can stay unread.
//!
//! ```text
//!              no order is open, and our accounts are quiet
//!   scanning ────────────────────────────────────────────────▶ idle ──┐ the reading shows no
//!      ▲                                                        │  ▲   │ change: the checkpoint
//!      └────────────────────────────────────────────────────────┘  └───┘ moves forward
//!        an order needs the chain, or a reading shows a change:
//!        the scan restarts, and the blocks that it skips become a gap
//! ```
//!
//! A gap is read beside the scan, so that a long one delays no order. Account history is only a
//! hint: a payment is always taken from a block. A payment that is found in a gap is held for an
//! operator.

use std::time::Duration;

use gangway_chain::{ChainError, Heads, Polled, Position};
use gangway_core::db::ReadTx;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_graphene::Network;
use jiff::Timestamp;

use super::chain::{Chain, MAX_SCAN_LAG_BLOCKS};
use super::change::Change;
use super::error::ChainOrDbError;
use super::inbox::{self, Inbox};
use super::restore;
use super::state::JoinState;
use crate::store;
use crate::store::checkpoints::IdleCheckpoint;
use crate::store::gaps::Gap;
use crate::store::scans::Scan;

/// How many of the newest final blocks are never cleared without being read. Proxies cache
/// responses, and some nodes list an operation only once it is final, so history may not show these
/// yet.
const CACHE_BLOCKS: u32 = 20;
/// How many blocks must leave our accounts alone before a balance is trusted. Nodes include pending
/// transactions in a balance.
const QUIET_BLOCKS: u32 = 2;
/// A checkpoint's block is less than this much older than the check that set it.
const CHECKPOINT_LAG: Duration = Duration::from_mins(10);

/// Buyers cannot have a chain checked more often than this.
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// For a buyer, an idle check is out of date after this long.
const CHECK_LIFETIME: Duration = Duration::from_secs(30);
/// A running scan is behind if its last final block is older than this.
const MAX_CURSOR_AGE: Duration = Duration::from_mins(3);

/// What a quorum of nodes says about our accounts now.
#[derive(Clone, Debug)]
struct CollectorReading {
    last_final: u32,
    /// As in [`OurBalances::all`].
    balances: String,
    provisioner_balance: Option<i64>,
    /// The block of the newest entry in the collector's history, if a quorum serves one.
    newest_entry: Option<u32>,
    /// The block of the collector's newest transfer in our own records.
    newest_known_transfer: Option<u32>,
}

/// What a reading says about the blocks after a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum IdleVerdict {
    /// The blocks up to this one hold nothing for us. With any other verdict, they must be read.
    ClearThrough(u32),
    BalanceChanged,
    /// The balances are the same, but a payment and a withdrawal may have cancelled out.
    HistoryChanged,
    HistoryNotServed,
}

/// Decides whether the blocks after `clean_through` can stay unread. `balances` are those at that
/// block.
///
/// History is unchanged if its newest entry is no later than `clean_through`. History that is
/// empty, or that lacks a transfer which we have recorded, counts as not served.
fn decide(clean_through: u32, balances: &str, now: &CollectorReading) -> IdleVerdict {
    if now.balances != balances {
        return IdleVerdict::BalanceChanged;
    }
    match now.newest_entry.filter(|&newest| Some(newest) >= now.newest_known_transfer) {
        None => IdleVerdict::HistoryNotServed,
        Some(newest) if newest > clean_through => IdleVerdict::HistoryChanged,
        Some(_) => IdleVerdict::ClearThrough(
            clean_through.max(now.last_final.saturating_sub(CACHE_BLOCKS)),
        ),
    }
}

impl CollectorReading {
    /// `heads` are read first, so that the rest covers at least the blocks that they call final.
    async fn take(join: &JoinState, chain: &Chain, heads: &Heads) -> Result<Self, ChainOrDbError> {
        let mut tx = join.db.read().await?;
        let mut newest_known_transfer =
            store::payments::newest_block(&mut tx, chain.rail(), &chain.collector).await?;
        if chain.provisioner.as_ref() == Some(&chain.collector) {
            newest_known_transfer =
                newest_known_transfer.max(store::movements::newest_block(&mut tx).await?);
        }
        drop(tx);
        let newest_entry = chain.pool.newest_history_block(&chain.collector).await;
        let OurBalances { all, provisioner } = OurBalances::read(chain).await?;
        Ok(Self {
            last_final: heads.last_final(),
            newest_entry,
            balances: all,
            provisioner_balance: provisioner,
            newest_known_transfer,
        })
    }
}

struct OurBalances {
    /// Every balance, as the text that checkpoints and gaps store.
    all: String,
    /// The provisioning account's, in units.
    provisioner: Option<i64>,
}

impl OurBalances {
    async fn read(chain: &Chain) -> Result<Self, ChainError> {
        let other = chain.provisioner.as_ref().filter(|it| **it != chain.collector);
        let mut ours = Self { all: String::new(), provisioner: None };
        for account in [&chain.collector].into_iter().chain(other) {
            let held = chain.pool.balances(account).await?;
            for amount in held.iter().flat_map(|it| [Some(it.coin), it.dollars]).flatten() {
                ours.all += &format!("{account} {amount};");
            }
            if chain.provisioner.as_ref() == Some(account) {
                ours.provisioner = held.map(|it| it.coin.units);
            }
        }
        Ok(ours)
    }

    /// Stores the provisioning account's balance at the block `head`, for the books.
    async fn book(&self, change: &mut Change<'_>, head: u32) -> store::Result<()> {
        let Some(balance) = self.provisioner else { return Ok(()) };
        store::movements::note_balance(&mut change.tx, head, balance, change.now).await
    }
}

/// The scan of a chain, unless the chain is idle or has never been scanned.
pub(crate) async fn running_scan(tx: &mut ReadTx, chain: &Chain) -> store::Result<Option<Scan>> {
    let is_idle = store::checkpoints::get(tx, chain.network).await?.is_some();
    Ok(store::scans::get(tx, chain.network).await?.filter(|_| !is_idle))
}

/// Takes a running scan to idle. It waits for a moment when nothing moves our balances, which is
/// also when the books get the balance that they are checked against.
#[derive(Default)]
pub(crate) struct QuietWatch {
    /// Balances that are not trusted yet, and the head block at which they were read.
    pending: Option<(OurBalances, u32)>,
}

impl QuietWatch {
    /// Call it after each poll that reached the head, with the scan as that poll left it.
    pub(crate) async fn observe(
        &mut self,
        join: &JoinState,
        chain: &Chain,
        fence: &Fence,
        scan: &Scan,
        polled: &Polled<'_>,
    ) -> store::Result<()> {
        let pending = self.pending.take();
        let mut tx = join.db.read().await?;
        let inbox = Inbox::open(&mut tx, chain).await?;
        let mut blocks = polled.finalized.iter().chain(polled.reversible);
        let keeps_books = chain.provisioner.is_some();
        if blocks.any(|block| inbox.is_affected_by(block))
            || keeps_books && store::outbox::has_attempts(&mut tx).await?
        {
            return Ok(());
        }
        let is_due = !store::scans::is_wanted(&mut tx, chain.network).await?
            || keeps_books && {
                let noted_at = store::movements::balance_noted_at(&mut tx).await?;
                noted_at.is_none_or(|at| join.is_check_due(at))
            };
        drop(tx);

        match pending {
            Some((balances, head)) if scan.tip_block >= head + QUIET_BLOCKS => {
                let mut change = join.change(Some(fence)).await?;
                if store::scans::get(&mut change.tx, chain.network).await?.as_ref() != Some(scan) {
                    return Ok(());
                }
                balances.book(&mut change, head).await?;
                if !store::scans::is_wanted(&mut change.tx, chain.network).await? {
                    set_checkpoint(&mut change, chain, scan.cursor.number(), balances.all).await?;
                }
                change.commit().await?;
            }
            // If the nodes differ on a balance, they are asked again after the next poll.
            None if is_due => {
                let head = polled.heads.head_number();
                self.pending = OurBalances::read(chain).await.ok().map(|balances| (balances, head));
            }
            waiting => self.pending = waiting,
        }
        Ok(())
    }
}

async fn set_checkpoint(
    change: &mut Change<'_>,
    chain: &Chain,
    clean_through: u32,
    balances: String,
) -> store::Result<()> {
    let checkpoint =
        IdleCheckpoint { balances, clean_through, read_at: change.now, is_requested: false };
    store::checkpoints::put(&mut change.tx, chain.network, &checkpoint).await
}

/// Makes the check of an idle chain due now, for a buyer who may have paid on it.
pub(crate) async fn request_check(join: &JoinState, chain: &Chain) -> store::Result<()> {
    let checkpoint = store::checkpoints::get(&mut join.db.read().await?, chain.network).await?;
    let now = join.clock.now();
    if checkpoint.is_some_and(|it| !it.is_requested && now >= it.read_at + SHORTEST_CHECK_INTERVAL)
    {
        let mut tx = join.db.write().await?;
        store::checkpoints::request_check(&mut tx, chain.network).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// Whether every payment that reached `chain` until a moment ago has been seen. It asks no node.
pub(crate) async fn is_up_to_date(
    tx: &mut ReadTx,
    chain: &Chain,
    now: Timestamp,
) -> store::Result<bool> {
    let is_recent = match store::checkpoints::get(tx, chain.network).await? {
        Some(checkpoint) => now < checkpoint.read_at + CHECK_LIFETIME,
        None => store::scans::get(tx, chain.network).await?.is_some_and(|scan| {
            // A scan that has just started has yet to read the blocks that are not final.
            let is_at_head = scan.tip_block > scan.cursor.number()
                || scan.tip_block + QUIET_BLOCKS >= chain.pool.last_head();
            is_at_head && now < scan.cursor.time.timestamp() + MAX_CURSOR_AGE
        }),
    };
    Ok(is_recent && !store::gaps::has_skipped(tx, chain.network).await?)
}

/// Checks an idle chain if that is due, and then moves its checkpoint forward or restarts its scan.
/// A chain that has never been read gets its first checkpoint.
pub(crate) async fn check(
    join: &JoinState,
    chain: &Chain,
    fence: &Fence,
) -> Result<(), ChainOrDbError> {
    let stored = async |tx: &mut _| -> store::Result<_> {
        Ok((
            store::checkpoints::get(tx, chain.network).await?,
            store::scans::get(tx, chain.network).await?,
        ))
    };
    let before = stored(&mut join.db.read().await?).await?;
    // An order may start the scan while the nodes are being asked. The check is then dropped.
    let begin = async || -> store::Result<_> {
        let mut change = join.change(Some(fence)).await?;
        Ok((stored(&mut change.tx).await? == before).then_some(change))
    };

    match &before {
        (None, None) => {
            let heads = chain.pool.heads().await?;
            let balances = OurBalances::read(chain).await?;
            let Some(mut change) = begin().await? else { return Ok(()) };
            restore::warn_of_unread(&mut change, chain.rail()).await?;
            balances.book(&mut change, heads.head_number()).await?;
            set_checkpoint(&mut change, chain, heads.last_final(), balances.all).await?;
            change.commit().await?;
        }
        (Some(checkpoint), _)
            if checkpoint.is_requested || join.is_check_due(checkpoint.read_at) =>
        {
            let heads = chain.pool.heads().await?;
            let reading = CollectorReading::take(join, chain, &heads).await?;
            let verdict = decide(checkpoint.clean_through, &checkpoint.balances, &reading);
            if let IdleVerdict::ClearThrough(block) = verdict {
                let Some(mut change) = begin().await? else { return Ok(()) };
                // The books get one reading in each interval, however often buyers ask for a check.
                let noted_at = store::movements::balance_noted_at(&mut change.tx).await?;
                if let Some(balance) = reading.provisioner_balance
                    && noted_at.is_none_or(|at| join.is_check_due(at))
                {
                    store::movements::note_balance(&mut change.tx, block, balance, change.now)
                        .await?;
                }
                set_checkpoint(&mut change, chain, block, reading.balances).await?;
                change.commit().await?;
            } else {
                tracing::debug!(rail = %chain.rail(), ?verdict, "Reading the blocks since the last idle check");
                let last_final = chain.pool.final_position(&heads).await?;
                let Some(mut change) = begin().await? else { return Ok(()) };
                start_scan(&mut change, chain, last_final).await?;
                change.commit().await?;
            }
        }
        (Some(_), _) | (None, Some(_)) => {}
    }
    Ok(())
}

/// Starts the scan after `last_final`, since no earlier block can pay an order. The blocks that the
/// scan skips are stored as a gap.
pub(crate) async fn start_scan(
    change: &mut Change<'_>,
    chain: &Chain,
    last_final: Position,
) -> store::Result<()> {
    let (network, through) = (chain.network, last_final.number());
    let checkpoint = store::checkpoints::get(&mut change.tx, network).await?;
    let stopped_at = store::scans::get(&mut change.tx, network).await?.map(|it| it.cursor.number());
    store::checkpoints::remove(&mut change.tx, network).await?;
    change.wake(network);
    if stopped_at >= Some(through) {
        return Ok(());
    }

    let scan = Scan {
        chain_id: chain.pool.chain_id(),
        cursor: last_final,
        tip_block: through,
        unfinal_inflow: 0,
    };
    store::scans::put(&mut change.tx, network, &scan).await?;
    let clean_through = checkpoint.as_ref().map(|it| it.clean_through).max(stopped_at);
    if clean_through.is_none() {
        restore::warn_of_unread(change, chain.rail()).await?;
    }
    if let Some(first) = clean_through.filter(|&it| it < through).map(|it| it + 1) {
        let balances = checkpoint.map(|it| it.balances);
        let gap = Gap { first, last: through, next: first, balances, is_skipped: true };
        store::gaps::insert(&mut change.tx, network, &gap).await?;
    }
    let skip = Event::new("join.scan.skipped", chain.rail());
    change.record(skip.with("after", stopped_at.unwrap_or(0)).with("through", through)).await
}

/// The lease of the worker that checks a chain while it is idle, and reads its gaps.
pub(crate) fn sweeper_lease(network: Network) -> &'static str {
    match network {
        Network::Hive => "join.sweeper.hive",
        Network::Steem => "join.sweeper.steem",
        Network::Blurt => "join.sweeper",
    }
}

/// Reads gaps. It is kept between steps, because its scan remembers what the nodes can serve.
#[derive(Default)]
pub(crate) struct GapReader(Option<gangway_chain::Scan>);

impl GapReader {
    /// Clears or reads the next part of `gap`, and returns whether it made progress. No payment is
    /// recorded twice, so a command may do this while the worker does.
    pub(crate) async fn advance(
        &mut self,
        join: &JoinState,
        chain: &Chain,
        gap: &Gap,
        fence: Option<&Fence>,
    ) -> Result<bool, ChainOrDbError> {
        if let Some(balances) = &gap.balances {
            let reading = CollectorReading::take(join, chain, &chain.pool.heads().await?).await?;
            let next = match decide(gap.next - 1, balances, &reading) {
                IdleVerdict::ClearThrough(block) => block + 1,
                IdleVerdict::BalanceChanged
                | IdleVerdict::HistoryChanged
                | IdleVerdict::HistoryNotServed => gap.next,
            };
            shorten(join.change(fence).await?, chain, gap, next).await?;
            return Ok(true);
        }

        let remaining = gap.next..=gap.last;
        self.0.take_if(|scan| scan.remaining() != remaining);
        let inbox = Inbox::open(&mut join.db.read().await?, chain).await?;
        let start = || gangway_chain::Scan::of(remaining, inbox.filter()).skipping_idle_blocks();
        let blocks = self.0.get_or_insert_with(start).read(&chain.pool).await?;
        let Some(last) = blocks.last() else { return Ok(false) };
        let fees = inbox::fees_for(chain, &blocks).await?;

        let mut change = join.change(fence).await?;
        inbox.take(&mut change, &blocks, fees, false).await?;
        shorten(change, chain, gap, last.number() + 1).await?;
        Ok(true)
    }
}

/// Commits that `gap` is read up to `next`. If that finishes the gap, it wakes the engine, since
/// orders may be waiting for those blocks.
async fn shorten(mut change: Change<'_>, chain: &Chain, gap: &Gap, next: u32) -> store::Result<()> {
    store::gaps::advance(&mut change.tx, chain.network, gap, next).await?;
    if next > gap.last {
        change.wake(chain.network);
    }
    change.commit().await
}

/// A finding for the books, if the newest blocks of `chain` may hold a payment that is not
/// recorded.
///
/// A running scan always trails the chain a little, and so does an idle chain with no history,
/// whose blocks are read at each check. Neither is a finding until it is further behind than that.
///
/// For a period that has come to its `end`, every block before that must have been read or cleared.
pub(crate) async fn unread_blocks(
    join: &JoinState,
    chain: &Chain,
    end: Option<Timestamp>,
) -> store::Result<Option<String>> {
    let mut tx = join.db.read().await?;
    let checkpoint = store::checkpoints::get(&mut tx, chain.network).await?;
    let cursor = store::scans::get(&mut tx, chain.network).await?.map(|it| it.cursor);
    drop(tx);
    let clean_through = checkpoint.as_ref().map(|it| it.clean_through);
    let Some(read_through) = clean_through.or(cursor.map(|it| it.number())) else {
        return Ok(None);
    };
    let checked_at = checkpoint.as_ref().map(|it| it.read_at - CHECKPOINT_LAG);
    if end.is_some() && end <= cursor.map(|it| it.time.timestamp()).max(checked_at) {
        return Ok(None);
    }
    let short_of_end = async |block| -> Result<_, ChainOrDbError> {
        let Some(end) = end else { return Ok(None) };
        let is_short = chain.pool.block_time(block).await?.timestamp() < end;
        Ok(is_short.then(|| "some of them may be in this period".to_owned()))
    };

    let cause = async {
        let unread_in_period = short_of_end(read_through).await?;
        if end.is_some() && unread_in_period.is_none() {
            return Ok(None);
        }
        let heads = chain.pool.heads().await?;
        let mut usual_lag = u64::from(MAX_SCAN_LAG_BLOCKS);
        if let Some(IdleCheckpoint { balances, .. }) = &checkpoint {
            match decide(
                read_through,
                balances,
                &CollectorReading::take(join, chain, &heads).await?,
            ) {
                IdleVerdict::ClearThrough(block) => return short_of_end(block).await,
                IdleVerdict::BalanceChanged => {
                    return Ok(Some("a balance has changed in them".to_owned()));
                }
                IdleVerdict::HistoryChanged => {
                    return Ok(Some("the collector's history has new entries".to_owned()));
                }
                IdleVerdict::HistoryNotServed => {
                    let block_seconds = chain.pool.block_interval_seconds().map_or(1, u64::from);
                    usual_lag += join.settings.check_interval.as_secs() / block_seconds.max(1);
                }
            }
        }
        let lag = heads.last_final().saturating_sub(read_through);
        Ok((u64::from(lag) > usual_lag)
            .then(|| format!("{lag} of them are final"))
            .or(unread_in_period))
    };
    let cause = match cause.await {
        Ok(cause) => cause,
        Err(ChainOrDbError::Chain(why)) => Some(format!("the chain cannot be read: {why}")),
        Err(ChainOrDbError::Database(error)) => return Err(error),
    };
    let rail = chain.rail();
    Ok(cause.map(|cause| {
        format!("The {rail} blocks after {read_through} are not scanned yet, and {cause}.")
    }))
}

#[cfg(test)]
mod tests {
    use super::IdleVerdict::*;
    use super::*;

    /// The checkpoint is at block 100, with the balances `same`.
    fn verdict(
        balances: &str,
        newest_entry: Option<u32>,
        known: Option<u32>,
        last_final: u32,
    ) -> IdleVerdict {
        let balances = balances.to_owned();
        decide(
            100,
            "same",
            &CollectorReading {
                last_final,
                balances,
                newest_entry,
                newest_known_transfer: known,
                provisioner_balance: None,
            },
        )
    }

    #[test]
    fn blocks_are_clear_only_if_both_balances_and_history_are_unchanged() {
        assert_eq!(verdict("same", Some(100), Some(100), 400), ClearThrough(380));
        assert_eq!(verdict("other", Some(100), None, 400), BalanceChanged);
        assert_eq!(verdict("same", Some(101), None, 400), HistoryChanged);
    }

    #[test]
    fn history_that_is_empty_or_lacks_a_known_transfer_is_not_served() {
        assert_eq!(verdict("same", None, None, 400), HistoryNotServed);
        assert_eq!(verdict("same", Some(89), Some(90), 400), HistoryNotServed);
    }

    #[test]
    fn the_newest_final_blocks_are_not_cleared_and_a_checkpoint_never_goes_back() {
        assert_eq!(verdict("same", Some(1), None, 121), ClearThrough(101));
        assert_eq!(verdict("same", Some(1), None, 110), ClearThrough(100));
        assert_eq!(verdict("same", Some(1), None, 5), ClearThrough(100));
    }
}
