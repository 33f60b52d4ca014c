//! Starting a service, in order: read the plan, open storage, wire the apps, listen, and run.

pub(crate) mod boot;
mod keys;
pub(crate) mod plan;
pub(crate) mod running;
pub(crate) mod signal;
pub(crate) mod wiring;
