//! Fuzz targets. Each takes any bytes, and panics if a property of its parsers fails on them.

mod assets;
mod keys;

pub use assets::assets;
pub use keys::keys;
