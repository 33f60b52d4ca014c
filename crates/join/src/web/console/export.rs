//! The downloads of orders and of payments.

use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use gangway_core::db::DbError;
use gangway_web::axum::body::Body;
use gangway_web::axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use gangway_web::console::{Frame, Tone};
use gangway_web::{IntoResponse, Query, Response, State};

use super::BOOKS;
use super::books::Days;
use crate::service::admin::Admin;
use crate::service::state::JoinState;

pub(super) async fn orders(State(join): State<Arc<JoinState>>, frame: Frame) -> Response {
    let name = format!("orders-{}", frame.now.strftime("%F"));
    download(&name, Admin::new(join, frame.viewer.id).export_orders())
}

pub(super) async fn payments(
    State(join): State<Arc<JoinState>>,
    Query(days): Query<Days>,
    frame: Frame,
) -> Response {
    let period = match days.period() {
        Ok(period) => period,
        Err(why) => return frame.redirect(BOOKS, Tone::Bad, why),
    };
    let first = period.from.map(|from| from.strftime("%F-to-").to_string()).unwrap_or_default();
    let last = period.to.and_then(|to| to.checked_sub(jiff::SignedDuration::from_secs(1)).ok());
    let name = format!("payments-{first}{}", last.unwrap_or(frame.now).strftime("%F"));
    download(&name, Admin::new(join, frame.viewer.id).export_payments(period))
}

/// After an error the download fails, so the client never gets a short file that looks complete.
fn download(
    name: &str,
    rows: impl Stream<Item = Result<String, DbError>> + Send + 'static,
) -> Response {
    let rows = rows.inspect_err(|error| tracing::error!(%error, "An export failed"));
    let file = format!("attachment; filename=\"{name}.csv\"");
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &file)];
    (headers, Body::from_stream(rows)).into_response()
}
