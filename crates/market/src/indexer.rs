//! Keeps the log and the tables up to date.

pub(crate) mod apply;
pub(crate) mod digest;
pub(crate) mod export;
pub(crate) mod ingest;
pub(crate) mod rebuild;
pub(crate) mod updater;
pub(crate) mod watch;
