//! Background work: workers, the leases that keep a job on one instance, and alerts.

pub(crate) mod alert;
pub mod lease;
pub mod schedule;
pub mod worker;
