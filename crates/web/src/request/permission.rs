//! Who may do what. A permission names the least role that holds it, so whatever has not been
//! granted is denied.

use gangway_core::Tenant;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Principal;

/// To open the console.
pub const VIEW_CONSOLE: Permission = Permission::new("console.view", Role::Staff).in_every_tenant();

/// To read the ledger of one's own tenant.
pub const VIEW_LEDGER: Permission = Permission::new("ledger.view", Role::Staff).in_every_tenant();

/// A person's rank. Each may do all that the ones before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = InvalidRole, parse_err_fn = invalid_role)]
pub enum Role {
    /// Someone who uses the site.
    Customer,
    /// May look at the console.
    Staff,
    /// May also change things there.
    Admin,
    /// May do everything.
    SuperAdmin,
}

/// The text is not a [`Role`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a role is customer, staff, admin or super_admin")]
#[non_exhaustive]
pub struct InvalidRole;

fn invalid_role(_: &str) -> InvalidRole {
    InvalidRole
}

impl Role {
    /// Every role, from the least.
    pub const ALL: [Self; 4] = [Self::Customer, Self::Staff, Self::Admin, Self::SuperAdmin];

    /// Its name in replies, files and commands.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Something that only some may do, for [`Gate::Permission`](crate::Gate::Permission).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permission {
    name: &'static str,
    least_role: Role,
    is_in_every_tenant: bool,
    pub(crate) needs_step_up: bool,
}

impl Permission {
    /// Held by `least_role` and above in the default tenant, whose people run the deployment.
    /// `name` is dotted, such as `shop.refund`.
    pub const fn new(name: &'static str, least_role: Role) -> Self {
        Self { name, least_role, is_in_every_tenant: false, needs_step_up: false }
    }

    /// Held in the other tenants too. Its routes must then keep to the caller's tenant.
    #[must_use]
    pub const fn in_every_tenant(self) -> Self {
        Self { is_in_every_tenant: true, ..self }
    }

    /// Usable only by someone who has just proven who they are, so that a browser left open
    /// cannot move money. A page sends them to do so, and anything else answers 403.
    #[must_use]
    pub const fn with_step_up(self) -> Self {
        Self { needs_step_up: true, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether `principal` holds it.
    pub fn is_held_by(&self, principal: &Principal) -> bool {
        principal.role >= self.least_role
            && (self.is_in_every_tenant || principal.tenant == Tenant::default())
    }
}
