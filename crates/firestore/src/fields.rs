//! Values as the REST API writes them: `{"integerValue": "7"}`.

use base64::prelude::{BASE64_STANDARD, Engine};
use gangway_core::db::DbError;
use gangway_core::{Id, Tenant, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// What a document holds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Fields(Map<String, Value>);

/// A type that a field can have.
pub(crate) trait Field: Sized {
    fn encode(&self) -> Value;

    fn decode(value: &Value) -> Option<Self>;
}

impl Fields {
    pub(crate) fn with(mut self, name: &str, value: &impl Field) -> Self {
        self.0.insert(name.to_owned(), value.encode());
        self
    }

    /// `None` omits the field, which also keeps the document out of that field's index.
    pub(crate) fn maybe(self, name: &str, value: Option<&impl Field>) -> Self {
        value.into_iter().fold(self, |fields, value| fields.with(name, value))
    }

    pub(crate) fn get<T: Field>(&self, name: &str) -> Result<T, DbError> {
        let unfit =
            || DbError::Value(format!("the stored field `{name}` is missing or unreadable"));
        self.0.get(name).and_then(T::decode).ok_or_else(unfit)
    }

    pub(crate) fn optional<T: Field>(&self, name: &str) -> Result<Option<T>, DbError> {
        self.0.contains_key(name).then(|| self.get(name)).transpose()
    }
}

/// Types that travel as text, under the given name.
macro_rules! field_as_text {
    ($($type:ty: $name:literal),+) => {$(
        impl Field for $type {
            fn encode(&self) -> Value {
                json!({$name: self.to_string()})
            }

            fn decode(value: &Value) -> Option<Self> {
                value[$name].as_str()?.parse().ok()
            }
        }
    )+};
}

field_as_text!(String: "stringValue", Id: "stringValue", Tenant: "stringValue");
field_as_text!(u32: "integerValue", u64: "integerValue", Timestamp: "timestampValue");

impl Field for bool {
    fn encode(&self) -> Value {
        json!({"booleanValue": self})
    }

    fn decode(value: &Value) -> Option<Self> {
        value["booleanValue"].as_bool()
    }
}

impl Field for Vec<u8> {
    fn encode(&self) -> Value {
        json!({"bytesValue": BASE64_STANDARD.encode(self)})
    }

    fn decode(value: &Value) -> Option<Self> {
        BASE64_STANDARD.decode(value["bytesValue"].as_str()?).ok()
    }
}

impl<const N: usize> Field for [u8; N] {
    fn encode(&self) -> Value {
        self.to_vec().encode()
    }

    fn decode(value: &Value) -> Option<Self> {
        Vec::<u8>::decode(value)?.try_into().ok()
    }
}

impl Field for Vec<Fields> {
    fn encode(&self) -> Value {
        let items: Vec<_> = self.iter().map(|item| json!({"mapValue": {"fields": item}})).collect();
        json!({"arrayValue": {"values": items}})
    }

    fn decode(value: &Value) -> Option<Self> {
        let items = value["arrayValue"]["values"].as_array()?.iter();
        items.map(|item| item["mapValue"]["fields"].as_object().cloned().map(Fields)).collect()
    }
}
