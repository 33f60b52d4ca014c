//! A refresh token family: the sequence of tokens that starts at one sign-in. Each token is valid
//! once, so a token that is used again must have been copied.

use std::time::Duration;

use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};

use super::account::Account;
use super::user::Status;
use crate::store::Record;

const IDLE_LIFETIME: Duration = Duration::from_hours(14 * 24);
const LIFETIME: Duration = Duration::from_hours(90 * 24);
const STEP_UP: Duration = Duration::from_mins(10);
/// How long the previous token stays valid, for requests that were in flight during a rotation.
const GRACE: Duration = Duration::from_secs(30);
/// A token younger than this is not rotated, so that a client in a loop causes few writes.
const LEAST_AGE: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Family {
    pub(crate) id: Id,
    pub(crate) user: Id,
    pub(crate) anchor: u64,
    pub(crate) device: Id,
    pub(crate) agent: String,
    pub(crate) network: String,
    pub(crate) current: Generation,
    pub(crate) previous: Option<Generation>,
    pub(crate) created_at: Timestamp,
    pub(crate) renewed_at: Timestamp,
    /// When its owner last proved who they are.
    pub(crate) proven_at: Timestamp,
}

/// Identifies one token of a family. `seq` alone could repeat after a backup is restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Generation {
    pub(crate) seq: u64,
    pub(crate) jti: Id,
}

/// What to do when a token is presented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advance {
    /// Issue the token of this number.
    Rotate(u64),
    /// Hand out the current token again.
    Repeat,
    /// End the family, for this reason.
    Revoke(&'static str),
}

impl Family {
    pub(crate) fn new(id: Id, account: &Account, device: Id, jti: Id, now: Timestamp) -> Self {
        Self {
            id,
            user: account.user.id,
            anchor: account.secrets.anchor,
            device,
            agent: String::new(),
            network: String::new(),
            current: Generation { seq: 0, jti },
            previous: None,
            created_at: now,
            renewed_at: now,
            proven_at: now,
        }
    }

    pub(crate) fn ends_at(&self) -> Timestamp {
        (self.renewed_at + IDLE_LIFETIME).min(self.created_at + LIFETIME)
    }

    pub(crate) fn admits(&self, account: &Account, now: Timestamp) -> bool {
        now < self.ends_at()
            && account.user.status == Status::Active
            && account.secrets.anchor == self.anchor
    }

    pub(crate) fn is_stepped_up(&self, now: Timestamp) -> bool {
        now < self.proven_at + STEP_UP
    }

    pub(crate) fn advance(&self, presented: Generation, now: Timestamp) -> Advance {
        let was_rotated_within = |time| self.previous.is_some() && now < self.renewed_at + time;
        if presented == self.current && was_rotated_within(LEAST_AGE) {
            Advance::Repeat
        } else if presented == self.current {
            presented.seq.checked_add(1).map_or(Advance::Revoke("exhausted"), Advance::Rotate)
        } else if Some(presented) == self.previous && was_rotated_within(GRACE) {
            Advance::Repeat
        } else if presented.seq > self.current.seq {
            Advance::Revoke("ahead")
        } else {
            Advance::Revoke("fork")
        }
    }

    pub(crate) fn rotate(&mut self, next: Generation, now: Timestamp) {
        (self.previous, self.current, self.renewed_at) = (Some(self.current), next, now);
    }
}

impl Record for Family {
    const KIND: &'static str = "family";

    fn key(&self) -> String {
        self.id.to_string()
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.ends_at())
    }
}

#[cfg(test)]
mod tests {
    use super::Advance::{Repeat, Revoke, Rotate};
    use super::*;
    use crate::model::user::User;

    #[test]
    fn only_the_current_token_and_briefly_the_one_before_it_keep_a_family_alive() {
        let (id, start) = (|n| Id::from_bytes([n; 16]), Timestamp::UNIX_EPOCH);
        let token = |seq, jti| Generation { seq, jti: id(jti) };
        let account = Account::new(User::new(id(0), &"bo@example.com".parse().unwrap(), start));
        let mut family = Family::new(id(0), &account, id(0), id(0), start);
        assert_eq!(family.advance(token(0, 0), start), Rotate(1));
        family.rotate(token(1, 1), start);
        family.rotate(token(2, 2), start);

        for (presented, seconds, outcome) in [
            (token(2, 2), 0, Repeat),
            (token(2, 2), 1, Rotate(3)),
            (token(1, 1), 29, Repeat),
            (token(1, 1), 30, Revoke("fork")),
            (token(1, 9), 1, Revoke("fork")),
            (token(2, 9), 1, Revoke("fork")),
            (token(0, 0), 1, Revoke("fork")),
            (token(3, 3), 1, Revoke("ahead")),
        ] {
            let now = start + Duration::from_secs(seconds);
            assert_eq!(family.advance(presented, now), outcome, "{presented:?} at {seconds} s");
        }
        family.rotate(token(u64::MAX, 4), start);
        assert_eq!(family.advance(family.current, start + GRACE), Revoke("exhausted"));
    }
}
