//! Hosted checkout at Stripe, PayPal and BTCPay. An app opens checkouts and requests refunds
//! through [`Pay`]. It learns the outcomes through its [`Seller`] hook, which is called once per
//! fact, inside the transaction that records the fact.
//!
//! To sell a thing to a signed-in user, see [`Pay::sell`], which also keeps the orders and the
//! stock. The buyer gets a receipt, and the operator a page in the console, with no code.
//!
//! A webhook, a buyer's return and the worker's poll all do the same thing: they ask the provider
//! for the checkout's state, and record what is new. So any of them may be lost, repeated or out of
//! order.
//!
//! ```
//! use gangway_core::config::{Config, Key};
//! use gangway_core::db::{Migrations, WriteTx};
//! use gangway_core::{async_trait, sql};
//! use gangway_pay::{Cashier, Fact, Notice, Pay, Seller, Settings};
//! use gangway_web::{App, Context, Fatal, Parts};
//!
//! struct Shop;
//!
//! #[async_trait]
//! impl App for Shop {
//!     const NAME: &'static str = "shop";
//!     type Settings = Settings;
//!
//!     fn keys(&self) -> Vec<Key> {
//!         gangway_pay::KEYS.to_vec()
//!     }
//!
//!     fn configure(&self, config: &mut Config) -> Option<Settings> {
//!         Some(Settings::read(config))
//!     }
//!
//!     fn migrations(&self) -> Vec<Migrations> {
//!         vec![gangway_pay::MIGRATIONS]
//!     }
//!
//!     async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
//!         let pay = Pay::new(Self::NAME, settings, (&context).into()); // for `pay.open(…)`
//!         Ok(Cashier::new(pay, Shop).mount(Parts::new()))
//!     }
//! }
//!
//! #[async_trait]
//! impl Seller for Shop {
//!     async fn record(&self, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()> {
//!         if let Fact::Paid(payment) = &notice.fact
//!             && payment.flaw.is_none()
//!         {
//!             let order = &notice.checkout.reference;
//!             tx.execute(sql!("UPDATE shop_orders SET is_paid = 1 WHERE id = $1", order)).await?;
//!         }
//!         Ok(())
//!     }
//! }
//! ```
//!
#![doc = include_str!("../guide.md")]
#![warn(missing_docs)]

mod app;
mod console;
mod domain;
mod field;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod gateway;
mod http;
mod service;
mod settings;
mod store;

use gangway_core::db::Migrations;

pub use self::app::Checkouts;
pub use self::domain::checkout::{
    Checkout, CheckoutState, Decline, Fact, Flaw, Notice, Payment, Purchase, Refund, RefundError,
    RefundState, Sale,
};
pub use self::domain::money::{Currency, InvalidMoney, Money};
pub use self::domain::order::{Item, Order};
pub use self::domain::provider::{Provider, Split, Terms};
pub use self::gateway::WebhookError;
pub use self::http::catalogue::{Catalogue, Product};
pub use self::service::cashier::Cashier;
pub use self::service::opening::{OpenError, Opened};
pub use self::service::pay::{Pay, Surroundings};
pub use self::service::seller::Seller;
pub use self::settings::{KEYS, Settings};

/// The tables. Every app that sells lists these; they are applied once.
pub const MIGRATIONS: Migrations = Migrations::new(
    "pay",
    &[
        include_str!("../migrations/001_checkouts.sql"),
        include_str!("../migrations/002_refusals.sql"),
        include_str!("../migrations/003_orders.sql"),
    ],
);
