//! The rules that a run must keep. They are checked against the chains and against what people did.
//! What Join shows is not trusted, and is compared with those too.

mod buyer;
mod ending;
mod hosted;
mod money;
mod sent;
mod shown;
pub(crate) mod sponsored;

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use gangway_core::db::DbError;
use gangway_graphene::{ChainTime, SignedTransaction};
use gangway_join::View;

use self::buyer::LostName;
pub(crate) use self::ending::{ledger_verifies, unfinished_work};
use self::hosted::DailyCap;
pub(crate) use self::money::bought;
use self::sent::Sent;
use self::shown::Shown;
use crate::action_log::{ActionLog, CaseId};
use crate::history::History;
use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    AtMostOnce,
    NoStranger,
    Referrer,
    Finality,
    Deadline,
    Covered,
    Budget,
    DailyCap,
    Webhooks,
    FairShare,
    Honoured,
    Accounted,
    Books,
    StaysFinal,
    Shown,
    NoSecondBill,
    Ledger,
    SameDigest,
    AllEnds,
    NoSurprise,
}

pub(crate) struct Violation {
    pub rule: Rule,
    pub case: Option<CaseId>,
    pub detail: String,
}

pub(crate) type Verdict<T = ()> = Result<T, Violation>;

impl Rule {
    pub(crate) fn broken<T>(
        self,
        case: impl Into<Option<CaseId>>,
        detail: impl Display,
    ) -> Verdict<T> {
        Err(Violation { rule: self, case: case.into(), detail: detail.to_string() })
    }

    pub(crate) fn require(
        self,
        holds: bool,
        case: impl Into<Option<CaseId>>,
        otherwise: impl Display,
    ) -> Verdict {
        if holds { Ok(()) } else { self.broken(case, otherwise) }
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtMostOnce => {
                "each creation, funding, referral, refund and reward happens at most once"
            }
            Self::NoStranger => "no stranger is funded",
            Self::Referrer => "a referral credits whoever brought the buyer",
            Self::Finality => "nothing is provisioned on a payment that is not final",
            Self::Deadline => "a late payment buys nothing by itself",
            Self::Covered => "a payment is spent once",
            Self::Budget => "no budget for invitations, sign-ups or rewards is exceeded",
            Self::DailyCap => "cards and PayPal buy no more than their daily cap",
            Self::Webhooks => "a forged webhook changes nothing, and a real dispute is recorded",
            Self::FairShare => "others' spam puts no buyer over their quota",
            Self::Honoured => "a payment in full and in time settles its order",
            Self::Accounted => "every payment ends as an account, a refund or a visible case",
            Self::Books => "the books balance",
            Self::StaysFinal => "nothing shown as final reverts",
            Self::Shown => "every payment that names an order shows in its view",
            Self::NoSecondBill => {
                "no view asks for money that Join holds, or for a name that is gone"
            }
            Self::Ledger => "the ledger verifies",
            Self::SameDigest => "every instance of Market ends at the digest of a clean run",
            Self::AllEnds => "once faults stop, every order ends and ingestion goes idle",
            Self::NoSurprise => "nothing fails but what was made to",
        })
    }
}

impl From<DbError> for Violation {
    fn from(error: DbError) -> Self {
        Self { rule: Rule::NoSurprise, case: None, detail: error.to_string() }
    }
}

#[derive(Default)]
pub(crate) struct Judge {
    pub history: History,
    sent: Sent,
    cap: DailyCap,
    shown: BTreeMap<CaseId, Shown>,
    lost_names: BTreeMap<CaseId, LostName>,
}

impl Judge {
    pub(crate) fn read_on(&mut self, world: &World, action_log: &ActionLog) -> Verdict {
        let paid_out = self.history.read_on(world, action_log)?;
        paid_out.into_iter().try_for_each(|case| money::spent_once(case, &self.history, action_log))
    }

    /// Judges a transaction that Join has just sent, whether or not any node will hear of it.
    pub(crate) fn check_sent(
        &mut self,
        signed: &SignedTransaction,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict {
        self.read_on(world, action_log)?;
        match self.sent.add(signed, world, &self.history, action_log)? {
            Some((case, account)) => self.cap.add(case, &account, world, &self.history),
            None => Ok(()),
        }
    }

    /// Judges what a newcomer has just been shown.
    pub(crate) fn behold(
        &mut self,
        case: CaseId,
        view: &View,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict {
        self.read_on(world, action_log)?;
        buyer::asks_only_for_the_rest(case, view, &self.history, action_log)?;
        self.lost_names.entry(case).or_default().check(case, view, &self.history, world)?;
        self.shown.entry(case).or_default().add(case, view, &self.history, action_log)
    }

    /// Judges what a newcomer is shown after all work has ended.
    pub(crate) fn behold_at_the_end(
        &self,
        case: CaseId,
        view: Option<&View>,
        action_log: &ActionLog,
    ) -> Verdict {
        buyer::shows_every_payment(case, view, &self.history, action_log)
    }

    /// A restored database shows its orders as they were, and sends what it has stored, until it
    /// has caught up. What it calls final must still be so.
    pub(crate) fn allow_for_restore(&mut self, taken_at: ChainTime) {
        self.cap.forget_since(taken_at);
        (self.sent, self.shown) = Default::default();
    }
}
