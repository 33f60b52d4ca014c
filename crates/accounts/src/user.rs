//! A person, as others may see them. Nothing here is secret, and all of it is in the ledger.

mod fields;
pub(crate) mod trail;

use std::fmt;

use gangway_core::mail::Phone;
use gangway_core::{Id, Timestamp};
use gangway_web::Role;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::fields::{EmailAddress, Name, Username};
pub(crate) use self::fields::{NewPassword, typed_password};
use crate::store::Record;

/// One of the site's own users.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct User {
    /// Their id, which is also their subject in the ledger.
    #[schema(value_type = String)]
    pub id: Id,
    /// What they sign in with.
    #[schema(value_type = String)]
    pub email: EmailAddress,
    /// Whether the address is known to be theirs.
    pub email_verified: bool,
    /// Another thing to sign in with.
    #[schema(value_type = Option<String>)]
    pub username: Option<Username>,
    /// What to call them.
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    /// Their number.
    #[schema(value_type = Option<String>)]
    pub phone: Option<Phone>,
    /// Whether they have read a code that was sent to it.
    pub phone_verified: bool,
    /// What they may do.
    pub role: Role,
    /// Whether they may sign in.
    #[schema(inline)]
    pub status: Status,
    /// When the account was made.
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    /// When they last signed in.
    #[schema(value_type = Option<String>)]
    pub signed_in_at: Option<Timestamp>,
}

impl User {
    /// A customer whose address is yet to be confirmed.
    pub(crate) fn new(id: Id, email: EmailAddress, now: Timestamp) -> Self {
        Self {
            id,
            email,
            email_verified: false,
            username: None,
            name: None,
            phone: None,
            phone_verified: false,
            role: Role::Customer,
            status: Status::Pending,
            created_at: now,
            signed_in_at: None,
        }
    }
}

impl Record for User {
    const KIND: &'static str = "user";

    fn key(&self) -> String {
        self.id.to_string()
    }
}

/// Where an account is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Registered, with an address that is not confirmed.
    Pending,
    /// May sign in.
    Active,
    /// Shut out until an admin lets them back.
    Blocked,
    /// Shut out for good.
    Banned,
    /// Closed. Its address, username and number are free again.
    Deleted,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 5] =
        [Self::Pending, Self::Active, Self::Blocked, Self::Banned, Self::Deleted];

    /// Whether an account may go from this status to `next`. A pending one cannot be blocked, since
    /// unblocking would then skip the proof of its address.
    pub fn may_become(self, next: Self) -> bool {
        use Status::{Active, Banned, Blocked, Deleted, Pending};

        matches!(
            (self, next),
            (Pending | Blocked, Active)
                | (Active, Blocked)
                | (Pending | Active | Blocked, Banned)
                | (Pending | Active | Blocked | Banned, Deleted)
        )
    }

    /// Whether a link that was mailed to its address can sign it in.
    pub(crate) fn takes_links(self) -> bool {
        matches!(self, Self::Pending | Self::Active)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Active => "active",
            Self::Blocked => "blocked",
            Self::Banned => "banned",
            Self::Deleted => "deleted",
        })
    }
}
