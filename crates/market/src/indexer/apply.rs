//! Applies entries to the derived tables: gathers an op's facts, has it decided, writes the change.
//!
//! Most ops query as they go. New orders come in floods, so their facts are loaded for the whole
//! batch at once and their rows are held back; see [`NewOrders`]. However entries are cut into
//! batches of whole blocks, the tables come out the same.

use std::collections::HashSet;

use gangway_core::db::{DbError, WriteTx};
use gangway_core::sql;

use crate::features::accounts;
use crate::features::op::{Checked, Handler, Op, Reason, Sent};
use crate::features::orders::new_orders::NewOrders;
use crate::features::payment::Payment;
use crate::features::releases::release::Treasury;
use crate::features::releases::tables as releases;
use crate::features::reviews::sweep as flags;
use crate::log::Verdict;
use crate::log::entry::{Entry, EntryLocation, Event, LoggedOp};
use crate::settings::Rules;

/// Every directory starts with the first instance, as of 2026-04-18.
pub(crate) const SEED_INSTANCE: (&str, &str, i64) =
    ("https://morphit.io", "morphit", 1_776_470_400_000);

/// Why an op went no further.
pub(crate) enum OpError {
    Rejected(Reason),
    /// No verdict: the whole batch is tried again.
    Failed(DbError),
}

pub(crate) type Outcome = Result<(), OpError>;

impl From<Reason> for OpError {
    fn from(reason: Reason) -> Self {
        Self::Rejected(reason)
    }
}

impl From<DbError> for OpError {
    fn from(error: DbError) -> Self {
        Self::Failed(error)
    }
}

/// One batch's work on the tables.
pub(crate) struct Tables<'a> {
    pub tx: &'a mut WriteTx,
    pub rules: &'a Rules,
    /// As the blocks before the current one left it.
    pub treasury: Treasury,
    pub next_treasury: Treasury,
    pub new_orders: NewOrders,
    /// Those of the batch's signers whose record has no first activity yet.
    pub inactive: HashSet<String>,
    /// Who became active, and when. Not yet written.
    pub activated: Vec<(String, i64)>,
}

/// An op's circumstances.
#[derive(Clone, Copy)]
pub(crate) struct OpContext<'a> {
    pub signer: &'a str,
    pub time: i64,
    pub location: EntryLocation,
    pub op: &'a LoggedOp,
    /// The entries of its transaction.
    pub siblings: &'a [Entry],
}

/// An op that awaits its turn.
pub(crate) struct Pending<'a> {
    /// Its entry's index in the batch.
    pub index: usize,
    pub goes_first: bool,
    pub at: OpContext<'a>,
    pub op: Op,
}

/// Empties the tables.
pub(crate) async fn reset(tx: &mut WriteTx) -> Result<(), DbError> {
    let (origin, operator, since) = SEED_INSTANCE;
    for statement in [
        sql!("DELETE FROM market_accounts"),
        sql!("DELETE FROM market_orders"),
        sql!("DELETE FROM market_attestations"),
        sql!("DELETE FROM market_profiles"),
        sql!("DELETE FROM market_reviews"),
        sql!("DELETE FROM market_responses"),
        sql!("DELETE FROM market_flags"),
        sql!("DELETE FROM market_messages"),
        sql!("DELETE FROM market_conversations"),
        sql!("DELETE FROM market_blocks"),
        sql!("DELETE FROM market_stranger_fees"),
        sql!("DELETE FROM market_operator_blocks"),
        sql!("DELETE FROM market_releases"),
        sql!("DELETE FROM market_operators"),
        sql!("DELETE FROM market_instances"),
        sql!("INSERT INTO market_instances VALUES ($1, $2, $3)", origin, operator, since),
        sql!("UPDATE market_cursor SET last_review_id = 0, last_message_id = 0"),
    ] {
        tx.execute(statement).await?;
    }
    Ok(())
}

/// Applies the entries of whole blocks, and gives a verdict for each entry.
pub(crate) async fn apply(
    tx: &mut WriteTx,
    entries: &[Entry],
    rules: &Rules,
) -> Result<Vec<Verdict>, DbError> {
    let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(Vec::new()) };
    let (mut verdicts, pending) = read(entries, rules);
    let treasury = releases::treasury(tx).await?;
    let mut tables = Tables {
        treasury,
        next_treasury: treasury,
        new_orders: NewOrders::load(tx, &pending, first.millis()).await?,
        inactive: accounts::inactive(tx, &pending).await?,
        activated: Vec::new(),
        tx,
        rules,
    };

    let mut pending = pending.into_iter().peekable();
    let blocks: Vec<_> = entries.chunk_by(|a, b| a.location.block == b.location.block).collect();
    for block in blocks {
        tables.treasury = tables.next_treasury;
        tables.create_accounts(block).await?;
        let end = &block[block.len() - 1];
        while let Some(Pending { index, at, op, .. }) =
            pending.next_if(|it| it.at.location <= end.location)
        {
            verdicts[index] = Some(tables.run(op, at).await?);
        }
        if matches!(end.event, Event::Sweep) {
            tables.flush().await?;
            flags::sweep(tables.tx, end).await?;
        }
    }
    tables.flush().await?;
    flags::relate(tables.tx, first.millis(), last, rules).await?;
    Ok(verdicts)
}

/// The verdicts that need no state, and the other ops in the order in which they run.
pub(crate) fn read<'a>(entries: &'a [Entry], rules: &Rules) -> (Vec<Verdict>, Vec<Pending<'a>>) {
    let (mut verdicts, mut pending) = (Vec::new(), Vec::new());
    let in_one_transaction = |a: &Entry, b: &Entry| {
        (a.location.block, a.location.trx) == (b.location.block, b.location.trx)
    };
    for siblings in entries.chunk_by(in_one_transaction) {
        for entry in siblings {
            let (index, location, time) = (verdicts.len(), entry.location, entry.millis());
            let handled = entry.op().and_then(|op| Some((op, Handler::of(&op.id)?)));
            verdicts.push(handled.map(|(logged, handler)| {
                let signer = logged.signer()?;
                let op = handler.read(&logged.payload, Sent { signer, time }, rules)?;
                let at = OpContext { signer, time, location, op: logged, siblings };
                pending.push(Pending { index, goes_first: handler.goes_first(), at, op });
                Ok(())
            }));
        }
    }
    pending.sort_by_key(|it| (it.at.location.block, !it.goes_first));
    (verdicts, pending)
}

impl Tables<'_> {
    async fn run(&mut self, op: Op, at: OpContext<'_>) -> Result<Checked<()>, DbError> {
        if !matches!(&op, Op::Order(order) if order.fee.external_tx_id().is_none()) {
            self.new_orders.flush(self.tx).await?;
        }
        let outcome = match op {
            Op::Order(order) => self.place_order(order, at).await,
            Op::Replace(listing) => self.replace_order(listing, at).await,
            Op::Cancel(cancel) => self.cancel_order(cancel, at).await,
            Op::Complete(complete) => self.complete_order(complete, at).await,
            Op::Attest(attestation) => self.attest_fee(attestation, at).await,
            Op::Profile(update) => self.update_profile(update, at).await,
            Op::Feedback(review) => self.add_review(review, at).await,
            Op::Response(response) => self.add_response(response, at).await,
            Op::Chat(message) => self.add_message(message, at).await,
            Op::Block(block) => self.block_sender(block, at).await,
            Op::StrangerFee(fee) => self.add_stranger_fee(fee, at).await,
            Op::Release(release) => self.add_release(release, at).await,
            Op::Register(registration) => self.register_operator(registration, at).await,
            Op::OperatorBlock(block) => self.block_trader(block, at).await,
        };
        match outcome {
            Ok(()) => {
                self.activated.extend(self.inactive.take(at.signer).map(|name| (name, at.time)));
                Ok(Ok(()))
            }
            Err(OpError::Rejected(reason)) => Ok(Err(reason)),
            Err(OpError::Failed(error)) => Err(error),
        }
    }

    async fn flush(&mut self) -> Result<(), DbError> {
        self.new_orders.flush(self.tx).await?;
        self.save_activity().await
    }
}

impl OpContext<'_> {
    pub(crate) fn payment(&self, memo: &str, rules: &Rules) -> Option<Payment> {
        let transfers = self.siblings.iter().filter_map(|entry| match &entry.event {
            Event::Transfer(transfer) => Some(transfer),
            _ => None,
        });
        Payment::among(transfers, self.signer, memo, rules)
    }
}
