//! Starting a service, in order: read the plan, open storage, wire the apps, listen, and run.

pub(crate) mod boot;
pub(crate) mod plan;
