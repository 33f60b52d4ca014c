//! Turns a newcomer's payment into a funded Blurt account, exactly once, without ever seeing their
//! private keys.
//!
//! [`Join`] is the app. It has two halves, which meet only in the database:
//!
//! - the [`Desk`] serves people: names, orders, payment instructions, status;
//! - the [`Engine`] serves the chain: it scans, settles, signs and broadcasts.
//!
//! The rules themselves are plain functions, in `obligation`, `settlement`, `outbox`,
//! `provisioning`, `funds` and `dossier`. Both halves take their clock, randomness and transport
//! from [`Surroundings`], so a seed replays a whole run.

mod alerts;
mod app;
mod checks;
mod console;
mod context;
mod desk;
mod dossier;
mod engine;
mod feed;
mod funds;
mod funnel;
mod http;
mod keys;
mod monitor;
mod obligation;
mod order;
mod outbox;
mod preflight;
#[cfg_attr(not(test), expect(dead_code, unused_imports, reason = "no rail asks for a rate yet"))]
mod prices;
mod probe;
mod provisioning;
mod reference;
mod settings;
mod settlement;
mod stage;
mod store;
mod view;
mod words;

pub use app::{Join, JoinSettings};
pub use context::Surroundings;
pub use desk::{Admission, Availability, Desk, DeskError, Offer};
pub use dossier::{Hold, Status};
pub use engine::Engine;
pub use obligation::Rail;
pub use order::{Attribution, Campaign, Keys, Review};
pub use outbox::Ending;
pub use reference::{Reference, Token};
pub use settings::Settings;
pub use store::MIGRATIONS;
pub use view::{
    DetectionView, OperationKind, OperationStatus, OperationView, PaymentView, ProvisioningStatus,
    ProvisioningView, View,
};
