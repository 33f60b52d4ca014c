//! Invites, and the proof of work that a client's later invites cost.
//!
//! Both are signed and not stored, so any instance can check them. Only their use is stored.

use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use gangway_core::{Random, Timestamp};
use gangway_graphene::Digest;
use gangway_web::CookieKey;
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};

use super::limits::Client;

const INVITE_LIFETIME: Duration = Duration::from_mins(10);
pub(crate) const CHALLENGE_LIFETIME: Duration = Duration::from_mins(5);
/// How far the clock of another instance may be ahead.
pub(crate) const CLOCK_MARGIN: Duration = Duration::from_mins(1);
const ALGORITHM: &str = "SHA-256";
const EXPIRES: &str = "?expires=";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkFault {
    Malformed,
    BadSignature,
    Expired,
    Replayed,
    BadSolution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InviteFault {
    Malformed,
    BadSignature,
    Expired,
    OtherClient,
    AlreadyUsed,
}

/// Lets one client create one account.
pub(crate) struct Invite {
    pub token: String,
    pub expires_at: Timestamp,
}

impl Invite {
    pub(crate) fn issue(key: &CookieKey, client: Client, now: Timestamp, random: &Random) -> Self {
        let expires_at = now + INVITE_LIFETIME;
        let nonce = const_hex::encode(random.bytes::<16>());
        let client = const_hex::encode(client.0);
        let claims = format!("{}-{client}-{nonce}", expires_at.as_millisecond());
        Self { token: format!("{claims}.{}", sign(key, "invite", &claims)), expires_at }
    }

    /// Checks all but whether it has been used.
    pub(crate) fn check(
        token: &str,
        key: &CookieKey,
        client: Client,
        now: Timestamp,
    ) -> Result<(), InviteFault> {
        let (claims, signature) = token.split_once('.').ok_or(InviteFault::Malformed)?;
        if !is_signed(key, "invite", claims, signature) {
            return Err(InviteFault::BadSignature);
        }
        let mut claims = claims.split('-');
        if claims.next().and_then(time).ok_or(InviteFault::Malformed)? <= now {
            return Err(InviteFault::Expired);
        }
        let is_own = claims.next() == Some(&const_hex::encode(client.0));
        is_own.then_some(()).ok_or(InviteFault::OtherClient)
    }
}

/// Asks for the number below `maxnumber` that gives `challenge` when it is hashed after `salt`.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = relay::Challenge)]
pub(crate) struct Challenge {
    algorithm: &'static str,
    challenge: String,
    salt: String,
    signature: String,
    maxnumber: u64,
}

impl Challenge {
    pub(crate) fn new(key: &CookieKey, maxnumber: u64, now: Timestamp, random: &Random) -> Self {
        let expires = (now + CHALLENGE_LIFETIME).as_millisecond();
        let salt = format!("{}{EXPIRES}{expires}", const_hex::encode(random.bytes::<16>()));
        let challenge = hash(&salt, random.below(maxnumber));
        let signature = sign(key, "challenge", &challenge);
        Self { algorithm: ALGORITHM, challenge, salt, signature, maxnumber }
    }
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::Solution)]
pub(crate) struct Solution {
    algorithm: String,
    challenge: String,
    salt: String,
    signature: String,
    number: u64,
}

impl Solution {
    /// What its use is stored under.
    pub(crate) fn id(&self) -> [u8; 32] {
        Digest::of(&self.challenge).0
    }

    pub(crate) fn check(
        &self,
        key: &CookieKey,
        is_used: bool,
        now: Timestamp,
    ) -> Result<(), WorkFault> {
        let expires_at = self.salt.split_once(EXPIRES).and_then(|(_, millis)| time(millis));
        let expires_at = expires_at.filter(|_| self.algorithm == ALGORITHM);
        let expires_at = expires_at.ok_or(WorkFault::Malformed)?;
        // Digits that are moved from the number to the salt give the same hash, and a later expiry.
        let is_stretched = expires_at > now + CHALLENGE_LIFETIME + CLOCK_MARGIN;
        if !is_signed(key, "challenge", &self.challenge, &self.signature) {
            Err(WorkFault::BadSignature)
        } else if expires_at <= now {
            Err(WorkFault::Expired)
        } else if is_used {
            Err(WorkFault::Replayed)
        } else if is_stretched || hash(&self.salt, self.number) != self.challenge {
            Err(WorkFault::BadSolution)
        } else {
            Ok(())
        }
    }
}

fn hash(salt: &str, number: u64) -> String {
    Digest::of(format!("{salt}{number}")).to_string()
}

fn time(millis: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(millis.parse().ok()?).ok()
}

fn sign(key: &CookieKey, purpose: &str, text: &str) -> String {
    const_hex::encode(key.pseudonym(&format!("relay {purpose} {text}")))
}

fn is_signed(key: &CookieKey, purpose: &str, text: &str, signature: &str) -> bool {
    verify_slices_are_equal(sign(key, purpose, text).as_bytes(), signature.as_bytes()).is_ok()
}
