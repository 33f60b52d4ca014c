//! What the pool can say about the chain's present state.
//!
//! An entry of an account's history is known by its block alone, because nodes number entries
//! differently. The in-memory plugin also lists pending and reversible operations, and the RocksDB
//! plugin lists only final ones.

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_graphene::{
    AccountAuthorities, AccountName, Asset, Authority, AuthorityError, ChainTime, FeeSchedule,
    Name, Network, PublicKey, Role, ServedAsset, Symbol, TransactionId, meets,
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::ask::WaitFor;
use super::{Answers, ChainError, Pool};
use crate::served::ServedOperation;
use crate::{Action, Head, Node, RpcError};

/// How far a head's time may be from our clock for the node to count as current.
const MAX_DRIFT: SignedDuration = SignedDuration::from_secs(30);

/// While enough witnesses produce, the last final block trails the head by 15 to 30 blocks.
const MAX_FINALITY_LAG: u32 = 35;

/// Nodes themselves look at no more accounts than this for one authority.
const MAX_AUTHORITY_ACCOUNTS: usize = 125;

/// The head that each node reports.
pub type Heads = Answers<Head>;

impl Head {
    pub(super) fn is_current(&self, now: Timestamp) -> bool {
        now.duration_since(self.time.timestamp()).abs() <= MAX_DRIFT
    }
}

impl Heads {
    pub fn head_number(&self) -> u32 {
        self.at_least(|head| head.id.number())
    }

    /// The highest block that a quorum calls final.
    pub fn last_final(&self) -> u32 {
        self.at_least(|head| head.last_final)
    }

    pub fn time(&self) -> ChainTime {
        self.at_least(|head| head.time)
    }

    /// Whether a quorum of heads is within 30 s of `now`. Nothing should be promised or signed
    /// otherwise, since either the nodes or our clock is off.
    pub fn are_current(&self, now: Timestamp) -> bool {
        self.quorum_says(|head| head.is_current(now))
    }

    /// Checks that a payment made at `now` would soon be seen, and soon be final.
    ///
    /// # Errors
    ///
    /// [`ChainError::Stale`] or [`ChainError::FinalityStalled`].
    pub fn check(&self, now: Timestamp) -> Result<(), ChainError> {
        if !self.are_current(now) {
            return Err(ChainError::Stale);
        }
        let (head, last_final) = (self.head_number(), self.last_final());
        if head.saturating_sub(last_final) > MAX_FINALITY_LAG {
            return Err(ChainError::FinalityStalled { head, last_final });
        }
        Ok(())
    }
}

/// An account as one node reports it, including the effects of pending transactions.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Account {
    pub name: Name,
    pub owner: Authority,
    pub active: Authority,
    pub posting: Authority,
    pub balance: Asset,
    /// The time of the block before the one that created it.
    pub created: ChainTime,
    #[serde(default)]
    pub last_owner_update: ChainTime,
    #[serde(default)]
    pub last_account_update: ChainTime,
}

impl Account {
    pub fn authorities(&self) -> AccountAuthorities {
        let Self { owner, active, posting, .. } = self.clone();
        AccountAuthorities { owner, active, posting }
    }
}

/// One node's answer about some names. Those that it does not know are absent.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Accounts(Vec<Account>);

impl Accounts {
    pub fn get(&self, name: &AccountName) -> Option<&Account> {
        self.0.iter().find(|account| account.name == *name)
    }
}

/// What one key can do for an account.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The roles that it meets alone, through delegations too.
    pub meets: Vec<Role>,
    /// The roles that list it, whatever its weight.
    pub listed_in: Vec<Role>,
}

impl Pool {
    pub async fn heads(&self) -> Result<Heads, ChainError> {
        self.read_heads(WaitFor::Enough).await
    }

    /// Reads the heads unless that was done within `max_age`, so that [`Self::trouble`] is recent.
    pub async fn refresh_heads(&self, max_age: Duration) {
        let read_at = self.last_heads.lock().as_ref().map(|&(_, at)| at);
        let is_recent = read_at.is_some_and(|at| (at..at + max_age).contains(&self.clock.now()));
        if !is_recent || self.trouble().is_some() {
            // A failure is recorded in the nodes' health, where `trouble` finds it.
            _ = self.heads().await;
        }
    }

    pub(super) async fn read_heads(&self, wait_for: WaitFor) -> Result<Heads, ChainError> {
        // A fast node that lags must not keep the pool from waiting for a slow node that is
        // current.
        let are_sound = |heads: &Heads| heads.check(self.clock.now()).is_ok();
        let heads =
            self.quorum_of(self.ask(self.places(), Node::head, are_sound, wait_for).await)?;
        *self.last_heads.lock() = Some((heads.clone(), self.clock.now()));
        Ok(heads)
    }

    /// The fees that a quorum agrees on. This works on Blurt only.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`] or [`ChainError::FeesDiffer`].
    pub async fn fees(&self) -> Result<FeeSchedule, ChainError> {
        let method = "condenser_api.get_chain_properties";
        let answers = self.ask_for_agreement(|node| node.call::<FeeSchedule>(method, "[]")).await?;
        let quote = |(place, fees): &(usize, FeeSchedule)| {
            format!(
                "{} says {} for an account, {} for an operation and {} for a KiB",
                self.members[*place].node,
                fees.account_creation_fee,
                fees.operation_flat_fee,
                fees.bandwidth_kbytes_fee,
            )
        };
        answers.agreed(|fees| *fees).ok_or_else(|| {
            ChainError::FeesDiffer(answers.items.iter().map(quote).collect::<Vec<_>>().join("; "))
        })
    }

    /// How many millionths of a VESTS one BLURT powers up to. The price moves with each block, so
    /// this is the most that a quorum reaches. It works on Blurt only.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`], or [`ChainError::Undecided`] if the nodes report no stake.
    pub async fn vests_per_blurt(&self) -> Result<i64, ChainError> {
        #[derive(Deserialize)]
        struct Stake {
            total_vesting_fund_blurt: Asset,
            total_vesting_shares: Asset,
        }

        let method = "condenser_api.get_dynamic_global_properties";
        let replies = self
            .ask(self.places(), |node| node.call(method, "[]"), |_| true, WaitFor::Enough)
            .await;
        let price = self.quorum_of(replies)?.at_least(|stake: &Stake| {
            let shares = i128::from(stake.total_vesting_shares.units) * 1_000;
            i64::try_from(shares.checked_div(stake.total_vesting_fund_blurt.units.into())?).ok()
        });
        price.filter(|&it| it > 0).ok_or(ChainError::Undecided("the price of VESTS"))
    }

    /// Each node's view of these accounts. This works on Blurt only, but [`Self::balances`] reads
    /// all three chains.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`] if too few nodes answer.
    pub async fn accounts(&self, names: &[&AccountName]) -> Result<Answers<Accounts>, ChainError> {
        let params = serde_json::json!([names]);
        self.ask_for_agreement(|node| node.call("condenser_api.get_accounts", &params)).await
    }

    /// The balances that a quorum agrees on, or `None` if a quorum has no such account.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`] if too few nodes answer. [`ChainError::Undecided`] if they differ,
    /// as when a transfer has reached only some of them.
    pub async fn balances(&self, name: &AccountName) -> Result<Option<Balances>, ChainError> {
        let answers = self.ask_for_agreement(|node| balances(node, name, self.network())).await?;
        answers.agreed(|balances| *balances).ok_or(ChainError::Undecided("an account's balances"))
    }

    /// What `key` can do for `account`. Returns `None` if there is no such account.
    ///
    /// # Errors
    ///
    /// If no quorum agrees on the authorities of the account or of a delegate.
    pub async fn reach_of(
        &self,
        key: PublicKey,
        account: &AccountName,
    ) -> Result<Option<Reach>, ChainError> {
        let (subject, signers) = (Name::from(account), [key].into());
        let mut known = BTreeMap::new();
        let mut reach = Reach::default();
        for role in [Role::Owner, Role::Active, Role::Posting] {
            loop {
                let needed = match meets(&subject, role, &signers, |name| known.get(name)) {
                    Err(AuthorityError::UnknownAccount(needed)) => needed,
                    is_met => break reach.meets.extend((is_met == Ok(true)).then_some(role)),
                };
                let authorities = match AccountName::try_from(&needed) {
                    Ok(name) if known.len() < MAX_AUTHORITY_ACCOUNTS => {
                        self.authorities(&name).await?
                    }
                    _ => None,
                };
                let Some(authorities) = authorities else { return Ok(None) };
                known.insert(needed, authorities);
            }
        }
        let AccountAuthorities { owner, active, posting } = &known[&subject];
        for (role, authority) in
            [(Role::Owner, owner), (Role::Active, active), (Role::Posting, posting)]
        {
            reach.listed_in.extend(authority.key_auths.contains_key(&key).then_some(role));
        }
        Ok(Some(reach))
    }

    async fn authorities(
        &self,
        name: &AccountName,
    ) -> Result<Option<AccountAuthorities>, ChainError> {
        let answers = self.accounts(&[name]).await?;
        let agreed = answers.agreed(|accounts| accounts.get(name).map(Account::authorities));
        agreed.ok_or(ChainError::Undecided("an account's authorities"))
    }

    /// The block of the newest entry in the history of `name`, if a quorum names the same one.
    ///
    /// It is `None` if the history is empty, the nodes differ, or too few of them serve history. A
    /// node that does not serve it stays healthy. No block proves the answer, so it is only a hint.
    pub async fn newest_history_block(&self, name: &AccountName) -> Option<u32> {
        let newest = self.ask_history(|node| newest_block(node, name), |block| *block).await;
        newest.ok().flatten()
    }

    /// The transaction `id`, if a quorum places it in the same block. That block may be reversible.
    /// Only nodes that serve history know it, and no block proves the answer, so it is only a hint.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`] if too few nodes answer.
    pub async fn find_transaction(
        &self,
        id: TransactionId,
    ) -> Result<Option<FoundTransaction>, ChainError> {
        self.ask_history(|node| transaction(node, id, self.network()), |found| found.block).await
    }

    /// An answer whose block a quorum names. Nodes that serve no history have no vote.
    async fn ask_history<'a, T, F>(
        &'a self,
        question: impl Fn(&'a Node) -> F,
        block_of: fn(&T) -> u32,
    ) -> Result<Option<T>, ChainError>
    where
        F: Future<Output = Result<Option<T>, RpcError>>,
    {
        let agreed_block = |answers: &Answers<Option<T>>| {
            let served = answers.items.iter();
            let served = served.filter_map(|(place, it)| Some((*place, block_of(it.as_ref()?))));
            Answers { quorum: answers.quorum, items: served.collect() }.agreed(|block| *block)
        };
        let is_enough = |answers: &Answers<Option<T>>| agreed_block(answers).is_some();
        let answers =
            self.quorum_of(self.ask(self.places(), question, is_enough, WaitFor::Enough).await)?;
        let block = agreed_block(&answers);
        let mut served = answers.items.into_iter().filter_map(|(_, answer)| answer);
        Ok(served.find(|it| Some(block_of(it)) == block))
    }

    /// The time of the final block `number`.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`] if too few nodes answer, and [`ChainError::Unserved`] if they lack
    /// the block or differ.
    pub async fn block_time(&self, number: u32) -> Result<ChainTime, ChainError> {
        let params = serde_json::json!([number]);
        let method = "condenser_api.get_block_header";
        let answers: Answers<Option<ServedHeader>> =
            self.ask_for_agreement(|node| node.call(method, &params)).await?;
        let time = answers.agreed(|header| header.as_ref().map(|it| it.timestamp));
        time.flatten().ok_or(ChainError::Unserved(number))
    }
}

#[derive(PartialEq, Deserialize)]
struct ServedHeader {
    timestamp: ChainTime,
}

/// A transaction, as one node's history has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FoundTransaction {
    pub block: u32,
    pub actions: Vec<Action>,
}

/// An account's liquid tokens. Nodes include reversible blocks and pending transactions in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balances {
    /// BLURT, HIVE or STEEM.
    pub coin: Asset,
    /// HBD or SBD. Blurt has no such token.
    pub dollars: Option<Asset>,
}

#[derive(Deserialize)]
struct ServedAccount {
    name: Name,
    balance: ServedAsset,
    hbd_balance: Option<ServedAsset>,
    sbd_balance: Option<ServedAsset>,
}

async fn balances(
    node: &Node,
    name: &AccountName,
    network: Network,
) -> Result<Option<Balances>, RpcError> {
    let served: Vec<ServedAccount> =
        node.call("condenser_api.get_accounts", serde_json::json!([[name]])).await?;
    let Some(account) = served.into_iter().find(|account| account.name == *name) else {
        return Ok(None);
    };
    let read = |served: Option<ServedAsset>, symbol: Symbol| {
        let amount = served.and_then(|served| served.on(network).ok());
        amount.filter(|amount| amount.symbol == symbol).ok_or(RpcError::Malformed)
    };
    let dollars = account.hbd_balance.or(account.sbd_balance);
    Ok(Some(Balances {
        coin: read(Some(account.balance), network.coin())?,
        dollars: network.dollar().map(|symbol| read(dollars, symbol)).transpose()?,
    }))
}

#[derive(Deserialize)]
struct ServedEntry {
    block: u32,
}

async fn newest_block(node: &Node, name: &AccountName) -> Result<Option<u32>, RpcError> {
    let reply: Result<Vec<(IgnoredAny, ServedEntry)>, _> =
        node.call("condenser_api.get_account_history", serde_json::json!([name, -1, 1])).await;
    // The RocksDB plugin returns one entry more than the limit.
    Ok(unless_refused(reply)?.and_then(|entries| entries.iter().map(|(_, it)| it.block).max()))
}

#[derive(Deserialize)]
struct ServedTransaction {
    block_num: u32,
    operations: Vec<ServedOperation>,
}

async fn transaction(
    node: &Node,
    id: TransactionId,
    network: Network,
) -> Result<Option<FoundTransaction>, RpcError> {
    let reply = node.call("condenser_api.get_transaction", serde_json::json!([id])).await;
    Ok(unless_refused(reply)?.map(|ServedTransaction { block_num, operations }| FoundTransaction {
        block: block_num,
        actions: operations.into_iter().map(|it| it.into_action(network)).collect(),
    }))
}

/// Nodes and their proxies refuse an unknown method or an unknown id in many different ways. None
/// of them counts against the node.
fn unless_refused<T>(reply: Result<T, RpcError>) -> Result<Option<T>, RpcError> {
    match reply {
        Err(error @ (RpcError::Transport(_) | RpcError::Http { status: 429, .. })) => Err(error),
        reply => Ok(reply.ok()),
    }
}
