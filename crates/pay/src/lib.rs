//! Hosted checkout at Stripe, PayPal and BTCPay. An app opens checkouts and asks for refunds
//! through [`Pay`], and learns what came of them through its [`Seller`] hook: once per fact, inside
//! the transaction that records the fact.
//!
//! A webhook, a buyer's return and the worker's poll all do the same thing: they ask the provider
//! how the checkout stands, and record what is new. So none of them needs to arrive, arrive once,
//! or arrive in order.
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
mod availability;
mod capture;
mod cashier;
mod checkout;
mod checks;
mod currency;
mod dossier;
mod floor;
mod gateway;
mod http;
mod money;
mod opening;
mod pay;
mod payment;
mod provider;
mod report;
mod seller;
mod settings;
mod split;
mod store;
mod text;
mod worker;

pub use app::Checkouts;
pub use cashier::{Cashier, WebhookError};
pub use checkout::{Checkout, CheckoutState, Decline, Purchase, Sale};
pub use currency::Currency;
use gangway_core::db::Migrations;
pub use http::catalogue::{Catalogue, Product};
pub use money::{InvalidMoney, Money};
pub use opening::{OpenError, Opened};
pub use pay::{Pay, RefundError, Surroundings};
pub use payment::{Flaw, Payment, Refund, RefundState};
pub use provider::{Provider, Terms};
pub use seller::{Fact, Notice, Seller};
pub use settings::{KEYS, Settings};
pub use split::Split;

/// The tables. Every app that sells lists these; they are applied once.
pub const MIGRATIONS: Migrations = Migrations::new(
    "pay",
    &[
        include_str!("../migrations/001_checkouts.sql"),
        include_str!("../migrations/002_refusals.sql"),
    ],
);
