//! A whole site that sells seats, with accounts, mail, the console and all three providers.

use std::time::Duration;

use gangway_core::config::{Config, Env, Key};
use gangway_core::db::{Migrations, WriteTx};
use gangway_core::mail::Email;
use gangway_core::outbox::Intent;
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, Id, async_trait, sql};
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_kernel::project::{Reply, TestSite, Visitor};
use gangway_pay::{Cashier, Item, Order, Pay, Provider, Sale, Seller, Settings};
use gangway_standins::StandIns;
use gangway_web::axum::response::Redirect;
use gangway_web::{App, Context, Error, Fatal, Gate, Parts, Path, Principal, Response};
use gangway_web::{Role, Route, State};

use crate::rig::money;

pub(crate) const BO: &str = "bo@example.com";
pub(crate) const CLASS: &str = "Übung <b>100%</b>";
pub(crate) const MONTH: Duration = Duration::from_hours(31 * 24);

struct StudioApp(fn(Cashier) -> Cashier);

#[derive(Clone)]
struct Seats {
    context: Context,
    pay: Pay,
    origin: String,
}

#[async_trait]
impl App for StudioApp {
    const NAME: &'static str = "studio";
    type Settings = (Settings, String);

    fn keys(&self) -> Vec<Key> {
        gangway_pay::KEYS.to_vec()
    }

    fn configure(&self, config: &mut Config) -> Option<Self::Settings> {
        Some((Settings::read(config), config.required("PUBLIC_ORIGIN")?))
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![gangway_pay::MIGRATIONS]
    }

    async fn start(&self, settings: Self::Settings, context: Context) -> Result<Parts, Fatal> {
        let pay = Pay::new(Self::NAME, settings.0, (&context).into());
        let seats = Seats { context, pay, origin: settings.1 };
        let routes = [
            Route::get("/", Gate::Open, async || "Home"),
            Route::get("/book/{provider}", Gate::SignedIn, book),
            Route::get("/has", Gate::SignedIn, has),
            Route::get("/ticket/{provider}", Gate::SignedIn, sell_ticket),
            Route::get("/mug/{provider}", Gate::Open, sell_mug),
        ];
        let parts = Parts::new().routes(seats.clone(), routes.map(Route::page));
        Ok(self.0(Cashier::new(seats.pay.clone(), seats)).mount(parts))
    }
}

async fn book(
    State(seats): State<Seats>,
    user: Principal,
    Path(provider): Path<Provider>,
) -> Result<Response, Error> {
    let seat = Item::new("class", format!("{CLASS}\n"), money("12.50 USD")).stock(2).once();
    seats.pay.sell(user.id, seat.provider(provider).back_to("/has")).await
}

async fn has(State(Seats { pay, .. }): State<Seats>, user: Principal) -> Result<String, Error> {
    let (has, left) = (pay.has_bought(user.id, "class").await?, pay.left("class", 2).await?);
    Ok(format!("{has}, {left} left"))
}

/// A user may buy several.
async fn sell_ticket(
    State(seats): State<Seats>,
    user: Principal,
    Path(provider): Path<Provider>,
) -> Result<Response, Error> {
    let ticket = Item::new("ticket", "Ticket", money("5.00 USD")).stock(10);
    seats.pay.sell(user.id, ticket.provider(provider)).await
}

/// Opens its own checkout, and names no buyer.
async fn sell_mug(
    State(Seats { context, pay, origin }): State<Seats>,
    Path(provider): Path<Provider>,
) -> Result<Redirect, Error> {
    let sale = Sale {
        reference: Id::generate(&context.clock, &context.random).to_string(),
        provider,
        amount: money("7.00 USD"),
        description: "Mug".to_owned(),
        return_url: origin.clone(),
        cancel_url: origin,
        deadline: context.clock.after(Duration::from_hours(1)),
    };
    Ok(Redirect::to(&pay.open(sale).await?.url))
}

#[async_trait]
impl Seller for Seats {
    async fn fulfil(&self, tx: &mut WriteTx, order: &Order) -> anyhow::Result<()> {
        let Context { clock, outbox, .. } = &self.context;
        let email = Email::to_user(order.buyer, "Reminder").paragraph(&order.name);
        let email = email.attach("class.ics", "text/calendar", "BEGIN:VCALENDAR");
        outbox.enqueue(tx, Intent::email(&email)?.at(clock.after(MONTH)).key(order.id)).await?;
        Ok(())
    }

    async fn revoke(&self, tx: &mut WriteTx, order: &Order) -> anyhow::Result<()> {
        self.context.outbox.cancel(tx, order.id).await?;
        Ok(())
    }
}

pub(crate) struct Studio {
    pub(crate) site: TestSite,
    pub(crate) providers: StandIns,
}

impl Studio {
    pub(crate) async fn start(store: &TestDatabase) -> Self {
        Self::start_with(store, |cashier| cashier).await
    }

    pub(crate) async fn start_with(store: &TestDatabase, set_up: fn(Cashier) -> Cashier) -> Self {
        let providers = StandIns::start(Clock::system()).await.unwrap();
        let env = providers.env(Env::new()).with("DATABASE_URL", store.url());
        let kernel = Kernel::new().app(Accounts::new()).app(StudioApp(set_up));
        let site = TestSite::start_with(kernel, env).await;
        providers
            .send_webhooks_to(&site.visitor().get("/").await.url.origin().ascii_serialization());
        Self { site, providers }
    }

    pub(crate) async fn customer(&self, email: &str) -> Visitor {
        self.site.sign_in(email, Role::Customer).await
    }

    /// Bo, once they have paid for a seat, and the provider's page on which they did.
    pub(crate) async fn booked(&self, provider: &str) -> (Visitor, String) {
        let mut bo = self.customer(BO).await;
        let checkout = bo.get(&format!("/book/{provider}")).await;
        bo.pay(&checkout).await;
        self.site.mail_about(BO, "Receipt").await;
        (bo, checkout.url.to_string())
    }

    /// The subjects of the mails that the shop has sent to `address`.
    pub(crate) async fn subjects(&self, address: &str) -> Vec<String> {
        let subjects = self.site.mails_to(address).await.into_iter().map(|mail| mail.subject);
        subjects.filter(|subject| subject.starts_with("Re")).collect()
    }

    pub(crate) async fn scheduled(&self) -> u64 {
        let query = sql!("SELECT COUNT(*) FROM core_outbox WHERE is_scheduled = 1");
        self.site.context().db.read().await.unwrap().one(query).await.unwrap()
    }
}

/// The console's page of the newest payment for `name`.
pub(crate) async fn story(operator: &mut Visitor, name: &str) -> Reply {
    let list = operator.get("/admin/pay").await;
    operator.click(&list, name).await
}

pub(crate) async fn refund(operator: &mut Visitor, name: &str, amount: &str) -> Reply {
    let story = story(operator, name).await;
    let offer = operator.click(&story, "Refund").await;
    operator.press(offer.form("Refund").fill("amount", amount)).await
}
