//! The background jobs. Each has one `step`, which the kernel calls in a loop.

pub(crate) mod bookkeeper;
pub(crate) mod broadcast;
pub(crate) mod delegations;
pub(crate) mod engine;
pub(crate) mod idle;
pub(crate) mod monitor;
pub(crate) mod recovery;
pub(crate) mod scan;
pub(crate) mod signer;
