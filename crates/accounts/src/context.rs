//! What a service function works with: the state of the app, the current request, and the tools
//! that sign, throttle, mail and refuse.

pub(crate) mod agent;
mod emails;
pub(crate) mod hosts;
pub(crate) mod refusal;
pub(crate) mod request;
mod signer;
pub(crate) mod state;
pub(crate) mod throttle;
pub(crate) mod ticket;
