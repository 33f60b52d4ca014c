//! The one true chain: its blocks, its accounts and its pending transactions.
//!
//! Between calls, the pending transactions are applied at the height after the head. The head's
//! number and time never fall, so a final block stays final.

mod block;
mod forks;

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_graphene::{
    Asset, BlockId, ChainTime, FeeSchedule, Network, PublicKey, SignedBlock, SignedTransaction,
    TransactionId,
};

pub(crate) use block::Block;
pub use forks::{BlockError, Fork};

use crate::rules::{self, Candidate, Context, MAX_PAYLOAD_BYTES, Standard};
use crate::stake::coins_for;
use crate::state::{Changes, NULL_ACCOUNT, Snapshot, State};
use crate::{Account, Genesis, GenesisAccount, Refusal};

pub(crate) struct Chain {
    pub(crate) genesis: Genesis,
    /// The key that signs every block.
    pub(crate) witness: PublicKey,
    /// The rates for the next block.
    fees: FeeSchedule,
    blocks: Vec<Arc<Block>>,
    state: State,
    pending: Vec<Arc<Candidate>>,
    /// The height at which each transaction is applied.
    heights: BTreeMap<TransactionId, u32>,
    /// The keys of `heights` in the order applied, to undo them by.
    applied: Vec<TransactionId>,
    /// Reversible blocks of other branches.
    side_blocks: BTreeMap<BlockId, SignedBlock>,
    /// Part of the witness's name, so that a replaced block never gets its old id.
    forks: u32,
    /// No later block becomes final while this is set.
    pub(crate) finality_ceiling: Option<u32>,
}

impl Chain {
    pub(crate) fn new(genesis: Genesis) -> Self {
        Self {
            witness: genesis.witness_key.public_key(),
            fees: genesis.fees,
            state: State::new(&genesis),
            genesis,
            blocks: Vec::new(),
            pending: Vec::new(),
            heights: BTreeMap::new(),
            applied: Vec::new(),
            side_blocks: BTreeMap::new(),
            forks: 0,
            finality_ceiling: None,
        }
    }

    /// The number of the block before the first.
    pub(crate) fn base(&self) -> u32 {
        self.genesis.parent.0.number()
    }

    pub(crate) fn head(&self) -> u32 {
        self.blocks.last().map_or(self.base(), |block| block.id.number())
    }

    /// The last final block while the head was `head`.
    pub(crate) fn last_final_at(&self, head: u32) -> u32 {
        let usual = head.saturating_sub(self.genesis.finality_lag).max(self.base());
        self.finality_ceiling.map_or(usual, |ceiling| usual.min(ceiling))
    }

    pub(crate) fn blocks(&self) -> &[Arc<Block>] {
        &self.blocks
    }

    pub(crate) fn block(&self, number: u32) -> Option<&Arc<Block>> {
        self.blocks.get(number.checked_sub(self.base() + 1)? as usize)
    }

    /// The id and time of a block from the base to the head.
    pub(crate) fn stamp(&self, number: u32) -> (BlockId, ChainTime) {
        self.block(number).map_or(self.genesis.parent, |block| (block.id, block.time()))
    }

    /// The rates that were in force while the head was `head`.
    pub(crate) fn fees_at(&self, head: u32) -> FeeSchedule {
        self.block(head + 1).map_or(self.fees, |next| next.fees)
    }

    pub(crate) fn supply_at(&self, head: u32) -> Asset {
        let owned = |GenesisAccount { balance, rewards, .. }: &GenesisAccount| {
            balance.units
                + rewards.liquid.units
                + coins_for(rewards.vests.units, balance.symbol).units
        };
        let first = || self.genesis.accounts.iter().map(owned).sum();
        let symbol = self.genesis.network.coin();
        self.block(head).map_or_else(|| Asset { units: first(), symbol }, |block| block.supply)
    }

    /// The height after the head shows the pending transactions too.
    pub(crate) fn accounts_at(&self, height: u32) -> Snapshot<'_> {
        self.state.at(height)
    }

    pub(crate) fn pending(&self) -> &[Arc<Candidate>] {
        &self.pending
    }

    /// The block that holds a transaction, or the one after the head if it is pending.
    pub(crate) fn height_of(&self, id: TransactionId) -> Option<u32> {
        self.heights.get(&id).copied()
    }

    pub(crate) fn candidate(&self, signed: SignedTransaction) -> Arc<Candidate> {
        Arc::new(Candidate::new(signed, &self.genesis))
    }

    pub(crate) fn admit(&mut self, candidate: Arc<Candidate>) -> Result<(), Refusal> {
        self.apply(&candidate, Standard::NodePolicy)?;
        self.pending.push(candidate);
        Ok(())
    }

    /// What a node that has seen nothing after block `head` would say to a broadcast.
    pub(crate) fn judge_at(&self, head: u32, candidate: &Candidate) -> Result<(), Refusal> {
        self.evaluate(candidate, head, head, Standard::NodePolicy).map(drop)
    }

    /// Seals those pending transactions that are `wanted` and fit. The others stay pending for as
    /// long as they are valid.
    pub(crate) fn produce(&mut self, time: ChainTime, wanted: impl Fn(&Candidate) -> bool) {
        let mut room = MAX_PAYLOAD_BYTES;
        let (mut included, mut postponed) = (Vec::new(), Vec::new());
        for candidate in self.take_pending() {
            let fits = wanted(&candidate) && candidate.size <= room;
            if fits && self.apply(&candidate, Standard::Consensus).is_ok() {
                room -= candidate.size;
                included.push(candidate.signed.clone());
            } else {
                postponed.push(candidate);
            }
        }
        self.seal(time, included);
        self.readmit(postponed);
    }

    /// Makes empty blocks, at the usual pace and ending at `now`, until the first is final.
    pub(crate) fn warm_up(&mut self, now: ChainTime) {
        for age in (0..=self.genesis.finality_lag).rev() {
            let time = now.unix().saturating_sub(age.saturating_mul(self.genesis.block_interval));
            self.produce(ChainTime::from_unix(time), |_| false);
        }
    }

    pub(crate) fn set_fees(&mut self, fees: FeeSchedule) {
        let pending = self.take_pending();
        self.fees = fees;
        self.readmit(pending);
    }

    /// Leaves the accounts as the head block left them.
    pub(crate) fn take_pending(&mut self) -> Vec<Arc<Candidate>> {
        self.rewind(self.head());
        std::mem::take(&mut self.pending)
    }

    /// Like a node, drops without a word those that are no longer valid.
    fn readmit(&mut self, candidates: impl IntoIterator<Item = Arc<Candidate>>) {
        for candidate in candidates {
            self.admit(candidate).ok();
        }
    }

    fn apply(&mut self, candidate: &Candidate, standard: Standard) -> Result<(), Refusal> {
        let (head, next) = (self.head(), self.head() + 1);
        let changes = self.evaluate(candidate, head, next, standard)?;
        self.state.commit(next, changes);
        self.heights.insert(candidate.id, next);
        self.applied.push(candidate.id);
        Ok(())
    }

    fn evaluate(
        &self,
        candidate: &Candidate,
        head: u32,
        visible: u32,
        standard: Standard,
    ) -> Result<Changes, Refusal> {
        let transaction = &candidate.signed.transaction;
        let anchor = (transaction.ref_block_num, transaction.ref_block_prefix);
        let is_foreign = self.genesis.foreign_anchors.contains(&anchor);
        let context = Context {
            network: self.genesis.network,
            accounts: self.state.at(visible),
            block: head + 1,
            now: self.stamp(head).1,
            fees: self.fees_at(head),
            is_known: self.height_of(candidate.id).is_some_and(|height| height <= visible),
            anchor_prefix: if is_foreign { anchor.1 } else { self.prefix_of(anchor.0, head) },
            standard,
        };
        rules::evaluate(candidate, &context)
    }

    /// The TaPoS prefix of the latest block whose number ends in these bits, or zero if none does.
    fn prefix_of(&self, low_bits: u16, head: u32) -> u32 {
        let age = head.wrapping_sub(low_bits.into()) & u32::from(u16::MAX);
        let number = head.checked_sub(age).filter(|&number| number >= self.base());
        number.map_or(0, |number| self.stamp(number).0.tapos().1)
    }

    /// Makes the next block of `transactions`, which are applied already.
    fn seal(&mut self, time: ChainTime, transactions: Vec<SignedTransaction>) {
        let (previous, previous_time) = self.stamp(self.head());
        let witness = format!("witness-{}", self.forks);
        let fees = (self.genesis.network == Network::Blurt).then_some(self.fees);
        let header = block::header(previous, time.max(previous_time), witness, fees);
        self.append(block::sign(header, transactions, &self.genesis.witness_key));
    }

    fn append(&mut self, signed: SignedBlock) {
        let number = signed.header.number();
        let null = self.state.at(number).get(&NULL_ACCOUNT.into()).cloned().unwrap_or_default();
        let mut supply = self.supply_at(self.head());
        supply.units -= null.balance.units;
        if null.balance.units > 0 {
            let emptied = Account { balance: Asset::zero(supply.symbol), ..null };
            self.state.commit(number, [(NULL_ACCOUNT.into(), emptied)].into());
        }
        let stake_events = self.state.advance(number, signed.header.timestamp);
        self.blocks.push(Arc::new(Block::new(signed, self.fees, supply, stake_events)));
    }

    /// Undoes everything after block `number`, and returns the blocks that this removed.
    fn rewind(&mut self, number: u32) -> Vec<Arc<Block>> {
        self.state.rewind(number);
        while let Some(id) = self.applied.pop_if(|id| self.heights[&*id] > number) {
            self.heights.remove(&id);
        }
        self.blocks.split_off((number - self.base()) as usize)
    }
}
