//! Takes [rewards](crate::domain::reward) into the signed outbox, and adopts those that a restored
//! backup finds on chain.

use std::sync::Arc;

use gangway_core::db::ReadTx;
use gangway_graphene::{Asset, Network, Symbol};
use jiff::civil::Date;

use super::change::Change;
use super::error::OrderError;
use super::state::JoinState;
use crate::domain::{
    ChainTx, Movement, Outcome, Provisions, Rail, Reward, RewardKey, RewardState, day_of,
};
use crate::store::rewards::Charge;
use crate::store::{self, Result};

impl JoinState {
    /// Queues the payment of `reward`, unless its key is known, and returns its state. A reward
    /// that has failed is tried again if it is asked for on a later day.
    ///
    /// The rewards of one day in UTC cost at most `daily_budget`. A delegation costs what it adds
    /// to the last one.
    ///
    /// # Errors
    ///
    /// [`OrderError::OverBudget`], [`OrderError::OutOfFunds`], or [`OrderError::RailClosed`] while
    /// the chain is in trouble. Nothing is stored then, so ask again later.
    /// [`OrderError::BadRequest`] if the amount is not BLURT above zero.
    pub async fn pay_reward(
        self: &Arc<Self>,
        reward: &Reward,
        daily_budget: Asset,
    ) -> Result<RewardState, OrderError> {
        if reward.amount.symbol != Symbol::Blurt || reward.amount.units <= 0 {
            return Err(OrderError::BadRequest("a reward must be BLURT, and more than zero"));
        }
        let day = day_of(self.clock.now());
        if let Some(state) = known(&mut self.db.read().await?, &reward.key, day).await? {
            return Ok(state);
        }
        let terms = self.orders().terms_for(Rail::BLURT).await?;

        let mut change = self.change(None).await?;
        let tx = &mut change.tx;
        if let Some(state) = known(tx, &reward.key, day).await? {
            return Ok(state);
        }
        let cost = reward.cost(store::rewards::delegations(tx, &reward.to).await?.promised);
        if store::rewards::promised(tx, day).await?.saturating_add(cost) > daily_budget.units {
            return Err(OrderError::OverBudget);
        }
        let needed = Provisions { count: 1, worth: reward.outlay() }.cost(&terms.fees);
        if self.available(tx, terms).await? < needed {
            return Err(self.report_no_funds_to_sponsor());
        }
        let charge = Charge { day, cost, budget: daily_budget.units };
        open(&mut change, reward, charge, "join.reward.ordered").await?;
        change.wake(Network::Blurt);
        change.commit().await?;
        self.clear_no_funds_to_sponsor();
        Ok(RewardState::Pending)
    }
}

/// The state of the reward with `key`, unless it is new or may be tried again.
async fn known(tx: &mut ReadTx, key: &RewardKey, today: Date) -> Result<Option<RewardState>> {
    let Some(stored) = store::rewards::get(tx, key).await? else { return Ok(None) };
    let state = RewardState::of(stored.row.outcome);
    Ok((state != RewardState::Failed || stored.charged_on >= today).then_some(state))
}

async fn open(
    change: &mut Change<'_>,
    reward: &Reward,
    charge: Charge,
    kind: &'static str,
) -> Result<()> {
    let tx_key = reward.tx_key();
    store::rewards::put(&mut change.tx, reward, charge, change.now).await?;
    store::outbox::open(&mut change.tx, &tx_key).await?;
    let event = tx_key.event(kind).with("amount", reward.amount.to_string());
    change.record(event.with("as", reward.kind.as_str())).await
}

/// Records that `movement` paid `reward` from the budget of `day`, unless the outbox knows of it.
pub(crate) async fn adopt(
    change: &mut Change<'_>,
    (reward, day): (Reward, Date),
    movement: &Movement,
) -> Result<()> {
    let stored = store::rewards::get(&mut change.tx, &reward.key).await?.map(|it| it.row);
    let is_known = stored.as_ref().is_some_and(|row| {
        row.outcome == Some(Outcome::Confirmed)
            || row.attempt.as_ref().is_some_and(|it| it.id == movement.transaction_id)
    });
    if is_known {
        return Ok(());
    }
    let cost = reward.cost(store::rewards::delegations(&mut change.tx, &reward.to).await?.paid);
    // An unfinished row cannot be opened again, so it is ended first.
    let mut row = ChainTx { outcome: Some(Outcome::AlreadySpent), ..ChainTx::default() };
    store::outbox::save(&mut change.tx, &reward.tx_key(), &row).await?;
    open(change, &reward, Charge { day, cost, budget: cost }, "join.reward.adopted").await?;
    row.confirm(movement.inclusion());
    store::outbox::save(&mut change.tx, &reward.tx_key(), &row).await
}
