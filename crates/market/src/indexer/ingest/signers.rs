//! Compares the keys that signed each op with its account's authority.
//!
//! The chain has already checked this, so it only guards against dishonest nodes. Nodes show only
//! an account's current keys, so a mark depends on when the op was read, and affects no state.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use gangway_chain::{Account, ChainError, Pool};
use gangway_graphene::{
    AccountAuthorities, AccountName, Authority, AuthorityError, ChainTime, Name, Needs,
    verify_authority,
};

use crate::features;
use crate::log::entry::{Entry, Event, LoggedOp, Mark};

const NAMES_PER_CALL: usize = 250;

/// An account as a quorum reports it. A missing account has authorities that no key satisfies.
#[derive(PartialEq)]
struct Signer {
    authorities: AccountAuthorities,
    changed_at: ChainTime,
}

/// Marks each op that has a valid signer. After an error, the next call continues where it stopped.
pub(super) async fn mark_all(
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
            known.extend(fetch(pool, std::mem::take(&mut wanted)).await?);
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

async fn fetch(pool: &Pool, names: BTreeSet<Name>) -> Result<Vec<(Name, Signer)>, ChainError> {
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
