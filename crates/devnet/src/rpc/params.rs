//! A call's arguments: by position in `condenser_api`, and by name in every other API.

use gangway_graphene::json::Writer;
use gangway_graphene::{Dialect, Network, SignedTransaction};
use serde::de::DeserializeOwned;

use super::errors::RpcError;
use super::loose::Loose;
use super::{Outcome, ready};
use crate::lax_json::Json;
use crate::sibling::OnChain;

#[derive(Clone, Copy)]
pub(super) struct Params<'a> {
    pub(super) dialect: Dialect,
    pub(super) network: Network,
    given: &'a Json,
}

impl<'a> Params<'a> {
    pub(super) fn new(
        given: &'a Json,
        dialect: Dialect,
        network: Network,
    ) -> Result<Self, RpcError> {
        match (dialect, given) {
            (Dialect::Condenser, Json::Array(_)) | (Dialect::Typed, Json::Object(_)) => {
                Ok(Self { dialect, network, given })
            }
            (Dialect::Condenser, other) => Err(RpcError::not_an_array(other)),
            (Dialect::Typed, other) => Err(RpcError::not_an_object(other)),
        }
    }

    /// All the arguments. One that is missing from an object is null.
    pub(super) fn take<const N: usize>(self, names: [&str; N]) -> Result<[&'a Json; N], RpcError> {
        match self.given {
            Json::Array(items) => match <&[Json; N]>::try_from(&items[..]) {
                Ok(items) => Ok(items.each_ref()),
                Err(_) => Err(RpcError::argument_count(N, items.len())),
            },
            object => Ok(names.map(|name| object.member(name).unwrap_or(&Json::Null))),
        }
    }

    /// The only argument, a transaction, whose operations must be in this API's dialect.
    pub(super) fn transaction(self) -> Result<SignedTransaction, RpcError> {
        let [given] = self.take(["trx"])?;
        for operation in given.member("operations").map_or(Ok(&[][..]), items)? {
            match (self.dialect, operation) {
                (Dialect::Condenser, Json::Array(_)) | (Dialect::Typed, Json::Object(_)) => {}
                (Dialect::Condenser, other) => return Err(RpcError::not_an_array(other)),
                (Dialect::Typed, _) => return Err(RpcError::untyped_operation()),
            }
        }
        self.read_on_chain(given)
    }

    pub(super) fn read<T: DeserializeOwned>(self, argument: &Json) -> Result<T, RpcError> {
        T::deserialize(self.loose(argument))
    }

    /// Reads an argument that holds amounts.
    pub(super) fn read_on_chain<T: OnChain>(self, argument: &Json) -> Result<T, RpcError> {
        T::read(self.loose(argument), self.network)
    }

    /// The only argument, a list of at most as many items as a node looks up at once.
    pub(super) fn list<T: DeserializeOwned>(self, name: &str) -> Result<Vec<T>, RpcError> {
        let [list] = self.take([name])?;
        within_limit(items(list)?.len())?;
        self.read(list)
    }

    fn loose(self, json: &Json) -> Loose<'_> {
        Loose { json, dialect: self.dialect, network: self.network }
    }

    /// Prints a result, which the typed APIs wrap in an object with one member.
    pub(super) fn wrapped(self, member: &str, result: impl FnOnce(&mut Writer)) -> Outcome {
        ready(self.dialect, |out| match self.dialect {
            Dialect::Condenser => result(out),
            Dialect::Typed => out.object(|object| {
                object.member_with(member, result);
            }),
        })
    }
}

fn items(argument: &Json) -> Result<&[Json], RpcError> {
    match argument {
        Json::Array(items) => Ok(items),
        other => Err(RpcError::not_an_array(other)),
    }
}

pub(super) fn within_limit(count: usize) -> Result<usize, RpcError> {
    if count <= 1_000 { Ok(count) } else { Err(RpcError::failed_check("limit <= 1000: ")) }
}
