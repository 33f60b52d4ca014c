//! Checkouts against the providers' stand-ins, over real sockets, on a clock that the test moves.

mod amounts;
mod btcpay;
mod closing;
mod console;
mod deadlines;
mod declines;
mod opening;
mod payments;
mod recorded;
mod refunds;
mod rig;
mod routes;
mod selling;
mod settings;
mod shop;
mod stripe_sdk;
mod studio;
mod typed;
mod webhooks;
