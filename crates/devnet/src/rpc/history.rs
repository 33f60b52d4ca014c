//! The methods of the history plugin.
//!
//! Both read the blocks as the node shows them, so they follow its forks, its lag and its lies.
//!
//! Blurt's and Steem's plugin notes an operation as the node applies it. So it lists pending
//! operations, and dates each by the block before its own. Hive's reads finished blocks.

use std::sync::Arc;

use gangway_graphene::json::Writer;
use gangway_graphene::{
    ChainTime, Dialect, Name, Needs, Network, Operation, SignedTransaction, ToJson, TransactionId,
};

use super::blocks::Placed;
use super::errors::RpcError;
use super::params::Params;
use super::{Outcome, Session, ready};
use crate::chain::Block;
use crate::faults::View;
use crate::rules::Candidate;
use crate::state::{StakeEvent, coins_for, vests};

pub(super) const API: &str = "account_history_api";

/// The position of an operation that is in none of a block's transactions.
const NO_POSITION: u32 = u32::MAX;

/// Gives the last `limit` of an account's operations up to the number `start`, oldest first.
pub(super) fn of_account(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let [account, start, limit] = params.take(["account", "start", "limit"])?;
    require_plugin(session, params)?;
    let (account, start): (Name, u64) = (params.read(account)?, params.read(start)?);
    let limit = check_limit(params.network, start, params.read(limit)?)?;

    let history = History::of(session.view());
    let first_number = u32::from(params.network != Network::Hive);
    let numbered = (first_number..).zip(history.entries().filter(|it| it.concerns(&account)));
    let page: Vec<_> = numbered.take_while(|(number, _)| u64::from(*number) <= start).collect();
    params.wrapped("history", |out| out.array(&page[page.len().saturating_sub(limit)..]))
}

pub(super) fn transaction(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let [id] = params.take(["id"])?;
    require_plugin(session, params)?;
    let id: TransactionId = params.read(id)?;
    let history = History::of(session.view());
    match history.blocks.iter().flat_map(|block| Placed::all_in(block)).find(|it| it.id == id) {
        Some(placed) => ready(params.dialect, |out| placed.write_with_place(out)),
        None if history.pending().iter().any(|it| it.id == id) => {
            Err(RpcError::failed_check("blk->transactions.size() > itr->trx_in_block: "))
        }
        None => Err(RpcError::failed_check("false: Unknown Transaction ${t}").with("t", &id)),
    }
}

fn require_plugin(session: &Session<'_>, params: Params<'_>) -> Result<(), RpcError> {
    match params.dialect {
        _ if !session.faults.lacks_history => Ok(()),
        Dialect::Typed => Err(RpcError::unknown_api(API)),
        Dialect::Condenser => Err(RpcError::failed_check(
            "_account_history_api: account_history_api_plugin not enabled.",
        )),
    }
}

fn check_limit(network: Network, start: u64, limit: u32) -> Result<usize, RpcError> {
    let (max, least_start) = match network {
        Network::Blurt | Network::Steem => (10_000, limit),
        Network::Hive => (1_000, limit.saturating_sub(1)),
    };
    if limit > max {
        // The spelling is the node's.
        let why = "limit of ${l} is greater than maxmimum allowed";
        let error = RpcError::failed_check(&format!("args.limit <= {max}: {why}"));
        return Err(error.with("l", &limit));
    }
    if start < least_start.into() {
        let why = "args.start >= args.limit: start must be greater than limit";
        return Err(RpcError::failed_check(why));
    }
    Ok(limit as usize)
}

/// Everything that one node's history plugin has recorded.
struct History<'a> {
    view: View<'a>,
    network: Network,
    /// Only those in which something happened.
    blocks: Vec<Arc<Block>>,
}

impl<'a> History<'a> {
    fn of(view: View<'a>) -> Self {
        let blocks = (view.chain.base() + 1..=view.head)
            .filter_map(|number| view.block(number))
            .filter(|block| !block.transaction_ids.is_empty() || !block.stake_events.is_empty())
            .collect();
        Self { network: view.chain.genesis.network, view, blocks }
    }

    fn pending(&self) -> &[Arc<Candidate>] {
        if self.network == Network::Hive { &[] } else { self.view.pending() }
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let at_head = OpLocation::outside(self.view.head, self.view.stamp().1);
        let pending = (self.pending().iter())
            .flat_map(move |it| self.operations(&it.signed, OpLocation { id: it.id, ..at_head }));
        self.blocks.iter().flat_map(|block| self.entries_in(block)).chain(pending)
    }

    fn entries_in<'b>(&'b self, block: &'b Block) -> impl Iterator<Item = Entry<'b>> {
        let (number, network) = (block.id.number(), self.network);
        let at_end = OpLocation::outside(number, block.time());
        let time = match network {
            Network::Blurt | Network::Steem => self.view.chain.stamp(number - 1).1,
            Network::Hive => block.time(),
        };
        let signed =
            Placed::all_in(block).flat_map(move |Placed { signed, id, position, .. }| {
                self.operations(signed, OpLocation { id, position, time, ..at_end })
            });
        let timed =
            (1..).zip(&block.stake_events).map(move |(virtual_op, (account, event))| Entry {
                place: OpLocation { virtual_op, ..at_end },
                op: Op::Virtual(VirtualOp { account, event: *event, network }),
            });
        signed.chain(timed)
    }

    /// A Blurt node says `op_in_trx: 0` for every operation of a transaction.
    fn operations<'b>(
        &self,
        signed: &'b SignedTransaction,
        place: OpLocation,
    ) -> impl Iterator<Item = Entry<'b>> + use<'b> {
        let counts = self.network != Network::Blurt;
        (0..).zip(&signed.transaction.operations).map(move |(index, operation)| Entry {
            place: OpLocation { op_in_trx: if counts { index } else { 0 }, ..place },
            op: Op::Signed(operation),
        })
    }
}

struct Entry<'a> {
    place: OpLocation,
    op: Op<'a>,
}

#[derive(Clone, Copy)]
struct OpLocation {
    id: TransactionId,
    block: u32,
    position: u32,
    op_in_trx: u32,
    /// Counts a block's virtual operations from 1.
    virtual_op: u32,
    time: ChainTime,
}

enum Op<'a> {
    Signed(&'a Operation),
    Virtual(VirtualOp<'a>),
}

struct VirtualOp<'a> {
    account: &'a Name,
    event: StakeEvent,
    network: Network,
}

impl OpLocation {
    /// A location in a block, but in none of its transactions.
    fn outside(block: u32, time: ChainTime) -> Self {
        let id = TransactionId::default();
        Self { id, block, position: NO_POSITION, op_in_trx: 0, virtual_op: 0, time }
    }
}

impl Entry<'_> {
    fn concerns(&self, name: &Name) -> bool {
        match &self.op {
            Op::Virtual(op) => op.account == name,
            Op::Signed(op) => {
                counterpart(op) == Some(name) || Needs::of([*op]).accounts().contains(name)
            }
        }
    }
}

/// The account that an operation concerns, beside those that sign it.
fn counterpart(operation: &Operation) -> Option<&Name> {
    let name = match operation {
        Operation::Transfer(op) => &op.to,
        Operation::TransferToSavings(op) => &op.to,
        Operation::TransferToVesting(op) => &op.to,
        Operation::AccountCreate(op) => &op.new_account_name,
        Operation::DelegateVestingShares(op) => &op.delegatee,
        Operation::Comment(op) => &op.parent_author,
        Operation::Vote(op) => &op.author,
        _ => return None,
    };
    Some(name).filter(|name| !name.is_empty())
}

impl ToJson for Entry<'_> {
    fn write_json(&self, out: &mut Writer) {
        let OpLocation { id, block, position, op_in_trx, virtual_op, time } = self.place;
        out.object(|entry| {
            entry
                .member("trx_id", &id)
                .member("block", &block)
                .member("trx_in_block", &position)
                .member("op_in_trx", &op_in_trx)
                .member("virtual_op", &virtual_op)
                .member("timestamp", &time)
                .member_with("op", |out| match &self.op {
                    Op::Signed(op) => op.write_json(out),
                    Op::Virtual(op) => {
                        let name = match op.event {
                            StakeEvent::Withdrawn { .. } => "fill_vesting_withdraw",
                            StakeEvent::Returned { .. } => "return_vesting_delegation",
                        };
                        out.variant(&name, &format!("{name}_operation"), op);
                    }
                });
        });
    }
}

/// Its body, without its name.
impl ToJson for VirtualOp<'_> {
    fn write_json(&self, out: &mut Writer) {
        out.object(|body| {
            match self.event {
                StakeEvent::Withdrawn { shares } => body
                    .member("from_account", self.account)
                    .member("to_account", self.account)
                    .member("withdrawn", &vests(shares))
                    .member("deposited", &coins_for(shares, self.network.coin())),
                StakeEvent::Returned { shares } => {
                    body.member("account", self.account).member("vesting_shares", &vests(shares))
                }
            };
        });
    }
}
