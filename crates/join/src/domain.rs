//! Pure types and decisions. Nothing here reads a clock, a database or a node.

pub(crate) mod amount;
pub(crate) mod books;
pub(crate) mod details;
pub(crate) mod funds;
pub(crate) mod markup;
pub(crate) mod memo;
pub(crate) mod movement;
pub(crate) mod obligation;
pub(crate) mod operations;
pub(crate) mod order;
pub(crate) mod outbox;
pub(crate) mod payment;
#[cfg(test)]
mod properties;
pub(crate) mod provisioning;
pub(crate) mod quota;
pub(crate) mod quote;
pub(crate) mod rail;
pub(crate) mod reference;
pub(crate) mod refund;
pub(crate) mod settlement;
pub(crate) mod stage;
pub(crate) mod view;
