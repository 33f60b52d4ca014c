//! Fuzz targets. Each takes any bytes, and panics if a property of its parsers fails on them.

mod cookies;
mod requests;

pub use cookies::cookies;
pub use requests::requests;
