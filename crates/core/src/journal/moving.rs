//! What all moves between stores share: the [`Mark`] that records a store's stage in a move, and
//! the [`Difference`]s between two stores.
//!
//! A mark is stored in the store that it describes, and changes only by compare-and-swap. So the
//! stores themselves record which one may be served, whichever process is killed and whatever an
//! instance's settings say.

pub mod verbatim;

pub use crate::db::mark::{Mark, Scope, Stage, ensure_servable, mark_of, replace_mark};
pub use crate::db::tables::difference::{Difference, KeyNaming, Mismatch, Progress};
