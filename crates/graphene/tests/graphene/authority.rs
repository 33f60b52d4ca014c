//! Which signatures satisfy an authority.

use std::collections::{BTreeMap, BTreeSet};

use AuthorityError::{IrrelevantSignature, Missing, MixedRoles, UnknownAccount};
use Role::{Active, Owner, Posting};
use gangway_graphene::*;

fn key(name: &str, role: Role) -> PublicKey {
    PrivateKey::from_login(name, role, "test").public_key()
}

/// Posting is delegated down a line: ann → ben → cat → dan.
fn accounts() -> BTreeMap<Name, AccountAuthorities> {
    [("ann", Some("ben")), ("ben", Some("cat")), ("cat", Some("dan")), ("dan", None)]
        .map(|(name, delegate)| {
            let [owner, active, mut posting] =
                [Owner, Active, Posting].map(|role| Authority::of_key(key(name, role)));
            posting.account_auths.extend(delegate.map(|delegate| (delegate.into(), 1)));
            (name.into(), AccountAuthorities { owner, active, posting })
        })
        .into()
}

fn check(roles: &[Role], signers: &[(&str, Role)]) -> Result<(), AuthorityError> {
    let of = |role| roles.iter().filter(|&&r| r == role).map(|_| "ann".into()).collect();
    let needs = Needs { owner: of(Owner), active: of(Active), posting: of(Posting), other: vec![] };
    let signers = signers.iter().map(|&(name, role)| key(name, role)).collect();
    let accounts = accounts();
    verify_authority(&needs, &signers, |name| accounts.get(name))
}

#[test]
fn a_stronger_role_stands_in_for_a_weaker_one() {
    assert_eq!(check(&[Posting], &[("ann", Active)]), Ok(()));
    assert_eq!(check(&[Active], &[("ann", Owner)]), Ok(()));
    assert_eq!(check(&[Active], &[("ann", Posting)]), Err(Missing(Active, "ann".into())));
    assert_eq!(check(&[Owner], &[("ann", Active)]), Err(Missing(Owner, "ann".into())));
}

#[test]
fn delegation_reaches_two_hops_through_posting_keys_only() {
    let missing = Err(Missing(Posting, "ann".into()));
    assert_eq!(check(&[Posting], &[("cat", Posting)]), Ok(()));
    assert_eq!(check(&[Posting], &[("dan", Posting)]), missing);
    assert_eq!(check(&[Posting], &[("ben", Active)]), missing);
}

#[test]
fn needless_signatures_and_mixed_roles_are_refused() {
    assert_eq!(check(&[Posting], &[("ann", Posting), ("ben", Posting)]), Err(IrrelevantSignature));
    assert_eq!(check(&[Posting, Active], &[("ann", Active)]), Err(MixedRoles));
}

#[test]
fn weights_add_up_to_the_threshold() {
    let [first, second] = ["one", "two"].map(|name| key(name, Active));
    let active = Authority {
        weight_threshold: 3,
        key_auths: [(first, 2), (second, 1)].into(),
        ..Authority::default()
    };
    let account = AccountAuthorities { active, ..AccountAuthorities::default() };
    let met = |signers: BTreeSet<_>| meets(&"ann".into(), Active, &signers, |_| Some(&account));
    assert_eq!(met([first].into()), Ok(false));
    assert_eq!(met([first, second].into()), Ok(true));
}

#[test]
fn a_lookup_that_lacks_a_delegate_names_it() {
    let mut accounts = accounts();
    accounts.remove(&"ben".into());
    let met = meets(&"ann".into(), Posting, &BTreeSet::new(), |name| accounts.get(name));
    assert_eq!(met, Err(UnknownAccount("ben".into())));
}
