//! Addresses whose requests are refused before any other work is done.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use parking_lot::RwLock;

/// Address ranges that get 403 `blocked`. An app registers one with
/// [`Parts::block_list`](crate::Parts::block_list), and keeps a clone to update while serving.
#[derive(Clone, Debug, Default)]
pub struct BlockList(Arc<RwLock<Vec<IpNet>>>);

impl BlockList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Blocks these ranges, and no others, from the next request on.
    pub fn replace(&self, ranges: impl IntoIterator<Item = IpNet>) {
        // Keep them sorted and disjoint, so that a lookup is one binary search.
        let mut ranges = IpNet::aggregate(&ranges.into_iter().collect());
        ranges.sort_unstable();
        *self.0.write() = ranges;
    }

    /// Whether `address` is blocked.
    pub fn contains(&self, address: IpAddr) -> bool {
        let ranges = self.0.read();
        let after = ranges.partition_point(|range| range.network() <= address);
        ranges[..after].last().is_some_and(|range| range.contains(&address))
    }
}
