//! The profiles feature.

pub(crate) mod queries;
pub(crate) mod reserved;
pub(crate) mod routes;
pub(crate) mod tables;
pub(crate) mod update;
