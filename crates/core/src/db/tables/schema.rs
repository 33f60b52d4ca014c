//! What the tables are, in terms that both engines share. A table that several SQLite files have,
//! as each has the ledger's, is one table here, as it is on PostgreSQL.

use anyhow::{Context as _, Result, bail, ensure};

use super::{Difference, KeyNaming, Mismatch, rows};
use crate::db::driver::Connection;
use crate::db::{FromRow, ReadTx, Value};
use crate::{Tenant, sql};

/// These tables describe one database and its processes, so they are not copied.
const LOCAL: [&str; 3] = ["core_migrations", "core_leases", "core_move_constraints"];

const POSTGRES_COLUMNS: &str = "
    SELECT c.relname::text, a.attname::text, format_type(a.atttypid, NULL), COALESCE((
        SELECT k.place FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k(number, place)
        WHERE i.indrelid = c.oid AND i.indisprimary AND k.number = a.attnum), 0)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE n.nspname = current_schema() AND c.relkind = 'r'
        AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
    ORDER BY c.relname, a.attnum";
const SQLITE_COLUMNS: &str = "
    SELECT t.name, c.name, c.type, c.pk
    FROM {file}.sqlite_schema t, pragma_table_info(t.name, '{file}') c
    WHERE t.type = 'table' AND substr(t.name, 1, 7) <> 'sqlite_' ORDER BY t.name, c.cid";

/// A row's values, in the order of the columns.
pub(super) type Record = Vec<Value>;

pub(super) struct Table {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    /// One for each file that has it.
    pub(super) parts: Vec<Part>,
    /// The positions of the primary key's columns. It is empty if there is no key.
    pub(super) key: Vec<usize>,
    pub(super) is_postgres: bool,
}

pub(super) struct Column {
    pub(super) name: String,
    /// The NULL of this column's type.
    pub(super) null: Value,
}

pub(super) struct Part {
    /// The table's name in SQL, with the file's prefix.
    pub(super) path: String,
    /// The tenant that owns the file, or `None` for the shared file.
    tenant: Option<Tenant>,
}

/// `own` has the names under which the apps' files are attached.
pub(super) async fn read(
    connection: &mut Connection,
    own: Vec<(String, Tenant)>,
) -> Result<Vec<Table>> {
    let is_postgres = !connection.is_sqlite();
    let own = own.into_iter().map(|(file, tenant)| (file, Some(tenant)));
    let mut tables = Vec::<Table>::new();
    for (file, tenant) in [("main".to_owned(), None)].into_iter().chain(own) {
        let (query, prefix) = match is_postgres {
            true => (POSTGRES_COLUMNS.to_owned(), String::new()),
            false => (SQLITE_COLUMNS.replace("{file}", &file), file + "."),
        };
        let found = rows(connection, query).await?;
        let found: Vec<(String, String, String, usize)> =
            found.iter().map(FromRow::from_row).collect::<Result<_, _>>()?;
        for columns in found.chunk_by(|one, next| one.0 == next.0) {
            let name = &columns[0].0;
            let part = Part { path: format!("{prefix}{}", quoted(name)), tenant: tenant.clone() };
            match tables.iter_mut().find(|table| table.name == *name) {
                Some(table) => table.parts.push(part),
                None if LOCAL.contains(&name.as_str()) => {}
                None => tables.push(Table::new(columns, part, is_postgres)?),
            }
        }
    }
    Ok(tables)
}

impl Table {
    /// The table `name` of the SQLite file that `tx` reads.
    pub(super) async fn in_sqlite(tx: &mut ReadTx, name: &str) -> Result<Self> {
        let columns =
            sql!("SELECT $1, name, type, pk FROM pragma_table_info($1) ORDER BY cid", name);
        let columns = tx.all(columns).await?;
        ensure!(!columns.is_empty(), "there is no table `{name}`");
        Self::new(&columns, Part { path: quoted(name), tenant: None }, false)
    }

    fn new(
        found: &[(String, String, String, usize)],
        part: Part,
        is_postgres: bool,
    ) -> Result<Self> {
        let mut columns = Vec::new();
        for (table, name, declared, _) in found {
            let null = match declared.to_lowercase().split('(').next().unwrap_or_default().trim() {
                "bigint" | "integer" | "int" | "smallint" | "bigserial" | "serial" => {
                    Value::Integer(None)
                }
                "text" | "varchar" | "character varying" => Value::Text(None),
                "bytea" | "blob" => Value::Bytes(None),
                // Not `REAL`, which has half as many digits on PostgreSQL.
                "double precision" | "float" | "float8" => Value::Float(None),
                _ => bail!(
                    "the column `{table}.{name}` is of the type `{declared}`. Only BIGINT, \
                     DOUBLE PRECISION, TEXT and BYTEA are the same on both engines"
                ),
            };
            columns.push(Column { name: name.clone(), null });
        }
        let mut key: Vec<_> = (0..found.len()).filter(|&place| found[place].3 > 0).collect();
        key.sort_by_key(|&place| found[place].3);
        Ok(Self { name: found[0].0.clone(), columns, parts: vec![part], key, is_postgres })
    }

    /// PostgreSQL folds a name to lowercase, and SQLite does not.
    pub(super) fn among<'a>(&self, tables: &'a [Self]) -> Option<&'a Self> {
        tables.iter().find(|table| table.name.eq_ignore_ascii_case(&self.name))
    }

    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        let shape = |table: &Self| -> Vec<_> {
            table.columns.iter().map(|it| (it.name.to_lowercase(), it.null.clone())).collect()
        };
        self.key == other.key && shape(self) == shape(other)
    }

    /// The columns that tell rows apart: the key's, or else all.
    pub(super) fn identity(&self) -> Vec<usize> {
        if self.key.is_empty() { (0..self.columns.len()).collect() } else { self.key.clone() }
    }

    pub(super) fn list(&self, places: impl IntoIterator<Item = usize>) -> String {
        places.into_iter().map(|at| quoted(&self.columns[at].name)).collect::<Vec<_>>().join(", ")
    }

    /// Its rows, in no order.
    pub(super) fn select(&self) -> String {
        let (parts, filter) = match self.name.as_str() {
            // The tip of an empty chain exists only to be locked.
            "core_ledger_tips" => (&self.parts[..], "WHERE seq <> 0"),
            // The accounts' mark is the one in the shared file.
            "core_moves" => (&self.parts[..1], "WHERE scope <> 'database'"),
            _ => (&self.parts[..], ""),
        };
        let columns = self.list(0..self.columns.len());
        let select = |part: &Part| format!("SELECT {columns} FROM {} {filter}", part.path);
        parts.iter().map(select).collect::<Vec<_>>().join(" UNION ")
    }

    /// Its rows, in the order in which [`Value`]s sort.
    pub(super) fn select_in_order(&self) -> String {
        let term = |at: usize| {
            let collation = match (&self.columns[at].null, self.is_postgres) {
                (Value::Text(_), true) => r#" COLLATE "C""#,
                (Value::Text(_), false) => " COLLATE BINARY",
                _ => "",
            };
            // A key holds no NULL, and `NULLS FIRST` would keep its index from being used.
            let nulls = if self.key.is_empty() { " NULLS FIRST" } else { "" };
            format!("{}{collation}{nulls}", self.list([at]))
        };
        let order: Vec<_> = self.identity().into_iter().map(term).collect();
        format!("{} ORDER BY {}", self.select(), order.join(", "))
    }

    pub(super) async fn count(&self, connection: &mut Connection) -> Result<u64> {
        let query = format!("SELECT COUNT(*) AS total FROM ({}) AS every_row", self.select());
        Ok(rows(connection, query).await?.first().context("no count")?.get("total")?)
    }

    /// Whether `record` belongs in `part`: in its tenant's file or, if it has no tenant, in each.
    pub(super) fn belongs_in(&self, part: &Part, record: &Record) -> bool {
        let tenant = self.columns.iter().position(|column| column.name == "tenant");
        let Some(Value::Text(Some(tenant))) = tenant.map(|at| &record[at]) else { return true };
        let is_own = |it: &&Part| it.tenant.as_ref().is_some_and(|own| own.as_str() == tenant);
        self.parts.iter().find(is_own).unwrap_or(&self.parts[0]).path == part.path
    }

    pub(super) fn difference(
        &self,
        sides: &[Option<Record>; 2],
        keys: KeyNaming,
    ) -> Option<Difference> {
        let how = Mismatch::between(sides, |from, to| -> Vec<_> {
            let is_same = from.iter().zip(to).map(|(from, to)| from == to);
            self.columns.iter().map(|column| column.name.as_str()).zip(is_same).collect()
        })?;
        let record = sides.iter().flatten().next()?;
        let name = |at: usize| {
            let column = self.columns[at].name.as_str();
            let is_public = self.name.starts_with("core_") || ["tenant", "kind"].contains(&column);
            let keys = if is_public { KeyNaming::Plain } else { keys };
            let value = match &record[at] {
                Value::Integer(Some(number)) => number.to_string(),
                Value::Float(Some(number)) => number.get().to_string(),
                Value::Text(Some(text)) => keys.name(text.as_bytes()),
                Value::Bytes(Some(bytes)) => keys.name(bytes),
                _ => "NULL".to_owned(),
            };
            format!("{column}={value}")
        };
        // Without a key, only its values could identify the row, and values are never shown.
        let key: Vec<_> = self.key.iter().copied().map(name).collect();
        let key = if key.is_empty() { "a row".to_owned() } else { key.join(" ") };
        Some(Difference { what: format!("{} {key}", self.name), how })
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
