//! What Market serves over HTTP.

pub(crate) mod console;
pub(crate) mod dialect;
pub(crate) mod health;
pub(crate) mod metrics;
pub(crate) mod pages;
