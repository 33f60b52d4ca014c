//! Reads the next final blocks, and turns them into entries whose signers have been checked.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use gangway_chain::{
    Account, Block, CatchUp, ChainError, Filter, Follower, Heads, Pool, Position, compute,
};
use gangway_core::alert::Alerts;
use gangway_graphene::{
    AccountAuthorities, AccountName, Authority, AuthorityError, ChainId, ChainTime, Name, Needs,
    verify_authority,
};

use crate::features;
use crate::log::{self, Entry, Event, LoggedOp, Mark};
use crate::settings::{DEFAULT_BLOCK_INTERVAL_SECONDS, Settings};

/// The follower reads this many blocks in a poll. When further behind, a catch-up is faster.
const NEAR: u32 = 25;

pub(super) struct BlockReader {
    pool: Arc<Pool>,
    alerts: Alerts,
    start_block: u32,
    is_quorum_of_one: bool,
    catch_up: CatchUp,
    follower: Follower,
    is_near_head: bool,
    /// Blocks whose signers could not all be looked up. A retry then asks only for the rest.
    unmarked: Option<Fetched>,
}

struct Fetched {
    after: Option<Position>,
    heads: Heads,
    positions: Vec<Position>,
    entries: Vec<Entry>,
    reversible: Vec<Block>,
}

/// Consecutive final blocks, reduced to their entries. There may be none.
pub(super) struct FetchedBlocks {
    pub after: Option<Position>,
    pub through: Option<Position>,
    pub entries: Vec<Entry>,
    /// Whether there are more final blocks after these.
    pub is_behind: bool,
    pub last_final: u32,
    pub head: u32,
    pub reversible: Vec<Block>,
}

impl BlockReader {
    pub(super) fn new(settings: &Settings, pool: Arc<Pool>, alerts: Alerts) -> Self {
        let filter = Filter::transactions(log::is_relevant);
        Self {
            pool,
            alerts,
            start_block: settings.start_block,
            is_quorum_of_one: settings.pool.quorum() == 1,
            catch_up: CatchUp::new(filter.clone()).skipping_all_but(log::ends_in_a_sweep),
            follower: Follower::filtered(NEAR, filter),
            is_near_head: false,
            unmarked: None,
        }
    }

    pub(super) async fn read(&mut self, after: Option<Position>) -> Result<FetchedBlocks> {
        let mut fetched = match self.unmarked.take().filter(|it| it.after == after) {
            Some(fetched) => fetched,
            None => self.fetch(after).await?,
        };
        let Fetched { positions, entries, .. } = &mut fetched;
        let time_before = |block: u32| match positions.partition_point(|it| it.number() < block) {
            0 => after.map_or_else(|| slot_before(positions[0].time), |after| after.time),
            index => positions[index - 1].time,
        };
        if let Err(error) = mark_all(&self.pool, entries, time_before).await {
            self.unmarked = Some(fetched);
            return Err(error.into());
        }

        let Fetched { heads, mut positions, mut entries, reversible, .. } = fetched;
        if let Some(block) = self.report_mismatch(&entries).filter(|_| self.is_quorum_of_one) {
            entries.retain(|entry| entry.location.block < block);
            positions.retain(|position| position.number() < block);
            if positions.is_empty() {
                bail!("paused at block {block}, which holds an op that its account did not sign");
            }
        }

        let through = positions.last().copied().or(after);
        let (last_final, head) = (heads.last_final(), heads.head_number());
        let left = through.map_or(0, |through| last_final.saturating_sub(through.number()));
        self.is_near_head = left <= NEAR;
        // If no block was read, wait before trying again, since the result would be the same.
        let is_behind = left > 0 && through != after;
        Ok(FetchedBlocks { after, through, entries, is_behind, last_final, head, reversible })
    }

    /// The final blocks after `after`, and near the head the reversible ones too.
    async fn fetch(&mut self, after: Option<Position>) -> Result<Fetched> {
        let (heads, blocks, reversible) = match after {
            Some(after) if std::mem::take(&mut self.is_near_head) => {
                let polled = self.follower.poll(&self.pool, after.id).await?;
                (polled.heads, polled.finalized.to_vec(), polled.reversible.to_vec())
            }
            _ => {
                let first = after.map_or(self.start_block, |after| after.number() + 1);
                let round = self.catch_up.round(&self.pool, first, after.map(|it| it.id)).await?;
                (round.heads, round.blocks, Vec::new())
            }
        };
        let positions = blocks.iter().map(Block::position).collect();
        let entries = entries_of(blocks, self.pool.chain_id()).await?;
        Ok(Fetched { after, heads, positions, entries, reversible })
    }

    /// Raises an alert for the first op that its account did not sign, and returns its block.
    fn report_mismatch(&self, entries: &[Entry]) -> Option<u32> {
        let mut ops = entries.iter().filter_map(|entry| Some((entry.location.block, entry.op()?)));
        let (block, op) = ops.find(|(_, op)| op.mark == Some(Mark::Mismatch))?;
        let outcome = match self.is_quorum_of_one {
            true => "Market is paused. List another node, or more nodes, in BLURT_RPC_NODES",
            false => "The op is kept, because a quorum of nodes agrees on its block",
        };
        let (id, signer) = (&op.trx_id, features::signer_of(op).ok()?);
        let finding = format!("Transaction {id} in block {block} lacks the signature of {signer}");
        self.alerts.raise("MARKET-SIGNER-MISMATCH", format_args!("{finding}. {outcome}"));
        Some(block)
    }
}

/// Estimates the time of the block before the start block, which is never read.
fn slot_before(time: ChainTime) -> ChainTime {
    ChainTime::from_unix(time.unix().saturating_sub(DEFAULT_BLOCK_INTERVAL_SECONDS))
}

/// Extracts the entries. Signatures are recovered on all cores, away from the request threads.
async fn entries_of(blocks: Vec<Block>, chain: ChainId) -> Result<Vec<Entry>> {
    let work =
        |blocks: &[Block]| blocks.iter().map(|block| block.transactions.len()).sum::<usize>();
    let share = work(&blocks).div_ceil(compute::cores()).max(1);
    let (mut shares, mut done) = (Vec::<Vec<Block>>::new(), 0);
    for block in blocks {
        shares.resize_with(done / share + 1, Vec::new);
        let size = block.transactions.len();
        shares[done / share].push(block);
        done += size;
    }
    let tasks = shares.into_iter().map(|blocks| {
        let entries = blocks.into_iter().flat_map(move |block| Entry::all_in(&block, chain));
        compute::spawn(|| entries.collect::<Vec<_>>())
    });
    Ok(try_join_all(tasks).await?.into_iter().flatten().collect())
}

const NAMES_PER_CALL: usize = 250;

/// An account as a quorum reports it. A missing account has authorities that no key satisfies.
#[derive(PartialEq)]
struct Signer {
    authorities: AccountAuthorities,
    changed_at: ChainTime,
}

/// Marks each op, by comparing the keys that signed it with its account's authority.
///
/// The chain has already checked this, so it only guards against dishonest nodes. Nodes show only
/// an account's current keys, so a mark depends on when the op was read, and affects no state.
///
/// After an error, the next call continues where it stopped.
async fn mark_all(
    pool: &Pool,
    entries: &mut [Entry],
    time_before: impl Fn(u32) -> ChainTime,
) -> Result<(), ChainError> {
    let mut by_signer = BTreeMap::<Name, Vec<_>>::new();
    for entry in entries {
        if let Event::Op(op) = &mut entry.event
            && let (None, Ok(signer)) = (op.mark, features::signer_of(op))
        {
            let since = time_before(entry.location.block);
            by_signer.entry(signer.into()).or_default().push((op, since));
        }
    }
    let mut by_signer = Vec::from_iter(by_signer);
    for group in by_signer.chunks_mut(NAMES_PER_CALL) {
        let mut known = HashMap::new();
        let mut wanted: BTreeSet<_> = group.iter().map(|(signer, _)| signer.clone()).collect();
        // A delegate's account is fetched only when an op needs it.
        while !wanted.is_empty() {
            known.extend(fetch_signers(pool, std::mem::take(&mut wanted)).await?);
            for (signer, ops) in &mut *group {
                for (op, since) in ops {
                    match mark(op, signer, &known, *since) {
                        Ok(mark) => op.mark = Some(mark),
                        Err(delegate) => drop(wanted.insert(delegate)),
                    }
                }
            }
        }
    }
    Ok(())
}

/// Marks one op. `since` is the time of the previous block, which is the time that the chain gives
/// to a key change in the op's own block. The error names an account to fetch first.
fn mark(
    op: &LoggedOp,
    signer: &Name,
    known: &HashMap<Name, Signer>,
    since: ChainTime,
) -> Result<Mark, Name> {
    let Some(keys) = &op.keys else { return Ok(Mark::Attested) };
    let mut needs = Needs::default();
    if op.active.is_empty() { &mut needs.posting } else { &mut needs.active }
        .insert(signer.clone());
    let has_changed = Cell::new(false);
    let look_up = |name: &Name| {
        let account = known.get(name)?;
        has_changed.set(has_changed.get() || account.changed_at >= since);
        Some(&account.authorities)
    };
    match verify_authority(&needs, &keys.iter().copied().collect(), look_up) {
        // The other signatures are for the transaction's other operations.
        Ok(()) | Err(AuthorityError::IrrelevantSignature) => Ok(Mark::Verified),
        Err(AuthorityError::UnknownAccount(delegate)) => Err(delegate),
        Err(_) if has_changed.get() => Ok(Mark::Attested),
        Err(_) => Ok(Mark::Mismatch),
    }
}

async fn fetch_signers(
    pool: &Pool,
    names: BTreeSet<Name>,
) -> Result<Vec<(Name, Signer)>, ChainError> {
    let valid: Vec<AccountName> = names.iter().filter_map(|name| name.try_into().ok()).collect();
    let answers = pool.accounts(&valid.iter().collect::<Vec<_>>()).await?;
    let signer = |name: &Name| {
        let name = AccountName::try_from(name).ok();
        match answers.agreed(|all| all.get(name.as_ref()?).map(Signer::of)) {
            Some(Some(signer)) => signer,
            Some(None) => Signer::unmet(ChainTime::default()),
            // Nodes can disagree about an account while it is being changed.
            None => Signer::unmet(ChainTime::from_unix(u32::MAX)),
        }
    };
    Ok(names.iter().map(|name| (name.clone(), signer(name))).collect())
}

impl Signer {
    fn of(account: &Account) -> Self {
        Self {
            authorities: account.authorities(),
            changed_at: account.last_account_update.max(account.last_owner_update),
        }
    }

    fn unmet(changed_at: ChainTime) -> Self {
        let unmet = || Authority { weight_threshold: 1, ..Default::default() };
        let authorities = AccountAuthorities { owner: unmet(), active: unmet(), posting: unmet() };
        Self { authorities, changed_at }
    }
}
