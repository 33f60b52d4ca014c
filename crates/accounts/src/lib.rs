//! The site's own users: operators, staff, and the customers of apps. Add [`Accounts`] to a kernel,
//! and any app's route can have [`Gate::SignedIn`](gangway_web::Gate::SignedIn) or a permission.
//!
//! ```
//! use gangway_accounts::{Accounts, Letter, Theme, User};
//! use gangway_core::mail::Email;
//!
//! struct Bakery;
//!
//! impl Theme for Bakery {
//!     fn email(&self, _: &User, letter: &Letter, usual: Email) -> Email {
//!         match letter {
//!             Letter::VerifyEmail(_) => usual.paragraph("Your first loaf is on us."),
//!             _ => usual,
//!         }
//!     }
//! }
//!
//! let accounts = Accounts::new().theme(Bakery);
//! ```

#![warn(missing_docs)]

mod app;
mod cli;
mod context;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod model;
mod projections;
mod service;
mod settings;
pub mod store;
mod theme;
mod web;

pub use app::Accounts;
pub use model::policy;
pub use model::user::{EmailAddress, Name, Status, User, Username};
pub use service::directory::Directory;
pub use settings::Settings;
pub use theme::{
    IdentityView, Letter, Offers, Overview, PasskeyView, Screen, SessionView, Theme, TotpOffer,
    View,
};
