//! How Morphit reads and writes values.

pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod paging;
pub(crate) mod payload;
pub(crate) mod query;
pub(crate) mod rows;
pub(crate) mod sse;
pub(crate) mod text;
pub(crate) mod wire;
