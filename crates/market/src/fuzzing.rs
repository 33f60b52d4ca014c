//! Fuzz targets. Each takes any bytes, and panics if a property of its parsers fails on them.

mod cursors;
mod explorers;
mod gateway;
mod payloads;

pub use self::cursors::cursors;
pub use self::explorers::explorers;
pub use self::gateway::gateway;
pub use self::payloads::payloads;
