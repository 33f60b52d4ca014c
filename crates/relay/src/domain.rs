//! The relay's rules, with no I/O.

pub(crate) mod encryption;
pub(crate) mod limits;
pub(crate) mod message;
pub(crate) mod names;
pub(crate) mod proofs;
pub(crate) mod refusal;
pub(crate) mod vapid;
