//! Turns a newcomer's payment into a funded Blurt account, exactly once, without ever seeing their
//! private keys.
//!
//! [`Join`] is the app. [`Orders`] serves newcomers, and [`Admin`] operators. Each chain has an
//! [`Engine`] that scans and signs, a [`Sweeper`] and a [`Monitor`]. One [`Bookkeeper`] serves
//! them all. All share one [`JoinState`], and take their clock, randomness and transport from
//! [`Surroundings`], so a seed replays a run.

mod app;
mod cli;
mod domain;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod prices;
mod service;
mod settings;
mod store;
mod web;
mod workers;

pub use app::{Join, JoinHandle, JoinSettings};
pub use domain::amount::{Amount, Unit};
pub use domain::books::{
    Adjustment, Balance, Books, BooksStatus, Flows, Period, Takings, UnusedGifts,
};
pub use domain::details::{Hold, Status};
pub use domain::invitation::{
    GiftStatus, GiftView, InvitationCode, InvitationFault, InvitationView,
};
pub use domain::markup::PriceLines;
pub use domain::order::{Attribution, Campaign, Keys, Reference, Review, Token, Withdrawal};
pub use domain::outbox::Outcome;
pub use domain::quota::Client;
pub use domain::rail::Rail;
pub use domain::refund::{RefundOffer, RefundState};
pub use domain::request::RequestView;
pub use domain::reward::{Reward, RewardKey, RewardKind, RewardState};
pub use domain::sponsor::OrderKind;
pub use domain::statement::{DustTotal, PaymentOutcome, Statement, StatementLine};
pub use domain::view::{
    DetectionView, OperationKind, OperationStatus, OperationView, OtherOrder, PaymentView,
    ProvisioningStatus, ProvisioningView, RefundView, View,
};
pub use service::admin::invitations::{InvitationTerms, IssuedInvitation};
pub use service::admin::refund::RefundOrder;
pub use service::admin::{Admin, AdminError};
pub use service::error::OrderError;
pub use service::offers::Offer;
pub use service::orders::sponsored::{SignUp, SignUpState, SignUpTerms};
pub use service::orders::{Availability, OrderAccess, Orders};
pub use service::state::{JoinState, Surroundings};
pub use settings::{Settings, blurt as parse_blurt};
pub use store::MIGRATIONS;
pub use workers::bookkeeper::Bookkeeper;
pub use workers::delegations::DelegationWatch;
pub use workers::engine::Engine;
pub use workers::idle::Sweeper;
pub use workers::monitor::Monitor;
