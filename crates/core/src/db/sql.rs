//! A statement with its parameters. The text is a constant, so no input can become SQL.

use super::driver::Statement;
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

    pub(super) fn into_statement(self) -> Result<Statement, DbError> {
        Statement::new(self.text, self.values)
    }
}
