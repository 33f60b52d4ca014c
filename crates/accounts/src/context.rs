//! What service functions work with: the app's state, the current request, and the helpers that
//! sign tokens, limit attempts, send e-mail and build errors.

pub(crate) mod emails;
pub(crate) mod hosts;
#[cfg(feature = "oidc")]
pub(crate) mod oidc;
pub(crate) mod refusal;
pub(crate) mod request;
mod signer;
pub(crate) mod state;
pub(crate) mod throttle;
pub(crate) mod ticket;
