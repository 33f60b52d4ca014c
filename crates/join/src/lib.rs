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

mod app;
mod cli;
mod domain;
mod prices;
mod service;
mod settings;
mod store;
mod web;
mod workers;

pub use app::{Join, JoinSettings};
pub use domain::amount::{Amount, Unit};
pub use domain::details::{Hold, Status};
pub use domain::markup::PriceLines;
pub use domain::order::{Attribution, Campaign, Keys, Review};
pub use domain::outbox::Ending;
pub use domain::quota::Client;
pub use domain::rail::Rail;
pub use domain::reference::{Reference, Token};
pub use domain::refund::RefundState;
pub use domain::view::{
    DetectionView, OperationKind, OperationStatus, OperationView, PaymentView, ProvisioningStatus,
    ProvisioningView, RefundView, View,
};
pub use service::admin::books::{Balance, Books, Period};
pub use service::admin::refund::RefundOrder;
pub use service::admin::{Office, OfficeError};
pub use service::offers::Offer;
pub use service::orders::{Admission, Availability, Desk, DeskError};
pub use service::state::Surroundings;
pub use settings::Settings;
pub use store::MIGRATIONS;
pub use store::books::{Flows, Takings};
pub use workers::engine::Engine;
pub use workers::idle::Sweeper;
pub use workers::monitor::Monitor;
