//! A statement with its parameters. The text is a constant, so no input can become SQL.

use sqlx::any::AnyArguments;
use sqlx::query::Query;

use super::{DbError, Value};

/// Builds a [`Sql`] from constant text and the values of `$1`, `$2`, …, which it borrows.
///
/// ```
/// # use gangway_core::sql;
/// let (name, note) = ("alice", None::<String>);
/// let _ = sql!("UPDATE people SET note = $2 WHERE name = $1", name, note);
/// ```
///
/// SQLite would read a forgotten value as NULL, so a wrong count does not compile:
///
/// ```compile_fail,E0080
/// # use gangway_core::sql;
/// let _ = sql!("UPDATE people SET note = $2 WHERE name = $1", "alice");
/// ```
#[macro_export]
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {{
        const _: () = assert!(
            $crate::db::Sql::parameters_in($text) == <[&str]>::len(&[$(stringify!($value)),*]),
            "the number of values differs from the highest $n in the SQL"
        );
        $crate::db::Sql::from_parts($text, [$($crate::db::ToSql::to_sql(&$value)),*])
    }};
}

/// A statement, made by [`sql!`](crate::sql!) and run by a transaction.
#[must_use]
pub struct Sql {
    text: &'static str,
    values: anyhow::Result<Vec<Value>>,
}

impl Sql {
    #[doc(hidden)]
    pub fn from_parts<const N: usize>(
        text: &'static str,
        values: [anyhow::Result<Value>; N],
    ) -> Self {
        Self { text, values: values.into_iter().collect() }
    }

    #[doc(hidden)]
    pub const fn parameters_in(text: &str) -> usize {
        let (mut rest, mut highest, mut current) = (text.as_bytes(), 0, None);
        while let [byte, tail @ ..] = rest {
            current = match (*byte, current) {
                (b'$', _) => Some(0),
                (b'0'..=b'9', Some(number)) => Some(number * 10 + (*byte - b'0') as usize),
                _ => None,
            };
            if let Some(number) = current
                && number > highest
            {
                highest = number;
            }
            rest = tail;
        }
        highest
    }

    pub(super) fn into_query(self) -> Result<Query<'static, sqlx::Any, AnyArguments>, DbError> {
        bind(sqlx::query(self.text), self.values)
    }
}

pub(super) fn bind(
    query: Query<'static, sqlx::Any, AnyArguments>,
    values: anyhow::Result<Vec<Value>>,
) -> Result<Query<'static, sqlx::Any, AnyArguments>, DbError> {
    let values = values.map_err(|why| DbError::Value(format!("parameter: {why:#}")))?;
    values.into_iter().try_fold(query, |query, value| match value {
        // PostgreSQL refuses it and SQLite does not. Both must behave alike.
        Value::Text(Some(text)) if text.contains('\0') => {
            Err(DbError::Value("parameter: text cannot hold NUL".to_owned()))
        }
        Value::Text(text) => Ok(query.bind(text)),
        Value::Integer(integer) => Ok(query.bind(integer)),
        Value::Bytes(bytes) => Ok(query.bind(bytes)),
    })
}
