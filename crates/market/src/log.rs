//! The log: every event on the chain that a verdict can depend on, and explorers' final answers
//! about fees. All derived tables follow from it.

pub(crate) mod feed;

use anyhow::{Result, ensure};
use gangway_chain::{Action, Block, BlockTransaction, Position};
use gangway_core::db::{Database, DbError, FromRow, Json, ReadTx, Row, Sql, WriteTx};
use gangway_core::{Timestamp, sql, values};
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{ChainId, ChainTime, PublicKey, Symbol, Text};
use serde::{Deserialize, Serialize};

use crate::protocol::payload::Checked;
use crate::settings::{MARKET_START_BLOCK, Settings};

/// The log's own tables. A rebuild keeps their rows, but the id counters and the verdicts in them
/// are derived.
pub(crate) const TABLES: &[Table] = &[
    Table {
        name: "market_cursor",
        reset: Some(|| sql!("UPDATE market_cursor SET last_review_id = 0, last_message_id = 0")),
        digest: Some(|| sql!("SELECT last_review_id, last_message_id FROM market_cursor")),
    },
    Table {
        name: "market_log",
        reset: None,
        digest: Some(|| {
            sql!(
                "SELECT block, trx_in_block, op_in_trx, status, reason FROM market_log
                 WHERE status IS NOT NULL"
            )
        }),
    },
];

/// An op's verdict. It is `None` for other entries, and for ops that have no handler.
pub(crate) type Verdict = Option<Checked<()>>;

/// An entry, with the verdict that the log holds for it.
pub(crate) struct LogRow {
    pub entry: Entry,
    pub status: Option<String>,
    pub reason: Option<String>,
}

impl FromRow for LogRow {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let location = EntryLocation::from_row(row)?;
        let Json(mut event) = row.get("event")?;
        if let Event::Op(op) = &mut event {
            op.payload = row.get::<Option<_>>("payload")?.unwrap_or_default();
            op.mark = row.get("mark")?;
        }
        let entry = Entry { location, time: ChainTime::floor(row.get("time")?), event };
        Ok(Self { entry, status: row.get("status")?, reason: row.get("reason")? })
    }
}

/// A verdict's status and reason.
pub(crate) fn status_and_reason(verdict: Verdict) -> (Option<String>, Option<String>) {
    let status = verdict.map(|it| if it.is_ok() { "applied" } else { "rejected" }.to_owned());
    (status, verdict.and_then(Result::err).map(|reason| reason.to_string()))
}

pub(crate) async fn append(
    tx: &mut WriteTx,
    entries: &[Entry],
    verdicts: &[Verdict],
) -> Result<(), DbError> {
    let row = |(entry, verdict): (&Entry, &Verdict)| {
        let (EntryLocation { block, trx, op }, (status, reason)) =
            (entry.location, status_and_reason(*verdict));
        let (payload, mark) = (entry.op().map(|it| &it.payload), entry.op().and_then(|it| it.mark));
        values![block, trx, op, entry.millis(), Json(&entry.event), payload, mark, status, reason]
    };
    let rows = entries.iter().zip(verdicts).map(row).collect();
    let insert = "INSERT INTO market_log
                      (block, trx_in_block, op_in_trx, time, event, payload, mark, status, reason)
                  VALUES {rows}";
    tx.execute_for(insert, rows).await
}

pub(crate) async fn correct(
    tx: &mut WriteTx,
    verdicts: &[(EntryLocation, Verdict)],
) -> Result<(), DbError> {
    let row = |&(EntryLocation { block, trx, op }, verdict): &(EntryLocation, Verdict)| {
        let (status, reason) = status_and_reason(verdict);
        values![block, trx, op, status, reason]
    };
    let update = "UPDATE market_log SET status = new.column4, reason = new.column5
                  FROM (VALUES {rows}) AS new
                  WHERE block = new.column1 AND trx_in_block = new.column2 AND op_in_trx = new.column3";
    tx.execute_for(update, verdicts.iter().map(row).collect()).await
}

/// Logs `answer` with the op at `location`, in place of an earlier one about the same address. The
/// caller must bring the tables in line with it, or [demand a rebuild](demand_rebuild).
pub(crate) async fn add_answer(
    tx: &mut WriteTx,
    EntryLocation { block, trx, op }: EntryLocation,
    answer: ExplorerAnswer,
) -> Result<(), DbError> {
    let stored = sql!(
        "SELECT event FROM market_log WHERE block = $1 AND trx_in_block = $2 AND op_in_trx = $3",
        block,
        trx,
        op
    );
    let Json(mut event) = tx.one::<Json<Event>>(stored).await?;
    if let Event::Op(LoggedOp { answers, .. }) = &mut event {
        answers.retain(|earlier| earlier.address != answer.address);
        answers.push(answer);
    }
    let update = sql!(
        "UPDATE market_log SET event = $4 WHERE block = $1 AND trx_in_block = $2 AND op_in_trx = $3",
        block,
        trx,
        op,
        Json(&event)
    );
    tx.execute(update).await.map(drop)
}

/// What the tables count as derived with, between [`demand_rebuild`] and that rebuild.
pub(crate) const AN_EARLIER_LOG: &str = "an earlier log";

/// Marks the tables as out of date, so that the indexer derives them again at its next step.
pub(crate) async fn demand_rebuild(tx: &mut WriteTx) -> Result<(), DbError> {
    tx.execute(sql!("UPDATE market_cursor SET derived_with = $1", AN_EARLIER_LOG)).await.map(drop)
}

/// About a thousand entries after `block`, in whole blocks.
pub(crate) async fn page_after(tx: &mut ReadTx, block: u32) -> Result<Vec<LogRow>, DbError> {
    tx.all(sql!(
        "SELECT * FROM market_log
         WHERE block > $1 AND block <= (SELECT MAX(block) FROM (
             SELECT block FROM market_log WHERE block > $1 ORDER BY block LIMIT 1000) AS page)
         ORDER BY block, trx_in_block, op_in_trx",
        block
    ))
    .await
}

pub(crate) async fn for_each(
    tx: &mut ReadTx,
    visit: impl FnMut(LogRow) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    tx.for_each(sql!("SELECT * FROM market_log ORDER BY block, trx_in_block, op_in_trx"), visit)
        .await
}

/// One of Market's tables, as [`table!`] declares it.
pub(crate) struct Table {
    pub name: &'static str,
    /// Runs before the log is applied again. `None` keeps the rows through a rebuild.
    pub reset: Option<fn() -> Sql>,
    /// Selects what the digest covers. `None` leaves the table out of it.
    pub digest: Option<fn() -> Sql>,
}

/// Declares a [`Table`] of one of two kinds:
///
/// - `derived "name"` follows from the log. A rebuild empties it, and the digest covers it. Add
///   `digest "a, b"` if some of its columns can differ between instances that agree.
/// - `local "name"` belongs to this instance. A rebuild keeps it, and the digest leaves it out.
macro_rules! table {
    (derived $name:literal) => {
        table!(derived $name, digest "*")
    };
    (derived $name:literal, digest $columns:literal) => {
        $crate::log::Table {
            name: $name,
            reset: Some(|| gangway_core::sql!(concat!("DELETE FROM ", $name))),
            digest: Some(|| gangway_core::sql!(concat!("SELECT ", $columns, " FROM ", $name))),
        }
    };
    (local $name:literal) => {
        $crate::log::Table { name: $name, reset: None, digest: None }
    };
}
pub(crate) use table;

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
    /// For an order with a BTC or XMR fee: the final answer for each address that was asked about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<ExplorerAnswer>,
    #[serde(skip)]
    pub payload: Vec<u8>,
    #[serde(skip)]
    pub mark: Option<Mark>,
}

/// What a quorum of explorers said that a transaction paid to an address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExplorerAnswer {
    pub address: String,
    /// In satoshis or piconero.
    pub paid: i64,
    pub is_confirmed: bool,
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
                let location = EntryLocation { block: number, trx, op };
                entries.push(Self { location, time, event });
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
        answers: Vec::new(),
        payload: op.json.as_bytes().to_vec(),
        mark: None,
    }
}

/// Converts text to a form that both databases accept. Text that this alters could not have matched
/// a name, an id or a memo.
fn storable<const MAX: usize>(text: &Text<MAX>) -> String {
    String::from_utf8_lossy(text.as_bytes()).replace('\0', "\u{fffd}")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// The last block that was applied.
    pub position: Option<Position>,
    pub is_caught_up: bool,
    pub generation: u64,
    origin: Option<(ChainId, u32)>,
    /// Identifies the handlers and the settings that the tables were derived with.
    pub derived_with: String,
}

impl FromRow for Cursor {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let time = row.get::<Option<Timestamp>>("block_time")?.map(ChainTime::floor);
        let id = row.parse_optional("block_id")?;
        Ok(Self {
            position: id.zip(time).map(|(id, time)| Position { id, time }),
            is_caught_up: row.get("caught_up")?,
            generation: row.get("generation")?,
            origin: row.parse_optional("chain_id")?.zip(row.get("first_block")?),
            derived_with: row.get("derived_with")?,
        })
    }
}

impl Cursor {
    pub(crate) async fn load(tx: &mut ReadTx) -> Result<Self, DbError> {
        tx.one(sql!("SELECT * FROM market_cursor")).await
    }

    /// Loads it, and [checks its origin](Self::check_origin).
    pub(crate) async fn load_checked(db: &Database, settings: &Settings) -> Result<Self> {
        let cursor = Self::load(&mut db.read().await?).await?;
        cursor.check_origin(settings).map(|()| cursor)
    }

    pub(crate) async fn save(&self, tx: &mut WriteTx) -> Result<(), DbError> {
        let update = sql!(
            "UPDATE market_cursor SET block = $1, block_id = $2, block_time = $3, chain_id = $4,
                 first_block = $5, caught_up = $6, generation = $7, derived_with = $8",
            self.block(),
            self.position.map(|at| at.id.to_string()),
            self.position.map(|at| at.time.timestamp()),
            self.origin.map(|(chain, _)| chain.to_string()),
            self.origin.map(|(_, first)| first),
            self.is_caught_up,
            self.generation,
            self.derived_with,
        );
        tx.execute(update).await.map(drop)
    }

    /// The number of the last block that was applied, or 0.
    pub(crate) fn block(&self) -> u32 {
        self.position.map_or(0, |position| position.number())
    }

    /// Records that the tables were derived again.
    pub(crate) fn rederive(&mut self, settings: &Settings, derived_with: String) {
        self.origin = Some((settings.pool.chain_id(), settings.start_block));
        self.derived_with = derived_with;
        self.generation += 1;
    }

    /// Fails if the log's chain or start block differs from `settings`. A rebuild cannot fix that.
    pub(crate) fn check_origin(&self, settings: &Settings) -> Result<()> {
        match self.origin.filter(|_| self.position.is_some()) {
            Some((chain, first)) => check_origin("the database's log", chain, first, settings),
            None => Ok(()),
        }
    }
}

pub(crate) fn check_origin(
    log: &str,
    chain: ChainId,
    first: u32,
    settings: &Settings,
) -> Result<()> {
    let (our_chain, our_first) = (settings.pool.chain_id(), settings.start_block);
    ensure!(
        chain == our_chain,
        "BLURT_CHAIN_ID is {our_chain}, but {log} is from the chain {chain}"
    );
    ensure!(
        first == our_first,
        "{MARKET_START_BLOCK} is {our_first}, but {log} starts at block {first}"
    );
    Ok(())
}

/// The newest ids that have been used. Unlike the rest of the cursor's row, they are derived.
#[derive(FromRow)]
pub(crate) struct LastIds {
    #[row(column = "last_review_id")]
    pub review: i64,
    #[row(column = "last_message_id")]
    pub message: i64,
}

impl LastIds {
    pub(crate) async fn load(tx: &mut ReadTx) -> Result<Self, DbError> {
        tx.one(sql!("SELECT last_review_id, last_message_id FROM market_cursor")).await
    }

    pub(crate) async fn save(&self, tx: &mut WriteTx) -> Result<(), DbError> {
        let update = sql!(
            "UPDATE market_cursor SET last_review_id = $1, last_message_id = $2",
            self.review,
            self.message
        );
        tx.execute(update).await.map(drop)
    }
}

/// The part of the cursor that tells a reader whether the tables have changed.
#[derive(FromRow, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TablesVersion {
    pub block: u32,
    pub generation: u64,
    pub caught_up: bool,
    /// How often [`reload_views`] has been called.
    pub local_changes: u64,
    /// How often [`next_fee_revision`] has been called.
    pub fee_revision: u64,
}

impl TablesVersion {
    pub(crate) async fn load(tx: &mut ReadTx) -> Result<Self, DbError> {
        tx.one(sql!(
            "SELECT block, generation, caught_up, local_changes, fee_revision FROM market_cursor"
        ))
        .await
    }
}

/// Numbers the change of an order that an explorer's answer has verified, so that readers find it.
pub(crate) async fn next_fee_revision(tx: &mut WriteTx) -> Result<u64, DbError> {
    tx.one(sql!("UPDATE market_cursor SET fee_revision = fee_revision + 1 RETURNING fee_revision"))
        .await
}

/// Makes every process read the tables again, after a change that no block caused. That ends its
/// streams, so it is for rare changes.
pub(crate) async fn reload_views(tx: &mut WriteTx) -> Result<(), DbError> {
    tx.execute(sql!("UPDATE market_cursor SET local_changes = local_changes + 1")).await.map(drop)
}
