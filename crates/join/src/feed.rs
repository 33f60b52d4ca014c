//! Tells open status streams that there is something new to read. It carries no order's state, so a
//! stream can only ever show what is committed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::Reference;
use crate::view::ScanView;

#[derive(Clone, Default)]
pub(crate) struct Feed {
    listeners: Arc<Mutex<HashMap<Reference, Arc<Listener>>>>,
    scan: watch::Sender<ScanView>,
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
    scan: watch::Receiver<ScanView>,
}

pub(crate) enum Signal {
    OrderChanged,
    ScanMoved(ScanView),
    Superseded,
}

impl Feed {
    pub(crate) fn order_changed(&self, reference: Reference) {
        if let Some(listener) = self.listeners.lock().get(&reference) {
            listener.changed.notify_one();
        }
    }

    pub(crate) fn scan_moved(&self, scan: ScanView) {
        self.scan.send_replace(scan);
    }

    /// Read the order after this call, so that no change falls between the two.
    pub(crate) fn subscribe(&self, reference: Reference) -> Subscription {
        let listener = Arc::<Listener>::default();
        if let Some(older) = self.listeners.lock().insert(reference, listener.clone()) {
            older.superseded.cancel();
        }
        Subscription { feed: self.clone(), reference, listener, scan: self.scan.subscribe() }
    }
}

impl Subscription {
    /// Signals that come while no one waits merge into one, so a slow reader costs no memory.
    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            biased;
            () = self.listener.superseded.cancelled() => Signal::Superseded,
            () = self.listener.changed.notified() => Signal::OrderChanged,
            _ = self.scan.changed() => Signal::ScanMoved(*self.scan.borrow_and_update()),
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
