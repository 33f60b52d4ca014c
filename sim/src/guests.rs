//! Those who pay nothing: people with an invitation, the relay's newcomers, and traders who have
//! earned a reward. Together they ask for far more than the budgets allow, and often ask twice.

use std::sync::Arc;

use gangway_graphene::operations::TransferToVesting;
use gangway_graphene::{AccountName, Asset};
use gangway_join::{
    Admin, InvitationCode, InvitationTerms, JoinState, Keys, Reward, RewardKind, SignUpTerms,
};

use crate::action_log::public_keys;
use crate::counters::Heading;
use crate::judge::Verdict;
use crate::rng::{Part, Rng};
use crate::scenario::PROVISIONER;
use crate::service::{Failure, Service};
use crate::world::World;

/// A guest's name is this, its sponsor's letter, a dash and a number. So the judge knows who pays
/// without asking Join.
pub(crate) const GUEST: &str = "guest";
pub(crate) const RELAY: char = 'r';
const INVITATIONS: [char; 4] = ['a', 'b', 'c', 'd'];

/// The budgets. A run ends on the day that it starts.
pub(crate) const CEILING: u32 = 6;
pub(crate) const USES: u32 = 3;
pub(crate) const REWARD_BUDGET: Asset = Asset::blurt(200_000);

const STARTING_BALANCE: Asset = Asset::blurt(2_000);
pub(crate) const TRADER: &str = "bob";

pub(crate) struct Guests {
    world: Arc<World>,
    rng: Rng,
    codes: Vec<InvitationCode>,
}

impl Guests {
    pub(crate) fn new(world: Arc<World>) -> Self {
        if world.scenario.has_guests() {
            let (from, to) = ("alice".into(), PROVISIONER.into());
            let stake = TransferToVesting { from, to, amount: REWARD_BUDGET };
            world.blurt().send(stake).expect("alice can afford it");
        }
        Self { rng: Rng::new(world.scenario.seed, Part::Guests), codes: Vec::new(), world }
    }

    pub(crate) async fn act(&mut self, service: &mut Service) -> Verdict {
        if !self.world.scenario.has_guests() || self.world.have_faults_stopped() {
            return Ok(());
        }
        match self.rng.within(1..=24) {
            1 if self.codes.len() < INVITATIONS.len() => self.invite(service).await,
            2 | 3 if !self.codes.is_empty() => self.redeem(service).await,
            4 => self.sign_up(service).await,
            5 | 6 => self.earn(service).await,
            _ => Ok(()),
        }
    }

    async fn invite(&mut self, service: &mut Service) -> Verdict {
        let terms =
            InvitationTerms { uses: USES, balance: Some(STARTING_BALANCE), ..Default::default() };
        let invite = async |join: &Arc<JoinState>| {
            Admin::new(join.clone(), "an operator").invite(terms).await
        };
        let issued = service.request("an operator", invite).await?;
        self.codes.extend(issued.into_iter().flatten().map(|it| it.code));
        Ok(())
    }

    async fn redeem(&self, service: &mut Service) -> Verdict {
        let place = self.rng.index(self.codes.len());
        let (name, keys) = self.guest_of(INVITATIONS[place]);
        let redeem = async |join: &Arc<JoinState>| {
            join.orders().redeem(&self.codes[place], &name, keys).await
        };
        self.note("redeem an invitation", &name, service.request("a guest", redeem).await?);
        Ok(())
    }

    async fn sign_up(&self, service: &mut Service) -> Verdict {
        let (name, keys) = self.guest_of(RELAY);
        let terms = SignUpTerms { starting_balance: STARTING_BALANCE, daily_ceiling: CEILING };
        let sign_up = async |join: &Arc<JoinState>| join.sign_up(&name, keys, terms).await;
        self.note("sign up through the relay", &name, service.request("the relay", sign_up).await?);
        Ok(())
    }

    async fn earn(&self, service: &mut Service) -> Verdict {
        let number = self.rng.within(1..=30);
        let (kind, whole) = match number % 5 {
            0 => (RewardKind::Delegation, 30 + 2 * number),
            1 => (RewardKind::PowerUp, 10),
            _ => (RewardKind::Transfer, 10),
        };
        let reward = Reward {
            key: format!("earned:{number}").parse().expect("a valid key"),
            to: TRADER.parse().expect("a valid name"),
            amount: Asset::blurt(i64::from(whole) * 1_000),
            kind,
        };
        let pay = async |join: &Arc<JoinState>| join.pay_reward(&reward, REWARD_BUDGET).await;
        self.note("earn a reward", &reward.key, service.request("the relay", pay).await?);
        Ok(())
    }

    /// One of few enough people that many come again.
    fn guest_of(&self, sponsor: char) -> (AccountName, Keys) {
        let name = format!("{GUEST}{sponsor}-{}", self.rng.within(1..=12));
        (name.parse().expect("a valid name"), Keys::new(public_keys(&name)).expect("real keys"))
    }

    fn note<T>(&self, what: &'static str, who: impl std::fmt::Display, answer: Result<T, Failure>) {
        let (counted, answer) = match answer {
            Ok(_) => (what, "done".to_owned()),
            Err(Failure::Refused(why)) => ("are refused", why),
            Err(_) => ("get no answer", "no answer".to_owned()),
        };
        self.world.count(Heading::Guests, counted);
        self.world.note(None, format_args!("{who} asks to {what}: {answer}"));
    }
}
