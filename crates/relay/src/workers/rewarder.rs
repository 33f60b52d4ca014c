//! Hands Join each reward that Market has derived, and refills traders' balances.
//!
//! Join pays a key once, also after a restore. So this worker only has to give a reward the same
//! key whenever it meets it. It meets them all again after a start, after a rebuild, and on each
//! new day, which is how one that was over the budget is paid later.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use gangway_core::alert::Alerts;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_core::{Timestamp, async_trait};
use gangway_graphene::{AccountName, Asset};
use gangway_join::{OrderError, Reward, RewardKind};
use gangway_market::{Bookmark, Reader, Reward as Earned};

use crate::domain::limits::midnight;
use crate::service::RelayState;
use crate::settings::{RELAY_REWARDS_DAILY_BUDGET, RewardSettings};
use crate::store;

/// It is paid twice: as liquid BLURT, and as BLURT Power.
const WELCOME_BONUS: Asset = Asset::blurt(10_000);
const STEP_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(10);
const RETRY_REFILLS_AFTER: Duration = Duration::from_mins(5);
const IDLE: Duration = Duration::from_hours(1);
const REWARDS_PER_STEP: usize = 100;
const ACCOUNTS_PER_REQUEST: usize = 100;

pub(crate) struct Rewarder {
    relay: Arc<RelayState>,
    alerts: Alerts,
    /// The lease and the day that `bookmark` and `waiting` belong to.
    round: Option<(Fence, Timestamp)>,
    bookmark: Bookmark,
    waiting: VecDeque<Reward>,
    /// No balance is checked during this time.
    refills_rest: Range<Timestamp>,
}

/// What Join has made of a reward.
#[derive(PartialEq, Eq)]
enum Handover {
    Taken,
    /// It must wait for another day.
    OverBudget,
    /// The funds are short, or the chain cannot be reached.
    NotNow,
}

impl Rewarder {
    pub(crate) const LEASE: &str = "relay.rewards";

    pub(crate) fn new(relay: Arc<RelayState>, alerts: Alerts) -> Self {
        let (round, bookmark, waiting, refills_rest) = Default::default();
        Self { relay, alerts, round, bookmark, waiting, refills_rest }
    }

    /// Records that rewards have been turned on or off, and returns since when they are on.
    async fn on_since(&self, fence: &Fence) -> Result<Option<Timestamp>> {
        let RelayState { db, clock, settings, .. } = &*self.relay;
        let stored = store::rewards_on_since(&mut db.read().await?).await?;
        let since = settings.rewards.map(|_| stored.unwrap_or(clock.now()));
        if since != stored {
            let mut tx = db.write_fenced(fence).await?;
            store::set_rewards_on_since(&mut tx, since).await?;
            tx.commit().await?;
        }
        Ok(since)
    }

    async fn hand_over(&self, reward: &Reward, settings: RewardSettings) -> Result<Handover> {
        match self.relay.join.pay_reward(reward, settings.daily_budget).await {
            Ok(_) => Ok(Handover::Taken),
            Err(OrderError::OverBudget) => {
                let message = format!(
                    "A reward does not fit in what is left of {RELAY_REWARDS_DAILY_BUDGET} today. It waits for a day when it does"
                );
                self.alerts.raise("RELAY-REWARDS-OVER-BUDGET", message);
                Ok(Handover::OverBudget)
            }
            Err(OrderError::Database(error)) => Err(error.into()),
            Err(error) => {
                tracing::info!(%error, "A reward must wait");
                Ok(Handover::NotNow)
            }
        }
    }

    /// Returns how long to wait before the next step.
    async fn hand_over_waiting(&mut self, settings: RewardSettings) -> Result<Duration> {
        for _ in 0..REWARDS_PER_STEP {
            let Some(reward) = self.waiting.front() else { return Ok(STEP_EVERY) };
            if self.hand_over(reward, settings).await? == Handover::NotNow {
                // The next may be small enough for the funds.
                self.waiting.rotate_left(1);
                return Ok(RETRY_AFTER);
            }
            self.waiting.pop_front();
        }
        Ok(Duration::ZERO)
    }

    /// Returns how long to wait before the next check.
    async fn refill(
        &self,
        market: &Reader,
        settings: RewardSettings,
        since: Timestamp,
        fence: &Fence,
    ) -> Result<Duration> {
        let RelayState { db, clock, join, .. } = &*self.relay;
        let (now, mut due) = (clock.now(), Vec::new());
        for account in market.active_traders(since.max(now - settings.activity_window)).await? {
            let last = store::last_refill(&mut db.read().await?, &account).await?;
            if last.is_none_or(|at| at + settings.refill_cooldown <= now) {
                due.push((account.parse::<AccountName>()?, last.unwrap_or(since)));
            }
        }
        let mut refills = 0;
        for group in due.chunks(ACCOUNTS_PER_REQUEST) {
            let accounts =
                join.pool().accounts(&Vec::from_iter(group.iter().map(|it| &it.0))).await?;
            for (name, after) in group {
                let is_low = accounts.quorum_says(|all| {
                    all.get(name).is_some_and(|it| it.balance.units < settings.refill_below.units)
                });
                if !is_low {
                    continue;
                }
                // The key names the refill before it. After a crash or a restore, that is the same.
                let key = format!("dust_refill:{name}:{}", after.as_second());
                let refill = reward(&key, name, RewardKind::Transfer, settings.refill_amount)?;
                if refills == settings.max_refills {
                    return Ok(settings.refill_interval);
                }
                match self.hand_over(&refill, settings).await? {
                    Handover::Taken => refills += 1,
                    Handover::OverBudget => return Ok(settings.refill_interval),
                    Handover::NotNow => {
                        return Ok(settings.refill_interval.min(RETRY_REFILLS_AFTER));
                    }
                }
                let mut tx = db.write_fenced(fence).await?;
                store::note_refill(&mut tx, name.as_str(), now).await?;
                tx.commit().await?;
            }
        }
        Ok(settings.refill_interval)
    }
}

#[async_trait]
impl LeasedWorker for Rewarder {
    async fn step(&mut self, fence: &Fence) -> Result<Duration> {
        let relay = self.relay.clone();
        let (Some(since), Some(settings), Some(market)) =
            (self.on_since(fence).await?, relay.settings.rewards, &relay.market)
        else {
            return Ok(IDLE);
        };
        let now = relay.clock.now();
        let round = Some((*fence, midnight(now)));
        if self.round != round {
            (self.round, self.bookmark, self.waiting) =
                (round, Bookmark::default(), VecDeque::new());
        }
        let (earned, bookmark) = market.rewards(self.bookmark, since).await?;
        for (account, earned) in earned {
            self.waiting.extend(payments(&account.parse()?, earned)?);
        }
        self.bookmark = bookmark;
        let wait = self.hand_over_waiting(settings).await?;

        if !self.refills_rest.contains(&now) && settings.refill_amount.units > 0 {
            self.refills_rest = now..now + self.refill(market, settings, since, fence).await?;
        }
        Ok(wait)
    }
}

/// The keys here must never change, or rewards would be paid again.
fn payments(to: &AccountName, earned: Earned) -> Result<Vec<Reward>> {
    Ok(match earned {
        Earned::Welcome => vec![
            reward(&format!("welcome_bonus_liquid:{to}"), to, RewardKind::Transfer, WELCOME_BONUS)?,
            reward(&format!("welcome_bonus_vesting:{to}"), to, RewardKind::PowerUp, WELCOME_BONUS)?,
        ],
        Earned::Delegation { power } => {
            let amount = Asset::blurt(i64::from(power) * 1_000);
            vec![reward(&format!("loyalty:{to}:{power}"), to, RewardKind::Delegation, amount)?]
        }
    })
}

fn reward(key: &str, to: &AccountName, kind: RewardKind, amount: Asset) -> Result<Reward> {
    let key = format!("morphit:{key}").parse().map_err(|why| anyhow!("the key {key}: {why}"))?;
    Ok(Reward { key, to: to.clone(), kind, amount })
}
