//! A node's JSON, which differs from what `serde_json` writes in two ways: it comes in two
//! dialects, and its strings are raw bytes.

mod read;
mod write;

pub(crate) use read::read_integer;
pub use read::{Tag, Tagged, read_tagged};
pub(crate) use read::{read_integers, read_pairs, read_text};
pub use write::{Dialect, Object, ToJson, Writer};
