//! Strings and blobs as the chain holds them, and the grammar of account names.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::Writer;
use crate::wire::write_counted_bytes;
use crate::{ToJson, Wire};

/// A string that anyone may have written: usually UTF-8, but nothing on chain demands it.
///
/// Input longer than `MAX` bytes is cut off, because a node cuts it before it hashes or looks up
/// anything.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<const MAX: usize = { usize::MAX }>(Vec<u8>);

/// An account name inside an operation. It need not be valid: see [`crate::AccountName`].
pub type Name = Text<16>;

/// The id of a custom operation.
pub type Id32 = Text<32>;

impl<const MAX: usize> Text<MAX> {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// `None` if the bytes are not UTF-8. `Display` is the lossy way.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<const MAX: usize> From<Vec<u8>> for Text<MAX> {
    fn from(mut bytes: Vec<u8>) -> Self {
        bytes.truncate(MAX);
        Self(bytes)
    }
}

impl<const MAX: usize> From<String> for Text<MAX> {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl<const MAX: usize> From<&str> for Text<MAX> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<const MAX: usize> PartialEq<&str> for Text<MAX> {
    fn eq(&self, text: &&str) -> bool {
        self.0 == text.as_bytes()
    }
}

impl<const MAX: usize> fmt::Display for Text<MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}

impl<const MAX: usize> fmt::Debug for Text<MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

impl<const MAX: usize> Wire for Text<MAX> {
    fn write(&self, out: &mut Vec<u8>) {
        write_counted_bytes(&self.0, out);
    }
}

impl<const MAX: usize> ToJson for Text<MAX> {
    fn write_json(&self, out: &mut Writer) {
        out.string(&self.0);
    }
}

impl<'de, const MAX: usize> Deserialize<'de> for Text<MAX> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Raw;

        impl Visitor<'_> for Raw {
            type Value = Vec<u8>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
                Ok(bytes.to_vec())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<u8>, E> {
                Ok(text.into())
            }
        }

        input.deserialize_bytes(Raw).map(Self::from)
    }
}

/// A blob, written as hex in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(&self.0))
    }
}

impl std::str::FromStr for Bytes {
    type Err = const_hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The library would skip `0x` before the digits, which a node refuses.
        match text.strip_prefix("0x") {
            Some(_) => Err(Self::Err::InvalidHexCharacter { c: 'x', index: 1 }),
            None => const_hex::decode(text).map(Self),
        }
    }
}

impl Wire for Bytes {
    fn write(&self, out: &mut Vec<u8>) {
        write_counted_bytes(&self.0, out);
    }
}

json_as_text!(Bytes);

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
