//! One table on two sides, read side by side with one row of each in memory.

use std::cmp::Ordering;
use std::mem::discriminant;

use anyhow::{Context as _, Result, ensure};
use futures_util::stream::{BoxStream, Fuse};
use futures_util::{StreamExt, TryStreamExt};
use sqlx::AssertSqlSafe;

use super::schema::{Record, Table};
use crate::db::driver::{Connection, Statement};
use crate::db::{DbError, Row, Value};

/// A table, and the connection to read it on.
pub(super) type Side<'a> = (&'a Table, &'a mut Connection);

pub(super) struct Merge<'a> {
    readers: [Reader<'a>; 2],
    identity: Vec<usize>,
}

struct Reader<'a> {
    table: &'a Table,
    rows: Fuse<BoxStream<'a, sqlx::Result<Row>>>,
    head: Option<Record>,
}

impl<'a> Merge<'a> {
    pub(super) fn new(from: Side<'a>, to: Side<'a>) -> Self {
        Self { identity: from.0.identity(), readers: [from, to].map(Reader::new) }
    }

    /// The next row by key, as each side has it.
    pub(super) async fn next(&mut self) -> Result<Option<[Option<Record>; 2]>> {
        let [from, to] = &mut self.readers;
        let order = match (from.peek().await?, to.peek().await?) {
            (None, None) => return Ok(None),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (Some(from), Some(to)) => {
                let identity = self.identity.iter();
                identity.clone().map(|&at| &from[at]).cmp(identity.map(|&at| &to[at]))
            }
        };
        Ok(Some([from.head.take_if(|_| order.is_le()), to.head.take_if(|_| order.is_ge())]))
    }
}

impl<'a> Reader<'a> {
    fn new((table, connection): Side<'a>) -> Self {
        let rows = connection.fetch(Statement::plain(AssertSqlSafe(table.select_in_order())));
        Self { table, rows: rows.fuse(), head: None }
    }

    async fn peek(&mut self) -> Result<Option<&Record>> {
        if self.head.is_none() {
            let row = self.rows.try_next().await.map_err(DbError::from);
            let record = row
                .map_err(Into::into)
                .and_then(|row| row.map(|row| typed(self.table, row.values()?)).transpose());
            self.head = record.with_context(|| format!("cannot read `{}`", self.table.name))?;
        }
        Ok(self.head.as_ref())
    }
}

/// Checks each value against its column's type, and gives that type to a NULL. SQLite does neither.
fn typed(table: &Table, mut record: Record) -> Result<Record> {
    for (value, column) in record.iter_mut().zip(&table.columns) {
        if let Value::Integer(None) | Value::Text(None) | Value::Bytes(None) = value {
            *value = column.null.clone();
        }
        let fits = discriminant(value) == discriminant(&column.null);
        ensure!(fits, "the column `{}` holds a value of another type than its own", column.name);
    }
    Ok(record)
}
