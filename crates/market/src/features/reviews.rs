//! The reviews feature.

pub(crate) mod flags;
pub(crate) mod rating;
pub(crate) mod reputation;
pub(crate) mod response;
pub(crate) mod review;
pub(crate) mod routes;
pub(crate) mod sweep;
pub(crate) mod tables;
