//! The books of a period, and the forms that book a move and order a scan.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Frame, Icon, Screen, Tone, grouped};
use gangway_web::{Error, Form, Query, Response, State};
use serde::Deserialize;

use super::cases::{mistyped, report};
use super::{BOOK, BOOKS, PAYMENTS_EXPORT, RESOLVE, SCAN, wording};
use crate::domain::{Books, BooksStatus, Difference, Period, Rail};
use crate::service::admin::{self, Admin, AdminError, parse};
use crate::service::state::JoinState;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Days {
    from: String,
    to: String,
}

impl Days {
    pub(super) fn period(&self) -> anyhow::Result<Period> {
        let day =
            |text: &str| Some(text.trim()).filter(|it| !it.is_empty()).map(str::parse).transpose();
        match (day(&self.from), day(&self.to)) {
            (Ok(first), Ok(last)) => Period::of_days(first, last),
            _ => Err(anyhow::anyhow!("A day is written as 2027-01-31.")),
        }
    }
}

#[derive(Template)]
#[template(path = "console/books.html")]
struct Page<'a> {
    frame: &'a Frame,
    days: &'a Days,
    books: &'a Books,
}

pub(super) async fn page(
    State(join): State<Arc<JoinState>>,
    Query(days): Query<Days>,
    frame: Frame,
) -> Result<Response, Error> {
    let period = match days.period() {
        Ok(period) => period,
        Err(why) => return Ok(frame.redirect(BOOKS, Tone::Bad, why)),
    };
    let books = Admin::new(join, frame.viewer.id).books(period).await.map_err(Error::internal)?;
    let content = Page { frame: &frame, days: &days, books: &books };
    let mut page = frame.page("Books", &content).badge(wording::books(&books));
    if frame.may(RESOLVE) {
        page = page.action("Scan blocks", Icon::Search, SCAN);
    }
    Ok(gangway_web::IntoResponse::into_response(page))
}

#[derive(Template)]
#[template(path = "console/book.html")]
struct BookingForms<'a> {
    frame: &'a Frame,
    differences: Vec<Difference>,
}

pub(super) async fn offer_booking(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
) -> Result<Screen, Error> {
    let differences = admin::books::differences(&mut join.db.read().await?).await?;
    let about = "Savings, rewards and power-downs change the balance, and Join does not see them.";
    let page = frame.page("Book a move", &BookingForms { frame: &frame, differences });
    Ok(page.about(about).parent("Books", BOOKS))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Booking {
    reason: String,
    amount: String,
    block: String,
}

pub(super) async fn book(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
    Form(Booking { reason, amount, block }): Form<Booking>,
) -> Result<Response, Error> {
    let admin = Admin::new(join, frame.viewer.id);
    let outcome = async {
        let amount = parse::signed_blurt(&amount).map_err(mistyped("The amount"))?;
        let block = Some(block.trim()).filter(|it| !it.is_empty()).map(str::parse).transpose();
        let booked = admin.book(Some(amount), block.map_err(mistyped("The block"))?, &reason);
        Ok(wording::booked(&booked.await?))
    };
    let outcome: Result<_, AdminError> = outcome.await;
    report(&frame, if outcome.is_ok() { BOOKS } else { BOOK }, outcome)
}

#[derive(Template)]
#[template(path = "console/scan.html")]
struct ScanForm<'a> {
    frame: &'a Frame,
    chains: Vec<Rail>,
    wanted: Wanted,
}

/// The block that a search has led to.
#[derive(Deserialize)]
pub(super) struct Wanted {
    chain: Option<Rail>,
    block: Option<u32>,
}

pub(super) async fn offer_scan(
    State(join): State<Arc<JoinState>>,
    Query(wanted): Query<Wanted>,
    frame: Frame,
) -> Screen {
    let chains = join.chains.keys().copied().map(Rail::Chain).collect();
    let about = "Looks for payments in final blocks. Those that are new are held, and none is recorded twice.";
    frame
        .page("Scan blocks", &ScanForm { frame: &frame, chains, wanted })
        .about(about)
        .parent("Books", BOOKS)
}

#[derive(Deserialize)]
pub(super) struct Range {
    chain: Rail,
    from: String,
    to: String,
}

pub(super) async fn scan(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
    Form(range): Form<Range>,
) -> Result<Response, Error> {
    let outcome = match (range.from.trim().parse(), range.to.trim().parse()) {
        (Ok(first), Ok(last)) => {
            Admin::new(join, frame.viewer.id).order_scan(range.chain, first, last).await
        }
        _ => Err(AdminError::Refused("A block is a whole number.".into())),
    };
    let next = if outcome.is_ok() { BOOKS } else { SCAN };
    let done = "The scan has begun. Its blocks are listed here until they are read.";
    report(&frame, next, outcome.map(|()| done))
}
