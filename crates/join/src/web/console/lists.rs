//! The list of orders, its search, and the list of held payments.

use std::sync::Arc;

use askama::Template;
use gangway_core::db::ReadTx;
use gangway_web::axum::response::Redirect;
use gangway_web::console::{Frame, Icon, Pager, Screen, Tabs, grouped};
use gangway_web::{Error, IntoResponse, Query, Response, State};
use serde::Deserialize;

use super::{EXPORT, ORDERS, PAYMENTS, wording};
use crate::domain::OrderSummary;
use crate::service::state::JoinState;
use crate::store::listing::{self, ListCursor, Received, Show};

const PAGE: u32 = 50;
const MAX_NAME_CHARS: usize = 16;
const MAX_PROVIDER_ID_BYTES: usize = 255;
const TABS: [(&str, &str); 4] =
    [("", "All"), ("stuck", "Needs a person"), ("open", "Open"), ("paid", "Paid")];

#[derive(Deserialize)]
pub(super) struct Filter {
    #[serde(default)]
    q: String,
    #[serde(default)]
    show: Show,
    #[serde(default)]
    after: ListCursor,
}

#[derive(Template)]
#[template(path = "console/orders.html")]
struct OrdersPage<'a> {
    frame: &'a Frame,
    query: &'a str,
    lines: Vec<OrderSummary>,
    /// The payments in the transaction that was searched for.
    payments: Vec<Received>,
    /// `None` for the results of a search.
    browsing: Option<(Tabs, Pager)>,
}

pub(super) async fn orders(
    State(join): State<Arc<JoinState>>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Response, Error> {
    let (mut tx, query) = (join.db.read().await?, filter.q.trim());
    let mut content = OrdersPage {
        frame: &frame,
        query,
        lines: Vec::new(),
        payments: Vec::new(),
        browsing: None,
    };
    if query.is_empty() {
        content.lines =
            listing::orders(&mut tx, filter.show, &filter.after, PAGE + 1, frame.now).await?;
        let pager = frame.paginate(&mut content.lines, PAGE, cursor_of);
        content.browsing = Some((frame.tabs("show", &TABS), pager));
    } else {
        (content.lines, content.payments) = search(&mut tx, query).await?;
        if let ([only], [] | [_]) = (&content.lines[..], &content.payments[..]) {
            return Ok(Redirect::to(&format!("{ORDERS}/{}", only.order.reference)).into_response());
        }
    }
    Ok(frame
        .page("Orders", &content)
        .action("Export all as CSV", Icon::Download, EXPORT)
        .into_response())
}

pub(super) fn cursor_of(line: &OrderSummary) -> ListCursor {
    ListCursor::new(line.order.created_at, line.order.reference)
}

/// A reference has 24 digits, a transaction's id 40, and a name at most 16 characters.
async fn search(tx: &mut ReadTx, query: &str) -> Result<(Vec<OrderSummary>, Vec<Received>), Error> {
    // A provider's id for a payment keeps its case.
    let at_provider = match query.len() <= MAX_PROVIDER_ID_BYTES
        && query.bytes().all(|it| it.is_ascii_graphic())
    {
        true => listing::payments_in(tx, query, PAGE).await?,
        false => Vec::new(),
    };
    if at_provider.iter().any(|it| it.payment.rail().provider().is_some()) {
        return Ok((Vec::new(), at_provider));
    }
    let query = query.trim_start_matches('@').to_ascii_lowercase();
    let is_of_a_name = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-');
    Ok(if let Ok(reference) = query.parse() {
        (listing::order(tx, reference).await?.into_iter().collect(), Vec::new())
    } else if let Ok(id) = query.parse() {
        (listing::orders_in(tx, id).await?, listing::payments_in(tx, &query, PAGE).await?)
    } else if query.len() <= MAX_NAME_CHARS && query.bytes().all(is_of_a_name) {
        (listing::orders_named(tx, &query, PAGE).await?, Vec::new())
    } else {
        Default::default()
    })
}

#[derive(Template)]
#[template(path = "console/held.html")]
struct Held<'a> {
    frame: &'a Frame,
    payments: Vec<Received>,
    pager: Pager,
}

pub(super) async fn held(
    State(join): State<Arc<JoinState>>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let mut tx = join.db.read().await?;
    let mut payments = listing::held(&mut tx, &filter.after, PAGE + 1).await?;
    let pager = frame.paginate(&mut payments, PAGE, |it| {
        ListCursor::new(it.payment.recorded_at, &it.payment.id)
    });
    let about = "Money that has bought nothing. Open a payment to accept, attach or refund it.";
    Ok(frame.page("Held payments", &Held { frame: &frame, payments, pager }).about(about))
}
