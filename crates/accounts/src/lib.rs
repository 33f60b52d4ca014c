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

mod account;
mod admin;
mod agent;
mod api;
mod app;
mod commands;
mod console;
mod directory;
mod flows;
mod hosts;
mod letters;
mod pages;
mod place;
pub mod policy;
mod projections;
mod realm;
mod refusal;
mod secrets;
mod session;
mod settings;
pub mod store;
mod tenant;
mod theme;
mod throttle;
mod ticket;
mod user;
mod visit;

pub use app::Accounts;
pub use directory::Directory;
pub use flows::passkeys::PasskeyView;
pub use flows::second_factor::TotpOffer;
pub use letters::Letter;
pub use pages::{Overview, Screen, View};
pub use session::SessionView;
pub use settings::{Offers, Settings};
pub use theme::Theme;
pub use user::{EmailAddress, Name, Status, User, Username};
