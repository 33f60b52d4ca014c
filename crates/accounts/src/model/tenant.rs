//! The tenants other than the default one. Their records belong to the default tenant.

use gangway_core::{Tenant, Timestamp};
use serde::{Deserialize, Serialize};

use super::user::Name;
use crate::store::Record;

pub(crate) const MAX_TENANTS: u32 = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TenantRecord {
    pub(crate) slug: Tenant,
    pub(crate) name: Name,
    pub(crate) host: String,
    /// No one can sign in to a suspended tenant, or use a session of it.
    pub(crate) is_suspended: bool,
    pub(crate) created_at: Timestamp,
}

impl Record for TenantRecord {
    const KIND: &'static str = "tenant";

    fn key(&self) -> String {
        self.slug.to_string()
    }
}
