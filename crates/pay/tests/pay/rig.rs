//! One seller and one provider, with no server of ours. The test steps the worker and carries the
//! webhooks itself.

use std::time::Duration;

use gangway_core::alert::Alerts;
use gangway_core::config::{Config, Env};
use gangway_core::db::Database;
use gangway_core::lease::Lease;
use gangway_core::outbound::Outbound;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::LeasedWorker;
use gangway_core::{Id, ManualClock, Random, sql};
use gangway_pay::{Cashier, Fact, Money, Opened, Pay, Provider, Refund, RefundError, Sale};
use gangway_pay::{Settings, Surroundings, WebhookError};
use gangway_standins::{Call, StandIn, Webhook};

use crate::shop::{MIGRATIONS, Shop};

pub(crate) const NOTHING: [&str; 0] = [];
pub(crate) const PAID: &str = "paid 12.50 USD";
pub(crate) const TIME_TO_PAY: u64 = 600;

/// Turns each `async fn name(rig)` into a test for each of the providers on each database.
macro_rules! test_with {
    ($providers:tt $(async fn $name:ident($rig:ident) $body:block)+) => {$(
        async fn $name($rig: &mut $crate::rig::Rig) $body

        mod $name {
            $crate::rig::test_with!(@each $name $providers);
        }
    )+};
    (@each $name:ident [$($provider:ident),+]) => {
        gangway_core::test_on_both_databases! {$(
            async fn $provider(store: gangway_core::testing::TestDatabase) {
                let provider = stringify!($provider).parse().unwrap();
                super::$name(&mut $crate::rig::Rig::new(store, provider).await).await;
            }
        )+}
    };
}
pub(crate) use test_with;

pub(crate) struct Rig {
    pub(crate) provider: Provider,
    pub(crate) stand_in: StandIn,
    pub(crate) clock: ManualClock,
    pub(crate) alerts: Alerts,
    pub(crate) shop: Shop,
    pub(crate) pay: Pay,
    pub(crate) cashier: Cashier,
    pub(crate) db: Database,
    pub(crate) lease: Lease,
    store: TestDatabase,
}

pub(crate) fn clock() -> ManualClock {
    ManualClock::new("2026-03-01T12:00:00Z".parse().unwrap())
}

pub(crate) fn money(text: &str) -> Money {
    text.parse().unwrap()
}

impl Rig {
    pub(crate) async fn new(store: TestDatabase, provider: Provider) -> Self {
        let clock = clock();
        let stand_in = match provider {
            Provider::Stripe => StandIn::stripe(clock.clock()).await,
            Provider::PayPal => StandIn::paypal(clock.clock()).await,
            Provider::BtcPay => StandIn::btcpay(clock.clock()).await,
        };
        let (stand_in, alerts) = (stand_in.unwrap(), Alerts::new(clock.clock()));
        let (db, shop) = (store.open(&MIGRATIONS).await, Shop::default());
        let pay = connect(stand_in.env(Env::new()), &db, &clock, &alerts);
        let cashier = Cashier::new(pay.clone(), shop.clone());
        let lease = Lease::new("shop.pay", db.clone(), clock.clock());
        Self { provider, stand_in, clock, alerts, shop, pay, cashier, db, lease, store }
    }

    /// Loses all that is in memory, and comes back 15 s later with these further settings.
    pub(crate) async fn restart(&mut self, settings: &[(&str, &str)]) {
        self.db.close().await;
        self.pass(15);
        self.expire_lease().await;
        self.db = self.store.open(&MIGRATIONS).await;
        let env =
            settings.iter().fold(self.stand_in.env(Env::new()), |env, it| env.with(it.0, it.1));
        self.pay = connect(env, &self.db, &self.clock, &self.alerts);
        self.cashier = Cashier::new(self.pay.clone(), self.shop.clone());
        self.lease = Lease::new("shop.pay", self.db.clone(), self.clock.clock());
    }

    pub(crate) fn sale(&self, reference: &str) -> Sale {
        Sale {
            reference: reference.to_owned(),
            provider: self.provider,
            amount: money("12.50 USD"),
            description: "A <b>mug</b> & saucer".to_owned(),
            return_url: "https://shop.test/thanks".to_owned(),
            cancel_url: "https://shop.test/cart".to_owned(),
            deadline: self.clock.clock().after(Duration::from_secs(TIME_TO_PAY)),
        }
    }

    pub(crate) async fn open(&self) -> Opened {
        self.pay.open(self.sale("order-1")).await.unwrap()
    }

    /// A checkout's page, and the id of its recorded payment.
    pub(crate) async fn paid(&self) -> (String, Id) {
        let Opened { url, id, .. } = self.open().await;
        self.stand_in.pay(&url).await;
        self.cashier.refresh(id).await.unwrap();
        self.stand_in.take_webhooks();
        (url, self.payment().await)
    }

    pub(crate) async fn payment(&self) -> Id {
        let Fact::Paid(payment) = self.last_fact().await else { panic!("no payment") };
        payment.id
    }

    pub(crate) async fn last_fact(&self) -> Fact {
        self.shop.notices(&self.db).await.pop().unwrap().fact
    }

    pub(crate) async fn refund(&self, of: Id, amount: Option<&str>) -> Result<Refund, RefundError> {
        let mut tx = self.db.write().await.unwrap();
        let refund = self.pay.refund(&mut tx, of, amount.map(money)).await?;
        tx.commit().await.unwrap();
        Ok(refund)
    }

    pub(crate) async fn close(&self) {
        let mut tx = self.db.write().await.unwrap();
        self.pay.close(&mut tx, "order-1").await.unwrap();
        tx.commit().await.unwrap();
    }

    pub(crate) fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    /// Lets the lease run out. PostgreSQL judges that by its own clock, and not by the rig's.
    pub(crate) async fn expire_lease(&self) {
        self.store.age_leases(Duration::from_secs(15)).await;
    }

    /// Lets time pass, and then steps the worker until it rests.
    pub(crate) async fn work_after(&mut self, seconds: u64) {
        self.pass(seconds);
        let fence = self.lease.hold().await.unwrap().unwrap();
        while self.cashier.step(&fence).await.unwrap().is_zero() {}
    }

    pub(crate) async fn receive(&self, webhook: &Webhook) -> Result<(), WebhookError> {
        self.cashier.receive(self.provider, &webhook.headers, &webhook.body).await
    }

    /// Delivers the webhooks that have been raised, in their order.
    pub(crate) async fn deliver(&self) {
        for webhook in self.stand_in.take_webhooks() {
            self.receive(&webhook).await.unwrap();
        }
    }

    pub(crate) async fn news(&self) -> Vec<String> {
        self.shop.news(&self.db).await
    }

    pub(crate) async fn ledger(&self) -> Vec<String> {
        let query = sql!("SELECT kind FROM core_ledger ORDER BY seq");
        self.db.read().await.unwrap().all(query).await.unwrap()
    }

    pub(crate) async fn outbox(&self) -> Vec<String> {
        self.db.read().await.unwrap().all(sql!("SELECT channel FROM core_outbox")).await.unwrap()
    }

    pub(crate) fn alerts(&self) -> Vec<&'static str> {
        self.alerts.recent().iter().map(|alert| alert.code).collect()
    }

    /// The message of the newest alert that has `code`.
    pub(crate) fn alert(&self, code: &str) -> String {
        let alert = self.alerts.recent().into_iter().rfind(|alert| alert.code == code);
        alert.unwrap_or_else(|| panic!("{code} is not among {:?}", self.alerts())).message
    }

    /// Lets time pass, and then does what each instance does about closed providers.
    pub(crate) async fn watch_after(&self, seconds: u64) {
        self.pass(seconds);
        self.pay.retry_unreachable().await;
    }

    /// The provider's POSTs, other than PayPal's sign-in and its checks of signatures.
    pub(crate) fn writes(&self) -> Vec<Call> {
        let is_aside = |path: &str| path.contains("oauth2") || path.contains("notifications");
        let calls = self.stand_in.calls().into_iter();
        calls.filter(|call| call.method == "POST" && !is_aside(&call.path)).collect()
    }

    pub(crate) fn refunds_made(&self) -> Vec<String> {
        self.stand_in.refunds().into_iter().map(|refund| refund.amount).collect()
    }

    pub(crate) async fn assert_fulfilled_once(&self) {
        assert_eq!(self.news().await, [PAID]);
        assert_eq!(self.ledger().await, ["pay.opened", "pay.paid"]);
        assert_eq!(self.outbox().await, ["pay.paid"]);
        assert_eq!(self.shop.committed.lock().len(), 1);
    }

    pub(crate) async fn assert_untouched(&self) {
        assert_eq!(self.news().await, NOTHING);
        assert_eq!(self.ledger().await, ["pay.opened"]);
        assert_eq!(self.outbox().await, NOTHING);
        assert_eq!(self.shop.committed.lock().len(), 0);
    }
}

fn connect(env: Env, db: &Database, clock: &ManualClock, alerts: &Alerts) -> Pay {
    let mut config = Config::new(env);
    let settings = Settings::read(&mut config);
    let surroundings = Surroundings {
        db: db.clone(),
        clock: clock.clock(),
        random: Random::system(),
        alerts: alerts.clone(),
        outbound: Outbound::new().unwrap(),
    };
    Pay::new("shop", config.finish(Some(settings)).unwrap(), surroundings)
}
