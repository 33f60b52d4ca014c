//! An app's handle: what it can ask for. What comes of that reaches it through the
//! [`Cashier`](crate::Cashier).

use std::sync::Arc;

use gangway_core::alert::Alerts;
use gangway_core::db::{Database, DbError, ReadTx, WriteTx};
use gangway_core::ledger::{Event, Ledger};
use gangway_core::outbound::Outbound;
use gangway_core::worker::Wake;
use gangway_core::{Clock, Id, Random};
use gangway_web::Context;

use super::availability::{Connections, connect};
use crate::domain::provider::Floors;
use crate::domain::record::CheckoutRecord;
use crate::gateway::Gateway;
use crate::{Checkout, Currency, Money, Provider, Refund, RefundError, Settings, Split, store};

/// What [`Pay`] works with. A kernel's [`Context`] converts into it.
#[derive(Clone, Debug)]
pub struct Surroundings {
    /// The app's database, with [`MIGRATIONS`](crate::MIGRATIONS) applied.
    pub db: Database,
    /// The time.
    pub clock: Clock,
    /// Ids.
    pub random: Random,
    /// Calls for a person.
    pub alerts: Alerts,
    /// The HTTP client.
    pub outbound: Outbound,
}

impl From<&Context> for Surroundings {
    fn from(context: &Context) -> Self {
        let Context { db, clock, random, alerts, outbound, .. } = context.clone();
        Self { db, clock, random, alerts, outbound }
    }
}

/// One app's checkouts. Cheap to clone.
#[derive(Clone)]
pub struct Pay {
    pub(crate) app: &'static str,
    pub(crate) db: Database,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) alerts: Alerts,
    pub(crate) ledger: Ledger,
    pub(crate) wake: Wake,
    pub(crate) split: Option<Split>,
    pub(crate) floors: Floors,
    pub(crate) connections: Arc<Connections>,
}

impl Pay {
    /// The handle of the app called `app`. It does no I/O.
    pub fn new(app: &'static str, mut settings: Settings, surroundings: Surroundings) -> Self {
        let Surroundings { db, clock, random, alerts, outbound } = surroundings;
        Self {
            split: settings.split.take(),
            floors: settings.floors.clone(),
            connections: Arc::new(connect(settings, &outbound, &clock)),
            ledger: Ledger::new(clock.clone(), random.clone()),
            wake: Wake::new(),
            app,
            db,
            clock,
            random,
            alerts,
        }
    }

    /// The providers that are on.
    pub fn providers(&self) -> impl Iterator<Item = Provider> {
        self.connections.keys().copied()
    }

    /// The least to charge through `provider`, as [`Settings::minimum`] gives it.
    pub fn minimum(&self, provider: Provider, currency: Currency) -> Option<Money> {
        self.floors.minimum(provider, currency)
    }

    /// The checkouts of `reference`, oldest first.
    pub async fn checkouts(
        &self,
        tx: &mut ReadTx,
        reference: &str,
    ) -> Result<Vec<Checkout>, DbError> {
        Checkout::of(tx, self.app, reference).await
    }

    /// The refunds of `payment`, oldest first.
    pub async fn refunds(&self, tx: &mut ReadTx, payment: Id) -> Result<Vec<Refund>, DbError> {
        let record = store::by_payment(tx, self.app, payment).await?;
        let refunds = record.into_iter().flat_map(|record| record.refunds);
        Ok(refunds.filter(|refund| refund.payment == payment).collect())
    }

    /// Has the worker close the open checkouts of `reference`, if `tx` commits. Each still ends
    /// with `Closed` or, if the buyer was quicker, `Paid`. A BTCPay invoice runs until its deadline.
    pub async fn close(&self, tx: &mut WriteTx, reference: &str) -> Result<(), DbError> {
        for mut record in store::by_reference(tx, self.app, reference).await? {
            if record.is_unpaid() && !record.is_withdrawn {
                record.is_withdrawn = true;
                let event = Event::new("pay.withdrawn", record.checkout.id);
                self.hand_to_worker(tx, record, event).await?;
            }
        }
        Ok(())
    }

    /// Has the worker refund `amount` of `payment`, or all that is left of it, if `tx` commits.
    /// `RefundSucceeded` or `RefundFailed` follows.
    pub async fn refund(
        &self,
        tx: &mut WriteTx,
        payment: Id,
        amount: Option<Money>,
    ) -> Result<Refund, RefundError> {
        let record = store::by_payment(tx, self.app, payment).await?;
        let mut record = record.ok_or(RefundError::Unknown)?;
        let provider = record.checkout.provider;
        self.gateway(provider).ok_or(RefundError::Off(provider))?;
        let refund = record.request_refund(self.new_id(), payment, amount, self.clock.now())?;
        let event = Event::new("pay.refund.requested", record.checkout.id)
            .with("payment", payment)
            .with("refund", refund.id)
            .with("amount", refund.amount.to_string());
        self.hand_to_worker(tx, record, event).await?;
        Ok(refund)
    }

    /// Cuts the worker's wait, of at most a second, short. Call it after a commit.
    pub fn wake(&self) {
        self.wake.wake();
    }

    pub(crate) fn gateway(&self, provider: Provider) -> Option<&Arc<dyn Gateway>> {
        self.connections.get(&provider).map(|connection| &connection.gateway)
    }

    pub(crate) fn new_id(&self) -> Id {
        Id::generate(&self.clock, &self.random)
    }

    async fn hand_to_worker(
        &self,
        tx: &mut WriteTx,
        mut record: CheckoutRecord,
        event: Event,
    ) -> Result<(), DbError> {
        record.due_at = Some(self.clock.now());
        store::update(tx, &record).await?;
        self.ledger.append(tx, event).await.map(drop)
    }
}

impl std::fmt::Debug for Pay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pay").field("app", &self.app).finish_non_exhaustive()
    }
}
