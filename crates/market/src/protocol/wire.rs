//! Values as Morphit's clients expect to read them.

use std::borrow::Cow;
use std::fmt;

use gangway_core::Timestamp;
use gangway_core::db::{FromSql, Json, Value};
use gangway_web::utoipa::openapi::RefOr;
use gangway_web::utoipa::openapi::schema::{AnyOf, Object, Schema, SchemaType, Type};
use gangway_web::utoipa::{self, PartialSchema, ToSchema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// A time that is written with exactly three decimals: `2026-11-01T12:00:00.000Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, ToSchema)]
#[schema(as = market::Time, value_type = String, format = DateTime)]
pub(crate) struct Time(pub(crate) Timestamp);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromSql for Time {
    fn from_sql(value: Value) -> anyhow::Result<Self> {
        Timestamp::from_sql(value).map(Self)
    }
}

/// Stored JSON, passed on as it is: it may nest deeper than a parser would follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Raw(pub(crate) Box<RawValue>);

impl Raw {
    /// Serializes `value` once, to be copied into many responses.
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self(to_raw_value(value).expect("replies have string keys"))
    }

    /// Parses it as a `T`, if it has that shape.
    pub(crate) fn parse<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.0.get()).ok()
    }
}

/// Allows any JSON but null, so that a null `Option<Raw>` matches only one branch of its schema.
impl PartialSchema for Raw {
    fn schema() -> RefOr<Schema> {
        let types = [Type::Object, Type::Array, Type::String, Type::Number, Type::Boolean];
        Object::with_type(SchemaType::from_iter(types)).into()
    }
}

impl ToSchema for Raw {
    fn name() -> Cow<'static, str> {
        "market.Raw".into()
    }
}

impl FromSql for Raw {
    fn from_sql(value: Value) -> anyhow::Result<Self> {
        Json::from_sql(value).map(|json| json.0)
    }
}

/// The schema of a flattened `Option<T>`, whose fields are all there or all absent.
pub(crate) fn optional_fields<T: PartialSchema>() -> Schema {
    Schema::AnyOf(AnyOf::builder().item(T::schema()).item(Object::with_type(Type::Object)).build())
}

pub(crate) fn write(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("replies have string keys, and a Vec takes any write");
}

/// Some fields of an object, serialized once and then copied into many responses.
#[derive(Debug, PartialEq)]
pub(crate) struct Fields(Box<[u8]>);

impl Fields {
    /// `object` must serialize as an object with at least one field.
    pub(crate) fn of(object: &impl Serialize) -> Self {
        let mut json = Vec::with_capacity(1024);
        write(&mut json, object);
        Self(json[1..json.len() - 1].into())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Appends the fields and a comma.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
        out.push(b',');
    }
}
