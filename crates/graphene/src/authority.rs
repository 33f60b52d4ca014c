//! Who may act for an account, and whether a set of signers does.

use std::collections::{BTreeMap, BTreeSet};

use crate::json::read_pairs;
use crate::{Name, Needs, PublicKey};

/// Account, delegate, delegate's delegate.
const MAX_DELEGATION_HOPS: u8 = 2;

/// The four keys of an account, strongest first. The memo key signs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Owner,
    Active,
    Posting,
    Memo,
}

record! {
    /// Met when the weights of its signing keys and approving accounts reach the threshold.
    Authority {
        weight_threshold: u32,
        #[serde(deserialize_with = "read_pairs")]
        account_auths: BTreeMap<Name, u16>,
        #[serde(deserialize_with = "read_pairs")]
        key_auths: BTreeMap<PublicKey, u16>,
    }
}

impl Authority {
    /// The usual authority: one key.
    pub fn of_key(key: PublicKey) -> Self {
        Self { weight_threshold: 1, account_auths: BTreeMap::new(), key_auths: [(key, 1)].into() }
    }

    /// Lets `delegate` act with a weight of one.
    pub fn with_delegate(mut self, delegate: Name) -> Self {
        self.account_auths.insert(delegate, 1);
        self
    }
}

/// An account's three authorities.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccountAuthorities {
    pub owner: Authority,
    pub active: Authority,
    pub posting: Authority,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthorityError {
    /// The lookup does not have this account. A caller that fetches accounts lazily can add it and
    /// try again.
    #[error("the account {0} is unknown")]
    UnknownAccount(Name),
    #[error("the {0} authority of {1} is missing")]
    Missing(Role, Name),
    #[error("an authority that an operation spells out is missing")]
    MissingOther,
    #[error("posting operations cannot share a transaction with active or owner ones")]
    MixedRoles,
    #[error("a signature was not needed")]
    IrrelevantSignature,
}

/// Checks a transaction's signers against the authorities that it needs, as a node does. A stronger
/// role can sign for a weaker one, and every signature must be needed.
///
/// # Errors
///
/// The first rule that fails, in the order in which a node checks them.
pub fn verify_authority<'a>(
    needs: &Needs,
    signers: &BTreeSet<PublicKey>,
    lookup: impl Fn(&Name) -> Option<&'a AccountAuthorities>,
) -> Result<(), AuthorityError> {
    let is_posting = !needs.posting.is_empty();
    if is_posting && !(needs.active.is_empty() && needs.owner.is_empty() && needs.other.is_empty())
    {
        return Err(AuthorityError::MixedRoles);
    }
    let mut tally = Tally::new(signers, &lookup, is_posting);
    for authority in &needs.other {
        if !tally.meets(authority, 0)? {
            return Err(AuthorityError::MissingOther);
        }
    }
    let demands: [(_, &[Role]); 3] = [
        (&needs.posting, &[Role::Posting, Role::Active, Role::Owner]),
        (&needs.active, &[Role::Active, Role::Owner]),
        (&needs.owner, &[Role::Owner]),
    ];
    for (accounts, roles) in demands {
        for account in accounts {
            if !tally.meets_any(account, roles)? {
                return Err(AuthorityError::Missing(roles[0], account.clone()));
            }
        }
    }
    if tally.used.len() < signers.len() { Err(AuthorityError::IrrelevantSignature) } else { Ok(()) }
}

/// Whether `signers` meet exactly this role of `account`, delegations included.
///
/// # Errors
///
/// [`AuthorityError::UnknownAccount`] if `lookup` lacks the account or a delegate.
pub fn meets<'a>(
    account: &Name,
    role: Role,
    signers: &BTreeSet<PublicKey>,
    lookup: impl Fn(&Name) -> Option<&'a AccountAuthorities>,
) -> Result<bool, AuthorityError> {
    Tally::new(signers, &lookup, role == Role::Posting).meets_any(account, &[role])
}

/// One walk over authorities, which remembers the signatures that it counted.
struct Tally<'s, 'a> {
    signers: &'s BTreeSet<PublicKey>,
    lookup: &'s dyn Fn(&Name) -> Option<&'a AccountAuthorities>,
    /// If set, a delegate approves through its posting authority. Otherwise it uses its active one.
    is_posting: bool,
    used: BTreeSet<PublicKey>,
    approved: BTreeSet<Name>,
}

impl<'s, 'a> Tally<'s, 'a> {
    fn new(
        signers: &'s BTreeSet<PublicKey>,
        lookup: &'s dyn Fn(&Name) -> Option<&'a AccountAuthorities>,
        is_posting: bool,
    ) -> Self {
        Self { signers, lookup, is_posting, used: BTreeSet::new(), approved: BTreeSet::new() }
    }

    fn account(&self, name: &Name) -> Result<&'a AccountAuthorities, AuthorityError> {
        (self.lookup)(name).ok_or_else(|| AuthorityError::UnknownAccount(name.clone()))
    }

    fn meets_any(&mut self, name: &Name, roles: &[Role]) -> Result<bool, AuthorityError> {
        let account = self.account(name)?;
        for role in roles {
            let authority = match role {
                Role::Owner => &account.owner,
                Role::Active => &account.active,
                Role::Posting => &account.posting,
                Role::Memo => continue,
            };
            if self.meets(authority, 0)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Stops as soon as the threshold is reached, which is what makes a later signature irrelevant.
    fn meets(&mut self, authority: &Authority, hops: u8) -> Result<bool, AuthorityError> {
        let mut missing = authority.weight_threshold;
        for (key, &weight) in &authority.key_auths {
            if missing > 0 && self.signers.contains(key) {
                self.used.insert(*key);
                missing = missing.saturating_sub(weight.into());
            }
        }
        for (delegate, &weight) in &authority.account_auths {
            if missing > 0 && self.approves(delegate, hops)? {
                missing = missing.saturating_sub(weight.into());
            }
        }
        Ok(missing == 0)
    }

    fn approves(&mut self, delegate: &Name, hops: u8) -> Result<bool, AuthorityError> {
        if hops < MAX_DELEGATION_HOPS && !self.approved.contains(delegate) {
            let account = self.account(delegate)?;
            let authority = if self.is_posting { &account.posting } else { &account.active };
            if self.meets(authority, hops + 1)? {
                self.approved.insert(delegate.clone());
            }
        }
        Ok(self.approved.contains(delegate))
    }
}
