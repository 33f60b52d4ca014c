//! The canonical chain: its blocks, its accounts and its pending transactions.
//!
//! Between calls, the pending transactions are applied at the height after the head. The head's
//! number and time never fall, so a final block stays final.
//!
//! The chain switches branches when a test asks for a fork, or when blocks arrive from outside.
//!
//! ```text
//! … ─ 7 ─ 8  ─ 9           a fork of depth 2 drops these,
//!      ╰─ 8' ─ 9' ─ 10'    since the longer branch wins
//! ```
//!
//! A switch that fails leaves the chain as it was. No switch replaces a final block.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_graphene::json::Object;
use gangway_graphene::{
    Asset, BlockHeader, BlockId, ChainTime, FeeInfo, FeeSchedule, HeaderExtension, MerkleRoot,
    Name, Network, PublicKey, SignedBlock, SignedTransaction, TransactionId,
};

use crate::rules::{self, Candidate, Context, MAX_PAYLOAD_BYTES, RuleSet};
use crate::state::{Changes, NULL_ACCOUNT, Snapshot, StakeEvent, State, coins_for};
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
    /// The keys of `heights` in the order applied, so that they can be undone.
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
        self.apply(&candidate, RuleSet::NodePolicy)?;
        self.pending.push(candidate);
        Ok(())
    }

    /// Judges a broadcast as a node would that has seen nothing after block `head`.
    pub(crate) fn judge_at(&self, head: u32, candidate: &Candidate) -> Result<(), Refusal> {
        self.evaluate(candidate, head, head, RuleSet::NodePolicy).map(drop)
    }

    /// Seals those pending transactions that are `wanted` and fit. The others stay pending for as
    /// long as they are valid.
    pub(crate) fn produce(&mut self, time: ChainTime, wanted: impl Fn(&Candidate) -> bool) {
        let mut room = MAX_PAYLOAD_BYTES;
        let (mut included, mut postponed) = (Vec::new(), Vec::new());
        for candidate in self.take_pending() {
            let fits = wanted(&candidate) && candidate.size <= room;
            if fits && self.apply(&candidate, RuleSet::Consensus).is_ok() {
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

    /// Removes and returns the pending transactions. The accounts are then as the head block left
    /// them.
    pub(crate) fn take_pending(&mut self) -> Vec<Arc<Candidate>> {
        self.rewind(self.head());
        std::mem::take(&mut self.pending)
    }

    /// Makes `candidates` pending again. Like a node, it silently drops those that are no longer
    /// valid.
    fn readmit(&mut self, candidates: impl IntoIterator<Item = Arc<Candidate>>) {
        for candidate in candidates {
            self.admit(candidate).ok();
        }
    }

    fn apply(&mut self, candidate: &Candidate, rule_set: RuleSet) -> Result<(), Refusal> {
        let (head, next) = (self.head(), self.head() + 1);
        let changes = self.evaluate(candidate, head, next, rule_set)?;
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
        rule_set: RuleSet,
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
            rule_set,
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
        // Only Blurt's headers carry the rates.
        let rates = (self.genesis.network == Network::Blurt).then_some(FeeInfo {
            operation_flat_fee: self.fees.operation_flat_fee.units,
            bandwidth_kbytes_fee: self.fees.bandwidth_kbytes_fee.units,
        });
        let header = BlockHeader {
            previous,
            timestamp: time.max(previous_time),
            witness: format!("witness-{}", self.forks).into(),
            extensions: rates.map(HeaderExtension::FeeInfo).into_iter().collect(),
            ..BlockHeader::default()
        };
        self.append(sign(header, transactions, &self.genesis));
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

    /// Returns the transactions of the dropped blocks.
    pub(crate) fn fork(&mut self, fork: Fork) -> Result<Vec<SignedTransaction>, BlockError> {
        let head = self.head();
        let ancestor = head.checked_sub(fork.depth).ok_or(BlockError::Final)?;
        let times: Vec<ChainTime> =
            (ancestor + 1..=head).chain([head]).map(|number| self.stamp(number).1).collect();
        self.forks += 1;
        let mut first = fork.first;
        self.switch(ancestor, fork.discards, |chain| {
            chain.apply_all(&first, RuleSet::Consensus)?;
            times.into_iter().for_each(|time| chain.seal(time, std::mem::take(&mut first)));
            Ok(())
        })
    }

    /// Takes a block that was made elsewhere. It counts once its branch is the longest.
    pub(crate) fn accept(&mut self, block: SignedBlock) -> Result<(), BlockError> {
        if block.signing_key() != Ok(self.witness) {
            return Err(BlockError::WrongSigner);
        }
        if !block.content_matches_header() {
            return Err(BlockError::WrongContent);
        }
        let last_final = self.last_final_at(self.head());
        self.side_blocks.retain(|id, _| id.number() > last_final);

        let mut branch = vec![block.clone()];
        let mut parent = block.header.previous;
        while self.stamp(parent.number()).0 != parent {
            let side = self.side_blocks.get(&parent).ok_or(BlockError::Unlinked)?;
            parent = side.header.previous;
            branch.push(side.clone());
        }
        if block.header.number() > self.head() {
            let grow = |chain: &mut Self| {
                branch.into_iter().rev().try_for_each(|it| chain.extend(it, RuleSet::Consensus))
            };
            return self.switch(parent.number(), false, grow).map(drop);
        }
        if parent.number() < last_final {
            return Err(BlockError::Final);
        }
        if self.side_blocks.len() >= MAX_SIDE_BLOCKS {
            return Err(BlockError::TooManyBranches);
        }
        self.side_blocks.insert(block.id(), block);
        Ok(())
    }

    /// Appends a block that this chain made before, under the rates of that time.
    pub(crate) fn replay(
        &mut self,
        block: SignedBlock,
        fees: FeeSchedule,
    ) -> Result<(), BlockError> {
        if block.header.previous != self.stamp(self.head()).0 {
            return Err(BlockError::Unlinked);
        }
        if !block.content_matches_header() {
            return Err(BlockError::WrongContent);
        }
        self.fees = fees;
        self.extend(block, RuleSet::Stored)
    }

    /// Cuts the chain back to `ancestor` and lets `grow` build on it.
    fn switch(
        &mut self,
        ancestor: u32,
        discards: bool,
        grow: impl FnOnce(&mut Self) -> Result<(), BlockError>,
    ) -> Result<Vec<SignedTransaction>, BlockError> {
        if ancestor < self.last_final_at(self.head()) {
            return Err(BlockError::Final);
        }
        let pending = self.take_pending();
        let old = self.rewind(ancestor);
        if let Err(error) = grow(self) {
            self.rewind(ancestor);
            self.restore(&old);
            self.readmit(pending);
            return Err(error);
        }
        let dropped: Vec<_> =
            old.iter().flat_map(|block| block.signed.transactions.clone()).collect();
        let returning = dropped.iter().filter(|_| !discards).cloned();
        let returning: Vec<Arc<Candidate>> = returning.map(|tx| self.candidate(tx)).collect();
        self.readmit(returning.into_iter().chain(pending));
        Ok(dropped)
    }

    fn restore(&mut self, blocks: &[Arc<Block>]) {
        let current = self.fees;
        for block in blocks {
            self.replay(block.signed.clone(), block.fees).expect("the block was valid here before");
        }
        self.fees = current;
    }

    fn extend(&mut self, block: SignedBlock, rule_set: RuleSet) -> Result<(), BlockError> {
        if block.header.timestamp < self.stamp(self.head()).1 {
            return Err(BlockError::Backdated);
        }
        self.apply_all(&block.transactions, rule_set)?;
        self.append(block);
        Ok(())
    }

    fn apply_all(
        &mut self,
        transactions: &[SignedTransaction],
        rule_set: RuleSet,
    ) -> Result<(), Refusal> {
        transactions
            .iter()
            .try_for_each(|signed| self.apply(&self.candidate(signed.clone()), rule_set))
    }
}

pub(crate) struct Block {
    pub(crate) signed: SignedBlock,
    pub(crate) id: BlockId,
    pub(crate) transaction_ids: Vec<TransactionId>,
    /// The rates that its transactions paid. The header lacks the account creation fee.
    pub(crate) fees: FeeSchedule,
    /// All of the chain's coin after it.
    pub(crate) supply: Asset,
    /// The stake events that were due in it, each with its account.
    pub(crate) stake_events: Vec<(Name, StakeEvent)>,
}

impl Block {
    fn new(
        signed: SignedBlock,
        fees: FeeSchedule,
        supply: Asset,
        stake_events: Vec<(Name, StakeEvent)>,
    ) -> Self {
        let transaction_ids = signed.transactions.iter().map(SignedTransaction::id).collect();
        Self { id: signed.id(), transaction_ids, signed, fees, supply, stake_events }
    }

    pub(crate) fn time(&self) -> ChainTime {
        self.signed.header.timestamp
    }

    pub(crate) fn write_signed_header(&self, object: &mut Object<'_>) {
        let header = &self.signed.header;
        object
            .member("previous", &header.previous)
            .member("timestamp", &header.timestamp)
            .member("witness", &header.witness)
            .member("transaction_merkle_root", &header.transaction_merkle_root)
            .member("extensions", &header.extensions)
            .member("witness_signature", &self.signed.witness_signature);
    }

    /// A block with the same header and id but other content. Its Merkle root does not match.
    pub(crate) fn tampered(&self, transactions: Vec<SignedTransaction>) -> Self {
        let SignedBlock { header, witness_signature, .. } = self.signed.clone();
        self.replaced_by(SignedBlock { header, witness_signature, transactions })
    }

    /// A self-consistent block in this one's place, with another parent and other content.
    pub(crate) fn forged(
        &self,
        previous: BlockId,
        transactions: Vec<SignedTransaction>,
        genesis: &Genesis,
    ) -> Self {
        let header = BlockHeader { previous, ..self.signed.header.clone() };
        self.replaced_by(sign(header, transactions, genesis))
    }

    fn replaced_by(&self, signed: SignedBlock) -> Self {
        Self::new(signed, self.fees, self.supply, self.stake_events.clone())
    }
}

fn sign(
    mut header: BlockHeader,
    transactions: Vec<SignedTransaction>,
    genesis: &Genesis,
) -> SignedBlock {
    header.transaction_merkle_root = MerkleRoot::of(&transactions);
    let signature = genesis.signs_blocks.then(|| genesis.witness_key.sign(header.signing_digest()));
    SignedBlock { witness_signature: signature.unwrap_or_default(), header, transactions }
}

const MAX_SIDE_BLOCKS: usize = 1_000;

/// How to replace the newest blocks.
#[derive(Clone, Debug)]
pub struct Fork {
    depth: u32,
    discards: bool,
    first: Vec<SignedTransaction>,
}

impl Fork {
    /// Replaces the last `depth` blocks with `depth + 1` empty ones, at the same times. As on a
    /// real node, their transactions become pending again.
    pub fn of_depth(depth: u32) -> Self {
        Self { depth, discards: false, first: Vec::new() }
    }

    /// Discards the dropped transactions, instead of making them pending again.
    pub fn discarding(self) -> Self {
        Self { discards: true, ..self }
    }

    /// Puts a transaction into the new branch's first block, ahead of all that was dropped.
    pub fn led_by(mut self, transaction: SignedTransaction) -> Self {
        self.first.push(transaction);
        self
    }
}

/// Why a block or a branch was not taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("a final block cannot be replaced")]
    Final,
    #[error("the block's parent is unknown")]
    Unlinked,
    #[error("the block is not signed by the witness")]
    WrongSigner,
    #[error("the block's transactions do not match its Merkle root")]
    WrongContent,
    #[error("the block is older than its parent")]
    Backdated,
    #[error("{MAX_SIDE_BLOCKS} blocks of other branches are held already")]
    TooManyBranches,
    #[error(transparent)]
    Refused(#[from] Refusal),
}
