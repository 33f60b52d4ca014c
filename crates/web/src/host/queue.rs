//! Shares costly work, such as hashing passwords, between clients. Under load, each client has one
//! request running at a time. So a newcomer waits behind about one request of each other client,
//! however many those have sent. This guards against overload, so `RATE_LIMITS` cannot turn it off.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// This many requests run at once, whoever sent them.
const LIGHT_LOAD: usize = 8;
/// While this many requests are in the queue, a client gets only its own places.
const SHARED_PLACES: usize = 64;
/// Enough for a double click.
const OWN_PLACES: usize = 2;

#[derive(Default)]
pub(super) struct Queue {
    lines: Arc<parking_lot::Mutex<HashMap<IpAddr, Line>>>,
}

/// One client's requests, both running and waiting.
#[derive(Default)]
struct Line {
    requests: usize,
    front: Arc<Mutex<()>>,
}

/// A place in the queue. Dropping it lets the client's next request run.
pub(super) struct Turn {
    lines: Arc<parking_lot::Mutex<HashMap<IpAddr, Line>>>,
    client: IpAddr,
    front: Option<OwnedMutexGuard<()>>,
}

impl Queue {
    /// `None` if there is no place for another request of this client.
    pub(super) async fn wait(&self, client: IpAddr) -> Option<Turn> {
        let (load, front) = {
            let mut lines = self.lines.lock();
            let load: usize = lines.values().map(|line| line.requests).sum();
            let line = lines.entry(client).or_default();
            if load >= SHARED_PLACES && line.requests >= OWN_PLACES {
                return None;
            }
            line.requests += 1;
            (load, line.front.clone())
        };
        let mut turn = Turn { lines: self.lines.clone(), client, front: None };
        if load >= LIGHT_LOAD {
            turn.front = Some(front.lock_owned().await);
        }
        Some(turn)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut lines = self.lines.lock();
        match lines.get_mut(&self.client) {
            Some(line) if line.requests > 1 => line.requests -= 1,
            _ => drop(lines.remove(&self.client)),
        }
    }
}
