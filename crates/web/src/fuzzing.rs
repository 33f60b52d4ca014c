//! Fuzz targets. Each takes any bytes, and panics if a property of its parsers fails on them.

mod cookies;
mod fields;
mod languages;
mod multipart;
mod policies;
mod requests;

pub use cookies::cookies;
pub use fields::fields;
pub use languages::{accepted_languages, catalogues};
pub use multipart::multipart;
pub use policies::policies;
pub use requests::requests;
