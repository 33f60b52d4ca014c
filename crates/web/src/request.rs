//! What a handler can take from a request: its body, cookies, caller, socket or transaction.

pub(crate) mod auth;
pub(crate) mod cookie;
pub(crate) mod csrf;
pub(crate) mod extract;
pub mod permission;
pub(crate) mod person;
pub(crate) mod socket;
pub(crate) mod tenant;
pub(crate) mod transaction;
