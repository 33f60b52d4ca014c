//! What an app calls, and the workers behind it. Each step decides in `domain`, commits through
//! `store`, and calls a provider through `gateway`.
pub(crate) mod availability;
pub(crate) mod cashier;
pub(crate) mod opening;
pub(crate) mod pay;
pub(crate) mod seller;
pub(crate) mod selling;
pub(crate) mod worker;
