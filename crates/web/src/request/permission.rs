//! Who may do what. A permission names the lowest role that holds it, and every lower role is
//! denied.

use gangway_core::Tenant;
use utoipa::ToSchema;

use crate::Principal;

/// The permission to open the console.
pub const VIEW_CONSOLE: Permission = Permission::new("console.view", Role::Staff).in_every_tenant();

/// The permission to read the ledger of one's own tenant.
pub const VIEW_LEDGER: Permission = Permission::new("ledger.view", Role::Staff).in_every_tenant();

/// A person's rank. Each may do all that the ones before it may.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[strum(parse_err_ty = InvalidRole, parse_err_fn = invalid_role)]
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

/// The right to do one thing, for [`Gate::Permission`](crate::Gate::Permission).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permission {
    name: &'static str,
    least_role: Role,
    pub(crate) is_in_every_tenant: bool,
    pub(crate) needs_step_up: bool,
}

impl Permission {
    /// Held by `least_role` and above in the default tenant, whose people run the deployment.
    /// `name` is dotted, such as `shop.refund`.
    pub const fn new(name: &'static str, least_role: Role) -> Self {
        Self { name, least_role, is_in_every_tenant: false, needs_step_up: false }
    }

    /// Grants it in the other tenants too. Its app must
    /// [serve tenants](crate::App::SERVES_TENANTS), and its routes must touch only the caller's.
    #[must_use]
    pub const fn in_every_tenant(self) -> Self {
        Self { is_in_every_tenant: true, ..self }
    }

    /// Requires the person to have authenticated again just before, so that a browser left open
    /// cannot move money. A page redirects them to do so. Any other route answers 403
    /// `step_up_required`.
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
