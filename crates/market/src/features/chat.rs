//! The chat feature.

pub(crate) mod block;
pub(crate) mod conversation;
pub(crate) mod history;
pub(crate) mod message;
pub(crate) mod routes;
pub(crate) mod stranger_fee;
pub(crate) mod stream;
pub(crate) mod tables;
