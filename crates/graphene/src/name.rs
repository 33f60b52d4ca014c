//! The grammar of account names.

use std::fmt;
use std::str::FromStr;

use crate::Name;

/// A name that an account can have: 3 to 16 characters, in dot-separated parts that each match
/// `[a-z][a-z0-9-]+[a-z0-9]`.
///
/// Nodes do not check the upper length. They cut a longer name, and so answer for another account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccountName(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("an account name has only lower-case letters, digits, hyphens and dots")]
    BadCharacter,
    #[error("an account name has at least 3 characters")]
    TooShort,
    #[error("an account name has at most 16 characters")]
    TooLong,
    #[error("each dot-separated part of an account name has at least 3 characters")]
    PartTooShort,
    #[error("each part of an account name starts with a letter")]
    BadStart,
    #[error("each part of an account name ends with a letter or a digit")]
    BadEnd,
}

impl AccountName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AccountName {
    type Err = NameError;

    fn from_str(name: &str) -> Result<Self, NameError> {
        if !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) {
            return Err(NameError::BadCharacter);
        }
        match name.len() {
            ..3 => return Err(NameError::TooShort),
            17.. => return Err(NameError::TooLong),
            _ => {}
        }
        for part in name.split('.') {
            match part.as_bytes() {
                [] | [_] | [_, _] => return Err(NameError::PartTooShort),
                [b'0'..=b'9' | b'-', ..] => return Err(NameError::BadStart),
                [.., b'-'] => return Err(NameError::BadEnd),
                _ => {}
            }
        }
        Ok(Self(name.to_owned()))
    }
}

impl TryFrom<&Name> for AccountName {
    type Error = NameError;

    fn try_from(name: &Name) -> Result<Self, NameError> {
        name.as_str().ok_or(NameError::BadCharacter)?.parse()
    }
}

impl From<&AccountName> for Name {
    fn from(name: &AccountName) -> Self {
        name.as_str().into()
    }
}

impl PartialEq<AccountName> for Name {
    fn eq(&self, name: &AccountName) -> bool {
        *self == name.as_str()
    }
}

impl fmt::Display for AccountName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

json_as_text!(AccountName);
