//! What the tests of several crates share.

mod cluster;
mod recordings;
mod replay;

pub use cluster::{Cluster, Cut};
pub use recordings::{bytes, json, lines, named, path};
pub use replay::Replay;
