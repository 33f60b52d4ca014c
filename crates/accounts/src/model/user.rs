//! A user's profile and status. Nothing here is secret, and all of it is in the ledger.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use gangway_core::config::Secret;
use gangway_core::mail::{Address, Phone};
use gangway_core::{Id, Timestamp};
use gangway_web::Role;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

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
    pub(crate) fn new(id: Id, email: &EmailAddress, now: Timestamp) -> Self {
        Self {
            id,
            email: email.canonical(),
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
#[gangway_core::word_enum]
#[derive(ToSchema)]
pub enum Status {
    /// Registered, with an address that is not confirmed.
    Pending,
    /// May sign in.
    Active,
    /// Cannot sign in until an admin unblocks them.
    Blocked,
    /// Can never sign in again.
    Banned,
    /// Closed. Its address, username and number are free again.
    Deleted,
}

impl Status {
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

const USERNAME_LENGTH: RangeInclusive<usize> = 3..=32;
const NAME_CHARS: RangeInclusive<usize> = 1..=100;
const MIN_PASSWORD_CHARS: usize = 12;
const MAX_PASSWORD_BYTES: usize = 128;

macro_rules! field {
    ($(#[$doc:meta])* $name:ident, $parse:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $parse(text.trim()).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

field!(
    /// An e-mail address in lower case, as it was typed or stored. A new user gets the
    /// [canonical](Self::canonical) spelling, but release 0.1.0 stored any.
    EmailAddress, email
);
field!(
    /// 3 to 32 of `a`–`z`, digits, `-` and `_`. Other alphabets are refused, so that no username
    /// can imitate another.
    Username, username
);
field!(
    /// One line of up to 100 characters.
    Name, name
);

impl EmailAddress {
    /// The same address, as the type that e-mails take.
    pub fn address(&self) -> Address {
        self.0.parse().expect("it was parsed once already")
    }

    /// The spelling that all others share: its domain is in ASCII, and nothing in it is invisible.
    #[must_use]
    pub fn canonical(&self) -> Self {
        Self(self.address().to_string().nfc().collect())
    }

    /// The spellings that it may be stored in. Its own comes first, since 0.1.0 may have made a
    /// user for each.
    pub(crate) fn spellings(&self) -> Vec<Self> {
        let canonical = self.canonical();
        let unicode = Self(canonical.address().with_unicode_domain());
        let mut all = vec![self.clone()];
        all.extend([canonical, unicode].into_iter().filter(|other| other != self));
        all.dedup();
        all
    }
}

fn email(text: &str) -> Result<String, &'static str> {
    let spelling: String = text.to_lowercase().nfc().collect();
    let is_valid = spelling.parse::<Address>().is_ok();
    is_valid.then_some(spelling).ok_or("Enter an e-mail address, such as bo@example.com.")
}

fn username(text: &str) -> Result<String, &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (USERNAME_LENGTH.contains(&text.len()) && text.bytes().all(is_plain))
        .then(|| text.to_ascii_lowercase())
        .ok_or("A username is 3 to 32 letters from a to z, digits, hyphens or underscores.")
}

fn name(text: &str) -> Result<String, &'static str> {
    (NAME_CHARS.contains(&text.chars().count()) && !text.contains(char::is_control))
        .then(|| text.to_owned())
        .ok_or("A name is one line of 1 to 100 characters.")
}

/// A password that is good enough to be set.
pub(crate) struct NewPassword(pub(crate) Secret);

impl FromStr for NewPassword {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let password = typed_password(text).ok_or("A password can be at most 128 bytes long.")?;
        let is_long = password.expose().chars().count() >= MIN_PASSWORD_CHARS;
        is_long.then_some(Self(password)).ok_or("A password needs at least 12 characters.")
    }
}

/// Normalizes a password for hashing, so that it does not matter how a keyboard composes accents.
/// `None` if it is longer than any valid password.
pub(crate) fn typed_password(text: &str) -> Option<Secret> {
    let password = Secret::new(text.nfkc().collect::<String>());
    (password.expose().len() <= MAX_PASSWORD_BYTES).then_some(password)
}
