//! Reading result rows. An error names the column that did not fit.

use std::fmt::Display;
use std::str::FromStr;

use anyhow::bail;
use sqlx::any::{AnyRow, AnyTypeInfoKind as Kind};
use sqlx::{Column, ColumnIndex, Row as _, ValueRef};

use super::{DbError, FromSql, Value};

/// One row of a result.
pub struct Row(pub(super) AnyRow);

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
        self.at(column.index(&self.0)?)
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
        let value = |at: usize| self.value(at).map_err(|why| misfit(self.0.column(at).name(), why));
        (0..self.0.len()).map(value).collect()
    }

    fn at<T: FromSql>(&self, index: usize) -> Result<T, DbError> {
        let column = self.0.try_column(index)?.name();
        self.value(index).and_then(T::from_sql).map_err(|why| misfit(column, why))
    }

    fn value(&self, index: usize) -> anyhow::Result<Value> {
        let row = &self.0;
        let kind = row.try_get_raw(index)?.type_info().kind();
        Ok(match kind {
            Kind::Null => Value::Integer(None),
            Kind::Bool => Value::Integer(Some(row.try_get::<bool, _>(index)?.into())),
            Kind::SmallInt | Kind::Integer | Kind::BigInt => Value::Integer(row.try_get(index)?),
            Kind::Text => Value::Text(row.try_get(index)?),
            Kind::Blob => Value::Bytes(row.try_get(index)?),
            Kind::Real | Kind::Double => bail!("is a floating-point number"),
        })
    }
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
