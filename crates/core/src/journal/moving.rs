//! What every move between stores has in common: the mark that says where a store stands in one,
//! and the words for how two stores differ.
//!
//! A mark lives in the store that it is about, and changes only by compare-and-swap. So whichever
//! process is killed, and whatever an instance's settings say, the stores know which may be served.

pub mod verbatim;

pub use crate::db::mark::{Mark, Scope, Stage, ensure_servable, mark_of, replace_mark};
pub use crate::db::tables::difference::{Difference, KeyNaming, Mismatch, Progress};
