//! What each role may do to other people's accounts. Whatever is not granted here is denied.

use gangway_web::{Permission, Role};

/// To list users, read their profiles and see the counts.
pub const VIEW_USERS: Permission = Permission::new("users.view", Role::Staff).in_every_tenant();
/// To read and change others' profiles through the user API.
pub const MANAGE_USERS: Permission = Permission::new("users.manage", Role::Admin).in_every_tenant();
/// To block, unblock and ban users.
pub const BLOCK_USERS: Permission = Permission::new("users.block", Role::Admin).in_every_tenant();
/// To give a user one of the [`assignable_roles`].
pub const ASSIGN_ROLES: Permission =
    Permission::new("users.role", Role::Admin).in_every_tenant().with_step_up();
/// To see where, and on what, users sign in.
pub const LOCATE_USERS: Permission = Permission::new("users.locate", Role::Admin).in_every_tenant();
/// To erase a user for good.
pub const ERASE_USERS: Permission =
    Permission::new("users.erase", Role::SuperAdmin).in_every_tenant().with_step_up();
/// To download the users, the counts and the ledger.
pub const EXPORT: Permission = Permission::new("data.export", Role::Admin).in_every_tenant();
/// To block IP addresses for the whole deployment.
pub const BLOCK_ADDRESSES: Permission = Permission::new("addresses.block", Role::Admin);
/// To create, suspend and resume tenants.
pub const MANAGE_TENANTS: Permission = Permission::new("tenants.manage", Role::SuperAdmin);

/// Whether a user with the role `actor` may change the account of another user with the role
/// `target`. Equal roles may not, or one admin could block all the others.
pub fn may_act_on(actor: Role, target: Role) -> bool {
    actor >= Role::Admin && actor > target
}

/// The roles that `actor` may give.
pub fn assignable_roles(actor: Role) -> &'static [Role] {
    match actor {
        Role::SuperAdmin => &Role::ALL,
        Role::Admin => &[Role::Customer, Role::Staff],
        Role::Staff | Role::Customer => &[],
    }
}
