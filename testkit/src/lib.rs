//! What the tests of several crates share.

mod cluster;
mod console;
mod offline;
mod recordings;
mod replay;
mod socks;

pub use cluster::{Cluster, Clusters, Cut};
pub use console::{Doorman, Operator, Seen};
pub use offline::OFFLINE;
pub use recordings::{bytes, json, lines, named, path};
pub use replay::Replay;
pub use socks::SocksServer;
