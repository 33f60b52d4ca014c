//! What people type about themselves, each parsed once. An error is a sentence for that person.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use gangway_core::config::Secret;
use gangway_core::mail::Address;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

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
    /// An e-mail address in lower case.
    EmailAddress, email
);
field!(
    /// 3 to 32 of `a`–`z`, digits, `-` and `_`. No other script, so that none can pass for another.
    Username, username
);
field!(
    /// One line of up to 100 characters.
    Name, name
);

impl EmailAddress {
    /// As the address of a message.
    pub fn address(&self) -> Address {
        self.0.parse().expect("it was parsed once already")
    }
}

fn email(text: &str) -> Result<String, &'static str> {
    let address = text.to_lowercase().nfc().collect::<String>().parse::<Address>();
    address.map(|it| it.to_string()).or(Err("Enter an e-mail address, such as bo@example.com."))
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

/// The form that is hashed, which is the same however a keyboard composes accents. `None` if it is
/// too long to be anyone's.
pub(crate) fn typed_password(text: &str) -> Option<Secret> {
    let password = Secret::new(text.nfkc().collect::<String>());
    (password.expose().len() <= MAX_PASSWORD_BYTES).then_some(password)
}
