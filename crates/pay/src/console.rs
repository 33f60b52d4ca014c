//! The Payments pages of the console, for every app that sells: a list, each checkout's page, and
//! refunds.

mod checkout;
mod refund;

use std::cmp::Reverse;
use std::sync::Arc;

use askama::Template;
use gangway_core::Id;
use gangway_core::text::{is_invisible, one_line};
use gangway_web::console::{self, Badge, Frame, Icon, Pager, Screen, Section, Tabs, Tone};
use gangway_web::{Context, Error, People, Permission, Query, Role, State};
use serde::Deserialize;

use crate::domain::record::CheckoutRecord;
use crate::store::Search;
use crate::{Cashier, CheckoutState, Currency, Payment, field, store};

const VIEW: Permission = Permission::new("pay.view", Role::Staff);
const REFUND: Permission = Permission::new("pay.refund", Role::Admin).with_step_up();

/// Not `/admin/payments`, which an app may have taken for a page of its own.
const PAYMENTS: &str = "/admin/pay";
const PAGE: u32 = 50;
/// As long as the longest e-mail address.
const MAX_QUERY_CHARS: usize = 254;

#[derive(Clone)]
struct Sellers {
    cashiers: Arc<[Cashier]>,
    people: People,
    /// The site's own, in which a search reads an amount.
    currency: Option<Currency>,
}

pub(crate) fn section(cashiers: Arc<[Cashier]>, context: &Context) -> Section {
    let routes = [
        console::get(PAYMENTS, VIEW, list),
        console::get("/admin/pay/{id}", VIEW, checkout::show),
        console::get("/admin/pay/{id}/refund/{payment}", REFUND, refund::offer),
        console::post("/admin/pay/{id}/refund/{payment}", REFUND, refund::request),
    ];
    let currency = context.brand.currency.as_deref().map_or(Ok(Currency::USD), str::parse).ok();
    Section::new("Checkout")
        .link("Payments", Icon::Coins, PAYMENTS, VIEW)
        .routes(Sellers { cashiers, people: context.people.clone(), currency }, routes)
}

impl Sellers {
    async fn find(&self, id: Id) -> Result<Row<'_>, Error> {
        for cashier in self.cashiers.iter() {
            let found = store::find(&mut cashier.pay.db.read().await?, cashier.pay.app, id).await?;
            if let Some(record) = found {
                return self.row(cashier, record).await;
            }
        }
        Err(Error::not_found())
    }

    async fn row<'a>(
        &self,
        cashier: &'a Cashier,
        record: CheckoutRecord,
    ) -> Result<Row<'a>, Error> {
        let buyer = match record.buyer() {
            Some(user) => self.people.find(user).await?.map(|person| person.email.to_string()),
            None => None,
        };
        Ok(Row { cashier, record, buyer })
    }
}

/// A checkout, as an operator sees it.
struct Row<'a> {
    cashier: &'a Cashier,
    record: CheckoutRecord,
    /// The buyer's address, while they have an account.
    buyer: Option<String>,
}

impl Row<'_> {
    fn path(&self) -> String {
        format!("{PAYMENTS}/{}", self.record.checkout.id)
    }

    fn name(&self) -> &str {
        let CheckoutRecord { description, checkout, .. } = &self.record;
        if description.is_empty() { &checkout.reference } else { description }
    }

    /// Whether these pages may refund any of `payment`.
    fn can_refund(&self, payment: &Payment) -> bool {
        self.cashier.own_page.is_none()
            && !self.record.is_disputed
            && self.record.refundable(payment).minor() > 0
    }

    fn badge(&self) -> Badge {
        let record = &self.record;
        let kept = || record.payments.iter().filter(|payment| record.kept(payment).minor() > 0);
        let (tone, text) = match record.checkout.state {
            CheckoutState::Opening | CheckoutState::Open => (Tone::Neutral, "Open"),
            CheckoutState::Pending => (Tone::Busy, "Pending"),
            CheckoutState::Closed => (Tone::Neutral, "Not paid"),
            CheckoutState::Paid if record.is_disputed => (Tone::Bad, "Disputed"),
            CheckoutState::Paid if kept().next().is_none() => (Tone::Neutral, "Refunded"),
            CheckoutState::Paid if record.unfinished_refunds().next().is_some() => {
                (Tone::Busy, "Refunding")
            }
            CheckoutState::Paid if record.refunds.last().is_some_and(|it| it.failure.is_some()) => {
                (Tone::Bad, "Refund failed")
            }
            CheckoutState::Paid if kept().any(|payment| payment.flaw.is_some()) => {
                (Tone::Warning, "Not as ordered")
            }
            CheckoutState::Paid if kept().any(|it| record.kept(it) != it.amount) => {
                (Tone::Good, "Partly refunded")
            }
            CheckoutState::Paid => (Tone::Good, "Paid"),
        };
        Badge::new(tone, text)
    }
}

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    q: String,
    show: Option<String>,
    after: Option<Id>,
}

#[derive(Template)]
#[template(path = "payments.html")]
struct List<'a> {
    frame: &'a Frame,
    query: &'a str,
    names_apps: bool,
    rows: Vec<Row<'a>>,
    tabs: Tabs,
    pager: Pager,
}

async fn list(
    State(sellers): State<Sellers>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let query = one_line(&filter.q.replace(is_invisible, ""));
    if query.chars().count() > MAX_QUERY_CHARS {
        let why = format!("A search has up to {MAX_QUERY_CHARS} characters.");
        return Err(Error::bad_request("invalid_query").message(why));
    }
    let search = match (&*query, query.parse()) {
        ("", _) => Search::Paid(filter.show.as_deref() != Some("unpaid")),
        (text, Ok(address)) => {
            let person = sellers.people.find_by_address(&frame.viewer.tenant, &address).await?;
            Search::Text { text, buyer: person.map(|person| person.id), amount: None }
        }
        (text, Err(_)) => {
            let amount = sellers.currency.and_then(|currency| field::read(text, currency).ok());
            Search::Text { text, buyer: None, amount }
        }
    };
    let mut found = Vec::new();
    for cashier in sellers.cashiers.iter() {
        let mut tx = cashier.pay.db.read().await?;
        let page = store::search(&mut tx, cashier.pay.app, &search, filter.after, PAGE + 1).await?;
        found.extend(page.into_iter().map(|record| (cashier, record)));
    }
    found.sort_by_key(|(_, record)| Reverse(record.checkout.id));
    let pager = frame.paginate(&mut found, PAGE, |(_, record)| record.checkout.id);
    let mut rows = Vec::new();
    for (cashier, record) in found {
        rows.push(sellers.row(cashier, record).await?);
    }
    let tabs = frame.tabs("show", &[("", "Paid"), ("unpaid", "Not paid")]);
    let names_apps = sellers.cashiers.len() > 1;
    let content = List { frame: &frame, query: &query, names_apps, rows, tabs, pager };
    Ok(frame.page("Payments", &content).about("Checkouts at the payment providers, newest first."))
}
