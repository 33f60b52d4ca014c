//! Delegating, powering down and claiming rewards.

use gangway_devnet::{Devnet, Fork, Genesis, Malformed, Refusal, Rewards, StakeError};
use gangway_graphene::operations::{
    ClaimRewardBalance, DelegateVestingShares, TransferToVesting, WithdrawVesting,
};
use gangway_graphene::{Asset, Symbol};
use serde_json::{Value, json};

use crate::support::*;

const DAY: u32 = 86_400;

fn vests(whole: i64) -> Asset {
    Asset { units: whole * 1_000_000, symbol: Symbol::Vests }
}

/// `alice` has 1,000 VESTS.
fn powered_up() -> Devnet {
    let (devnet, amount) = (devnet(), Asset::blurt(1_000_000));
    devnet.send(TransferToVesting { from: "alice".into(), to: "alice".into(), amount }).unwrap();
    devnet
}

fn delegate(devnet: &Devnet, to: &str, whole: i64) -> Result<(), Refusal> {
    let (delegator, delegatee) = ("alice".into(), to.into());
    devnet.send(DelegateVestingShares { delegator, delegatee, vesting_shares: vests(whole) })?;
    Ok(())
}

fn withdraw(devnet: &Devnet, whole: i64) -> Result<(), Refusal> {
    devnet.send(WithdrawVesting { account: "alice".into(), vesting_shares: vests(whole) })?;
    Ok(())
}

fn shown(devnet: &Devnet, name: &str, member: &str) -> Value {
    call(&devnet.node(), "condenser_api.get_accounts", json!([[name]]))[0][member].take()
}

fn last_operation(devnet: &Devnet) -> Value {
    let history =
        call(&devnet.node(), "condenser_api.get_account_history", json!(["alice", -1, 1]));
    history.as_array().unwrap().last().unwrap()[1]["op"].clone()
}

#[test]
fn a_delegation_is_set_whole_and_comes_back_after_five_days() {
    let devnet = powered_up();
    for whole in [600, 900, 100] {
        delegate(&devnet, "bob", whole).unwrap();
        assert_eq!(shown(&devnet, "bob", "received_vesting_shares"), vests(whole).to_string());
    }
    tick(&devnet);

    devnet.produce_block(START.plus_seconds(5 * DAY - 1));
    assert_eq!(shown(&devnet, "alice", "delegated_vesting_shares"), "900.000000 VESTS");
    let shortfall = StakeError::Unavailable {
        account: "alice".into(),
        required: vests(101),
        available: vests(100),
    };
    assert_eq!(delegate(&devnet, "join", 101), Err(shortfall.into()));

    devnet.produce_block(START.plus_seconds(5 * DAY));
    assert_eq!(shown(&devnet, "alice", "delegated_vesting_shares"), "100.000000 VESTS");
    let returned = json!({"account": "alice", "vesting_shares": "800.000000 VESTS"});
    assert_eq!(last_operation(&devnet), json!(["return_vesting_delegation", returned]));
    delegate(&devnet, "join", 900).unwrap();
}

#[test]
fn a_delegation_that_breaks_a_rule_is_refused() {
    let devnet = powered_up();
    delegate(&devnet, "bob", 100).unwrap();
    let [least, step] = ["33.333000 VESTS", "3.333000 VESTS"].map(|it| it.parse().unwrap());
    for (to, whole, refusal) in [
        ("alice", 100, Malformed::DelegationToSelf.into()),
        ("bob", -1, Malformed::DelegationNegative.into()),
        ("nobody", 100, Refusal::UnknownAccount("nobody".into())),
        ("join", 33, StakeError::DelegationTooSmall(least).into()),
        ("bob", 103, StakeError::IncreaseTooSmall(step).into()),
        ("bob", 97, StakeError::DecreaseTooSmall(step).into()),
        ("bob", 33, StakeError::RemainderTooSmall(least).into()),
    ] {
        assert_eq!(delegate(&devnet, to, whole), Err(refusal));
    }
    assert_eq!(withdraw(&devnet, 901), Err(StakeError::WithdrawalTooLarge.into()));
}

#[test]
fn a_power_down_pays_a_quarter_each_week_and_a_fork_pays_none_twice() {
    let devnet = powered_up();
    withdraw(&devnet, 400).unwrap();
    tick(&devnet);
    let before = devnet.balance("alice").unwrap().units;
    assert_eq!(shown(&devnet, "alice", "vesting_withdraw_rate"), "100.000000 VESTS");

    for week in 1..=5_u32 {
        devnet.produce_block(START.plus_seconds(week * 7 * DAY));
        devnet.fork(Fork::of_depth(1)).unwrap();
        let (alice, paid) = (devnet.account("alice").unwrap(), 100_000 * i64::from(week.min(4)));
        assert_eq!((alice.balance.units, alice.staked.units), (before + paid, 1_000_000 - paid));
    }
    assert_eq!(shown(&devnet, "alice", "next_vesting_withdrawal"), "1969-12-31T23:59:59");
    assert_eq!(last_operation(&devnet)[1]["deposited"], "100.000 BLURT");
}

#[test]
fn a_power_down_holds_its_vests_until_it_is_stopped() {
    let devnet = powered_up();
    assert_eq!(withdraw(&devnet, 0), Err(StakeError::NotPoweringDown.into()));
    withdraw(&devnet, 1_000).unwrap();
    assert_eq!(withdraw(&devnet, 1_000), Err(StakeError::SameRate.into()));
    assert!(matches!(delegate(&devnet, "bob", 100), Err(Refusal::Stake(_))));

    withdraw(&devnet, 0).unwrap();
    delegate(&devnet, "bob", 100).unwrap();
    tick(&devnet);
    devnet.produce_block(START.plus_seconds(8 * DAY));
    assert_eq!(shown(&devnet, "alice", "vesting_shares"), "1000.000000 VESTS");
}

#[test]
fn rewards_are_claimed_once() {
    let mut genesis = Genesis::default();
    genesis.fees.operation_flat_fee = Asset::blurt(0);
    genesis.fees.bandwidth_kbytes_fee = Asset::blurt(0);
    genesis.accounts[0].rewards = Rewards { liquid: ONE, vests: vests(5) };
    let devnet = Devnet::start(genesis, START);
    let claim = |reward_blurt, whole| {
        let (account, reward_vests) = ("alice".into(), vests(whole));
        devnet.send(ClaimRewardBalance { account, reward_blurt, reward_vests }).map(drop)
    };

    claim(ONE, 2).unwrap();
    // A transaction costs 0.002 at the least.
    assert_eq!(shown(&devnet, "alice", "balance"), "1000000.998 BLURT");
    assert_eq!(shown(&devnet, "alice", "vesting_shares"), "2.000000 VESTS");
    assert_eq!(shown(&devnet, "alice", "reward_vesting_balance"), "3.000000 VESTS");
    let none = Asset::blurt(0);
    assert_eq!(claim(ONE, 0), Err(StakeError::ClaimTooLarge { claimed: ONE, held: none }.into()));
    assert_eq!(claim(none, 0), Err(Malformed::ClaimEmpty.into()));
}
