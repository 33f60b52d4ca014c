//! Orders and payments as CSV. They are read a batch at a time, so that neither memory nor a
//! transaction is held for a slow download.

use std::collections::BTreeMap;

use futures_util::{Stream, StreamExt, stream};
use gangway_core::db::{Database, DbError};
use jiff::Timestamp;

use super::Admin;
use crate::domain::{Amount, Campaign, Disposition, OrderSummary, Period, Rail, Refund};
use crate::store::books::{self, OrderMarkup};
use crate::store::listing::{self, ListCursor, Received, Show};

const BATCH: u32 = 1_000;
/// Without the byte order mark, Excel reads UTF-8 as a local code page.
const ORDERS: &str = "\u{feff}reference,opened_at,name,stage,reason,rail,worth_blurt,referrer,\
    campaign,surcharge,margin,asset\r\n";
const PAYMENTS: &str = "\u{feff}id,time,rail,amount,asset,block,transaction_id,sender,order,name,\
    outcome,reason,refund_amount,refund_fee,refund_state,refund_to,refund_transaction_id,taken_back,\
    surcharge,margin\r\n";

/// Some rows, and the cursor after them. `None` if there are no more.
type Batch = Result<Option<(String, ListCursor)>, DbError>;

impl Admin {
    /// Every order, newest first. After an error the file is incomplete.
    pub(crate) fn export_orders(&self) -> impl Stream<Item = Result<String, DbError>> + use<> {
        let (db, now) = (self.join.db.clone(), self.join.clock.now());
        file(ORDERS, ListCursor::default(), move |after| orders(db.clone(), after, now))
    }

    /// The payments of `period`, oldest first, dust included. Their amounts add up to the
    /// [takings](crate::Books::takings) of that period. After an error the file is incomplete.
    pub fn export_payments(
        &self,
        period: Period,
    ) -> impl Stream<Item = Result<String, DbError>> + use<> {
        let (db, (from, to)) = (self.join.db.clone(), period.bounds());
        file(PAYMENTS, ListCursor::new(from, ""), move |after| payments(db.clone(), after, to))
    }
}

fn file<F: Future<Output = Batch>>(
    header: &'static str,
    start: ListCursor,
    batch: impl FnMut(ListCursor) -> F,
) -> impl Stream<Item = Result<String, DbError>> {
    stream::iter([Ok(header.to_owned())]).chain(stream::try_unfold(start, batch))
}

async fn payments(db: Database, after: ListCursor, to: Timestamp) -> Batch {
    let rows = books::payments(&mut db.read().await?, &after, to, BATCH).await?;
    let last = rows.last().map(|(it, _)| ListCursor::new(it.payment.paid_at, &it.payment.id));
    let rows = rows.iter().map(|(received, refund)| payment_row(received, refund.as_ref()));
    Ok(last.map(|last| (rows.collect(), last)))
}

fn payment_row(Received { payment, username, .. }: &Received, refund: Option<&Refund>) -> String {
    let part = |units| number((units > 0).then_some(Amount { units, ..payment.amount }));
    let is = |disposition| payment.disposition == disposition;
    let markup = payment.kept_markup();
    let cells: [&str; 20] = [
        &payment.id,
        &format!("{:.0}", payment.paid_at),
        payment.rail().as_str(),
        &number(Some(payment.amount)),
        payment.amount.unit.code(),
        &payment.block().map(|it| it.to_string()).unwrap_or_default(),
        &id(payment.transaction_id()),
        &text(payment.sender().unwrap_or_default()),
        &payment.order.map(|it| it.to_string()).unwrap_or_default(),
        &text(username.as_deref().unwrap_or_default()),
        payment.disposition.as_str(),
        if is(Disposition::Consumed) { "" } else { payment.standing.as_str() },
        &number(refund.map(|it| it.amount)),
        &part(refund.map_or(0, |it| it.fee)),
        refund.map_or("", |it| it.state.as_str()),
        &text(refund.and_then(|it| it.destination.as_ref()).map_or("", |it| it.as_str())),
        &id(refund.and_then(Refund::public_transaction_id)),
        &part(if is(Disposition::Refunded) { 0 } else { payment.taken_back }),
        &number(markup.surcharge),
        &number(markup.margin),
    ];
    cells.join(",") + "\r\n"
}

/// A transaction's id or a provider's. It has only letters, digits, `-` and `_`.
fn id(id: Option<&str>) -> String {
    let id = id.unwrap_or_default();
    if id.starts_with('-') { text(id) } else { id.to_owned() }
}

async fn orders(db: Database, after: ListCursor, now: Timestamp) -> Batch {
    let mut tx = db.read().await?;
    let lines = listing::orders(&mut tx, Show::All, &after, BATCH, now).await?;
    let Some((newest, oldest)) = lines.first().zip(lines.last()) else { return Ok(None) };
    let markups = books::markups(&mut tx, oldest.order.created_at, newest.order.created_at).await?;
    let markups: BTreeMap<_, _> = markups.iter().map(|it| (it.reference, it)).collect();
    let rows =
        lines.iter().map(|line| order_row(line, markups.get(&line.order.reference).copied(), now));
    Ok(Some((rows.collect(), ListCursor::after_order(oldest))))
}

fn order_row(line: &OrderSummary, markup: Option<&OrderMarkup>, now: Timestamp) -> String {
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
