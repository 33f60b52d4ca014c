//! The id by which an app's rows and pages name a file.

use std::fmt;
use std::str::FromStr;

use gangway_core::Random;
use serde::{Serialize, Serializer};

/// Names a stored file, and cannot be guessed. Its column is `TEXT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId([u8; 16]);

/// The text is not a [`FileId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be 32 hex digits")]
pub struct InvalidFileId;

impl FileId {
    pub(crate) fn generate(random: &Random) -> Self {
        Self(random.bytes())
    }

    /// The path at which it is served, if it is [for anyone](crate::Audience::Anyone).
    pub fn url(&self) -> String {
        format!("/files/{self}")
    }

    /// The path of a copy that is at most 640 pixels wide and high. Only a picture has one.
    pub fn thumbnail_url(&self) -> String {
        format!("/files/{self}/thumbnail")
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}

impl FromStr for FileId {
    type Err = InvalidFileId;

    fn from_str(text: &str) -> Result<Self, InvalidFileId> {
        const_hex::decode_to_array(text).map(Self).map_err(|_| InvalidFileId)
    }
}

impl Serialize for FileId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

gangway_core::stored_as_text!(FileId);
