//! Writes the log and the tables, and keeps what is in memory in step with them.
//!
//! It knows the features only through their declarations.

pub(crate) mod apply;
pub(crate) mod digest;
pub(crate) mod export;
pub(crate) mod ingest;
pub(crate) mod updater;
