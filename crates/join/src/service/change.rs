//! The write transaction that services and workers use.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use gangway_core::db::WriteTx;
use gangway_core::ledger::Event;
use gangway_graphene::Network;
use jiff::Timestamp;

use super::events::{self, EventKind, OrderEvent};
use super::notifications::Notification;
use super::state::JoinState;
use crate::domain::{ChainTxKey, Rail, Reference};
use crate::store::Result;
use crate::store::scans::Scan;

/// A write transaction. Its notifications and alerts are sent only when it commits.
pub(crate) struct Change<'a> {
    pub tx: Tx<'a>,
    pub now: Timestamp,
    pub join: &'a JoinState,
    notification: Notification,
    alerts: Vec<(&'static str, String, String)>,
    events: Vec<OrderEvent>,
}

pub(crate) enum Tx<'a> {
    Own(WriteTx),
    /// Committing its [`Change`] only sends the notifications and alerts. The owner still has to
    /// commit the transaction.
    Lent(&'a mut WriteTx),
}

impl Deref for Tx<'_> {
    type Target = WriteTx;

    fn deref(&self) -> &WriteTx {
        match self {
            Self::Own(tx) => tx,
            Self::Lent(tx) => tx,
        }
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut WriteTx {
        match self {
            Self::Own(tx) => tx,
            Self::Lent(tx) => tx,
        }
    }
}

impl<'a> Change<'a> {
    pub(crate) fn new(join: &'a JoinState, tx: Tx<'a>) -> Self {
        Self {
            tx,
            now: join.clock.now(),
            join,
            notification: Notification::default(),
            alerts: Vec::new(),
            events: Vec::new(),
        }
    }

    pub(crate) async fn record(&mut self, event: Event) -> Result<()> {
        self.join.ledger.append(&mut self.tx, event).await.map(drop)
    }

    /// Records an entry about an order, whose stream will then read it again.
    pub(crate) async fn journal(
        &mut self,
        reference: Reference,
        kind: &'static str,
        describe: impl FnOnce(Event) -> Event,
    ) -> Result<()> {
        self.touch(reference);
        if let Some(event) = EventKind::of_entry(kind) {
            self.publish(event, Some(reference), None);
        }
        self.record(describe(Event::new(kind, reference))).await
    }

    /// Records a ledger entry under the payment's order or, if it has no order, under the payment.
    pub(crate) async fn journal_payment(
        &mut self,
        payment: &str,
        order: Option<Reference>,
        kind: &'static str,
        describe: impl FnOnce(Event) -> Event,
    ) -> Result<()> {
        self.notification.orders.extend(order);
        if let Some(event) = EventKind::of_entry(kind) {
            self.publish(event, order, Some(payment));
        }
        let subject = order.map_or(payment.to_owned(), |order| order.to_string());
        self.record(describe(Event::new(kind, subject).with("payment", payment))).await
    }

    /// Records an [event of `tx_key`](ChainTxKey::event).
    pub(crate) async fn journal_chain_tx(
        &mut self,
        tx_key: &ChainTxKey,
        event: Event,
    ) -> Result<()> {
        self.notification.orders.extend(tx_key.order);
        self.record(event).await
    }

    /// Tells the operator's webhook, as of the commit.
    pub(crate) fn publish(
        &mut self,
        kind: EventKind,
        order: Option<Reference>,
        payment: Option<&str>,
    ) {
        self.events.push(OrderEvent { kind, order, payment: payment.map(str::to_owned) });
    }

    /// Wakes a chain's engine after the commit.
    pub(crate) fn wake(&mut self, network: Network) {
        self.notification.engines.insert(Rail::Chain(network));
    }

    pub(crate) fn touch(&mut self, reference: Reference) {
        self.notification.orders.insert(reference);
    }

    /// Tells the streams how far a chain's scan has come.
    pub(crate) fn show_scan(&mut self, network: Network, scan: &Scan) {
        self.notification.scans.insert(Rail::Chain(network), self.join.scan_view(network, scan));
    }

    pub(crate) fn alert(
        &mut self,
        code: &'static str,
        subject: impl Display,
        message: impl Display,
    ) {
        self.alerts.push((code, subject.to_string(), message.to_string()));
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        for event in std::mem::take(&mut self.events) {
            events::enqueue(&mut self, event).await?;
        }
        self.notification.announce(&mut self.tx).await?;
        let outcome = match self.tx {
            Tx::Own(tx) => tx.commit().await,
            Tx::Lent(_) => Ok(()),
        };
        if outcome.is_err() {
            // The commit may have succeeded despite the error. So the streams still read their
            // orders again, which is harmless.
            self.notification =
                Notification { orders: self.notification.orders, ..Notification::default() };
        }
        self.join.feed.tell(self.notification);
        outcome?;
        for (code, subject, message) in self.alerts {
            self.join.alerts.raise_about(code, subject, message);
        }
        Ok(())
    }
}
