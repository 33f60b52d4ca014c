//! What readers ask of the tables, in the shapes that clients get.
//!
//! Text is never ordered in SQL where a client can see the order, since PostgreSQL would follow its
//! locale and SQLite the bytes.

use gangway_core::Timestamp;
use serde::{Deserialize, Serialize};

use super::wire::Time;

/// Declares a struct whose fields are read from the columns of the same names.
macro_rules! record {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident { $($(#[$note:meta])* $field:ident: $type:ty,)+ }
    ) => {
        $(#[$attribute])*
        $visibility struct $name { $($(#[$note])* $visibility $field: $type,)+ }

        impl gangway_core::db::FromRow for $name {
            fn from_row(row: &gangway_core::db::Row) -> Result<Self, gangway_core::db::DbError> {
                Ok(Self { $($field: row.get(stringify!($field))?,)+ })
            }
        }
    };
}
pub(crate) use record;

/// The accounts from `first` through `last`, as the database orders them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accounts<'a> {
    pub first: &'a str,
    pub last: &'a str,
}

impl<'a> Accounts<'a> {
    pub(crate) fn only(name: &'a str) -> Self {
        Self { first: name, last: name }
    }
}

/// One page of a list, and the place that the next one starts after.
#[derive(Debug)]
pub(crate) struct Page<T, P> {
    pub(crate) items: Vec<T>,
    pub(crate) next: Option<P>,
}

impl<T, P> Page<T, P> {
    /// `items` holds more than `limit` unless this is the last page.
    pub(crate) fn cut(mut items: Vec<T>, limit: usize, position: impl FnOnce(&T) -> P) -> Self {
        let is_last = items.len() <= limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| !is_last).map(position), items }
    }
}

/// A place among reviews or messages, which run from new to old, and within one time by id.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeCursor {
    #[serde(rename = "c")]
    pub created_at: Time,
    #[serde(rename = "i")]
    pub id: i64,
}

/// The place before the first item.
impl Default for TimeCursor {
    fn default() -> Self {
        Self { created_at: Time(Timestamp::MAX), id: 0 }
    }
}
