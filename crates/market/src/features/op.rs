//! What each Morphit op means, with no I/O.
//!
//! Each op has a file with up to two functions. `read` checks the payload on its own. `decide`
//! takes the facts that the tables hold, and gives the change to make. Both stop at the first check
//! that fails, whose [`Reason`] is the op's verdict, so the order of the checks is part of the
//! protocol. Times are Unix milliseconds of the op's block.

use std::fmt;

use super::chat::{block, message as chat, stranger_fee};
use super::moderation as operator_block;
use super::operators::register as operator_register;
use super::orders::{
    attest as fee_attest, close as order_cancel, complete as order_complete, listing,
    place as order, replace as order_replace,
};
use super::profiles::update as profile;
use super::releases::release;
use super::reviews::{response as feedback_response, review as feedback};
use crate::log::envelope;
use crate::protocol::payload::Object;
use crate::settings::Rules;

/// Raise it with any change to a verdict or a table's content. The next start then rebuilds.
pub(crate) const HANDLERS_VERSION: u32 = 1;

pub(crate) const MINUTE: i64 = 60_000;
pub(crate) const DAY: i64 = 24 * 60 * MINUTE;

/// Why an op is rejected: a field's name and its fault, or a code that stands alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reason {
    pub field: Option<&'static str>,
    pub code: &'static str,
}

pub(crate) type Checked<T> = Result<T, Reason>;

impl Reason {
    pub(crate) const fn of(code: &'static str) -> Self {
        Self { field: None, code }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field {
            Some(field) => write!(f, "{field}_{}", self.code),
            None => f.write_str(self.code),
        }
    }
}

pub(crate) fn require(holds: bool, code: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(Reason::of(code)) }
}

/// A payload that has passed every check that needs no state.
#[derive(Debug)]
pub(crate) enum Op {
    Order(order::Order),
    Replace(listing::Listing),
    Cancel(order_cancel::Cancel),
    Complete(order_complete::Complete),
    Profile(profile::Update),
    Feedback(feedback::Review),
    Response(feedback_response::Response),
    Chat(chat::Message),
    Block(block::Block),
    StrangerFee(stranger_fee::Fee),
    Release(release::Release),
    Register(operator_register::Registration),
    OperatorBlock(operator_block::OperatorBlock),
    Attest(fee_attest::Attestation),
}

/// Who sent an op, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent<'a> {
    pub signer: &'a str,
    pub time: i64,
}

/// The reader of one op id.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    pub id: &'static str,
    pub read: fn(Object<'_>, Sent<'_>) -> Checked<Op>,
}

macro_rules! handlers {
    ($($id:expr => $module:ident as $case:ident),+ $(,)?) => {
        &[$(Handler { id: $id, read: |json, sent| $module::read(json, sent).map(Op::$case) }),+]
    };
}

pub(crate) const ORDER: &str = "morphit_order_v1";
pub(crate) const BLOCK: &str = "morphit_block_v1";
pub(crate) const STRANGER_FEE: &str = "morphit_stranger_fee_v1";
pub(crate) const OPERATOR_BLOCK: &str = "morphit_operator_block_v1";

pub(crate) const HANDLERS: &[Handler] = handlers![
    ORDER => order as Order,
    "morphit_order_replace_v1" => order_replace as Replace,
    "morphit_order_cancel_v1" => order_cancel as Cancel,
    "morphit_order_complete_v1" => order_complete as Complete,
    "morphit_profile_v1" => profile as Profile,
    "morphit_feedback_v1" => feedback as Feedback,
    "morphit_feedback_response_v1" => feedback_response as Response,
    "morphit_chat_v1" => chat as Chat,
    BLOCK => block as Block,
    STRANGER_FEE => stranger_fee as StrangerFee,
    "morphit_release_v1" => release as Release,
    "morphit_operator_register_v1" => operator_register as Register,
    OPERATOR_BLOCK => operator_block as OperatorBlock,
    "morphit_fee_attest_v1" => fee_attest as Attest,
];

impl Handler {
    pub(crate) fn of(id: &str) -> Option<Self> {
        HANDLERS.iter().find(|handler| handler.id == id).copied()
    }

    /// Whether it runs before the other ops of its block, which may depend on it.
    pub(crate) fn goes_first(self) -> bool {
        [ORDER, BLOCK, STRANGER_FEE].contains(&self.id)
    }

    pub(crate) fn read(self, payload: &[u8], sent: Sent<'_>, rules: &Rules) -> Checked<Op> {
        let document = envelope::payload(payload)?;
        let is_allowed = self.id != OPERATOR_BLOCK || sent.signer == rules.operator_account;
        require(is_allowed, "not_operator")?;
        let object = Object::new(document.root()).ok_or(Reason::of("payload_not_object"))?;
        (self.read)(object, sent)
    }
}
