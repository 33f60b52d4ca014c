//! Reads an argument with a node's loose types.
//!
//! A node converts a value to the type that it wants. A number may be quoted or have a fraction,
//! and wraps around if it is too large. A number, a boolean or `null` may stand for a string.

use std::borrow::Cow;

use gangway_graphene::{Dialect, Network};
use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::errors::RpcError;
use crate::lax_json::Json;

/// A value within the arguments of a call.
#[derive(Clone, Copy)]
pub(super) struct Loose<'a> {
    pub(super) json: &'a Json,
    pub(super) dialect: Dialect,
    pub(super) network: Network,
}

impl<'a> Loose<'a> {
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
                String::from_utf8_lossy(digits).parse().map_err(|_| RpcError::not_digits())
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

impl<'de> Deserializer<'de> for Loose<'de> {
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

impl<'de> IntoDeserializer<'de, RpcError> for Loose<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
