//! The releases feature.

pub(crate) mod release;
pub(crate) mod routes;
pub(crate) mod tables;
