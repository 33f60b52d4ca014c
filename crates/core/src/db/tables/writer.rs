//! Writes a copy. Foreign keys are turned off until the end, so that tables and rows can come in
//! any order and a deletion does not cascade. Each statement commits, so a killed copy loses only
//! one batch.

use anyhow::{Context as _, Result};

use super::schema::{Part, Record, Table};
use super::{Merge, Progress, Side, Tables};
use crate::db::Value;
use crate::db::driver::{Connection, Statement, placeholders};

/// Both engines take 32,766 parameters, and SQLite is slow to number that many.
const BATCH_VALUES: usize = 4_000;
const BATCH_BYTES: usize = 4 << 20;

/// Drops the foreign keys and saves their definitions, in one transaction so that none can be lost.
const SET_ASIDE: &str = "DO $$ DECLARE it record; BEGIN
    FOR it IN SELECT c.conrelid::regclass AS owner, c.conname, pg_get_constraintdef(c.oid) AS rule
        FROM pg_constraint c JOIN pg_namespace n ON n.oid = c.connamespace
        WHERE c.contype = 'f' AND n.nspname = current_schema()
    LOOP
        INSERT INTO core_move_constraints (statement)
        VALUES (format('ALTER TABLE %s ADD CONSTRAINT %I %s', it.owner, it.conname, it.rule));
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', it.owner, it.conname);
    END LOOP;
END $$";
/// Restores the foreign keys, and moves each column's sequence past the values that were copied.
const PUT_BACK: &str = "DO $$ DECLARE it record; BEGIN
    FOR it IN DELETE FROM core_move_constraints RETURNING statement LOOP
        EXECUTE it.statement;
    END LOOP;
    FOR it IN SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema()
            AND (is_identity = 'YES' OR column_default LIKE 'nextval(%')
    LOOP
        EXECUTE format('SELECT setval(%L, MAX(%I)) FROM %I HAVING MAX(%2$I) > 0',
            pg_get_serial_sequence(quote_ident(it.table_name), it.column_name),
            it.column_name, it.table_name);
    END LOOP;
END $$";

pub(super) struct Writer {
    connection: Connection,
    batch: Vec<Record>,
    bytes: usize,
}

#[derive(Clone, Copy)]
enum Verb {
    Delete,
    Insert,
}

impl Writer {
    pub(super) async fn open(tables: &Tables) -> Result<Self> {
        let mut connection = tables.session().await?.connection;
        let sqlite = "PRAGMA foreign_keys = OFF; PRAGMA secure_delete = ON";
        let setup = if connection.is_sqlite() { sqlite } else { SET_ASIDE };
        connection.script(setup.into()).await?;
        connection.script("DELETE FROM core_ledger_tips WHERE seq = 0".into()).await?;
        Ok(Self { connection, batch: Vec::new(), bytes: 0 })
    }

    /// Makes `to` equal to `from`, and returns how many rows were deleted and inserted. Stale rows
    /// are deleted first, because one may hold a unique value that another row now has.
    pub(super) async fn equalize(
        &mut self,
        (source, from): Side<'_>,
        (table, to): Side<'_>,
        progress: &dyn Progress,
    ) -> Result<u64> {
        let (mut changes, present) = (0, table.count(to).await?);
        if present > 0 {
            let (mut merge, mut is_short) = (Merge::new((source, from), (table, to)), false);
            while let Some([wanted, found]) = merge.next().await? {
                is_short |= wanted != found;
                match found {
                    Some(found) if wanted.as_ref() == Some(&found) => progress.advance(1),
                    Some(_) if table.key.is_empty() => {
                        changes = present;
                        self.empty(table).await?;
                        break;
                    }
                    Some(stale) => changes += self.push(Verb::Delete, table, stale).await?,
                    None => {}
                }
            }
            self.flush(Verb::Delete, table).await?;
            if !is_short {
                return Ok(0);
            }
        }
        let mut merge = Merge::new((source, from), (table, to));
        while let Some(sides) = merge.next().await? {
            if let [Some(missing), None] = sides {
                changes += self.push(Verb::Insert, table, missing).await?;
                progress.advance(1);
            }
        }
        self.flush(Verb::Insert, table).await.map(|()| changes)
    }

    pub(super) async fn finish(mut self) -> Result<()> {
        if !self.connection.is_sqlite() {
            let checked = self.connection.script(PUT_BACK.into()).await;
            checked.context("a row refers to one that is missing")?;
        }
        Ok(self.connection.close().await?)
    }

    /// Deletes every row. In a table with no key, one stale row cannot be deleted alone.
    async fn empty(&mut self, table: &Table) -> Result<()> {
        for Part { path, .. } in &table.parts {
            self.connection.script(format!("DELETE FROM {path}").into()).await?;
        }
        Ok(())
    }

    async fn push(&mut self, verb: Verb, table: &Table, record: Record) -> Result<u64> {
        self.bytes += record.iter().map(size).sum::<usize>();
        self.batch.push(record);
        if self.bytes >= BATCH_BYTES || self.batch.len() * table.columns.len() >= BATCH_VALUES {
            self.flush(verb, table).await?;
        }
        Ok(1)
    }

    async fn flush(&mut self, verb: Verb, table: &Table) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        for part in &table.parts {
            let (places, records): (Vec<_>, Vec<_>) = match verb {
                Verb::Delete => (table.key.clone(), batch.iter().collect()),
                Verb::Insert => (
                    (0..table.columns.len()).collect(),
                    batch.iter().filter(|record| table.belongs_in(part, record)).collect(),
                ),
            };
            if records.is_empty() {
                continue;
            }
            let (path, columns) = (&part.path, table.list(places.iter().copied()));
            let list = placeholders(records.len(), places.len(), self.connection.is_sqlite());
            let text = match verb {
                Verb::Delete => format!(
                    "DELETE FROM {path} WHERE ({columns}) IN (SELECT * FROM (VALUES {list}) AS stale)"
                ),
                Verb::Insert if !self.connection.is_sqlite() => {
                    format!("INSERT INTO {path} ({columns}) OVERRIDING SYSTEM VALUE VALUES {list}")
                }
                Verb::Insert => format!("INSERT INTO {path} ({columns}) VALUES {list}"),
            };
            let values = records.iter().flat_map(|it| places.iter().map(|&at| it[at].clone()));
            let query = Statement::new(text, Ok(values.collect()))?;
            self.connection.execute(query).await?;
        }
        Ok(())
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::Text(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        _ => size_of::<i64>(),
    }
}
