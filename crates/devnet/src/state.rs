//! Accounts, as they stood after every block.
//!
//! Each account keeps one version per block that changed it, and pending transactions write to the
//! block after the head. So a fork, a lagging node's view and the pending state are all a matter
//! of which height is read, and nothing ever copies the whole state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gangway_graphene::{AccountAuthorities, Asset, ChainTime, Name, PublicKey, Symbol, Text};

use crate::genesis::built_in_names;
use crate::{Genesis, GenesisAccount, Refusal};

/// Fees go here, and each block empties it.
pub(crate) const NULL_ACCOUNT: &str = "null";

/// An account at one height.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub profile: Arc<Profile>,
    pub balance: Asset,
    /// HBD or SBD. Blurt has no such token.
    pub dollars: Option<Asset>,
    /// What its own VESTS are worth. They earn nothing here.
    pub staked: Asset,
    /// In units of BLURT. Nothing can be taken out again here.
    pub savings: i64,
    pub rewards: Rewards,
    pub(crate) stake: Stake,
    /// The permlinks of its posts and comments.
    pub(crate) posts: Arc<BTreeSet<Text>>,
    /// The last block in which it sent custom operations, and how many.
    pub(crate) custom_operations: (u32, u32),
}

/// What an account has yet to claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewards {
    pub liquid: Asset,
    pub vests: Asset,
}

impl Default for Rewards {
    fn default() -> Self {
        Self { liquid: Asset::blurt(0), vests: vests(0) }
    }
}

impl Account {
    pub(crate) fn add_shares(&mut self, shares: i64) {
        self.stake.shares = self.stake.shares.saturating_add(shares);
        self.staked = coins_for(self.stake.shares, self.balance.symbol);
    }

    /// Does what is due to its stake by `now`.
    fn advance(&mut self, now: ChainTime) -> Vec<StakeEvent> {
        let (events, coin) = (self.stake.advance(now), self.balance.symbol);
        for event in &events {
            if let StakeEvent::Withdrawn { shares } = *event {
                self.balance.units += coins_for(shares, coin).units;
            }
        }
        self.staked = coins_for(self.stake.shares, coin);
        events
    }

    /// The balance that holds `token`.
    fn purse(&mut self, token: Asset) -> &mut Asset {
        let dollars = self.dollars.as_mut().filter(|dollars| dollars.symbol == token.symbol);
        dollars.unwrap_or(&mut self.balance)
    }
}

/// The part of an account that seldom changes.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub id: u32,
    pub name: Name,
    pub authorities: AccountAuthorities,
    pub memo_key: PublicKey,
    pub json_metadata: Text,
    pub posting_json_metadata: Text,
    pub recovery_account: Name,
    pub created: ChainTime,
    pub last_account_update: ChainTime,
    pub last_owner_update: ChainTime,
}

#[derive(Default)]
pub(crate) struct State {
    versions: BTreeMap<Name, Vec<(u32, Account)>>,
    /// The height and account of every version, oldest first.
    written: Vec<(u32, Name)>,
    /// The accounts that have had a stake event ahead of them, on any branch.
    scheduled: BTreeSet<Name>,
}

pub(crate) type Changes = BTreeMap<Name, Account>;

impl State {
    pub(crate) fn new(genesis: &Genesis) -> Self {
        let Genesis { network, accounts, parent, .. } = genesis;
        let nothing = Asset::zero(network.coin());
        let built_in = built_in_names(*network).map(|it| GenesisAccount::built_in(it, *network));
        let numbered = (0..).zip(built_in.chain(accounts.iter().cloned())).map(|(id, first)| {
            let profile = Arc::new(Profile { id, ..first.profile });
            let account = Account {
                profile,
                balance: first.balance,
                dollars: first.dollars.or(network.dollar().map(Asset::zero)),
                staked: nothing,
                rewards: first.rewards,
                ..Account::default()
            };
            (account.profile.name.clone(), account)
        });
        let mut state = Self::default();
        state.commit(parent.0.number(), numbered.collect());
        state
    }

    pub(crate) fn at(&self, height: u32) -> Snapshot<'_> {
        Snapshot { state: self, height }
    }

    /// No version may be newer than `height`.
    pub(crate) fn commit(&mut self, height: u32, changes: Changes) {
        for (name, account) in changes {
            if account.stake.next_event().is_some() {
                self.scheduled.insert(name.clone());
            }
            let versions = self.versions.entry(name.clone()).or_default();
            if versions.pop_if(|(written, _)| *written == height).is_none() {
                self.written.push((height, name));
            }
            versions.push((height, account));
        }
    }

    /// Pays the power-downs and returns the delegations that are due in the block at `height`.
    pub(crate) fn advance(&mut self, height: u32, now: ChainTime) -> Vec<(Name, StakeEvent)> {
        let (mut changes, mut events) = (Changes::new(), Vec::new());
        for name in &self.scheduled {
            let is_due = |it: &&Account| it.stake.next_event().is_some_and(|time| time <= now);
            if let Some(mut account) = self.at(height).get(name).filter(is_due).cloned() {
                events.extend(account.advance(now).into_iter().map(|event| (name.clone(), event)));
                changes.insert(name.clone(), account);
            }
        }
        self.commit(height, changes);
        events
    }

    /// Forgets everything after `height`.
    pub(crate) fn rewind(&mut self, height: u32) {
        while let Some((_, name)) = self.written.pop_if(|(written, _)| *written > height) {
            let versions = self.versions.get_mut(&name).expect("a written account has versions");
            versions.pop();
            if versions.is_empty() {
                self.versions.remove(&name);
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Snapshot<'a> {
    state: &'a State,
    height: u32,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn get(self, name: &Name) -> Option<&'a Account> {
        self.latest(self.state.versions.get(name)?)
    }

    /// Every account from `first` on, by name.
    pub(crate) fn starting_at(self, first: Name) -> impl Iterator<Item = &'a Account> {
        self.state.versions.range(first..).filter_map(move |(_, versions)| self.latest(versions))
    }

    fn latest(self, versions: &'a [(u32, Account)]) -> Option<&'a Account> {
        let visible = versions.partition_point(|(written, _)| *written <= self.height);
        versions[..visible].last().map(|(_, account)| account)
    }
}

/// One transaction's changes, which count only if all of it succeeds.
pub(crate) struct Draft<'a> {
    base: Snapshot<'a>,
    changes: Changes,
    created: usize,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(base: Snapshot<'a>) -> Self {
        Self { base, changes: Changes::new(), created: 0 }
    }

    pub(crate) fn get(&self, name: &Name) -> Option<&Account> {
        self.changes.get(name).or_else(|| self.base.get(name))
    }

    pub(crate) fn edit(&mut self, name: &Name) -> Result<&mut Account, Refusal> {
        let current = self.get(name).cloned();
        let current = current.ok_or_else(|| Refusal::UnknownAccount(name.clone()))?;
        Ok(self.changes.entry(name.clone()).or_insert(current))
    }

    pub(crate) fn create(&mut self, profile: Profile) -> Result<(), Refusal> {
        if self.get(&profile.name).is_some() {
            return Err(Refusal::NameTaken(profile.name));
        }
        let id = u32::try_from(self.base.state.versions.len() + self.created).unwrap_or(u32::MAX);
        self.created += 1;
        let profile = Arc::new(Profile { id, ..profile });
        self.changes.insert(profile.name.clone(), Account { profile, ..Account::default() });
        Ok(())
    }

    /// `amount` is liquid and not negative. No sum overflows, since the supply never grows.
    pub(crate) fn pay(&mut self, from: &Name, to: &Name, amount: Asset) -> Result<(), Refusal> {
        self.debit(from, amount)?;
        self.edit(to)?.purse(amount).units += amount.units;
        Ok(())
    }

    pub(crate) fn debit(&mut self, name: &Name, amount: Asset) -> Result<(), Refusal> {
        let balance = self.edit(name)?.purse(amount);
        if balance.units < amount.units {
            return Err(Refusal::Funds { account: name.clone(), amount, balance: *balance });
        }
        balance.units -= amount.units;
        Ok(())
    }

    pub(crate) fn finish(self) -> Changes {
        self.changes
    }
}

/// How long VESTS that were taken back stay unusable.
pub(crate) const DELEGATION_RETURN_SECONDS: u32 = 5 * 86_400;
pub(crate) const WITHDRAW_INTERVAL_SECONDS: u32 = 7 * 86_400;
pub(crate) const WITHDRAW_INTERVALS: u8 = 4;

const SHARES_PER_UNIT: i64 = 1_000;

pub(crate) fn vests(shares: i64) -> Asset {
    Asset { units: shares, symbol: Symbol::Vests }
}

pub(crate) fn shares_for(coins: Asset) -> i64 {
    coins.units.saturating_mul(SHARES_PER_UNIT)
}

/// Rounds down.
pub(crate) fn coins_for(shares: i64, symbol: Symbol) -> Asset {
    Asset { units: shares / SHARES_PER_UNIT, symbol }
}

/// An account's VESTS: what it holds, lends, borrows and is powering down.
///
/// Amounts are millionths of a VESTS. Stake earns nothing, so a VESTS is always worth one coin.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stake {
    pub(crate) shares: i64,
    pub(crate) received: i64,
    /// What it lends, by delegatee.
    pub(crate) delegations: BTreeMap<Name, i64>,
    /// What it has taken back, with the time when each becomes usable, oldest first.
    pub(crate) returning: Vec<(ChainTime, i64)>,
    pub(crate) power_down: PowerDown,
}

/// The totals stay after the last instalment, as they do on a node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PowerDown {
    /// The size of an instalment.
    pub(crate) rate: i64,
    /// When the next one is due, if any is.
    pub(crate) next: Option<ChainTime>,
    pub(crate) total: i64,
    pub(crate) withdrawn: i64,
}

/// What happens to stake with the passing of time. A node calls these virtual operations.
#[derive(Clone, Copy, Debug)]
pub(crate) enum StakeEvent {
    Withdrawn { shares: i64 },
    Returned { shares: i64 },
}

impl Stake {
    /// What is lent or still on its way back.
    pub(crate) fn delegated(&self) -> i64 {
        self.delegations.values().chain(self.returning.iter().map(|(_, shares)| shares)).sum()
    }

    /// What is neither lent nor about to be withdrawn.
    pub(crate) fn available(&self) -> i64 {
        self.shares - self.delegated() - (self.power_down.total - self.power_down.withdrawn)
    }

    /// When [`Self::advance`] next has something to do.
    pub(crate) fn next_event(&self) -> Option<ChainTime> {
        self.returning.first().map(|(time, _)| *time).into_iter().chain(self.power_down.next).min()
    }

    /// Does what is due by `now`. The caller pays out what is withdrawn.
    pub(crate) fn advance(&mut self, now: ChainTime) -> Vec<StakeEvent> {
        let returned = self.returning.extract_if(.., |(time, _)| *time <= now);
        let mut events: Vec<_> =
            returned.map(|(_, shares)| StakeEvent::Returned { shares }).collect();
        let plan = &mut self.power_down;
        while let Some(due) = plan.next.take_if(|due| *due <= now) {
            let shares = plan.rate.min(plan.total - plan.withdrawn);
            self.shares -= shares;
            plan.withdrawn += shares;
            if plan.withdrawn < plan.total {
                plan.next = Some(due.plus_seconds(WITHDRAW_INTERVAL_SECONDS));
            } else {
                plan.rate = 0;
            }
            events.push(StakeEvent::Withdrawn { shares });
        }
        events
    }
}
