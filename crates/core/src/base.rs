//! The lowest layer: small types and rules that do no I/O.

pub(crate) mod backoff;
pub(crate) mod check;
pub(crate) mod clock;
pub(crate) mod id;
pub(crate) mod random;
pub(crate) mod tenant;
pub mod trace;
pub mod urls;
