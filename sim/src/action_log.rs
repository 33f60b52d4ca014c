//! What people were told and what they did. The judge trusts only this and the chain.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Index, IndexMut};

use gangway_graphene::{Asset, ChainTime, Digest, PublicKey, TransactionId};
use gangway_join::{Amount, Rail, Reference, Unit};
use jiff::Timestamp;

/// Four points of the curve that depend on `seed` alone. No newcomer signs anything, so the far
/// slower way through a private key is not needed.
pub(crate) fn public_keys(seed: &str) -> [PublicKey; 4] {
    let candidates = (0..).map(|attempt| {
        let mut bytes = [2; 33];
        bytes[1..].copy_from_slice(&Digest::of(format!("{seed} {attempt}")).0);
        PublicKey(bytes)
    });
    let mut points = candidates.filter(PublicKey::is_on_curve);
    std::array::from_fn(|_| points.next().expect("half of all candidates are"))
}

/// A referrer who does not exist.
pub(crate) const NO_ONE: &str = "no-one";

/// One newcomer, who opens at most one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CaseId(usize);

impl CaseId {
    /// The owner, active, posting and memo keys that their browser makes for `name`.
    pub(crate) fn keys(self, name: &str) -> [PublicKey; 4] {
        public_keys(&format!("{name}{self}"))
    }

    /// Whose link they followed, if anyone's, and its campaign. One of these has no account.
    pub(crate) fn referral(self) -> Option<(&'static str, Option<&'static str>)> {
        [None, Some(("alice", Some("spring"))), None, Some(("bob", None)), Some((NO_ONE, None))]
            [self.0 % 5]
    }

    pub(crate) fn place(self) -> usize {
        self.0
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

#[derive(Default)]
pub(crate) struct Case {
    /// The name that they last asked for.
    pub name: String,
    /// Whether they only open orders and send dust, which operators leave alone.
    pub is_spam: bool,
    pub order: Option<Order>,
    pub quotes: BTreeMap<Rail, Quote>,
    /// The providers' pages that they were sent to.
    pub pages: BTreeMap<Rail, String>,
    /// The worths that operators have stated, whether or not Join took note.
    pub grants: Vec<Grant>,
    /// Whether an operator has accepted or attached a payment, or the buyer has used one, which
    /// lifts the deadline.
    pub is_vouched_for: bool,
    /// Whether an operator, the buyer or a restore has affected the order's payments.
    pub is_disturbed: bool,
    /// Whether a restore may have lost the order.
    pub is_rewound: bool,
    /// Whether a restore has undone the record of a refund by hand or over Lightning. Join cannot
    /// tell, so the manual leaves this to the operator.
    pub has_lost_refund: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub reference: Reference,
    pub deadline: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) struct Quote {
    pub amount: Amount,
    /// The units of `amount` that buy no BLURT.
    pub markup: i64,
    /// In units of BLURT.
    pub worth: i64,
    pub told_at: ChainTime,
    /// Whether a restore may have lost it, and with it a provider's checkout.
    pub is_rewound: bool,
}

impl Quote {
    pub(crate) fn worth_of(&self, units: i64) -> i64 {
        (units - self.markup).max(0) * self.worth / (self.amount.units - self.markup)
    }
}

/// An amount on a chain.
pub(crate) fn coins(Amount { units, unit }: Amount) -> Asset {
    let Unit::Coin(symbol) = unit else { panic!("no chain carries {unit:?}") };
    Asset { units, symbol }
}

#[derive(Clone)]
pub(crate) struct Grant {
    pub worth: i64,
    pub payments: Vec<String>,
}

/// Whose a transfer to a collector is.
#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub case: CaseId,
    pub names_order: bool,
}

#[derive(Default)]
pub(crate) struct ActionLog {
    cases: Vec<Case>,
    pub owner_keys: BTreeMap<PublicKey, CaseId>,
    pub senders: BTreeMap<TransactionId, Sender>,
    /// Whose each provider's page is.
    pub buyers: BTreeMap<String, CaseId>,
    /// The pages whose dispute Join has acknowledged, since the last restore.
    pub disputes_heard: BTreeSet<String>,
    /// Whether any backup has been restored.
    pub has_been_rewound: bool,
    /// The payments that an operator has given to their sender's order.
    pub attached: BTreeSet<String>,
    /// The payments that their buyers have asked back, which go back less a fee.
    pub taken_back: BTreeSet<String>,
    /// Whom an operator or a buyer has said that each payment should go back to.
    pub refunds_ordered: BTreeSet<(String, String)>,
}

impl ActionLog {
    pub(crate) fn begin(&mut self, name: String) -> CaseId {
        self.cases.push(Case { name, ..Case::default() });
        CaseId(self.cases.len() - 1)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = CaseId> + use<> {
        (0..self.cases.len()).map(CaseId)
    }

    pub(crate) fn case_of(&self, order: Reference) -> Option<CaseId> {
        self.ids().find(|&id| self[id].order.is_some_and(|it| it.reference == order))
    }

    /// The newest few who have been told how to pay.
    pub(crate) fn recent(&self) -> Vec<CaseId> {
        let newest_first = (0..self.cases.len()).rev().map(CaseId);
        newest_first.filter(|&id| !self[id].quotes.is_empty()).take(20).collect()
    }

    /// Notes that the database is again as it was at `moment`.
    pub(crate) fn rewind_to(&mut self, moment: ChainTime) {
        self.has_been_rewound = true;
        self.disputes_heard.clear();
        for case in &mut self.cases {
            case.quotes.values_mut().for_each(|quote| quote.is_rewound |= quote.told_at >= moment);
            case.is_rewound |= case.quotes.values().any(|quote| quote.is_rewound);
            case.is_disturbed |= case.is_rewound;
        }
    }
}

impl Index<CaseId> for ActionLog {
    type Output = Case;

    fn index(&self, id: CaseId) -> &Case {
        &self.cases[id.0]
    }
}

impl IndexMut<CaseId> for ActionLog {
    fn index_mut(&mut self, id: CaseId) -> &mut Case {
        &mut self.cases[id.0]
    }
}
