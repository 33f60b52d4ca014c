//! The codes of Join's alerts. They never change between releases.

/// The nodes contradict each other or our records, so the scan is paused.
pub(crate) const CONTRADICTION: &str = "JOIN-CHAIN-CONTRADICTION";
/// Blurt's nodes do not answer, lag, disagree or refuse our transactions, or finality has stalled.
pub(crate) const OUTAGE: &str = "JOIN-CHAIN-OUTAGE";
/// A configured key no longer meets the provisioning account's authority.
pub(crate) const KEY_REJECTED: &str = "JOIN-KEY-REJECTED";
/// No instance's engine is making progress.
pub(crate) const ENGINE_STALLED: &str = "JOIN-ENGINE-STALLED";
pub(crate) const LOW_FUNDS: &str = "JOIN-LOW-FUNDS";
/// A payment arrived that did not buy an account.
pub(crate) const PAYMENT_HELD: &str = "JOIN-PAYMENT-HELD";
/// A buyer has left a request on their order's page.
pub(crate) const BUYER_REQUEST: &str = "JOIN-BUYER-REQUEST";
/// A rail other than BLURT takes no payments: its nodes or its price cannot be trusted, or the
/// daily cap is reached.
pub(crate) const RAIL_CLOSED: &str = "JOIN-RAIL-CLOSED";
/// An account's creation, a referral or a refund has failed, and will not be retried by itself.
pub(crate) const INCIDENT: &str = "JOIN-INCIDENT";
/// The provisioning account's balance has changed, and no record says why.
pub(crate) const BOOKS_DIFFER: &str = "JOIN-BOOKS-DIFFER";
