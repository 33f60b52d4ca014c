//! Tells status streams and engines that a commit concerns them. Those in this process are told
//! directly, and those on other instances through the database. A notification carries no order
//! state, so a stream only ever shows what is committed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use gangway_core::db::{Database, Heard, Topic, WriteTx};
use gangway_core::worker::Wake;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::domain::{Rail, Reference, ScanView};
use crate::store;

const TOPIC: Topic<Notification> = Topic::new("join");

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Notification {
    /// The orders whose streams should read them again.
    pub orders: BTreeSet<Reference>,
    /// The chains whose engines have new work.
    pub engines: BTreeSet<Rail>,
    pub scans: BTreeMap<Rail, ScanView>,
}

impl Notification {
    /// Other instances receive it if `tx` commits.
    pub(crate) async fn announce(&self, tx: &mut WriteTx) -> store::Result<()> {
        if *self == Self::default() { Ok(()) } else { tx.announce(&TOPIC, self).await }
    }
}

/// The streams and engines of this process.
#[derive(Clone)]
pub(crate) struct Feed {
    engines: Arc<BTreeMap<Rail, Wake>>,
    listeners: Arc<Mutex<HashMap<Reference, Arc<Listener>>>>,
    scans: watch::Sender<BTreeMap<Rail, ScanView>>,
}

#[derive(Default)]
struct Listener {
    changed: Notify,
    superseded: CancellationToken,
}

/// One stream's subscription. An order has only one at a time.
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
    pub(crate) fn new(engines: BTreeMap<Rail, Wake>) -> Self {
        Self { engines: engines.into(), listeners: Arc::default(), scans: Default::default() }
    }

    /// Starts to receive the notifications of other instances and of commands.
    pub(crate) fn listen_to(&self, db: &Database) {
        let feed = self.clone();
        db.subscribe(&TOPIC, move |heard| match heard {
            Heard::Payload(notification) => feed.tell(notification),
            Heard::Gap => feed.anything_changed(),
        });
    }

    pub(crate) fn tell(&self, Notification { orders, engines, scans }: Notification) {
        orders.into_iter().for_each(|order| self.order_changed(order));
        for (chain, scan) in scans {
            self.scans.send_modify(|scans| _ = scans.insert(chain, scan));
        }
        engines.iter().filter_map(|chain| self.engines.get(chain)).for_each(Wake::wake);
    }

    pub(crate) fn order_changed(&self, reference: Reference) {
        if let Some(listener) = self.listeners.lock().get(&reference) {
            listener.changed.notify_one();
        }
    }

    /// Wakes every stream and engine, and forgets the scan positions, which may be out of date.
    fn anything_changed(&self) {
        self.listeners.lock().values().for_each(|listener| listener.changed.notify_one());
        self.scans.send_modify(BTreeMap::clear);
        self.engines.values().for_each(Wake::wake);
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
