//! The kernel's HTTP side. An [`App`] declares each [`Route`] once. Every request passes one
//! pipeline, which applies limits, checks the host and the [`Gate`], and formats the response.
//! Handlers are ordinary axum handlers. One that returns [`TypedJson`] also gives its route a
//! schema in `/openapi.json`.
//!
//! ```
//! use askama::Template;
//! use gangway_core::{async_trait, config::Config};
//! use gangway_web::{App, Asset, Context, Cookies, Error, Fatal, Gate, Json, Page, Parts};
//! use gangway_web::{Response, Route, State, StatusCode, TypedJson, Upgrade};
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
//! ) -> Result<TypedJson<String>, Error> {
//!     if cookies.get("banned").is_some() {
//!         return Err(Error::new(StatusCode::FORBIDDEN, "banned")); // {"error":"banned"}
//!     }
//!     Ok(TypedJson(format!("{greeting}, {}", visitor.name)))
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
pub mod console;
mod encoding;
mod error;
pub mod form;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
#[doc(hidden)]
pub mod host;
mod page;
mod request;
mod route;

pub use app::{App, BlockList, Command, Component, ComponentState, Context, Manifest};
pub use app::{FormerSetting, Gauge, Health, Offer, Output, Parts, Reading};
pub use axum;
pub use axum::extract::{Path, State};
pub use axum::http::{Method, StatusCode};
pub use axum::response::{IntoResponse, Response};
pub use error::{Error, Fatal, Refused};
pub use form::{Fields, TypedForm};
pub use gangway_core::config::Service;
pub use gangway_core::{Check, Verdict};
#[doc(hidden)]
pub use gangway_macros::compressed;
pub use host::origins::Origins;
pub use host::{client_key, masked};
pub use ipnet::IpNet;
pub use page::{Asset, DerivedHead, DiskFile, Head, Inset, Layout, Page, StaticPage, languages};
pub use request::auth::{Authenticator, Credentials, Principal};
pub use request::cookie::{CookieKey, Cookies, Reach};
pub use request::csrf::CsrfToken;
pub use request::extract::{ClientAddress, Form, Host, Json, Query, Upload, ViaTrustedProxy};
pub use request::permission::{self, Permission, Role};
pub use request::person::{People, Person};
pub use request::socket::{Socket, SocketClosed, Upgrade};
pub use request::tenant::{HostOwner, HostTenant};
pub use request::transaction::Transaction;
pub use route::{Cache, Cors, Declaration, Dialect, Gate, Kind, RateLimit, Route, Verifier};
pub use route::{RouteHandler, TypedJson, TypedResponse};
pub use utoipa;
