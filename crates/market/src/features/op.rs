//! What a feature implements for each of its ops.
//!
//! An op is handled in two steps. [`Op::read`] checks the payload alone. [`Op::apply`] gathers
//! facts from the tables, checks them, and writes the change. Longer rules are in pure functions.
//! The first check that fails is the op's verdict, so the order of the checks is part of the
//! protocol.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use gangway_core::Timestamp;
use gangway_core::db::DbError;
use gangway_graphene::Name;
use gangway_graphene::operations::CustomJson;

use super::Batch;
use crate::log::{Entry, EntryLocation, Event, LoggedOp, Transfer};
use crate::protocol::json::{Document, Json};
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::utf16_len;
use crate::settings::Rules;

/// A payload that has passed every check that needs no state.
pub(crate) trait Op: Sized + Send + Sync + 'static {
    /// The id of its `custom_json`.
    const ID: &'static str;
    /// Whether a transfer pays for it. It may then be signed with the active authority, since one
    /// transaction cannot mix posting and active authority.
    const IS_PAID: bool = false;
    /// Whether it runs before the other ops of its block, which may depend on it.
    const GOES_FIRST: bool = false;
    /// Whether only this instance's operator may send it.
    const IS_OPERATOR_ONLY: bool = false;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self>;

    /// The verdict on a payload that is JSON, but not an object.
    fn reason_if_not_object(_: Json<'_>) -> Reason {
        Reason::of("payload_not_object")
    }

    fn apply(
        &self,
        batch: &mut Batch<'_>,
        context: OpContext<'_>,
    ) -> impl Future<Output = Outcome> + Send;

    /// The permlink of the order that it places. Such ops are loaded and written in bulk.
    fn new_order_permlink(&self) -> Option<&str> {
        None
    }
}

/// Who sent an op, and the time of its block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent<'a> {
    pub signer: &'a str,
    pub time: i64,
}

/// Who sent an op, when, and where it is on the chain.
#[derive(Clone, Copy)]
pub(crate) struct OpContext<'a> {
    pub signer: &'a str,
    pub time: i64,
    pub location: EntryLocation,
    pub logged: &'a LoggedOp,
    /// The entries of its transaction.
    pub siblings: &'a [Entry],
}

pub(crate) type Outcome = Result<(), OpError>;

/// Why an op was not applied.
pub(crate) enum OpError {
    Rejected(Reason),
    /// The op gets no verdict, and the whole batch is tried again.
    Database(DbError),
}

impl From<Reason> for OpError {
    fn from(reason: Reason) -> Self {
        Self::Rejected(reason)
    }
}

impl From<DbError> for OpError {
    fn from(error: DbError) -> Self {
        Self::Database(error)
    }
}

/// Checks the envelope of a payload, and reads it as a `T`.
pub(crate) fn read<T: Op>(payload: &[u8], sent: Sent<'_>, rules: &Rules) -> Checked<T> {
    let document = document(payload)?;
    require(!T::IS_OPERATOR_ONLY || sent.signer == rules.operator_account, "not_operator")?;
    let root = document.root();
    T::read(Object::new(root).ok_or_else(|| T::reason_if_not_object(root))?, sent)
}

/// Reads an op of a block that is not final, and returns it with its signer. Returns `None` unless
/// it is a well-formed `T`.
pub(super) fn read_early<T: Op>(
    op: &CustomJson,
    time: Timestamp,
    rules: &Rules,
) -> Option<(String, T)> {
    op.id.as_str().filter(|id| *id == T::ID)?;
    let names = |names: &BTreeSet<Name>| names.iter().map(Name::to_string).collect::<Vec<_>>();
    let (active, posting) = (names(&op.required_auths), names(&op.required_posting_auths));
    let signer = signer(T::IS_PAID, &active, &posting).ok()?;
    let sent = Sent { signer, time: time.as_millisecond() };
    Some((signer.to_owned(), read(op.json.as_bytes(), sent, rules).ok()?))
}

/// An [`Op`] type, as an item of a feature's list.
pub(crate) struct Handler {
    pub id: &'static str,
    pub is_paid: bool,
    pub goes_first: bool,
    pub read: ReadAny,
}

type ReadAny = fn(&[u8], Sent<'_>, &Rules) -> Checked<Box<dyn AnyOp>>;

impl Handler {
    pub(super) const fn of<T: Op>() -> Self {
        Self {
            id: T::ID,
            is_paid: T::IS_PAID,
            goes_first: T::GOES_FIRST,
            read: |payload, sent, rules| Ok(Box::new(read::<T>(payload, sent, rules)?)),
        }
    }
}

/// An op that has been read, and waits for its turn in the batch.
pub(crate) struct PendingOp<'a> {
    /// The index of its entry in the batch.
    pub index: usize,
    pub goes_first: bool,
    pub context: OpContext<'a>,
    pub op: Box<dyn AnyOp>,
}

/// [`Op`] as a trait object, so that ops of all types fit in one list.
pub(crate) trait AnyOp: Send + Sync {
    fn apply<'a>(
        &'a self,
        batch: &'a mut Batch<'_>,
        context: OpContext<'a>,
    ) -> BoxFuture<'a, Outcome>;

    fn new_order_permlink(&self) -> Option<&str>;
}

impl<T: Op> AnyOp for T {
    fn apply<'a>(
        &'a self,
        batch: &'a mut Batch<'_>,
        context: OpContext<'a>,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(Op::apply(self, batch, context))
    }

    fn new_order_permlink(&self) -> Option<&str> {
        Op::new_order_permlink(self)
    }
}

const TREASURY: &str = "morphit-fees";
/// The treasury's least share of a fee. Clients send 10%, and the margin allows for their rounding.
const TREASURY_SHARE: f64 = 0.098;

/// The sum of a fee's transfers. The protocol compares fees as doubles, so they are summed as
/// doubles too. Otherwise a payment right at the limit could get a different verdict.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Payment {
    /// The total, in thousandths of BLURT.
    pub units: i64,
    pub blurt: f64,
    to_treasury: f64,
}

impl Payment {
    /// What the op's signer sent to this instance and the treasury with `memo`, if anything.
    pub(crate) fn of(context: OpContext<'_>, memo: &str, rules: &Rules) -> Option<Self> {
        let mut payment = None::<Self>;
        for entry in context.siblings {
            if let Event::Transfer(Transfer { from, to, units, memo: sent_with }) = &entry.event
                && from == context.signer
                && sent_with == memo
                && (to == TREASURY || *to == rules.fee_recipient)
            {
                let (sum, blurt) = (payment.get_or_insert_default(), *units as f64 / 1_000.0);
                sum.units = sum.units.saturating_add(*units);
                sum.blurt += blurt;
                sum.to_treasury += if to == TREASURY { blurt } else { 0.0 };
            }
        }
        payment
    }

    pub(crate) fn covers(self, blurt: f64) -> bool {
        self.blurt >= blurt && self.to_treasury >= self.blurt * TREASURY_SHARE
    }
}

const MAX_PAYLOAD_UNITS: usize = 16_384;

/// The account that an op with these authorities acts for.
pub(crate) fn signer<'a>(
    may_use_active: bool,
    active: &'a [String],
    posting: &'a [String],
) -> Checked<&'a str> {
    match (active, posting) {
        ([signer], []) if may_use_active => Ok(signer),
        ([_, ..], _) => Err(Reason::of("active_auth_not_allowed")),
        ([], []) => Err(Reason::of("no_posting_auth")),
        ([], [signer]) => Ok(signer),
        ([], _) => Err(Reason::of("multiple_posting_auths")),
    }
}

/// Parses a payload, if it is JSON and within the size limit.
fn document(bytes: &[u8]) -> Checked<Document> {
    let text = str::from_utf8(bytes).ok().filter(|text| utf16_len(text) <= MAX_PAYLOAD_UNITS);
    let document = text.and_then(Document::parse).filter(|document| !document.root().is_null());
    document.ok_or(Reason::of("malformed_json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_has_at_most_16384_utf16_units() {
        let string_of = |letters| format!(r#""😀{}""#, "é".repeat(letters));
        assert!(document(string_of(16_380).as_bytes()).is_ok());
        assert_eq!(
            document(string_of(16_381).as_bytes()).err(),
            Some(Reason::of("malformed_json"))
        );
    }
}
