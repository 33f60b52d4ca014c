//! What Morphit's relay does: free sign-up, rewards and web push.
//!
//! ```text
//!   a newcomer → limits and name rules → Join's sponsored order
//!   Market's rewards → Join's signed outbox
//!   Market's notices → the outbox → a browser's push service
//! ```
//!
//! This crate holds no key of the chain and signs nothing for it. Join and Market know nothing of
//! it, or of each other.

mod app;
mod domain;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod service;
mod settings;
mod store;
mod web;
mod workers;

pub use app::Relay;
pub use settings::Settings;
