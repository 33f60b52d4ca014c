//! An app's handle for opening, closing and refunding checkouts. The outcomes reach the app through
//! the [`Cashier`](crate::Cashier).

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use gangway_core::alert::Alerts;
use gangway_core::config::Environment;
use gangway_core::db::{Database, DbError, ReadTx, WriteTx};
use gangway_core::ledger::{Event, Ledger};
use gangway_core::outbound::Outbound;
use gangway_core::outbox::Outbox;
use gangway_core::worker::Wake;
use gangway_core::{Clock, Id, Random};
use gangway_web::{Check, Component, ComponentState, Context};

use super::availability::{Connection, connect};
use crate::domain::provider::Floors;
use crate::domain::record::CheckoutRecord;
use crate::gateway::{Gateway, GatewayError, Mode};
use crate::{
    Checkout, Currency, Money, Payment, Provider, Refund, RefundError, Settings, Split, store,
};

/// The services that [`Pay`] uses. A kernel's [`Context`] converts into this.
#[derive(Clone, Debug)]
pub struct Surroundings {
    /// The app's database, with [`MIGRATIONS`](crate::MIGRATIONS) applied.
    pub db: Database,
    /// The clock.
    pub clock: Clock,
    /// The source of ids.
    pub random: Random,
    /// Where alerts are raised.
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
    pub(crate) outbox: Outbox,
    pub(crate) wake: Wake,
    pub(crate) origin: Option<Arc<str>>,
    pub(crate) has_mail: bool,
    pub(crate) split: Option<Split>,
    pub(crate) floors: Floors,
    /// The providers that are on.
    pub(crate) connections: Arc<BTreeMap<Provider, Connection>>,
}

impl Pay {
    /// The handle of the app called `app`. It does no I/O.
    pub fn new(app: &'static str, mut settings: Settings, surroundings: Surroundings) -> Self {
        let Surroundings { db, clock, random, alerts, outbound } = surroundings;
        Self {
            split: settings.split.take(),
            floors: settings.floors.clone(),
            origin: settings.origin.take().map(Arc::from),
            has_mail: settings.has_mail,
            connections: Arc::new(connect(settings, &outbound, &clock)),
            ledger: Ledger::new(clock.clone(), random.clone()),
            outbox: Outbox::new(clock.clone(), random.clone()),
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
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn checkouts(
        &self,
        tx: &mut ReadTx,
        reference: &str,
    ) -> Result<Vec<Checkout>, DbError> {
        Checkout::of(tx, self.app, reference).await
    }

    /// The checkout that `name` identifies: its id, the provider's id for it, or the provider's id
    /// for its payment.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn find(&self, tx: &mut ReadTx, name: &str) -> Result<Option<Checkout>, DbError> {
        for provider in Provider::ALL {
            if let Some(id) = store::named(tx, self.app, provider, name).await? {
                return Ok(Some(store::get(tx, id).await?.checkout));
            }
        }
        Ok(None)
    }

    /// The payment `id`, if this app has it.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn payment(&self, tx: &mut ReadTx, id: Id) -> Result<Option<Payment>, DbError> {
        let record = store::by_payment(tx, self.app, id).await?;
        Ok(record.and_then(|record| record.payments.into_iter().find(|it| it.id == id)))
    }

    /// Whether the buyer has the money of a refund that has succeeded. At BTCPay they must claim it
    /// first, and the seller must approve the claim. It may call the provider, so hold no
    /// transaction.
    ///
    /// # Errors
    ///
    /// If `provider` is off, or does not answer.
    pub async fn is_paid_out(&self, provider: Provider, refund: &Refund) -> anyhow::Result<bool> {
        let gateway = self.gateway(provider).ok_or(RefundError::Off(provider))?;
        Ok(gateway.is_paid_out(refund).await?)
    }

    /// The refunds of `payment`, oldest first. It is empty if this app has no such payment.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn refunds(&self, tx: &mut ReadTx, payment: Id) -> Result<Vec<Refund>, DbError> {
        let record = store::by_payment(tx, self.app, payment).await?;
        let refunds = record.into_iter().flat_map(|record| record.refunds);
        Ok(refunds.filter(|refund| refund.payment == payment).collect())
    }

    /// Asks the worker to close the open checkouts of `reference`, if `tx` commits. Each one still
    /// ends with `Closed`, or with `Paid` if the buyer paid first. A BTCPay invoice stays payable
    /// until its deadline.
    ///
    /// # Errors
    ///
    /// If the database fails. `tx` must then be dropped.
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

    /// Requests a refund of `amount` of `payment`, or of all that is left if `amount` is `None`.
    /// Nothing is sent unless `tx` commits. The worker then makes the refund at most once, and the
    /// app gets `RefundSucceeded` or `RefundFailed`.
    ///
    /// Each call requests a new refund, so record it in the same transaction. The refunds of a
    /// payment that have not failed never add up to more than the payment.
    ///
    /// # Errors
    ///
    /// [`RefundError::Unknown`], [`RefundError::Off`], [`RefundError::Disputed`] or
    /// [`RefundError::Amount`], with `tx` unchanged. After [`RefundError::Db`], `tx` must be
    /// dropped.
    pub async fn refund(
        &self,
        tx: &mut WriteTx,
        payment: Id,
        amount: Option<Money>,
    ) -> Result<Refund, RefundError> {
        self.refund_by(None, tx, payment, amount).await
    }

    /// As [`refund`](Self::refund). The ledger entry names `operator`.
    pub(crate) async fn refund_by(
        &self,
        operator: Option<Id>,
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
        let event = operator.into_iter().fold(event, |event, user| event.with("actor", user));
        self.hand_to_worker(tx, record, event).await?;
        Ok(refund)
    }

    /// Wakes the worker, which otherwise waits up to a second. Call it after a commit.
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

    /// Checks that each enabled provider accepts our key. For BTCPay it also checks the version and
    /// the key's permissions. The kernel's `doctor` shows these lines by itself.
    pub async fn checks(&self, environment: Environment) -> Vec<Check> {
        let connections = self.connections.iter();
        let checks = connections.map(|(&provider, it)| checks(provider, &*it.gateway, environment));
        join_all(checks).await.into_iter().flatten().collect()
    }

    pub(crate) fn component(&self) -> Component {
        let modes = || self.connections.iter().map(|(provider, it)| (*provider, it.gateway.mode()));
        let state = match modes().next() {
            None => ComponentState::Off,
            Some(_) if modes().all(|(_, mode)| mode == Mode::Local) => ComponentState::StandIn,
            Some(_) => ComponentState::Active,
        };
        let component = Component::new(format!("{}.pay", self.app), "Hosted checkout").state(state);
        let component = modes().fold(component, |it, (by, mode)| it.detail(by.as_str(), mode));
        component.detail("commission", if self.split.is_some() { "on" } else { "off" })
    }
}

impl std::fmt::Debug for Pay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pay").field("app", &self.app).finish_non_exhaustive()
    }
}

async fn checks(provider: Provider, gateway: &dyn Gateway, environment: Environment) -> Vec<Check> {
    let (name, prefix) = (provider.name(), provider.as_str().to_uppercase());
    let remedy = format!("Check the {prefix}_ settings");
    let ping = gateway.ping().await;
    let mut checks = vec![match (&ping, gateway.mode(), environment) {
        (Err(fault), ..) => Check::fail(name, fault, &remedy),
        (Ok(()), Mode::Test, Environment::Prod) => {
            Check::warn(name, "test payments buy real goods", "Use the live account's keys")
        }
        (Ok(()), mode, _) => Check::pass(name, format!("it takes our key ({mode})")),
    }];
    checks.extend(gateway.misconfiguration().map(|why| Check::fail(name, why, &remedy)));
    if !matches!(ping, Err(GatewayError::Unanswered(_))) {
        checks.extend(gateway.checks().await);
    }
    checks
}
