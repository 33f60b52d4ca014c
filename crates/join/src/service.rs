//! What Join can do. The web pages, the commands and the workers all act through this layer.

pub(crate) mod admin;
pub(crate) mod alerts;
pub(crate) mod by_hand;
pub(crate) mod chain;
pub(crate) mod change;
pub(crate) mod checkout;
pub(crate) mod dating;
pub(crate) mod delegation;
pub(crate) mod error;
pub(crate) mod events;
pub(crate) mod gifts;
pub(crate) mod health;
pub(crate) mod idle;
pub(crate) mod inbox;
pub(crate) mod lookups;
pub(crate) mod notifications;
pub(crate) mod offers;
pub(crate) mod orders;
pub(crate) mod payments;
pub(crate) mod preflight;
pub(crate) mod remedies;
pub(crate) mod reservations;
pub(crate) mod restore;
pub(crate) mod rewards;
pub(crate) mod state;
pub(crate) mod terms;
