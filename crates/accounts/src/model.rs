//! The stored records and their rules. Nothing here knows about requests or responses.

pub(crate) mod account;
pub(crate) mod audit;
pub(crate) mod family;
pub(crate) mod identity;
pub(crate) mod location;
pub mod policy;
pub(crate) mod tenant;
pub(crate) mod user;
