//! The kernel's HTTP side. An [`App`] declares each [`Route`] once, and every request passes one
//! pipeline, which limits it, checks its host and gate, and shapes its reply. Handlers are ordinary
//! axum handlers.
//!
//! ```
//! use askama::Template;
//! use gangway_core::{async_trait, config::Config};
//! use gangway_web::{App, Asset, Context, Cookies, Error, Fatal, Gate, Json, Page, Parts};
//! use gangway_web::{Response, Route, State, StatusCode, Upgrade};
//!
//! static STYLE: Asset = gangway_web::asset!("assets/page.css");
//!
//! struct Hello;
//!
//! #[async_trait]
//! impl App for Hello {
//!     const NAME: &'static str = "hello";
//!     type Settings = String;
//!
//!     fn configure(&self, config: &mut Config) -> Option<String> {
//!         config.required("HELLO_GREETING")
//!     }
//!
//!     async fn start(&self, greeting: String, _: Context) -> Result<Parts, Fatal> {
//!         let routes = [
//!             Route::get("/", Gate::Open, home).page().public("Hello", "A greeting."),
//!             Route::post("/api/hello", Gate::SameOrigin, greet).body_limit(256),
//!             Route::get("/api/hello/stream", Gate::SameOrigin, stream).stream(100),
//!             Route::asset(&STYLE),
//!         ];
//!         Ok(Parts::new().routes(greeting, routes)) // and `.job(…)` for each worker
//!     }
//! }
//!
//! #[derive(Template)]
//! #[template(ext = "html", source = r#"<link rel="stylesheet" href="{{ style }}"><p>Hello"#)]
//! struct Home {
//!     style: &'static Asset,
//! }
//!
//! async fn home() -> Page<Home> {
//!     Page(Home { style: &STYLE })
//! }
//!
//! #[derive(serde::Deserialize)]
//! struct Visitor {
//!     name: String,
//! }
//!
//! async fn greet(
//!     State(greeting): State<String>,
//!     cookies: Cookies,
//!     Json(visitor): Json<Visitor>,
//! ) -> Result<Json<String>, Error> {
//!     if cookies.get("banned").is_some() {
//!         return Err(Error::new(StatusCode::FORBIDDEN, "banned")); // {"error":"banned"}
//!     }
//!     Ok(Json(format!("{greeting}, {}", visitor.name)))
//! }
//!
//! async fn stream(State(greeting): State<String>, upgrade: Upgrade) -> Response {
//!     upgrade.accept(|mut socket| async move {
//!         if socket.send_json(&greeting).await.is_ok() {
//!             socket.closed().await; // pings the peer, and closes with 1001 on shutdown
//!         }
//!     })
//! }
//! ```
//!
#![doc = include_str!("../guide.md")]
#![warn(missing_docs)]

mod app;
mod asset;
mod auth;
mod background;
mod block_list;
mod command;
mod component;
pub mod console;
mod cookie;
mod csrf;
mod dialect;
mod error;
mod extract;
mod fatal;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
#[doc(hidden)]
pub mod host;
mod manifest;
mod output;
mod page;
pub mod permission;
mod probe;
mod route;
mod socket;
mod transaction;
mod upload;

pub use app::{App, Context, Offer, Parts};
pub use asset::Asset;
pub use auth::{Authenticator, Credentials, Principal};
pub use axum;
pub use axum::extract::{Path, State};
pub use axum::http::{Method, StatusCode};
pub use axum::response::{IntoResponse, Response};
pub use block_list::BlockList;
pub use command::Command;
pub use component::{Component, ComponentState};
pub use cookie::{CookieKey, Cookies, Reach};
pub use csrf::CsrfToken;
pub use dialect::Dialect;
pub use error::Error;
pub use extract::{ClientAddress, Form, Json, Query, ViaTrustedProxy};
pub use fatal::Fatal;
pub use gangway_core::config::Service;
pub use gangway_core::{Check, Verdict};
#[doc(hidden)]
pub use gangway_macros::compressed;
pub use host::faces::Host;
pub use host::masked;
pub use host::origins::Origins;
pub use ipnet::IpNet;
pub use manifest::Manifest;
pub use output::Output;
pub use page::{Page, StaticPage};
pub use permission::{Permission, Role};
pub use probe::{Gauge, Health, Reading};
pub use route::{Cache, Cors, Declaration, Gate, Kind, RateLimit, Route, Verifier};
pub use route::{RouteHandler, TypedJson, TypedResponse};
pub use socket::{Socket, SocketClosed, Upgrade};
pub use transaction::Transaction;
pub use upload::Upload;
pub use utoipa;
