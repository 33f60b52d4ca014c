//! What each role may do to other people's accounts.

use gangway_web::{Permission, Role};

/// To read and change others' profiles through the user API.
pub const MANAGE_USERS: Permission = Permission::new("users.manage", Role::Admin).in_every_tenant();

/// Whether someone with the role `actor` may change the account of someone else who has `target`.
/// Otherwise an admin could shut out those who could stop them.
pub fn may_act_on(actor: Role, target: Role) -> bool {
    actor == Role::SuperAdmin || (actor == Role::Admin && target < actor)
}
