//! Gives a newcomer an account: a name check, an invite, and the creation.
//!
//! Join holds the daily ceiling and the funds, and makes each account once. This module holds the
//! limits of one client. Its row for a sign-up commits before Join's order does, so two requests
//! cannot both pass a limit. A row that led to no account is deleted, since only successes count.

use std::time::Duration;

use gangway_core::Timestamp;
use gangway_graphene::{AccountName, Asset, PublicKey, TransactionId};
use gangway_join::{Availability, Keys, OrderError, Outcome, SignUpState, SignUpTerms};
use tokio::time::{Instant, sleep, timeout_at};

use super::{HOUR, RelayState};
use crate::domain::limits::{Client, DAY, Wait, midnight};
use crate::domain::names;
use crate::domain::proofs::{
    CHALLENGE_LIFETIME, CLOCK_MARGIN, Challenge, Invite, InviteFault, Solution,
};
use crate::domain::refusal::Refusal;
use crate::store::{self, Kind, SignUpRow};

/// The newcomer pays for their first operations from it.
const STARTING_BALANCE: Asset = Asset::blurt(2_000);
const INVITE_CALLS_PER_HOUR: u32 = 10;

/// Morphit's client gives up after 30 s.
pub(crate) const CREATE_DEADLINE: Duration = Duration::from_secs(28);
const WAIT_FOR_A_NODE: Duration = Duration::from_secs(24);
const LOOK_EVERY: Duration = Duration::from_millis(100);

const ROLES: [&str; 4] = ["owner", "active", "posting", "memo"];

type Result<T> = std::result::Result<T, Refusal>;

/// A request for an account, whose shape is right.
pub(crate) struct Application {
    pub invite: String,
    pub name: String,
    /// The owner, active, posting and memo keys.
    pub keys: [String; 4],
    pub are_weights_one: bool,
}

/// What a call for an invite gives.
pub(crate) enum Invitation {
    Issued(Invite),
    WorkRequired(Challenge),
}

impl Application {
    fn keys(&self) -> Result<[PublicKey; 4]> {
        let mut keys = [PublicKey::default(); 4];
        for ((key, text), role) in keys.iter_mut().zip(&self.keys).zip(ROLES) {
            let usable = text.parse().ok().filter(PublicKey::is_on_curve);
            *key = usable.ok_or(Refusal::InvalidKey { role })?;
        }
        let is_repeated = (1..keys.len()).any(|at| keys[..at].contains(&keys[at]));
        if is_repeated || !self.are_weights_one {
            let why = "The four keys must differ, and each weight and threshold must be 1.";
            return Err(Refusal::MalformedOperation(why.to_owned()));
        }
        Ok(keys)
    }

    /// The account that it asks for, if its name and keys are well formed.
    fn account(&self) -> Option<(AccountName, [PublicKey; 4])> {
        names::parse(&names::tidy(&self.name)).ok().zip(self.keys().ok())
    }
}

impl RelayState {
    /// Returns why `name`, which must be [tidy](names::tidy), cannot be had, if it cannot. It
    /// reserves nothing.
    ///
    /// This and the methods below take the request as a `Result`, because a limit is checked and
    /// counted before a malformed request is refused.
    pub(crate) async fn check_name(
        &self,
        client: Client,
        name: Result<&str>,
    ) -> Result<Option<&'static str>> {
        let limit = self.settings.sign_up.checks_per_minute;
        if !self.admit(Kind::Availability, client, limit, Duration::from_mins(1)).await? {
            return Err(Refusal::RateLimited);
        }
        let name = match self.allowed_name(name?) {
            Ok(name) => name,
            Err(reason) => return Ok(Some(reason)),
        };
        Ok(match self.join.orders().availability(&name).await.map_err(|it| self.refusal(it))? {
            Availability::Available => None,
            Availability::NotAllowed => Some("reserved"),
            Availability::Taken | Availability::Reserved(_) => Some("already_registered"),
        })
    }

    pub(crate) async fn invite(
        &self,
        client: Client,
        solution: Result<Option<Solution>>,
    ) -> Result<Invitation> {
        self.ensure_enabled().await?;
        self.ensure_below_ceiling().await?;
        if !self.admit(Kind::InviteCall, client, INVITE_CALLS_PER_HOUR, HOUR).await? {
            return Err(Refusal::InviteRateLimited);
        }
        let (solution, key, settings) = (solution?, &self.settings.key, &self.settings.sign_up);
        let now = self.clock.now();
        let challenge = || Challenge::new(key, settings.max_work, now, &self.random);

        let mut tx = self.db.write().await?;
        if let Some(solution) = solution {
            let is_used = store::count(&mut tx, Kind::ChallengeUsed, solution.id(), now).await? > 0;
            let checked = solution.check(key, is_used, now);
            checked.map_err(|fault| Refusal::Work(fault, Box::new(challenge())))?;
            let remembered_until = now + CHALLENGE_LIFETIME + 2 * CLOCK_MARGIN;
            store::add_count(&mut tx, Kind::ChallengeUsed, solution.id(), remembered_until).await?;
        } else if store::count(&mut tx, Kind::InviteIssued, client.0, now).await? + 1
            >= settings.first_invite_with_work
        {
            return Ok(Invitation::WorkRequired(challenge()));
        }
        store::add_count(&mut tx, Kind::InviteIssued, client.0, midnight(now) + DAY).await?;
        tx.commit().await?;
        Ok(Invitation::Issued(Invite::issue(key, client, now, &self.random)))
    }

    /// Creates an account, and returns its transaction once a node has taken it. The same name and
    /// keys give the same answer again, and count against no limit.
    ///
    /// # Errors
    ///
    /// After [`Refusal::StillWaiting`] the account will still be made. After any other refusal it
    /// will not, unless the database failed, and the invite stays good.
    pub(crate) async fn create(
        &self,
        client: Client,
        application: Result<Application>,
    ) -> Result<TransactionId> {
        let give_up_at = Instant::now() + WAIT_FOR_A_NODE;
        let (name, keys) = match application.as_ref().ok().and_then(Application::account) {
            Some((name, keys)) if self.is_ordered(&name, keys).await? => (name, keys),
            _ => self.order(client, application).await?,
        };
        let broadcast = timeout_at(give_up_at, self.broadcast_of(&name, keys)).await;
        broadcast.unwrap_or(Err(Refusal::StillWaiting))
    }

    async fn order(
        &self,
        client: Client,
        application: Result<Application>,
    ) -> Result<(AccountName, [PublicKey; 4])> {
        let settings = &self.settings.sign_up;
        self.ensure_enabled().await?;
        self.ensure_below_ceiling().await?;
        if !self.admit(Kind::CreateCall, client, settings.attempts_per_hour, HOUR).await? {
            return Err(Refusal::RateLimited);
        }
        self.forget_failures_of(client).await?;

        let mut tx = self.db.write().await?;
        let row = self.judge(client, application, store::sign_ups_of(&mut tx, client).await?)?;
        store::add_sign_up(&mut tx, client, &row).await?;
        tx.commit().await?;

        let terms = SignUpTerms {
            starting_balance: STARTING_BALANCE,
            daily_ceiling: settings.daily_ceiling,
        };
        if let Err(error) = self.join.sign_up(&row.name, usable(row.keys)?, terms).await
            // The same request may have succeeded beside this one.
            && !self.is_ordered(&row.name, row.keys).await?
        {
            self.forget(&row).await?;
            return Err(self.refusal(error));
        }
        Ok((row.name, row.keys))
    }

    /// Holds `application` against the rules, and against the client's `earlier` sign-ups.
    fn judge(
        &self,
        client: Client,
        application: Result<Application>,
        mut earlier: Vec<SignUpRow>,
    ) -> Result<SignUpRow> {
        let (settings, now) = (&self.settings.sign_up, self.clock.now());
        if let Some((name, keys)) = application.as_ref().ok().and_then(Application::account) {
            earlier.retain(|row| row.name != name || row.keys != keys);
        }
        match settings.pace.wait(earlier.iter().map(|row| row.created_at), now) {
            Some(Wait::ForTheDay) => return Err(Refusal::DailyLimit),
            Some(Wait::Minutes(minutes_left)) => return Err(Refusal::TooSoon { minutes_left }),
            None => {}
        }
        let application = application?;
        Invite::check(&application.invite, &self.settings.key, client, now)
            .map_err(Refusal::Invite)?;
        if earlier.iter().any(|row| row.invite == application.invite) {
            return Err(Refusal::Invite(InviteFault::AlreadyUsed));
        }
        let name =
            self.allowed_name(&names::tidy(&application.name)).map_err(Refusal::NameNotAllowed)?;
        if let Some(reason) = settings.high_value.reason(&name) {
            return Err(Refusal::NameHighValue(reason));
        }
        if let Some(series) = settings.series {
            let recent = earlier.iter().filter(|row| row.created_at + series.window > now);
            let recent: Vec<_> = recent.map(|row| row.name.as_str()).collect();
            if let Some(reason) = series.reason(name.as_str(), &recent) {
                return Err(Refusal::NameInSeries(reason));
            }
        }
        Ok(SignUpRow {
            name,
            keys: application.keys()?,
            invite: application.invite,
            created_at: now,
        })
    }

    async fn broadcast_of(
        &self,
        name: &AccountName,
        keys: [PublicKey; 4],
    ) -> Result<TransactionId> {
        loop {
            match self.state_of(name, keys).await? {
                Some(SignUpState::Waiting) => sleep(LOOK_EVERY).await,
                Some(SignUpState::Broadcast(id) | SignUpState::Included(id, _)) => return Ok(id),
                Some(SignUpState::Failed(Outcome::NameTaken)) => {
                    return Err(Refusal::AlreadyRegistered);
                }
                Some(SignUpState::Failed(_)) | None => return Err(Refusal::BroadcastFailed),
            }
        }
    }

    async fn state_of(
        &self,
        name: &AccountName,
        keys: [PublicKey; 4],
    ) -> Result<Option<SignUpState>> {
        Ok(self.join.find_sign_up(name, usable(keys)?).await?.map(|sign_up| sign_up.state))
    }

    async fn is_ordered(&self, name: &AccountName, keys: [PublicKey; 4]) -> Result<bool> {
        Ok(!matches!(self.state_of(name, keys).await?, None | Some(SignUpState::Failed(_))))
    }

    /// Deletes the client's rows whose orders failed, or whose requests ended before they had one.
    async fn forget_failures_of(&self, client: Client) -> Result<()> {
        let rows = store::sign_ups_of(&mut self.db.read().await?, client).await?;
        for row in rows {
            let has_failed = match self.state_of(&row.name, row.keys).await? {
                None => row.created_at + CREATE_DEADLINE < self.clock.now(),
                Some(state) => matches!(state, SignUpState::Failed(_)),
            };
            if has_failed {
                self.forget(&row).await?;
            }
        }
        Ok(())
    }

    async fn forget(&self, row: &SignUpRow) -> Result<()> {
        let mut tx = self.db.write().await?;
        store::delete_sign_up(&mut tx, row).await?;
        Ok(tx.commit().await?)
    }

    fn allowed_name(&self, name: &str) -> std::result::Result<AccountName, &'static str> {
        let name = names::parse(name)?;
        if self.join.allows_name(&name) { Ok(name) } else { Err("reserved") }
    }

    pub(super) async fn are_sign_ups_on(&self) -> bool {
        let settings = &self.settings.sign_up;
        settings.is_enabled && settings.stopped_by_file().await.is_none()
    }

    async fn ensure_enabled(&self) -> Result<()> {
        self.are_sign_ups_on().await.then_some(()).ok_or(Refusal::SignUpsDisabled)
    }

    /// This is only advice. Join checks the ceiling again, in the order's transaction.
    async fn ensure_below_ceiling(&self) -> Result<()> {
        let has_room = self.join.sign_ups_today().await? < self.settings.sign_up.daily_ceiling;
        has_room.then_some(()).ok_or(Refusal::DailyCeiling { resets_at: self.resets_at() })
    }

    pub(super) fn resets_at(&self) -> Timestamp {
        midnight(self.clock.now()) + DAY
    }

    fn refusal(&self, error: OrderError) -> Refusal {
        match error {
            OrderError::NameTaken | OrderError::NameReserved => Refusal::AlreadyRegistered,
            OrderError::NameNotAllowed => Refusal::NameNotAllowed("reserved"),
            OrderError::OverBudget => Refusal::DailyCeiling { resets_at: self.resets_at() },
            OrderError::OutOfFunds => Refusal::OutOfFunds,
            OrderError::Paused => Refusal::SignUpsDisabled,
            OrderError::Busy | OrderError::RailClosed(_) | OrderError::Chain(_) => {
                Refusal::ChainUnavailable
            }
            other => Refusal::Internal(other.to_string()),
        }
    }
}

fn usable(keys: [PublicKey; 4]) -> Result<Keys> {
    Keys::new(keys).ok_or_else(|| Refusal::Internal("a checked key is not on the curve".into()))
}
