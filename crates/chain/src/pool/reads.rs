//! What the pool can say about the chain's present state.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use gangway_graphene::{
    AccountAuthorities, AccountName, Asset, Authority, AuthorityError, ChainTime, FeeSchedule,
    Name, PublicKey, Role, meets,
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{Answers, ChainError, Pool};
use crate::Head;

/// How far a head's time may be from our clock for the node to count as current.
const MAX_DRIFT: SignedDuration = SignedDuration::from_secs(30);

/// Nodes themselves look at no more accounts than this for one authority.
const MAX_AUTHORITY_ACCOUNTS: usize = 125;

/// Where each node says that the chain stands.
pub type Heads = Answers<Head>;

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
        self.quorum_says(|head| now.duration_since(head.time.timestamp()).abs() <= MAX_DRIFT)
    }
}

/// An account as one node has it, transactions that are merely pending included.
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

/// One node's answer about some names. Those that it does not know are absent.
#[derive(Clone, Debug, Deserialize)]
pub struct Accounts(Vec<Account>);

impl Accounts {
    pub fn get(&self, name: &AccountName) -> Option<&Account> {
        self.0.iter().find(|account| account.name == *name)
    }
}

impl Answers<Accounts> {
    /// The units of BLURT that a quorum says the account has at least.
    pub fn balance_of(&self, name: &AccountName) -> i64 {
        self.at_least(|accounts| accounts.get(name).map_or(0, |account| account.balance.units))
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
        let heads = self.ask_all(|node| node.head()).await?;
        self.is_stale.store(!heads.are_current(self.clock.now()), Relaxed);
        self.last_head.store(heads.head_number(), Relaxed);
        Ok(heads)
    }

    /// On Blurt only.
    pub async fn fees(&self) -> Result<FeeSchedule, ChainError> {
        self.ask_all(|node| node.call::<FeeSchedule>("condenser_api.get_chain_properties", "[]"))
            .await?
            .agreed(|fees| *fees)
            .ok_or(ChainError::Undecided("the fees"))
    }

    /// On Blurt only. [`Self::balances`] reads all three chains.
    pub async fn accounts(&self, names: &[&AccountName]) -> Result<Answers<Accounts>, ChainError> {
        let params = serde_json::json!([names]);
        self.ask_all(|node| node.call("condenser_api.get_accounts", &params)).await
    }

    /// `None` if there is no such account.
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
        let agreed = answers.agreed(|accounts| {
            let Account { owner, active, posting, .. } = accounts.get(name)?.clone();
            Some(AccountAuthorities { owner, active, posting })
        });
        agreed.ok_or(ChainError::Undecided("an account's authorities"))
    }
}
