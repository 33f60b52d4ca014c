//! A call's arguments: by position in `condenser_api`, and by name in every other API.

use std::borrow::Cow;

use gangway_graphene::json::Writer;
use gangway_graphene::{Dialect, Network, SignedTransaction};
use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::errors::RpcError;
use super::{Outcome, ready};
use crate::lax_json::{Json, JsonError};
use crate::sibling::OnChain;

#[derive(Clone, Copy)]
pub(super) struct Params<'a> {
    pub(super) dialect: Dialect,
    pub(super) network: Network,
    /// All the arguments, or the value within them that is being read.
    json: &'a Json,
}

impl<'a> Params<'a> {
    pub(super) fn new(
        given: &'a Json,
        dialect: Dialect,
        network: Network,
    ) -> Result<Self, RpcError> {
        match (dialect, given) {
            (Dialect::Condenser, Json::Array(_)) | (Dialect::Typed, Json::Object(_)) => {
                Ok(Self { dialect, network, json: given })
            }
            (Dialect::Condenser, other) => Err(RpcError::not_an_array(other)),
            (Dialect::Typed, other) => Err(RpcError::not_an_object(other)),
        }
    }

    /// All the arguments. One that is missing from an object is null.
    pub(super) fn take<const N: usize>(self, names: [&str; N]) -> Result<[&'a Json; N], RpcError> {
        match self.json {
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
                (Dialect::Typed, _) => {
                    let why = "v.is_object(): Input data have to treated as object.";
                    return Err(RpcError::failed_check(why));
                }
            }
        }
        self.read_on_chain(given)
    }

    pub(super) fn read<T: DeserializeOwned>(self, argument: &Json) -> Result<T, RpcError> {
        T::deserialize(Params { json: argument, ..self })
    }

    /// Reads an argument that holds amounts.
    pub(super) fn read_on_chain<T: OnChain>(self, argument: &Json) -> Result<T, RpcError> {
        T::read(Params { json: argument, ..self }, self.network)
    }

    /// The only argument, a list of at most as many items as a node looks up at once.
    pub(super) fn list<T: DeserializeOwned>(self, name: &str) -> Result<Vec<T>, RpcError> {
        let [list] = self.take([name])?;
        within_limit(items(list)?.len())?;
        self.read(list)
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

/// Reads `json` with a node's loose types.
///
/// A node converts a value to the type that it wants. A number may be quoted or have a fraction,
/// and wraps around if it is too large. A number, a boolean or `null` may stand for a string.
impl<'a> Params<'a> {
    fn integer(self) -> Result<i128, RpcError> {
        match self.json {
            Json::Null => Ok(0),
            Json::Bool(flag) => Ok((*flag).into()),
            Json::Integer(integer) => Ok(*integer),
            Json::Decimal(written) => {
                let written = String::from_utf8_lossy(written);
                Ok(written.split('.').next().and_then(|whole| whole.parse().ok()).unwrap_or(0))
            }
            Json::String(digits) => {
                String::from_utf8_lossy(digits).parse().map_err(|_| JsonError::Overflow.into())
            }
            other => Err(RpcError::bad_cast(other, "uint64")),
        }
    }

    fn text(self) -> Result<Cow<'a, [u8]>, RpcError> {
        match self.json {
            Json::Null => Ok(Cow::default()),
            Json::Bool(flag) => Ok(flag.to_string().into_bytes().into()),
            Json::Integer(integer) => Ok(integer.to_string().into_bytes().into()),
            Json::Decimal(bytes) | Json::String(bytes) => Ok(bytes.into()),
            other => Err(RpcError::bad_cast(other, "string")),
        }
    }

    /// `condenser_api` reads an amount as a string. Only Hive's takes the typed form as well.
    fn is_misplaced_amount(self) -> bool {
        self.json.member("nai").is_some()
            && self.dialect == Dialect::Condenser
            && self.network != Network::Hive
    }
}

macro_rules! wrapping_integers {
    ($($method:ident $visit:ident $kind:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
            let bytes = self.integer()?.to_le_bytes();
            visitor.$visit(<$kind>::from_le_bytes(std::array::from_fn(|index| bytes[index])))
        }
    )*};
}

impl<'de> Deserializer<'de> for Params<'de> {
    type Error = RpcError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        match self.json {
            Json::Null => visitor.visit_unit(),
            Json::Bool(flag) => visitor.visit_bool(*flag),
            Json::Integer(..0) => self.deserialize_i64(visitor),
            Json::Integer(_) => self.deserialize_u64(visitor),
            Json::Decimal(bytes) | Json::String(bytes) => match str::from_utf8(bytes) {
                // Only an amount is read like this. A node keeps its sign in the whole part.
                Ok(text) if text.starts_with("-0.") => visitor.visit_borrowed_str(&text[1..]),
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(bytes),
            },
            Json::Array(_) => self.deserialize_seq(visitor),
            Json::Object(_) if self.is_misplaced_amount() => self.deserialize_str(visitor),
            Json::Object(_) => self.deserialize_map(visitor),
        }
    }

    wrapping_integers! {
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_i16 visit_i16 i16, deserialize_i64 visit_i64 i64
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        visitor.visit_bool(match self.json.as_str().map(str::parse) {
            Some(Ok(flag)) => flag,
            _ => self.integer()? != 0,
        })
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        visitor.visit_str(&String::from_utf8_lossy(&self.text()?))
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        visitor.visit_bytes(&self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        if *self.json == Json::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        let Json::Array(items) = self.json else { return Err(RpcError::not_an_array(self.json)) };
        SeqDeserializer::new(items.iter().map(|json| Self { json, ..self }))
            .deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        let Json::Object(members) = self.json else {
            return Err(RpcError::not_an_object(self.json));
        };
        let members = members.iter().map(|(name, json)| {
            let name = BorrowedStrDeserializer::new(str::from_utf8(name).unwrap_or_default());
            (name, Self { json, ..self })
        });
        MapDeserializer::new(members).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, RpcError> {
        self.deserialize_map(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RpcError> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i32 f32 f64 char string byte_buf unit unit_struct newtype_struct tuple tuple_struct enum
        identifier
    }
}

impl<'de> IntoDeserializer<'de, RpcError> for Params<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
