//! The handle through which a test drives the chain and judges what happened on it.
//!
//! Its reads show the real chain: blocks only, with no pending transactions and no node's faults.

use std::sync::Arc;

use gangway_graphene::operations::{AccountCreate, AccountUpdate, Transfer};
use gangway_graphene::{
    AccountAuthorities, Asset, BlockId, ChainId, ChainTime, FeeSchedule, Needs, Network, Operation,
    PrivateKey, Role, SignedBlock, SignedTransaction, Transaction, TransactionId,
};
use parking_lot::{Mutex, MutexGuard};

use crate::chain::Chain;
use crate::{Account, BlockError, Fork, Genesis, GenesisAccount, PASSWORD, Refusal, key};

type Filter = Box<dyn Fn(&SignedTransaction) -> bool + Send>;

/// One chain. Clones share it.
#[derive(Clone)]
pub struct Devnet {
    chain: Arc<Mutex<Chain>>,
    withheld: Arc<Mutex<Filter>>,
}

/// The newest block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub number: u32,
    pub id: BlockId,
    pub time: ChainTime,
    /// The number of the last irreversible block.
    pub last_final: u32,
}

/// An operation in a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Included {
    pub block: u32,
    pub transaction: TransactionId,
    pub operation: Operation,
}

impl Devnet {
    /// A chain with no block yet.
    pub fn new(genesis: Genesis) -> Self {
        let chain = Arc::new(Mutex::new(Chain::new(genesis)));
        Self { chain, withheld: Arc::new(Mutex::new(Box::new(|_| false))) }
    }

    /// A chain that is ready for use: its first block is final, and its head's time is `now`.
    pub fn start(genesis: Genesis, now: ChainTime) -> Self {
        let devnet = Self::new(genesis);
        devnet.chain().warm_up(now);
        devnet
    }

    /// Makes a block at `time`, or at the head's time if that is later. Like the stock producer,
    /// it leaves out a transaction whose expiration is before that.
    pub fn produce_block(&self, time: ChainTime) -> BlockId {
        self.produce_on(&mut self.chain(), time)
    }

    /// Makes a block of all that consensus allows: withheld transactions too, and those for which
    /// this is the first block past their expiration.
    pub fn produce_lenient_block(&self, time: ChainTime) -> BlockId {
        let mut chain = self.chain();
        chain.produce(time, |_| true);
        chain.stamp(chain.head()).0
    }

    /// Makes one block, and then enough for that one to be final, all at `time`.
    pub fn finalize(&self, time: ChainTime) {
        let mut chain = self.chain();
        for _ in 0..=chain.genesis.finality_lag {
            self.produce_on(&mut chain, time);
        }
    }

    /// Admits a transaction as an honest node would.
    pub fn push(&self, signed: SignedTransaction) -> Result<TransactionId, Refusal> {
        let mut chain = self.chain();
        let candidate = chain.candidate(signed);
        let id = candidate.id;
        chain.admit(candidate).map(|()| id)
    }

    /// Takes a block that was signed elsewhere. It counts once its branch is the longest.
    pub fn push_block(&self, block: SignedBlock) -> Result<(), BlockError> {
        self.chain().accept(block)
    }

    /// Replaces the newest blocks, and returns the transactions that they held.
    pub fn fork(&self, fork: Fork) -> Result<Vec<SignedTransaction>, BlockError> {
        self.chain().fork(fork)
    }

    /// Takes effect at once, and drops pending transactions that no longer pass.
    pub fn set_fees(&self, fees: FeeSchedule) {
        self.chain().set_fees(fees);
    }

    /// Keeps matching transactions out of blocks. They stay pending until they expire.
    pub fn withhold(&self, matches: impl Fn(&SignedTransaction) -> bool + Send + 'static) {
        *self.withheld.lock() = Box::new(matches);
    }

    /// Ends [`Self::withhold`].
    pub fn release(&self) {
        self.withhold(|_| false);
    }

    /// Forgets every pending transaction, as a restarted node does, and returns them.
    pub fn discard_pending(&self) -> Vec<SignedTransaction> {
        self.chain().take_pending().iter().map(|candidate| candidate.signed.clone()).collect()
    }

    /// Blocks go on coming but none becomes final, as when over a quarter of the witnesses stop.
    pub fn stall_finality(&self) {
        let mut chain = self.chain();
        chain.finality_ceiling = Some(chain.last_final_at(chain.head()));
    }

    pub fn resume_finality(&self) {
        self.chain().finality_ceiling = None;
    }

    pub fn network(&self) -> Network {
        self.chain().genesis.network
    }

    pub fn chain_id(&self) -> ChainId {
        self.chain().genesis.chain_id
    }

    pub fn fees(&self) -> FeeSchedule {
        let chain = self.chain();
        chain.fees_at(chain.head())
    }

    pub fn head(&self) -> Head {
        let chain = self.chain();
        let number = chain.head();
        let (id, time) = chain.stamp(number);
        Head { number, id, time, last_final: chain.last_final_at(number) }
    }

    pub fn block(&self, number: u32) -> Option<SignedBlock> {
        self.chain().block(number).map(|block| block.signed.clone())
    }

    /// The number of the block that holds a transaction.
    pub fn find(&self, id: TransactionId) -> Option<u32> {
        let chain = self.chain();
        chain.height_of(id).filter(|&height| height <= chain.head())
    }

    /// The transactions that wait for a block, oldest first.
    pub fn pending(&self) -> Vec<SignedTransaction> {
        self.chain().pending().iter().map(|candidate| candidate.signed.clone()).collect()
    }

    /// An account as the head block left it.
    pub fn account(&self, name: &str) -> Option<Account> {
        let chain = self.chain();
        chain.accounts_at(chain.head()).get(&name.into()).cloned()
    }

    /// An account's liquid balance after the head block, if the account exists.
    pub fn balance(&self, name: &str) -> Option<Asset> {
        self.account(name).map(|account| account.balance)
    }

    /// Every operation in every block, in order.
    pub fn operations(&self) -> Vec<Included> {
        let mut all = Vec::new();
        for block in self.chain().blocks() {
            for (signed, &id) in block.signed.transactions.iter().zip(&block.transaction_ids) {
                all.extend(signed.transaction.operations.iter().map(|operation| Included {
                    block: block.id.number(),
                    transaction: id,
                    operation: operation.clone(),
                }));
            }
        }
        all
    }

    pub(crate) fn chain(&self) -> MutexGuard<'_, Chain> {
        self.chain.lock()
    }

    pub(crate) fn produce_on(&self, chain: &mut Chain, time: ChainTime) -> BlockId {
        let is_withheld = self.withheld.lock();
        chain.produce(time, |candidate| {
            candidate.signed.transaction.expiration >= time && !is_withheld(&candidate.signed)
        });
        chain.stamp(chain.head()).0
    }

    /// Signs with the devnet key of each authority that `operations` need.
    ///
    /// The transaction refers to a final block, so it is valid on either side of a fork. It expires
    /// after ten minutes, plus one second for each identical transaction that the chain knows, so
    /// that its id is unique.
    pub fn sign(&self, operations: Vec<Operation>) -> SignedTransaction {
        let needs = Needs::of(&operations);
        let roles = [
            (Role::Owner, needs.owner),
            (Role::Active, needs.active),
            (Role::Posting, needs.posting),
        ];
        let keys: Vec<_> = roles
            .iter()
            .flat_map(|(role, names)| names.iter().map(|name| key(&name.to_string(), *role)))
            .collect();
        self.sign_with(operations, &keys)
    }

    fn sign_with(&self, operations: Vec<Operation>, keys: &[PrivateKey]) -> SignedTransaction {
        let chain = self.chain();
        let anchor = chain.stamp(chain.last_final_at(chain.head())).0;
        let expiration = chain.stamp(chain.head()).1.plus_seconds(LIFETIME_SECONDS);
        let mut transaction = Transaction::new(anchor, expiration, operations);
        while chain.height_of(transaction.id()).is_some() {
            transaction.expiration = transaction.expiration.plus_seconds(1);
        }
        transaction.sign(chain.genesis.chain_id, &keys.iter().collect::<Vec<_>>())
    }

    /// [`Self::sign`], then [`Self::push`].
    pub fn send(&self, operation: impl Into<Operation>) -> Result<TransactionId, Refusal> {
        self.push(self.sign(vec![operation.into()]))
    }

    pub fn transfer(
        &self,
        from: &str,
        to: &str,
        amount: Asset,
        memo: &str,
    ) -> Result<TransactionId, Refusal> {
        self.send(Transfer { from: from.into(), to: to.into(), amount, memo: memo.into() })
    }

    /// The operation by which `creator` makes `name`, with devnet keys and at today's fee.
    pub fn account_creation(&self, creator: &str, name: &str) -> Operation {
        let profile = GenesisAccount::new(name, PASSWORD, Asset::default()).profile;
        let AccountAuthorities { owner, active, posting } = profile.authorities;
        Operation::AccountCreate(AccountCreate {
            fee: self.fees().account_creation_fee,
            creator: creator.into(),
            new_account_name: profile.name,
            owner,
            active,
            posting,
            memo_key: profile.memo_key,
            json_metadata: profile.json_metadata,
        })
    }

    pub fn create_account(&self, creator: &str, name: &str) -> Result<TransactionId, Refusal> {
        self.send(self.account_creation(creator, name))
    }

    /// Sends the authorities that `change` leaves, signed with the account's devnet owner key.
    /// The owner authority is sent only if it changes, which the chain allows once an hour.
    pub fn update_authorities(
        &self,
        name: &str,
        change: impl FnOnce(&mut AccountAuthorities),
    ) -> Result<TransactionId, Refusal> {
        let account = self.account(name).ok_or_else(|| Refusal::UnknownAccount(name.into()))?;
        let mut authorities = account.profile.authorities.clone();
        change(&mut authorities);
        let update = AccountUpdate {
            account: name.into(),
            owner: Some(authorities.owner).filter(|it| *it != account.profile.authorities.owner),
            active: Some(authorities.active),
            posting: Some(authorities.posting),
            ..AccountUpdate::default()
        };
        self.push(self.sign_with(vec![update.into()], &[key(name, Role::Owner)]))
    }
}

const LIFETIME_SECONDS: u32 = 600;
