//! Rust values as the four column types that both engines share, and rows of them. A conversion
//! that would lose anything is an error, which names the column.

use std::cmp::Ordering;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::DbError;
use crate::{Date, Id, Tenant, TimeOfDay};

/// One row of a result.
pub struct Row {
    pub(super) names: Arc<[String]>,
    /// SQLite gives a NULL no type, so on both engines it is read as an integer.
    pub(super) values: Vec<Value>,
}

/// A type built from a row. Single values and tuples read columns by position. A struct derives
/// it, and reads each field from the column of its name:
///
/// ```
/// use gangway_core::db::FromRow;
/// # use {gangway_core::Timestamp, std::net::IpAddr};
/// # #[derive(FromRow)]
/// # struct Buyer {}
///
/// #[derive(FromRow)]
/// struct Order {
///     seats: u32,
///     #[row(column = "created_at")]
///     placed: Timestamp,
///     /// From text, with `FromStr`.
///     #[row(parse)]
///     address: Option<IpAddr>,
///     #[row(json)]
///     extras: Vec<String>,
///     /// From other columns of the same row.
///     #[row(flatten)]
///     buyer: Buyer,
///     /// From no column: it gets its default.
///     #[row(skip)]
///     items: Vec<String>,
/// }
/// ```
pub trait FromRow: Sized {
    /// Builds the value.
    ///
    /// # Errors
    ///
    /// [`DbError::Value`] if a column does not fit its type, and [`DbError::Engine`] if it is
    /// missing.
    fn from_row(row: &Row) -> Result<Self, DbError>;
}

impl Row {
    /// The value of `column`.
    pub fn get<T: FromSql>(&self, column: &str) -> Result<T, DbError> {
        let index = self.names.iter().rposition(|name| name == column);
        self.at(index.ok_or_else(|| missing(format_args!("`{column}`")))?)
    }

    /// The text of `column`, parsed.
    pub fn parse<T: FromStr<Err: Display>>(&self, column: &str) -> Result<T, DbError> {
        self.get::<String>(column)?.parse().map_err(|why| misfit(column, why))
    }

    /// The text of a nullable `column`, parsed.
    pub fn parse_optional<T: FromStr<Err: Display>>(
        &self,
        column: &str,
    ) -> Result<Option<T>, DbError> {
        let text: Option<String> = self.get(column)?;
        text.map(|text| text.parse()).transpose().map_err(|why| misfit(column, why))
    }

    /// Every column's value, in order.
    pub fn values(&self) -> Result<Vec<Value>, DbError> {
        Ok(self.values.clone())
    }

    fn at<T: FromSql>(&self, index: usize) -> Result<T, DbError> {
        let value = self.values.get(index).ok_or_else(|| missing(index + 1))?;
        T::from_sql(value.clone()).map_err(|why| misfit(&self.names[index], why))
    }
}

fn missing(column: impl Display) -> DbError {
    DbError::Engine(format!("the result has no column {column}"))
}

fn misfit(column: &str, why: impl Display) -> DbError {
    DbError::Value(format!("column `{column}`: {why}"))
}

impl<T: FromSql> FromRow for T {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        row.at(0)
    }
}

macro_rules! tuple {
    ($($type:ident $index:literal),+) => {
        impl<$($type: FromSql),+> FromRow for ($($type,)+) {
            fn from_row(row: &Row) -> Result<Self, DbError> {
                Ok(($(row.at($index)?,)+))
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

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
    /// `DOUBLE PRECISION`.
    Float(Option<Float>),
}

impl Value {
    pub(super) fn is_null(&self) -> bool {
        matches!(
            self,
            Self::Integer(None) | Self::Text(None) | Self::Bytes(None) | Self::Float(None)
        )
    }
}

/// An `f64` that can be sorted, so that rows can.
#[derive(Clone, Copy, Debug)]
pub struct Float(f64);

impl Float {
    /// Minus zero becomes zero, as it does in an SQLite column.
    pub fn new(number: f64) -> Self {
        Self(number + 0.0)
    }

    /// The number.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl Ord for Float {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Float {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Float {}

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
        if value.is_null() { Ok(None) } else { T::from_sql(value).map(Some) }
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
stored_as_text!(Id, Tenant, Date, TimeOfDay);
column!([T: Serialize] impl Json<T> as Text, |json| serde_json::to_string(&json.0)?);
column!(impl [u8] as Bytes, |bytes| bytes.to_vec());
column!(impl Vec<u8> as Bytes, |bytes| bytes.clone(), |bytes| bytes);
column!([const N: usize] impl [u8; N] as Bytes, |bytes| bytes.to_vec(), |bytes| {
    bytes.try_into().map_err(|_| anyhow!("is not {N} bytes long"))?
});

column!(impl f64 as Float, |number| {
    // SQLite would store NaN as NULL, and PostgreSQL would not.
    ensure!(number.is_finite(), "{number} is not a finite number");
    Float::new(*number)
});

impl FromSql for f64 {
    fn from_sql(value: Value) -> Result<Self> {
        /// An `f64` holds every integer up to this one.
        const MAX_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
        match value {
            Value::Float(Some(number)) => Ok(number.get()),
            // On SQLite, `COALESCE(SUM(x), 0)` can be an integer.
            Value::Integer(Some(whole)) if whole.unsigned_abs() <= MAX_EXACT => Ok(whole as f64),
            _ => bail!("is NULL, or not of the type Float"),
        }
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn from_sql(value: Value) -> Result<Self> {
        Ok(Self(serde_json::from_str(&String::from_sql(value)?)?))
    }
}
