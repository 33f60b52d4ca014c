//! Declares a table once, for both the rebuild and the digest.

use gangway_core::db::Sql;

/// One of Market's tables, as [`table!`] declares it.
pub(crate) struct Table {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test compares it with the schema"))]
    pub name: &'static str,
    /// Runs before the log is applied again. `None` keeps the rows through a rebuild.
    pub reset: Option<fn() -> Sql>,
    /// Selects what the digest covers. `None` leaves the table out of it.
    pub digest: Option<fn() -> Sql>,
}

/// Declares a [`Table`] of one of two kinds:
///
/// - `derived "name"` follows from the log. A rebuild empties it, and the digest covers it. Add
///   `digest "a, b"` if some of its columns can differ between instances that agree.
/// - `local "name"` belongs to this instance. A rebuild keeps it, and the digest leaves it out.
macro_rules! table {
    (derived $name:literal) => {
        table!(derived $name, digest "*")
    };
    (derived $name:literal, digest $columns:literal) => {
        $crate::log::table::Table {
            name: $name,
            reset: Some(|| gangway_core::sql!(concat!("DELETE FROM ", $name))),
            digest: Some(|| gangway_core::sql!(concat!("SELECT ", $columns, " FROM ", $name))),
        }
    };
    (local $name:literal) => {
        $crate::log::table::Table { name: $name, reset: None, digest: None }
    };
}
pub(crate) use table;
