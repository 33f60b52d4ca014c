//! A statement with its parameters. The text is a constant, so no input can become SQL.
//!
//! Many rows can go in one statement, since a round trip costs more than a row does.

use futures_util::TryStreamExt;

use super::driver::{Statement, placeholders};
use super::{DbError, FromRow, ReadTx, Value, WriteTx};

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

/// There are only a few group sizes, so that there are few prepared statements.
const ROWS_PER_STATEMENT: [usize; 6] = [128, 16, 4, 3, 2, 1];

/// One row of values for [`WriteTx::execute_for`] and [`ReadTx::all_for`].
///
/// ```
/// # use gangway_core::{db::{DbError, WriteTx}, values};
/// # async fn example(tx: &mut WriteTx, people: &[(String, u32)]) -> Result<(), DbError> {
/// let rows = people.iter().map(|(name, age)| values![name, age]).collect();
/// tx.execute_for("INSERT INTO people (name, age) VALUES {rows}", rows).await
/// # }
/// ```
#[macro_export]
macro_rules! values {
    ($($value:expr),+ $(,)?) => {
        $crate::db::Values([$($crate::db::ToSql::to_sql(&$value)),+])
    };
}

/// A row made by [`values!`](crate::values!).
#[derive(Debug)]
pub struct Values<const N: usize>(#[doc(hidden)] pub [anyhow::Result<Value>; N]);

impl ReadTx {
    /// Runs `text` for groups of `rows`, and gives all the results. See [`WriteTx::execute_for`].
    pub async fn all_for<T: FromRow, const N: usize>(
        &mut self,
        text: &'static str,
        rows: Vec<Values<N>>,
    ) -> Result<Vec<T>, DbError> {
        let (mut rows, mut found) = (rows.into_iter(), Vec::new());
        while let Some(query) = next_group(text, &mut rows, self.is_sqlite())? {
            for row in self.run(|connection| connection.fetch_all(query)).await? {
                found.push(T::from_row(&row)?);
            }
        }
        Ok(found)
    }

    /// Hands each row to `visit` as it arrives.
    pub async fn for_each<T: FromRow, E: From<DbError>>(
        &mut self,
        sql: Sql,
        mut visit: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let query = sql.into_statement()?;
        self.run(|connection| async move {
            let mut rows = connection.fetch(query);
            while let Some(row) = rows.try_next().await? {
                if let Err(error) = T::from_row(&row).map_err(E::from).and_then(&mut visit) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })
        .await?
    }
}

impl WriteTx {
    /// Runs `text` for groups of `rows`, with `{rows}` standing for a list such as follows
    /// `VALUES`. It has no other parameters. Both engines name the list's columns `column1`,
    /// `column2`, ….
    pub async fn execute_for<const N: usize>(
        &mut self,
        text: &'static str,
        rows: Vec<Values<N>>,
    ) -> Result<(), DbError> {
        let mut rows = rows.into_iter();
        while let Some(query) = next_group(text, &mut rows, self.is_sqlite())? {
            self.run(|connection| connection.execute(query)).await?;
        }
        Ok(())
    }
}

fn next_group<const N: usize>(
    text: &'static str,
    rows: &mut std::vec::IntoIter<Values<N>>,
    is_sqlite: bool,
) -> Result<Option<Statement>, DbError> {
    let Some(count) = ROWS_PER_STATEMENT.into_iter().find(|&count| count <= rows.len()) else {
        return Ok(None);
    };
    let text = text.replace("{rows}", &placeholders(count, N, is_sqlite));
    Statement::new(text, rows.take(count).flat_map(|row| row.0).collect()).map(Some)
}
