//! The ops that were rejected, and why. Anyone can add to them, so every query has a limit.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::console::{Badge, Frame, Icon, Pager, Screen, Tone, grouped};
use gangway_web::{Error, Query, State};
use serde::Deserialize;

use super::REJECTED;
use crate::features::MarketState;
use crate::log::LogRow;
use crate::log::entry::{EntryLocation, LoggedOp};

const PAGE: u32 = 50;
/// The counts cover at most this many of the latest rejections.
const COUNTED: u32 = 1_000;
const SHOWN_PAYLOAD_BYTES: usize = 1_000;

#[derive(Deserialize)]
pub(super) struct Filter {
    reason: Option<String>,
    after: Option<String>,
}

#[derive(Template)]
#[template(path = "console/rejected.html")]
struct Rejections<'a> {
    frame: &'a Frame,
    reason: Option<&'a str>,
    reasons: Vec<(String, u32)>,
    rows: Vec<LogRow>,
    pager: Pager,
}

pub(super) async fn page(
    State(market): State<Arc<MarketState>>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let invalid = || Error::bad_request("invalid_query");
    let reason = filter.reason.as_deref();
    if reason.is_some_and(|reason| reason.contains(char::is_control)) {
        return Err(invalid().message("The reason is not valid"));
    }
    let start = Some(EntryLocation { block: u32::MAX, trx: 0, op: 0 });
    let after = filter.after.as_deref().map_or(start, parse_place);
    let after = after.ok_or_else(|| invalid().message("The position in the list is not valid"))?;
    let mut tx = market.db.read().await?;
    let mut rows = latest(&mut tx, reason, after).await?;
    let pager = frame.paginate(&mut rows, PAGE, |row| {
        let EntryLocation { block, trx, op } = row.entry.location;
        format!("{block}.{trx}.{op}")
    });
    let content =
        Rejections { frame: &frame, reason, reasons: reasons(&mut tx).await?, rows, pager };
    let about =
        "Ops that are on the chain but break a rule of the marketplace. They change nothing.";
    Ok(frame.page("Rejected ops", &content).about(about))
}

fn parse_place(text: &str) -> Option<EntryLocation> {
    let numbers: Vec<u32> = text.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [block, trx, op] = numbers.try_into().ok()?;
    Some(EntryLocation { block, trx, op })
}

async fn latest(
    tx: &mut ReadTx,
    reason: Option<&str>,
    after: EntryLocation,
) -> Result<Vec<LogRow>, DbError> {
    let (EntryLocation { block, trx, op }, limit) = (after, PAGE + 1);
    tx.all(match reason {
        None => sql!(
            "SELECT * FROM market_log
             WHERE reason IS NOT NULL AND (block, trx_in_block, op_in_trx) < ($1, $2, $3)
             ORDER BY block DESC, trx_in_block DESC, op_in_trx DESC LIMIT $4",
            block,
            trx,
            op,
            limit,
        ),
        Some(reason) => sql!(
            "SELECT * FROM market_log
             WHERE reason = $5 AND (block, trx_in_block, op_in_trx) < ($1, $2, $3)
             ORDER BY block DESC, trx_in_block DESC, op_in_trx DESC LIMIT $4",
            block,
            trx,
            op,
            limit,
            reason,
        ),
    })
    .await
}

/// Counts the reasons for the latest rejections, most common first.
async fn reasons(tx: &mut ReadTx) -> Result<Vec<(String, u32)>, DbError> {
    tx.all(sql!(
        "SELECT reason, COUNT(*) FROM (
             SELECT reason FROM market_log WHERE reason IS NOT NULL ORDER BY block DESC LIMIT $1
         ) AS latest GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 12",
        COUNTED,
    ))
    .await
}

pub(super) async fn of_last_day(tx: &mut ReadTx, now: Timestamp) -> Result<String, DbError> {
    let query = sql!(
        "SELECT COUNT(*) FROM (
             SELECT time FROM market_log WHERE reason IS NOT NULL ORDER BY block DESC LIMIT $1
         ) AS latest WHERE time > $2",
        COUNTED,
        now - Duration::from_hours(24),
    );
    let count: u32 = tx.one(query).await?;
    Ok(grouped(count) + if count == COUNTED { "+" } else { "" })
}

/// An op may be rejected for having no signer, or several.
fn signers(op: &LoggedOp) -> String {
    op.active.iter().chain(&op.posting).map(|name| format!("@{name}")).collect::<Vec<_>>().join(" ")
}

fn payload(op: &LoggedOp) -> String {
    let (shown, rest) = op.payload.split_at(op.payload.len().min(SHOWN_PAYLOAD_BYTES));
    let text = String::from_utf8_lossy(shown).replace(char::is_control, " ");
    if rest.is_empty() { text } else { text + "…" }
}
