//! Shares costly work, such as hashing passwords, between clients. Each client has one request
//! running at a time. So a newcomer waits behind one request of each other client, however many
//! those have sent.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// While this many requests are in the queue, a client gets only its own places.
const SHARED_PLACES: usize = 64;
/// Enough for a double click.
const OWN_PLACES: usize = 2;

/// Each request in the queue holds a clone of `places` and of its client's line, so the counts of
/// references are the counts of requests, and a request that is cancelled leaves by itself.
#[derive(Default)]
pub(super) struct Queue {
    places: Arc<()>,
    lines: parking_lot::Mutex<HashMap<IpAddr, Arc<Mutex<()>>>>,
}

/// The client's next request runs when this is dropped.
pub(super) struct Turn {
    _place: Arc<()>,
    _line: OwnedMutexGuard<()>,
}

impl Queue {
    /// `None` if there is no place for another request of this client.
    pub(super) async fn wait(&self, client: IpAddr) -> Option<Turn> {
        let (_place, line) = {
            let mut lines = self.lines.lock();
            lines.retain(|_, line| requests(line) > 0);
            let line = lines.entry(client).or_default();
            if requests(&self.places) >= SHARED_PLACES && requests(line) >= OWN_PLACES {
                return None;
            }
            (self.places.clone(), line.clone())
        };
        Some(Turn { _place, _line: line.lock_owned().await })
    }
}

fn requests<T>(shared: &Arc<T>) -> usize {
    Arc::strong_count(shared) - 1
}
