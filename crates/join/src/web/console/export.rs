//! Every order as CSV, read and sent a batch at a time, so that neither memory nor a transaction
//! is held for a slow download.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use gangway_core::db::{Database, DbError};
use gangway_web::axum::body::Body;
use gangway_web::axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use gangway_web::console::Frame;
use gangway_web::{IntoResponse, Response, State};
use jiff::Timestamp;

use super::lists::cursor_of;
use crate::domain::{Amount, Campaign, OrderSummary, Rail};
use crate::service::state::JoinState;
use crate::store::books::{self, OrderMarkup};
use crate::store::listing::{self, ListCursor, Show};

const BATCH: u32 = 1_000;
/// Without the byte order mark, Excel reads UTF-8 as a local code page.
const HEADER: &str = "\u{feff}reference,opened_at,name,stage,reason,rail,worth_blurt,referrer,\
    campaign,surcharge,margin,asset\r\n";

pub(super) async fn orders(
    State(join): State<Arc<JoinState>>,
    Frame { now, .. }: Frame,
) -> Response {
    let db = join.db.clone();
    let batches = stream::try_unfold((db, ListCursor::default()), move |(db, after)| async move {
        // After an error the download fails, so the client never gets a short file that looks
        // complete.
        let batch = batch(&db, &after, now).await;
        let batch = batch.inspect_err(|error| tracing::error!(%error, "An export failed"))?;
        Ok::<_, DbError>(batch.map(|(rows, last)| (rows, (db, last))))
    });
    let body = Body::from_stream(stream::iter([Ok(HEADER.to_owned())]).chain(batches));
    let file = format!("attachment; filename=\"orders-{}.csv\"", now.strftime("%F"));
    ([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &file)], body)
        .into_response()
}

/// The next batch of CSV rows and the cursor after it, or `None` if there are no more orders.
async fn batch(
    db: &Database,
    after: &ListCursor,
    now: Timestamp,
) -> Result<Option<(String, ListCursor)>, DbError> {
    let mut tx = db.read().await?;
    let lines = listing::orders(&mut tx, Show::All, after, BATCH, now).await?;
    let Some((newest, oldest)) = lines.first().zip(lines.last()) else { return Ok(None) };
    let markups = books::markups(&mut tx, oldest.order.created_at, newest.order.created_at).await?;
    let markups: BTreeMap<_, _> = markups.iter().map(|it| (it.reference, it)).collect();
    let rows = lines.iter().map(|line| row(line, markups.get(&line.order.reference).copied(), now));
    Ok(Some((rows.collect(), cursor_of(oldest))))
}

fn row(line: &OrderSummary, markup: Option<&OrderMarkup>, now: Timestamp) -> String {
    let order = &line.order;
    let cells: [&str; 12] = [
        &order.reference.to_string(),
        &format!("{:.0}", order.created_at),
        &text(order.username.as_str()),
        line.stage(now).as_str(),
        line.trouble().unwrap_or_default(),
        order.rail.map_or("", Rail::as_str),
        &number(line.paid().map(Amount::from)),
        &text(order.attribution.referrer.as_str()),
        &text(order.attribution.campaign.as_ref().map_or("", Campaign::as_str)),
        &number(markup.map(|it| it.surcharge)),
        &number(markup.map(|it| it.margin)),
        markup.map_or("", |it| it.surcharge.unit.code()),
    ];
    cells.join(",") + "\r\n"
}

/// An amount without its code, or an empty cell.
fn number(amount: Option<Amount>) -> String {
    let text = amount.map(|it| it.to_string()).unwrap_or_default();
    text.split(' ').next().unwrap_or_default().to_owned()
}

/// A cell that a spreadsheet takes for neither a formula nor a number: an apostrophe goes before
/// anything but a letter. The same goes for what follows a semicolon, at which spreadsheets split
/// cells in much of the world.
fn text(value: &str) -> String {
    let guard = |part: &str| match part.starts_with(|first: char| !first.is_alphabetic()) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    let guarded = value.split(';').map(guard).collect::<Vec<_>>().join(";");
    format!("\"{}\"", guarded.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn users_text_stays_text() {
        let cases = [
            ("", r#""""#),
            ("été", r#""été""#),
            ("a,\"b\"", r#""a,""b""""#),
            ("=1+1", r#""'=1+1""#),
            ("+1", r#""'+1""#),
            ("-1", r#""'-1""#),
            ("@SUM(A1)", r#""'@SUM(A1)""#),
            (" =1", r#""' =1""#),
            ("＝1", r#""'＝1""#),
            ("007", r#""'007""#),
            ("a;=1+1;b", r#""a;'=1+1;b""#),
        ];
        for (value, cell) in cases {
            assert_eq!(text(value), cell);
        }
    }
}
