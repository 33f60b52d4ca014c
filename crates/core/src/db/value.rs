//! Rust values as the three column types that both engines share. A conversion that would lose
//! anything is an error.

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Id, Tenant};

/// A column's value. NULL has a type too, since PostgreSQL checks it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Value {
    /// `BIGINT`.
    Integer(Option<i64>),
    /// `TEXT`.
    Text(Option<String>),
    /// `BYTEA`.
    Bytes(Option<Vec<u8>>),
}

/// Why a value could not be converted.
pub type ValueError = anyhow::Error;

/// Stores each of these types as the text that its `Display` gives and its `FromStr` reads.
#[macro_export]
macro_rules! stored_as_text {
    ($($type:ty),+ $(,)?) => {$(
        impl $crate::db::ToSql for $type {
            const NULL: $crate::db::Value = $crate::db::Value::Text(None);

            fn to_sql(&self) -> ::core::result::Result<$crate::db::Value, $crate::db::ValueError> {
                Ok($crate::db::Value::Text(Some(self.to_string())))
            }
        }

        impl $crate::db::FromSql for $type {
            fn from_sql(
                value: $crate::db::Value,
            ) -> ::core::result::Result<Self, $crate::db::ValueError> {
                let text = <String as $crate::db::FromSql>::from_sql(value)?;
                text.parse().map_err($crate::db::ValueError::msg)
            }
        }
    )+};
}

/// A type that can be a parameter.
pub trait ToSql {
    /// What `None` of this type becomes.
    const NULL: Value;

    /// The value to store.
    fn to_sql(&self) -> Result<Value>;
}

/// A type that can be read from a column.
pub trait FromSql: Sized {
    /// Reads a stored value.
    fn from_sql(value: Value) -> Result<Self>;
}

/// Stores any serde type as JSON text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: ToSql + ?Sized> ToSql for &T {
    const NULL: Value = T::NULL;

    fn to_sql(&self) -> Result<Value> {
        T::to_sql(self)
    }
}

impl<T: ToSql> ToSql for Option<T> {
    const NULL: Value = T::NULL;

    fn to_sql(&self) -> Result<Value> {
        self.as_ref().map_or(Ok(T::NULL), T::to_sql)
    }
}

impl<T: FromSql> FromSql for Option<T> {
    fn from_sql(value: Value) -> Result<Self> {
        match value {
            Value::Integer(None) | Value::Text(None) | Value::Bytes(None) => Ok(None),
            value => T::from_sql(value).map(Some),
        }
    }
}

/// Implements [`ToSql`] for a type, and also [`FromSql`] if a way to load it is given.
macro_rules! column {
    ($([$($generics:tt)*])? impl $type:ty as $kind:ident, |$this:ident| $store:expr) => {
        impl<$($($generics)*)?> ToSql for $type {
            const NULL: Value = Value::$kind(None);

            fn to_sql(&self) -> Result<Value> {
                let $this = self;
                Ok(Value::$kind(Some($store)))
            }
        }
    };
    (
        $([$($generics:tt)*])? impl $type:ty as $kind:ident,
        |$this:ident| $store:expr, |$stored:ident| $load:expr
    ) => {
        column!($([$($generics)*])? impl $type as $kind, |$this| $store);

        impl<$($($generics)*)?> FromSql for $type {
            fn from_sql(value: Value) -> Result<Self> {
                match value {
                    Value::$kind(Some($stored)) => Ok($load),
                    _ => bail!("is NULL, or not of the type {}", stringify!($kind)),
                }
            }
        }
    };
}

column!(impl i64 as Integer, |n| *n, |n| n);
column!(impl i32 as Integer, |n| (*n).into(), |n| n.try_into()?);
column!(impl u8 as Integer, |n| (*n).into(), |n| n.try_into()?);
column!(impl u16 as Integer, |n| (*n).into(), |n| n.try_into()?);
column!(impl u32 as Integer, |n| (*n).into(), |n| n.try_into()?);
column!(impl u64 as Integer, |n| (*n).try_into()?, |n| n.try_into()?);
column!(impl usize as Integer, |n| (*n).try_into()?, |n| n.try_into()?);
column!(impl bool as Integer, |flag| (*flag).into(), |n| n != 0);
column!(impl Timestamp as Integer, |at| at.as_millisecond(), |n| Timestamp::from_millisecond(n)?);
column!(impl str as Text, |text| text.to_owned());
column!(impl String as Text, |text| text.clone(), |text| text);
stored_as_text!(Id, Tenant);
column!([T: Serialize] impl Json<T> as Text, |json| serde_json::to_string(&json.0)?);
column!(impl [u8] as Bytes, |bytes| bytes.to_vec());
column!(impl Vec<u8> as Bytes, |bytes| bytes.clone(), |bytes| bytes);
column!([const N: usize] impl [u8; N] as Bytes, |bytes| bytes.to_vec(), |bytes| {
    bytes.try_into().map_err(|_| anyhow!("is not {N} bytes long"))?
});

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn from_sql(value: Value) -> Result<Self> {
        Ok(Self(serde_json::from_str(&String::from_sql(value)?)?))
    }
}
