//! One transaction that must reach the chain once, through however many attempts.
//!
//! An attempt is stored before it is sent, and is replaced only after the final scan has passed its
//! expiration without finding it. A node's response to a broadcast only sets the time of the next
//! retry, and proves nothing. So at most one attempt can ever be included.

use gangway_chain::{BroadcastError, Refusal};
use gangway_core::ledger::Event;
use gangway_graphene::{Asset, ChainTime, Dialect, Role, SignedTransaction, ToJson, TransactionId};
use jiff::Timestamp;
use utoipa::ToSchema;

use super::Reference;

#[gangway_core::word_enum]
pub(crate) enum Purpose {
    /// Creates the account and funds it, all or nothing.
    Provision,
    Referral,
    Refund,
    Reward,
}

gangway_core::stored_as_text!(Purpose);

impl Purpose {
    /// The provisioning account's authority that signs it.
    pub(crate) fn role(self) -> Role {
        match self {
            Self::Provision | Self::Refund | Self::Reward => Role::Active,
            Self::Referral => Role::Posting,
        }
    }
}

/// How a transaction ended. Each outcome is based on final blocks, so none is ever undone.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum Outcome {
    Confirmed,
    NotRequired,
    /// The creation fee rose above the whole payment.
    FeeUnpayable,
    AttemptsExhausted,
    NameTaken,
    /// The referral indexer would no longer count it.
    ReferralWindowMissed,
    /// The payment has gone back at its provider, or the chain shows it spent or refunded, which a
    /// restored backup had no record of. The same goes for a sponsor's budget.
    AlreadySpent,
}

gangway_core::stored_as_text!(Outcome);

impl Outcome {
    pub(crate) fn is_incident(self) -> bool {
        !matches!(self, Self::Confirmed | Self::NotRequired)
    }
}

/// The key of a row in the outbox of chain transactions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChainTxKey {
    pub purpose: Purpose,
    /// The order's reference or, for a refund, the payment's id. A reward has a subject of its own.
    pub subject: String,
    pub order: Option<Reference>,
}

impl ChainTxKey {
    pub(crate) fn of_order(purpose: Purpose, order: Reference) -> Self {
        Self { purpose, subject: order.to_string(), order: Some(order) }
    }

    /// A ledger entry under its order or, if it has no order, under its payment.
    pub(crate) fn event(&self, kind: &'static str) -> Event {
        let subject = self.order.map_or(self.subject.clone(), |order| order.to_string());
        let event = Event::new(kind, subject).with("purpose", self.purpose.as_str());
        if self.purpose == Purpose::Refund { event.with("payment", &*self.subject) } else { event }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChainTx {
    /// How many transactions were signed for it, less those that [were
    /// excused](Attempt::is_excused).
    pub attempts: u32,
    pub waiting_for_funds: bool,
    pub attempt: Option<Attempt>,
    /// Reversible until the row ends as confirmed.
    pub inclusion: Option<Inclusion>,
    pub outcome: Option<Outcome>,
}

/// A signed transaction that may yet be included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Attempt {
    pub id: TransactionId,
    pub signed_json: String,
    pub expiration: ChainTime,
    /// Whether some node has accepted it.
    pub is_accepted: bool,
    /// Whether some node has rejected it as invalid.
    pub was_refused: bool,
    pub send_at: Timestamp,
    pub last_failure: Option<String>,
}

/// Refusals that any of our transactions would have got. They are caused by our key, our funds, the
/// fee that the nodes reported, or a node that is behind.
const NOT_THE_ORDERS_FAULT: [Refusal; 6] = [
    Refusal::MissingAuthority,
    Refusal::CreationFee,
    Refusal::Funds,
    Refusal::FundsForFee,
    Refusal::Tapos,
    Refusal::ExpirationTooFar,
];

impl Attempt {
    /// Notes that no node accepted it this time. Returns whether the cause differs from the last
    /// one.
    pub(crate) fn note_failure(&mut self, error: BroadcastError) -> bool {
        // Every attempt that is not included ends this way, which would hide the real cause.
        if error == BroadcastError::Refused(Refusal::Expired) && self.last_failure.is_some() {
            return false;
        }
        let cause = Some(error.to_string());
        let is_new = std::mem::replace(&mut self.last_failure, cause.clone()) != cause;
        self.was_refused |= error.is_verdict() && !self.met_general_trouble();
        is_new
    }

    /// Whether it failed because of a problem with the whole service. It then does not count as an
    /// attempt.
    fn is_excused(&self) -> bool {
        self.met_general_trouble() || !(self.is_accepted || self.was_refused)
    }

    fn met_general_trouble(&self) -> bool {
        NOT_THE_ORDERS_FAULT.iter().any(|it| self.last_failure == Some(it.to_string()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Inclusion {
    pub id: TransactionId,
    pub block: u32,
    pub time: ChainTime,
    /// What it transferred.
    pub amount: Asset,
}

/// How far the scan has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanPosition {
    pub final_block: u32,
    pub final_time: ChainTime,
    pub tip_block: u32,
}

/// What the scan found out about a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChainTxEvent {
    Included(Inclusion),
    ForkedOut(Inclusion),
    Confirmed(Inclusion),
    Expired(TransactionId),
}

impl ChainTx {
    /// Whether it is unfinished and has no live attempt, so that a new one may be signed.
    pub(crate) fn is_idle(&self) -> bool {
        self.outcome.is_none() && self.attempt.is_none() && self.inclusion.is_none()
    }

    /// Whether its attempt should be broadcast.
    pub(crate) fn is_on_its_way(&self) -> bool {
        self.outcome.is_none() && self.attempt.is_some() && self.inclusion.is_none()
    }

    /// Makes `signed` the live attempt.
    ///
    /// # Panics
    ///
    /// Unless the row [is idle](Self::is_idle).
    pub(crate) fn begin(&mut self, signed: &SignedTransaction, now: Timestamp) {
        assert!(self.is_idle(), "a second live transaction could pay twice");
        self.attempts += 1;
        self.waiting_for_funds = false;
        self.attempt = Some(Attempt {
            id: signed.id(),
            signed_json: String::from_utf8_lossy(&signed.to_json(Dialect::Condenser)).into_owned(),
            expiration: signed.transaction.expiration,
            is_accepted: false,
            was_refused: false,
            send_at: now,
            last_failure: None,
        });
    }

    /// Ends it with a transaction that is final.
    pub(crate) fn confirm(&mut self, inclusion: Inclusion) -> ChainTxEvent {
        (self.inclusion, self.outcome) = (Some(inclusion), Some(Outcome::Confirmed));
        self.waiting_for_funds = false;
        ChainTxEvent::Confirmed(inclusion)
    }

    /// Updates the row from the next blocks of an unbroken scan, and returns what happened. `seen`
    /// is where those blocks include the transaction, if they do.
    pub(crate) fn observe(
        &mut self,
        seen: Option<Inclusion>,
        position: ScanPosition,
    ) -> Vec<ChainTxEvent> {
        let mut events = Vec::new();
        if self.outcome.is_some() {
            return events;
        }
        // After a restart the scan may not have come back up to the block yet.
        let seen = seen.or(self.inclusion.filter(|earlier| earlier.block > position.tip_block));
        if seen != self.inclusion {
            events.extend(self.inclusion.map(ChainTxEvent::ForkedOut));
            events.extend(seen.map(ChainTxEvent::Included));
            self.inclusion = seen;
        }
        if let Some(inclusion) = seen.filter(|seen| seen.block <= position.final_block) {
            events.push(self.confirm(inclusion));
        } else if let Some(expired) = self.attempt.take_if(|it| it.expiration < position.final_time)
        {
            // The first block past the expiration could still have held it, and was scanned too.
            self.attempts -= u32::from(expired.is_excused());
            events.push(ChainTxEvent::Expired(expired.id));
        }
        events
    }
}
