//! An operator's refund. The form carries how many refunds its page knew of, so a second press, a
//! second tab or a second operator cannot refund the same part again.

use askama::Template;
use gangway_core::Id;
use gangway_web::console::{Frame, Screen, Tone};
use gangway_web::{Error, Form, Path, Response, State, StatusCode};
use serde::Deserialize;

use super::{Row, Sellers};
use crate::{Money, Payment, RefundError, field, store};

#[derive(Template)]
#[template(path = "refund.html")]
struct Offer<'a> {
    frame: &'a Frame,
    row: &'a Row<'a>,
    payment: &'a Payment,
    left: Money,
}

pub(super) async fn offer(
    State(sellers): State<Sellers>,
    Path((id, payment)): Path<(Id, Id)>,
    frame: Frame,
) -> Result<Screen, Error> {
    let row = sellers.find(id).await?;
    let payment = payment_of(&row, payment)?;
    let offer = Offer { frame: &frame, row: &row, payment, left: row.record.refundable(payment) };
    Ok(frame.page("Refund", &offer).parent(row.name(), row.path()))
}

#[derive(Deserialize)]
pub(super) struct Request {
    amount: String,
    known_refunds: usize,
}

pub(super) async fn request(
    State(sellers): State<Sellers>,
    Path((id, payment)): Path<(Id, Id)>,
    frame: Frame,
    Form(request): Form<Request>,
) -> Result<Response, Error> {
    let row = sellers.find(id).await?;
    let (pay, payment) = (&row.cashier.pay, payment_of(&row, payment)?);
    let form = format!("{}/refund/{}", row.path(), payment.id);
    let refuse = |why: String| Ok(frame.redirect(&form, Tone::Bad, why));
    let amount = match field::read(request.amount.trim(), payment.amount.currency()) {
        Ok(amount) => amount,
        Err(why) => return refuse(why),
    };
    let mut tx = pay.db.write().await?;
    if store::get(&mut tx, id).await?.refunds.len() != request.known_refunds {
        let why = "Another refund was made since you opened the form, so this one was not.";
        return Ok(frame.redirect(&row.path(), Tone::Warning, why));
    }
    match pay.refund_by(Some(frame.viewer.id), &mut tx, payment.id, Some(amount)).await {
        Ok(_) => tx.commit().await?,
        Err(RefundError::Db(error)) => return Err(error.into()),
        Err(why) => return refuse(format!("Nothing was refunded: {why}.")),
    }
    pay.wake();
    Ok(frame.redirect(&row.path(), Tone::Good, format!("The refund of {amount} is under way.")))
}

/// The payment `id` of `row`, unless its app makes its own refunds.
fn payment_of<'a>(row: &'a Row<'_>, id: Id) -> Result<&'a Payment, Error> {
    if row.cashier.own_page.is_some() {
        let why = "This payment can be refunded only on its app's own pages.";
        return Err(Error::new(StatusCode::CONFLICT, "refunded_elsewhere").message(why));
    }
    row.record.payment(id).ok_or_else(Error::not_found)
}
