//! Turns a newcomer's payment into a funded Blurt account, exactly once, without ever seeing their
//! private keys.
//!
//! [`Join`] is the app. Its parts share one [`JoinState`], and each folder uses only those below
//! it:
//!
//! | Folder | Holds |
//! | --- | --- |
//! | `web`, `cli` | The API, the newcomer's pages, the console; `gangway orders` and `doctor` |
//! | `workers` | For each chain: an [`Engine`] that scans and signs, a [`Sweeper`] and a [`Monitor`] |
//! | `service` | [`Orders`] for newcomers, [`Admin`] for operators, payments, and the idle check |
//! | `settings` | The configuration |
//! | `store` | Queries, and nothing else |
//! | `domain` | Pure types and decisions |
//! | `prices` | Coin prices. It knows nothing of orders. |
//!
//! All parts take their clock, randomness and transport from [`Surroundings`], so a seed replays a
//! whole run.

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
pub use domain::books::{Balance, Books, Flows, Period, Takings};
pub use domain::details::{Hold, Status};
pub use domain::markup::PriceLines;
pub use domain::order::{Attribution, Campaign, Keys, Review};
pub use domain::outbox::Outcome;
pub use domain::quota::Client;
pub use domain::rail::Rail;
pub use domain::reference::{Reference, Token};
pub use domain::refund::RefundState;
pub use domain::view::{
    DetectionView, OperationKind, OperationStatus, OperationView, PaymentView, ProvisioningStatus,
    ProvisioningView, RefundView, View,
};
pub use service::admin::refund::RefundOrder;
pub use service::admin::{Admin, AdminError};
pub use service::error::OrderError;
pub use service::offers::Offer;
pub use service::orders::{Availability, OrderAccess, Orders};
pub use service::state::{JoinState, Surroundings};
pub use settings::Settings;
pub use store::MIGRATIONS;
pub use workers::engine::Engine;
pub use workers::idle::Sweeper;
pub use workers::monitor::Monitor;
