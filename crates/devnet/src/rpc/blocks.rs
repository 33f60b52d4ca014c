//! Reading blocks.

use std::sync::Arc;

use gangway_graphene::json::Writer;
use gangway_graphene::{Dialect, SignedTransaction, ToJson, TransactionId};

use super::errors::RpcError;
use super::params::Params;
use super::{Outcome, Session, ready};
use crate::chain::Block;

pub(super) fn block(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let Some(block) = find(session, params)? else { return absent(params) };
    let signing_key = session.chain.witness.text_on(params.network);
    params.wrapped("block", |out| {
        out.object(|object| {
            block.write_signed_header(object);
            object
                .member_with("transactions", |out| out.array(Placed::all_in(&block)))
                .member("block_id", &block.id)
                .member("signing_key", &signing_key.as_str())
                .member("transaction_ids", &block.transaction_ids);
        })
    })
}

pub(super) fn header(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let Some(block) = find(session, params)? else { return absent(params) };
    // Even `condenser_api` prints a bare header's extensions in the typed form.
    params.wrapped("header", |out| out.raw(&block.signed.header.to_json(Dialect::Typed)))
}

fn find(session: &mut Session<'_>, params: Params<'_>) -> Result<Option<Arc<Block>>, RpcError> {
    let [wanted] = params.take(["block_num"])?;
    Ok(session.view().block(params.read(wanted)?))
}

fn absent(params: Params<'_>) -> Outcome {
    ready(params.dialect, |out| match params.dialect {
        Dialect::Condenser => out.raw(b"null"),
        Dialect::Typed => out.raw(b"{}"),
    })
}

pub(super) struct Placed<'a> {
    pub(super) signed: &'a SignedTransaction,
    pub(super) id: TransactionId,
    block: u32,
    pub(super) position: u32,
}

impl<'a> Placed<'a> {
    pub(super) fn all_in(block: &'a Block) -> impl Iterator<Item = Self> {
        let held = block.signed.transactions.iter().zip(&block.transaction_ids);
        let block = block.id.number();
        (0..).zip(held).map(move |(position, (signed, &id))| Self { signed, id, block, position })
    }

    pub(super) fn write_with_place(&self, out: &mut Writer) {
        out.object(|object| {
            self.signed.write_members(object);
            object
                .member("transaction_id", &self.id)
                .member("block_num", &self.block)
                .member("transaction_num", &self.position);
        });
    }
}

/// Within a block, only `condenser_api` adds its place.
impl ToJson for Placed<'_> {
    fn write_json(&self, out: &mut Writer) {
        match out.dialect() {
            Dialect::Condenser => self.write_with_place(out),
            Dialect::Typed => self.signed.write_json(out),
        }
    }
}
