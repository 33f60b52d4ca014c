//! Checkouts against the providers' stand-ins, over real sockets, on a clock that the test moves.

mod amounts;
mod deadlines;
mod opening;
mod payments;
mod refunds;
mod rig;
mod routes;
mod settings;
mod shop;
mod stripe_sdk;
mod webhooks;
