//! What a connection has learned about each SQL text, and so where that text may run next time.

use std::sync::Arc;

use foldhash::HashMap;

/// The history is emptied when it has this many texts.
const CAPACITY: usize = 1_024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    /// A write with no loop over stored rows, such as one that finds its row by a unique key. Its
    /// cost does not depend on how many rows there are.
    BoundedWrite,
    OtherWrite,
}

#[derive(Debug)]
pub(super) struct Known {
    pub(super) kind: Kind,
    /// Whether its last run was short.
    pub(super) was_short: bool,
    columns: Arc<[String]>,
}

#[derive(Debug, Default)]
pub(super) struct History(HashMap<String, Known>);

impl History {
    /// The kind of `text`, if its last run was short.
    pub(super) fn short_kind(&self, text: &str) -> Option<Kind> {
        self.0.get(text).filter(|known| known.was_short).map(|known| known.kind)
    }

    /// What is known of `text`, which has been compiled as `prepared`.
    pub(super) fn entry(
        &mut self,
        sqlite: &rusqlite::Connection,
        text: &str,
        prepared: &rusqlite::Statement<'_>,
    ) -> rusqlite::Result<&mut Known> {
        if !self.0.contains_key(text) {
            if self.0.len() == CAPACITY {
                self.0.clear();
            }
            let kind = Kind::of(sqlite, text, prepared)?;
            let known = Known { kind, was_short: false, columns: Arc::default() };
            self.0.insert(text.to_owned(), known);
        }
        Ok(self.0.get_mut(text).expect("it has just been added"))
    }
}

impl Known {
    /// The names of the columns of `running`. They change only with the schema, so all its results
    /// share them.
    pub(super) fn columns(&mut self, running: &rusqlite::Statement<'_>) -> Arc<[String]> {
        if !running.column_names().eq(&*self.columns) {
            self.columns = running.column_names().map(Into::into).collect();
        }
        self.columns.clone()
    }
}

impl Kind {
    fn of(
        sqlite: &rusqlite::Connection,
        text: &str,
        prepared: &rusqlite::Statement<'_>,
    ) -> rusqlite::Result<Self> {
        if prepared.readonly() {
            return Ok(Self::Read);
        }
        let mut explained = sqlite.prepare(&format!("EXPLAIN {text}"))?;
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Instruction { opcode: row.get("opcode")?, p1: row.get("p1")?, p2: row.get("p2")? })
        };
        let program: Vec<_> = explained.raw_query().mapped(read).collect::<Result<_, _>>()?;
        Ok(if is_bounded(&program) { Self::BoundedWrite } else { Self::OtherWrite })
    }
}

/// An instruction of SQLite's virtual machine, with its first two operands.
struct Instruction {
    opcode: String,
    p1: i64,
    p2: i64,
}

/// A loop over a temporary table or a subquery does not count. Those rows come from a list of
/// values, or from another loop in the same program.
fn is_bounded(program: &[Instruction]) -> bool {
    let is_temporary =
        |cursor| program.iter().any(|it| it.opcode == "OpenEphemeral" && it.p1 == cursor);
    let fetches_from_subquery =
        |address| (0..).zip(program).any(|(at, it)| at == address && it.opcode == "Yield");
    (0..).zip(program).all(|(address, it)| match &*it.opcode {
        "Next" | "Prev" => is_temporary(it.p1),
        // A recursive query jumps back. So does the end of every program, to its second
        // instruction.
        "Goto" => !(2..=address).contains(&it.p2) || fetches_from_subquery(it.p2),
        // These read a virtual table, run a trigger or a cascade, or work on a whole table.
        "VNext" | "Program" | "Clear" | "Count" | "Destroy" => false,
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use super::Kind::{BoundedWrite, OtherWrite, Read};
    use super::*;

    /// SQLite may change its instructions in any release, and this test then says so.
    #[test]
    fn a_write_is_bounded_only_if_no_data_can_make_it_long() {
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        let schema = "
            PRAGMA foreign_keys = ON;
            CREATE TABLE shelves (name TEXT PRIMARY KEY);
            CREATE TABLE books (
                author TEXT, title TEXT, year BIGINT, shelf TEXT REFERENCES shelves ON DELETE CASCADE,
                PRIMARY KEY (author, title));
            CREATE INDEX books_by_year ON books (year);
            CREATE TABLE notes (text TEXT);";
        sqlite.execute_batch(schema).unwrap();

        for (kind, text) in [
            (Read, "SELECT * FROM books"),
            (BoundedWrite, "INSERT INTO books (title, shelf) VALUES (?, ?)"),
            (
                BoundedWrite,
                "INSERT INTO books (author, title) VALUES (?, ?) ON CONFLICT DO UPDATE SET year = 0",
            ),
            (BoundedWrite, "INSERT INTO books (title, shelf) VALUES (?, ?), (?, ?)"),
            (BoundedWrite, "UPDATE books SET year = year + 1 WHERE author = $1 AND title = $2"),
            (BoundedWrite, "DELETE FROM books WHERE author = $1 AND title = $2"),
            (
                BoundedWrite,
                "UPDATE books SET year = 0 WHERE author = ? AND title = ? RETURNING shelf",
            ),
            (OtherWrite, "DELETE FROM notes WHERE rowid IN (SELECT year FROM books)"),
            (OtherWrite, "UPDATE books SET year = 0 WHERE author = $1"),
            (OtherWrite, "DELETE FROM books WHERE year = $1"),
            (OtherWrite, "DELETE FROM notes"),
            (OtherWrite, "DELETE FROM shelves WHERE name = $1"),
            (OtherWrite, "INSERT INTO notes (text) SELECT title FROM books ORDER BY year DESC"),
            (OtherWrite, "INSERT INTO notes (text) VALUES ((SELECT COUNT(*) FROM books))"),
            (
                OtherWrite,
                "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < $1)
                          INSERT INTO notes (text) SELECT MAX(n) FROM c",
            ),
        ] {
            let prepared = sqlite.prepare(text).unwrap();
            assert_eq!(Kind::of(&sqlite, text, &prepared), Ok(kind), "{text}");
        }
    }
}
