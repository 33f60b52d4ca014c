//! Rewards: each key is paid once, within the day's budget, whatever is restored.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::Operation;
use gangway_graphene::operations::TransferToVesting;
use gangway_join::RewardKind::*;
use gangway_join::{OrderError, Reward, RewardKind, RewardState};

use crate::restore::restore_after;
use crate::world::{World, blurt};

/// Asks for a reward for `bob`, from a budget of 100 BLURT a day.
async fn reward(
    world: &World,
    key: &str,
    kind: RewardKind,
    whole: i64,
) -> Result<RewardState, OrderError> {
    let (key, to) = (key.parse().unwrap(), "bob".parse().unwrap());
    world.join().pay_reward(&Reward { key, to, kind, amount: blurt(whole) }, blurt(100)).await
}

/// What `bob` has been given, less the transfers that only carry a memo.
fn given(world: &World) -> Vec<String> {
    let operations = world.chain.operations().into_iter();
    let gifts = operations.filter_map(|it| match it.operation {
        Operation::Transfer(op) if op.to == "bob" && op.amount.units > 1 => {
            Some(op.amount.to_string())
        }
        Operation::TransferToVesting(op) if op.to == "bob" => Some(format!("{} staked", op.amount)),
        Operation::DelegateVestingShares(op) => Some(op.vesting_shares.to_string()),
        _ => None,
    });
    gifts.collect()
}

async fn with_stake(store: TestDatabase) -> World {
    let mut world = World::with_every_rail(store, &[]).await;
    let stake = TransferToVesting { from: "alice".into(), to: "join".into(), amount: blurt(500) };
    world.chain.send(stake).unwrap();
    world.run_until_idle().await;
    world
}

test_on_both_databases! {
    async fn each_kind_is_paid_once_within_the_budget_and_is_in_the_books(store: TestDatabase) {
        let mut world = with_stake(store).await;
        let earned = [("a", Transfer, 10), ("b", PowerUp, 10), ("c", Delegation, 40)];
        for (key, kind, amount) in [earned, earned].concat() {
            assert_eq!(reward(&world, key, kind, amount).await.unwrap(), RewardState::Pending);
        }
        assert!(matches!(reward(&world, "d", Transfer, 41).await, Err(OrderError::OverBudget)));
        world.crash().await;
        let books = world.assert_books_balance().await;
        assert_eq!(given(&world), ["10.000 BLURT", "10.000 BLURT staked", "40.000000 VESTS"]);
        assert_eq!((books.flows.rewards.units, books.flows.other.units), (20_002, 0));
        assert_eq!(reward(&world, "a", Transfer, 10).await.unwrap(), RewardState::Paid);
        assert_eq!(reward(&world, "e", Delegation, 80).await.unwrap(), RewardState::Pending);
    }
}

#[tokio::test]
async fn a_delegation_is_never_lowered_and_one_that_the_chain_would_refuse_is_skipped() {
    let mut world = with_stake(TestDatabase::sqlite()).await;
    let sums = [("a", 1), ("b", 61), ("c", 40)];
    for (key, sum) in sums {
        reward(&world, key, Delegation, sum).await.unwrap();
    }
    world.run_until_idle().await;
    assert_eq!(given(&world), ["61.000000 VESTS"]);
    for (key, sum) in [sums[0], sums[2]] {
        assert_eq!(reward(&world, key, Delegation, sum).await.unwrap(), RewardState::Skipped);
    }
    assert!(!world.has_alerted("JOIN-INCIDENT"));
}

#[tokio::test]
async fn a_restored_backup_pays_no_key_again_and_keeps_to_what_the_budget_has_left() {
    let mut world = with_stake(TestDatabase::sqlite()).await;
    let earned = [("a", Transfer, 30), ("b", PowerUp, 30), ("c", Delegation, 35)];
    restore_after(&mut world, async |world| {
        for (key, kind, amount) in earned {
            reward(world, key, kind, amount).await.unwrap();
        }
        world.run_until_idle().await;
    })
    .await;
    let before = given(&world);
    assert_eq!(before.len(), 3);
    reward(&world, "b", PowerUp, 30).await.unwrap();
    reward(&world, "new", Transfer, 50).await.unwrap();
    world.run_until_idle().await;
    assert_eq!(given(&world), before);
    assert_eq!(reward(&world, "new", Transfer, 50).await.unwrap(), RewardState::Failed);
    for (key, kind, amount) in earned {
        assert_eq!(reward(&world, key, kind, amount).await.unwrap(), RewardState::Paid);
    }

    world.skip(24 * 3_600);
    world.run(40).await;
    reward(&world, "new", Transfer, 50).await.unwrap();
    world.assert_books_balance().await;
    assert_eq!(given(&world)[3..], ["50.000 BLURT"]);
}
