//! The lists of orders, of held payments and of buyers' requests.

use std::sync::Arc;

use askama::Template;
use gangway_web::axum::response::Redirect;
use gangway_web::console::{Badge, Frame, Icon, Pager, Screen, Tabs, Tone, counted, grouped};
use gangway_web::{Error, Form, IntoResponse, Path, Query, Response, State};
use serde::Deserialize;

use super::cases::report;
use super::search::{self, MAX_RESULTS, Results};
use super::{DISMISS, EXPORT, HELD, ORDERS, PAYMENTS, REQUESTS, RESOLVE, SCAN, TIDY, wording};
use crate::domain::{OtherTransfer, PaymentMatch, Rail};
use crate::service::admin::wording::standing;
use crate::service::admin::{Admin, parse};
use crate::service::state::JoinState;
use crate::store::listing::{self, HeldFilter, ListCursor, Pile, Received, Show};
use crate::store::requests::{self, OpenRequest};
use crate::store::transfers;

const PAGE: u32 = 50;
/// Dust is counted up to here, so that a page's cost does not grow with it.
const MAX_DUST_COUNTED: u32 = 1_000;
const TABS: [(&str, &str); 4] =
    [("", "All"), ("stuck", "Needs a person"), ("open", "Open"), ("paid", "Paid")];
const PILES: [(&str, &str); 4] = [
    ("", "Waiting"),
    ("refunding", "Being refunded"),
    ("dust", "Dust"),
    ("dismissed", "Dismissed"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct OrdersQuery {
    q: String,
    show: Show,
    after: ListCursor,
}

#[derive(Template)]
#[template(path = "console/orders.html")]
struct OrdersPage<'a> {
    frame: &'a Frame,
    query: &'a str,
    found: Results,
    /// `None` for the results of a search.
    browsing: Option<(Tabs, Pager)>,
}

pub(super) async fn orders(
    State(join): State<Arc<JoinState>>,
    Query(OrdersQuery { q, show, after }): Query<OrdersQuery>,
    frame: Frame,
) -> Result<Response, Error> {
    let query = q.trim();
    let (found, browsing) = if query.is_empty() {
        let mut tx = join.db.read().await?;
        let mut orders = listing::orders(&mut tx, show, &after, PAGE + 1, frame.now).await?;
        let pager = frame.paginate(&mut orders, PAGE, ListCursor::after_order);
        (Results { orders, ..Results::default() }, Some((frame.tabs("show", &TABS), pager)))
    } else {
        let found = search::find(&join, query).await?;
        if let [only] = &found.orders[..]
            && found.payments.iter().all(|it| it.payment.order == Some(only.order.reference))
            && found.transfers.is_empty()
        {
            return Ok(Redirect::to(&format!("{ORDERS}/{}", only.order.reference)).into_response());
        }
        (found, None)
    };
    let page = frame.page("Orders", &OrdersPage { frame: &frame, query, found, browsing });
    Ok(page.action("Export all as CSV", Icon::Download, EXPORT).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct HeldQuery {
    show: Pile,
    rail: String,
    reason: String,
    after: ListCursor,
}

#[derive(Template)]
#[template(path = "console/held.html")]
struct Held<'a> {
    frame: &'a Frame,
    filter: HeldFilter,
    rails: &'a [Rail],
    payments: Vec<Received>,
    transfers: Vec<OtherTransfer>,
    /// Such as `600 transfers`, if any dust is listed.
    dust: Option<String>,
    tabs: Tabs,
    pager: Pager,
}

pub(super) async fn held(
    State(join): State<Arc<JoinState>>,
    Query(query): Query<HeldQuery>,
    frame: Frame,
) -> Result<Screen, Error> {
    let (pile, rail) = (query.show, parse::rail(&query.rail).ok());
    let filter = HeldFilter { pile, rail, reason: parse::standing(&query.reason).ok() };
    let mut tx = join.db.read().await?;
    let mut payments = listing::held(&mut tx, filter, &query.after, PAGE + 1).await?;
    let content = Held {
        pager: frame.paginate(&mut payments, PAGE, ListCursor::after_payment),
        transfers: match pile {
            Pile::Waiting => transfers::listed(&mut tx, PAGE).await?,
            _ => Vec::new(),
        },
        dust: match listing::count_dust(&mut tx, MAX_DUST_COUNTED + 1).await? {
            0 => None,
            count @ ..=MAX_DUST_COUNTED => Some(counted(count, "transfer", "transfers")),
            _ => Some(format!("Over {} transfers", grouped(MAX_DUST_COUNTED))),
        },
        tabs: frame.tabs("show", &PILES),
        rails: &join.settings.rails,
        frame: &frame,
        filter,
        payments,
    };
    let about = "Money that has bought nothing. Open a payment to accept, attach or refund it.";
    Ok(frame.page("Held payments", &content).about(about))
}

#[derive(Deserialize)]
pub(super) struct Dismissal {
    /// Without one, all dust is dismissed.
    id: Option<String>,
}

pub(super) async fn dismiss(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
    Form(Dismissal { id }): Form<Dismissal>,
) -> Result<Response, Error> {
    let admin = Admin::new(join, frame.viewer.id);
    let outcome = match id {
        Some(id) => admin.dismiss(&id).await,
        None => admin.dismiss_dust().await.map(drop),
    };
    report(&frame, HELD, outcome.map(|()| "Dismissed. The books and the search still have it."))
}

#[derive(Template)]
#[template(path = "console/requests.html")]
struct Requests<'a> {
    frame: &'a Frame,
    requests: Vec<OpenRequest>,
    pager: Pager,
}

pub(super) async fn requests(
    State(join): State<Arc<JoinState>>,
    Query(OrdersQuery { after, .. }): Query<OrdersQuery>,
    frame: Frame,
) -> Result<Screen, Error> {
    let mut requests = requests::open(&mut join.db.read().await?, &after, PAGE + 1).await?;
    let pager = frame.paginate(&mut requests, PAGE, OpenRequest::cursor);
    let about =
        "What buyers could not settle themselves. Anyone can write here, so check the order first.";
    Ok(frame.page("Requests", &Requests { frame: &frame, requests, pager }).about(about))
}

pub(super) async fn close_request(
    State(join): State<Arc<JoinState>>,
    Path(reference): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let order = parse::reference(&reference).map_err(|_| Error::not_found())?;
    let outcome = Admin::new(join, frame.viewer.id).close_request(order).await;
    report(&frame, REQUESTS, outcome.map(|()| "The request is closed."))
}
