//! The methods that take a transaction or a block.

use std::sync::Arc;

use gangway_graphene::json::Writer;
use gangway_graphene::{Bytes, ChainTime, Dialect, ToJson, TransactionId, Wire};

use super::errors::RpcError;
use super::params::Params;
use super::{Answer, Outcome, Session, ready};
use crate::Refusal;
use crate::chain::Chain;
use crate::rules::Candidate;

pub(super) fn transaction(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let candidate = session.chain.candidate(params.transaction()?);
    relay(session, &candidate)?;
    ready(params.dialect, |out| out.raw(b"{}"))
}

pub(super) fn synchronous(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let candidate = session.chain.candidate(params.transaction()?);
    let chain = &*session.chain;
    session.awaited.retain(|&id| chain.height_of(id) > Some(chain.head()));
    if session.awaited.contains(&candidate.id) {
        let why = "_callbacks.find( txid ) == _callbacks.end(): Transaction is a duplicate";
        return Err(RpcError::failed_check(why));
    }
    relay(session, &candidate)?;
    session.awaited.insert(candidate.id);
    let expiration = candidate.signed.transaction.expiration;
    Ok(Answer::Awaited(Awaited { id: candidate.id, expiration }))
}

pub(super) fn block(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let [block] = params.take(["block"])?;
    session.chain.accept(params.read_on_chain(block)?)?;
    ready(params.dialect, |out| out.raw(b"{}"))
}

pub(super) fn hex(_: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let bytes = Bytes(params.transaction()?.to_bytes());
    params.wrapped("hex", |out| bytes.write_json(out))
}

pub(super) fn verify_authority(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let candidate = session.chain.candidate(params.transaction()?);
    candidate.verify_authority(session.view().accounts())?;
    params.wrapped("valid", |out| true.write_json(out))
}

fn relay(session: &mut Session<'_>, candidate: &Arc<Candidate>) -> Result<(), RpcError> {
    session.drops_reply |= count_down(&mut session.faults.replies_to_drop);
    if count_down(&mut session.faults.broadcasts_to_swallow) {
        return Ok(());
    }
    let view = session.view();
    let verdict = if view.is_behind() {
        // A lagging node answers from its own view, and does not learn the rest of the network's
        // verdict.
        view.chain.judge_at(view.head, candidate).and_then(|()| {
            match session.chain.admit(candidate.clone()) {
                Err(duplicate @ Refusal::Duplicate(_)) => Err(duplicate),
                _ => Ok(()),
            }
        })
    } else {
        session.chain.admit(candidate.clone())
    };
    verdict.map_err(|refusal| RpcError::from(refusal).echoing(&candidate.signed))
}

/// Decrements `left`, and returns whether it was above zero.
fn count_down(left: &mut usize) -> bool {
    let before = *left;
    *left = before.saturating_sub(1);
    before > 0
}

/// A transaction that a synchronous broadcast waits for.
pub(super) struct Awaited {
    id: TransactionId,
    expiration: ChainTime,
}

impl Awaited {
    /// The response, once the transaction is in a block or has expired. An expiry is a result, not
    /// an error.
    pub(super) fn result(&self, chain: &Chain) -> Option<Vec<u8>> {
        let place = chain.height_of(self.id).and_then(|number| {
            let ids = &chain.block(number)?.transaction_ids;
            (0_i64..).zip(ids).find(|(_, id)| **id == self.id).map(|(index, _)| (number, index))
        });
        let is_over = chain.stamp(chain.head()).1 >= self.expiration;
        let (block, position) = place.or(is_over.then_some((chain.head(), -1)))?;

        let mut out = Writer::new(Dialect::Condenser);
        out.object(|result| {
            result
                .member("id", &self.id)
                .member("block_num", &block)
                .member("trx_num", &position)
                .member("expired", &place.is_none());
        });
        Some(out.finish())
    }
}
