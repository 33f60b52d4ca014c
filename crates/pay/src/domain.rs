//! The types of a checkout, and the rules by which it changes. Nothing here does I/O.
pub(crate) mod checkout;
pub(crate) mod emails;
pub(crate) mod money;
pub(crate) mod order;
pub(crate) mod provider;
pub(crate) mod record;
