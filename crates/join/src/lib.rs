//! Turns a newcomer's payment into a funded Blurt account, exactly once, without ever seeing their
//! private keys.
//!
//! [`Join`] is the app. Its parts meet only in the database:
//!
//! - the [`Desk`] serves newcomers: names, orders, payment instructions, status;
//! - an [`Engine`] serves each chain: it scans and settles, and Blurt's signs and broadcasts;
//! - a [`Sweeper`] finds what was paid while its chain's engine was idle;
//! - the [cashier](Desk::cashier) takes in cards, PayPal and Lightning;
//! - the [`Office`] serves operators: cases, refunds and the books.
//!
//! The rules themselves are plain functions, in `quote`, `markup`, `obligation`, `settlement`,
//! `outbox`, `provisioning`, `refund`, `funds`, `share` and `dossier`. All parts take their clock,
//! randomness and transport from [`Surroundings`], so a seed replays a whole run.

mod alerts;
mod amount;
mod app;
mod chain;
mod checkout;
mod checks;
mod command;
mod console;
mod context;
mod desk;
mod dossier;
mod engine;
mod feed;
mod funds;
mod funnel;
mod http;
mod inbox;
mod keys;
mod markup;
mod memo;
mod monitor;
mod movement;
mod news;
mod obligation;
mod office;
mod order;
mod outbox;
mod payment;
mod preflight;
mod prices;
mod probe;
#[cfg(test)]
mod properties;
mod provisioning;
mod quote;
mod rail;
mod reference;
mod refund;
mod restore;
mod settings;
mod settlement;
mod share;
mod stage;
mod store;
mod sweeper;
mod terms;
mod till;
mod trouble;
mod typed;
mod view;
mod words;

pub use amount::{Amount, Unit};
pub use app::{Join, JoinSettings};
pub use context::Surroundings;
pub use desk::{Admission, Availability, Desk, DeskError, Offer};
pub use dossier::{Hold, Status};
pub use engine::Engine;
pub use markup::PriceLines;
pub use monitor::Monitor;
pub use office::{Balance, Books, Office, OfficeError, Period, RefundOrder};
pub use order::{Attribution, Campaign, Keys, Review};
pub use outbox::Ending;
pub use rail::Rail;
pub use reference::{Reference, Token};
pub use refund::RefundState;
pub use settings::Settings;
pub use share::Client;
pub use store::MIGRATIONS;
pub use store::books::{Flows, Takings};
pub use sweeper::Sweeper;
pub use view::{
    DetectionView, OperationKind, OperationStatus, OperationView, PaymentView, ProvisioningStatus,
    ProvisioningView, RefundView, View,
};
