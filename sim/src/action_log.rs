//! What people were told and what they did. The judge trusts only this and the chain.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Index, IndexMut};

use gangway_graphene::{Asset, ChainTime, PrivateKey, PublicKey, Role, TransactionId};
use gangway_join::{Rail, Reference};
use jiff::Timestamp;

/// One newcomer, who opens at most one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CaseId(usize);

impl CaseId {
    /// The owner, active, posting and memo keys that their browser makes for `name`.
    pub(crate) fn keys(self, name: &str) -> [PublicKey; 4] {
        [Role::Owner, Role::Active, Role::Posting, Role::Memo]
            .map(|role| PrivateKey::from_login(name, role, &self.to_string()).public_key())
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
    pub order: Option<Order>,
    pub quotes: BTreeMap<Rail, Quote>,
    /// The worths that operators have stated, whether or not Join took note.
    pub grants: Vec<Grant>,
    /// Whether an operator has accepted or attached a payment, or the buyer has used one, which lifts
    /// the deadline.
    pub is_vouched_for: bool,
    /// Whether an operator, the buyer or a restore has affected the order's payments.
    pub is_disturbed: bool,
    /// Whether a restore may have lost the order.
    pub is_rewound: bool,
    /// Whether a restore has undone the record of a refund that was sent by hand. Join holds no key
    /// on that chain and cannot tell, so the manual leaves this to the operator.
    pub has_lost_hand_refund: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub reference: Reference,
    pub deadline: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) struct Quote {
    pub amount: Asset,
    /// In units of BLURT.
    pub worth: i64,
    pub told_at: ChainTime,
}

impl Quote {
    pub(crate) fn worth_of(&self, units: i64) -> i64 {
        units * self.worth / self.amount.units
    }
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

    /// The newest few who have been told how to pay.
    pub(crate) fn recent(&self) -> Vec<CaseId> {
        let newest_first = (0..self.cases.len()).rev().map(CaseId);
        newest_first.filter(|&id| !self[id].quotes.is_empty()).take(20).collect()
    }

    /// Notes that the database is again as it was at `moment`.
    pub(crate) fn rewind_to(&mut self, moment: ChainTime) {
        for case in &mut self.cases {
            case.is_rewound |= case.quotes.values().any(|quote| quote.told_at >= moment);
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
