//! The orders feature.

pub(crate) mod attest;
pub(crate) mod book;
pub(crate) mod close;
pub(crate) mod complete;
pub(crate) mod expiry;
pub(crate) mod filters;
pub(crate) mod history;
pub(crate) mod listing;
pub(crate) mod new_orders;
pub(crate) mod place;
pub(crate) mod replace;
pub(crate) mod routes;
pub(crate) mod shapes;
pub(crate) mod stream;
pub(crate) mod tables;
