//! The books of a period, and the form that orders a scan.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Badge, Frame, Icon, Screen, Tone, grouped};
use gangway_web::{Error, Form, Query, Response, State};
use serde::Deserialize;

use super::cases::report;
use super::{BOOKS, RESOLVE, SCAN, wording};
use crate::domain::{Books, Period, Rail};
use crate::service::admin::{Admin, AdminError};
use crate::service::state::JoinState;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Days {
    from: String,
    to: String,
}

#[derive(Template)]
#[template(path = "console/books.html")]
struct Page<'a> {
    days: &'a Days,
    books: &'a Books,
}

pub(super) async fn page(
    State(join): State<Arc<JoinState>>,
    Query(days): Query<Days>,
    frame: Frame,
) -> Result<Response, Error> {
    let day =
        |text: &str| Some(text.trim()).filter(|it| !it.is_empty()).map(str::parse).transpose();
    let period = match (day(&days.from), day(&days.to)) {
        (Ok(first), Ok(last)) => Period::of_days(first, last),
        _ => Err(anyhow::anyhow!("A day is written as 2027-01-31.")),
    };
    let period = match period {
        Ok(period) => period,
        Err(why) => return Ok(frame.redirect(BOOKS, Tone::Bad, why)),
    };
    let books = Admin::new(join, frame.viewer.id).books(period).await.map_err(Error::internal)?;
    let badge = match books.findings.is_empty() {
        true => Badge::new(Tone::Good, "Balanced"),
        false => Badge::new(Tone::Bad, "Not balanced"),
    };
    let mut page = frame.page("Books", &Page { days: &days, books: &books }).badge(badge);
    if frame.may(RESOLVE) {
        page = page.action("Scan blocks", Icon::Search, SCAN);
    }
    Ok(gangway_web::IntoResponse::into_response(page))
}

#[derive(Template)]
#[template(path = "console/scan.html")]
struct ScanForm<'a> {
    frame: &'a Frame,
    chains: Vec<Rail>,
}

pub(super) async fn offer_scan(State(join): State<Arc<JoinState>>, frame: Frame) -> Screen {
    let chains = join.chains.keys().copied().map(Rail::Chain).collect();
    let about = "Looks for payments in final blocks. Those that are new are held, and none is recorded twice.";
    frame
        .page("Scan blocks", &ScanForm { frame: &frame, chains })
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
    report(
        &frame,
        next,
        outcome,
        "The scan has begun. Its blocks are listed here until they are read.",
    )
}
