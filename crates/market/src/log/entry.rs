//! What the log holds: the few operations of the chain that a verdict can depend on.

use gangway_chain::{Action, Block, BlockTransaction};
use gangway_core::db::FromRow;
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{ChainId, ChainTime, PublicKey, Symbol, Text};
use serde::{Deserialize, Serialize};

/// An hour of blocks.
const SWEEP_INTERVAL: u32 = 1_200;

#[derive(Debug)]
pub(crate) struct Entry {
    pub location: EntryLocation,
    pub time: ChainTime,
    pub event: Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, FromRow)]
pub(crate) struct EntryLocation {
    pub block: u32,
    #[row(column = "trx_in_block")]
    pub trx: u32,
    #[row(column = "op_in_trx")]
    pub op: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Op(LoggedOp),
    /// BLURT that moved in the transaction of an op.
    Transfer(Transfer),
    Account {
        name: String,
        creator: String,
        posting_key: Option<PublicKey>,
    },
    /// A sweep for reputation flags is due.
    Sweep,
}

/// A `custom_json` whose id starts with `morphit_`, whether or not it has a handler.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct LoggedOp {
    pub id: String,
    pub trx_id: String,
    pub active: Vec<String>,
    pub posting: Vec<String>,
    /// The keys that signed its transaction. `None` if its bytes could not be reproduced.
    pub keys: Option<Vec<PublicKey>>,
    #[serde(skip)]
    pub payload: Vec<u8>,
    #[serde(skip)]
    pub mark: Option<Mark>,
}

/// How the keys that signed an op compared with its account's authority, when it was read.
#[gangway_core::word_enum]
pub(crate) enum Mark {
    Verified,
    /// The keys did not match or are unknown, but there is an honest explanation, such as a key
    /// change.
    Attested,
    Mismatch,
}

gangway_core::stored_as_text!(Mark);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub from: String,
    pub to: String,
    /// Thousandths of BLURT.
    pub units: i64,
    pub memo: String,
}

impl Entry {
    /// A sweep comes after all else in its block.
    pub(crate) fn sweep(block: u32, time: ChainTime) -> Self {
        Self { location: EntryLocation { block, trx: u32::MAX, op: 0 }, time, event: Event::Sweep }
    }

    pub(crate) fn millis(&self) -> i64 {
        i64::from(self.time.unix()) * 1_000
    }

    pub(crate) fn op(&self) -> Option<&LoggedOp> {
        if let Event::Op(op) = &self.event { Some(op) } else { None }
    }

    /// A block's entries, in order. Recovering the signatures makes this the costly part of
    /// ingestion.
    pub(crate) fn all_in(block: &Block, chain: ChainId) -> Vec<Self> {
        let (number, time, mut entries) = (block.number(), block.time, Vec::new());
        for (transaction, trx) in block.transactions.iter().zip(0..) {
            let has_op = transaction.actions.iter().any(is_morphit_op);
            let signed = transaction.signed.as_ref().filter(|_| has_op);
            let keys = signed.map(|it| Vec::from_iter(it.signers(chain).unwrap_or_default()));
            for (action, op) in transaction.actions.iter().zip(0..) {
                let event = match action {
                    Action::CustomJson(op) if is_morphit_op(action) => {
                        // The id is missing only if the block is unproven and the node is too old
                        // to serve ids.
                        let id =
                            transaction.id.map_or(format!("{number}-{trx}"), |it| it.to_string());
                        Event::Op(logged(op, id, keys.clone()))
                    }
                    Action::Transfer(it) if has_op && it.amount.symbol == Symbol::Blurt => {
                        let (from, to, memo) =
                            (storable(&it.from), storable(&it.to), storable(&it.memo));
                        Event::Transfer(Transfer { from, to, units: it.amount.units, memo })
                    }
                    Action::AccountCreation { creator, name, posting_key } => Event::Account {
                        name: storable(name),
                        creator: storable(creator),
                        posting_key: *posting_key,
                    },
                    _ => continue,
                };
                entries.push(Self {
                    location: EntryLocation { block: number, trx, op },
                    time,
                    event,
                });
            }
        }
        entries.extend(ends_in_a_sweep(number).then(|| Self::sweep(number, time)));
        entries
    }
}

pub(crate) fn ends_in_a_sweep(block: u32) -> bool {
    block.is_multiple_of(SWEEP_INTERVAL)
}

/// Whether the transaction produces any entry.
pub(crate) fn is_relevant(transaction: &BlockTransaction) -> bool {
    let is_creation = |action: &Action| matches!(action, Action::AccountCreation { .. });
    transaction.actions.iter().any(|action| is_morphit_op(action) || is_creation(action))
}

fn is_morphit_op(action: &Action) -> bool {
    matches!(action, Action::CustomJson(op) if op.id.as_bytes().starts_with(b"morphit_"))
}

fn logged(op: &CustomJson, trx_id: String, keys: Option<Vec<PublicKey>>) -> LoggedOp {
    LoggedOp {
        id: storable(&op.id),
        trx_id,
        active: op.required_auths.iter().map(storable).collect(),
        posting: op.required_posting_auths.iter().map(storable).collect(),
        keys,
        payload: op.json.as_bytes().to_vec(),
        mark: None,
    }
}

/// Converts text to a form that both databases accept. Text that this alters could not have matched
/// a name, an id or a memo.
fn storable<const MAX: usize>(text: &Text<MAX>) -> String {
    String::from_utf8_lossy(text.as_bytes()).replace('\0', "\u{fffd}")
}
