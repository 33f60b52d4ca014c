//! Tells open status streams that there is something new to read. It carries no order's state, so a
//! stream can only ever show what is committed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::view::ScanView;
use crate::{Rail, Reference};

#[derive(Clone, Default)]
pub(crate) struct Feed {
    listeners: Arc<Mutex<HashMap<Reference, Arc<Listener>>>>,
    scans: watch::Sender<BTreeMap<Rail, ScanView>>,
}

#[derive(Default)]
struct Listener {
    changed: Notify,
    superseded: CancellationToken,
}

/// One stream's place in the feed. An order has one at a time.
pub(crate) struct Subscription {
    feed: Feed,
    reference: Reference,
    listener: Arc<Listener>,
    scans: watch::Receiver<BTreeMap<Rail, ScanView>>,
}

pub(crate) enum Signal {
    OrderChanged,
    /// `None` if the watched chain is not known to have moved.
    ScanMoved(Option<ScanView>),
    Superseded,
}

impl Feed {
    pub(crate) fn order_changed(&self, reference: Reference) {
        if let Some(listener) = self.listeners.lock().get(&reference) {
            listener.changed.notify_one();
        }
    }

    /// Has every stream read again, and forgets the scans, which may be out of date.
    pub(crate) fn anything_changed(&self) {
        self.listeners.lock().values().for_each(|listener| listener.changed.notify_one());
        self.scans.send_modify(BTreeMap::clear);
    }

    pub(crate) fn scan_moved(&self, chain: Rail, scan: ScanView) {
        self.scans.send_modify(|scans| _ = scans.insert(chain, scan));
    }

    /// Read the order after this call, so that no change falls between the two.
    pub(crate) fn subscribe(&self, reference: Reference) -> Subscription {
        let listener = Arc::<Listener>::default();
        if let Some(older) = self.listeners.lock().insert(reference, listener.clone()) {
            older.superseded.cancel();
        }
        Subscription { feed: self.clone(), reference, listener, scans: self.scans.subscribe() }
    }
}

impl Subscription {
    /// Signals that come while no one waits merge into one, so a slow reader costs no memory.
    pub(crate) async fn next(&mut self, watched: Option<Rail>) -> Signal {
        tokio::select! {
            biased;
            () = self.listener.superseded.cancelled() => Signal::Superseded,
            () = self.listener.changed.notified() => Signal::OrderChanged,
            _ = self.scans.changed() => {
                let scans = self.scans.borrow_and_update();
                Signal::ScanMoved(watched.and_then(|chain| scans.get(&chain).copied()))
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut listeners = self.feed.listeners.lock();
        if !self.listener.superseded.is_cancelled() {
            listeners.remove(&self.reference);
        }
    }
}
