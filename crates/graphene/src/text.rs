//! Strings and blobs as the chain holds them.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::Writer;
use crate::wire::write_counted_bytes;
use crate::{ToJson, Wire};

/// A string that anyone may have written: usually UTF-8, but nothing on chain demands it.
///
/// Input past `MAX` bytes is cut off, because a node does so before it hashes or looks up anything.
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
