//! Fuzz targets. Each takes any bytes, and panics if a property of its parsers fails on them.

mod cursors;
mod payloads;

pub use self::cursors::cursors;
pub use self::payloads::payloads;
