//! The marketplace's features.

pub(crate) mod accounts;
pub(crate) mod chat;
pub(crate) mod live;
pub(crate) mod moderation;
pub(crate) mod op;
pub(crate) mod operators;
pub(crate) mod orders;
pub(crate) mod payment;
pub(crate) mod peek;
pub(crate) mod profiles;
pub(crate) mod releases;
pub(crate) mod reviews;
pub(crate) mod state;
