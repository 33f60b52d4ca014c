//! The operators feature.

pub(crate) mod directory;
pub(crate) mod probes;
pub(crate) mod register;
pub(crate) mod stream;
pub(crate) mod tables;
