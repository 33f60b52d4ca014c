//! What the tests of several crates share.

mod cluster;
mod recordings;

pub use cluster::{Cluster, Cut};
pub use recordings::{bytes, json, lines, named, path};
