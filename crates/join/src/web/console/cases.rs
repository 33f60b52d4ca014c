//! The pages on which an operator resolves a held payment or a failed order. Each form posts to the
//! page that shows it.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Frame, Screen, Time, Tone, grouped};
use gangway_web::{Error, Form, IntoResponse, Path, Response, State, StatusCode};
use serde::Deserialize;

use super::wording::TimelineEntry;
use super::{HELD, ORDERS, PAYMENTS, RESOLVE, wording};
use crate::domain::{Payment, Rail, Refund, RefundState};
use crate::service::admin::refund::RefundOrder;
use crate::service::admin::{self, Admin, AdminError, parse};
use crate::service::state::JoinState;
use crate::{settings, store};

const MAX_MOMENTS: u32 = 50;

#[derive(Template)]
#[template(path = "console/payment.html")]
struct Case<'a> {
    frame: &'a Frame,
    payment: &'a Payment,
    username: Option<String>,
    refund: Option<Refund>,
    /// The payment's own ledger entries. It has these only while it belongs to no order.
    moments: Vec<TimelineEntry>,
    /// The form's values, or `None` on the read-only page.
    typed: Option<Typed>,
    /// Whether it could buy its order's account, or has bought the one that the chain shows.
    is_acceptable: bool,
    refusal: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Typed {
    action: String,
    worth: String,
    order: String,
    to: String,
    transaction: String,
}

pub(super) async fn show(
    State(join): State<Arc<JoinState>>,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Screen, Error> {
    screen(&join, &id, &frame, None, None).await
}

pub(super) async fn offer(
    State(join): State<Arc<JoinState>>,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Screen, Error> {
    screen(&join, &id, &frame, Some(Typed::default()), None).await
}

async fn screen(
    join: &Arc<JoinState>,
    id: &str,
    frame: &Frame,
    typed: Option<Typed>,
    refusal: Option<String>,
) -> Result<Screen, Error> {
    let mut tx = join.db.read().await?;
    let payment = admin::payment(&mut tx, id).await?;
    let payment = payment.ok_or_else(|| Error::not_found().message("There is no such payment"))?;
    let (mut username, mut is_acceptable) = (None, false);
    if let Some(order) = payment.order
        && let Some(order) = store::orders::by_reference(&mut tx, order).await?
    {
        let funded = store::movements::unclaimed_funding(&mut tx, order.reference).await?;
        let details = store::details(&mut tx, order).await?;
        let can_buy = !details.is_provisioned() && !details.can_rename() && payment.taken_back == 0;
        is_acceptable = funded.is_some() || can_buy;
        username = Some(details.order.username.to_string());
    }
    let entries = join.ledger.latest(&mut tx, Some(&payment.id), None, MAX_MOMENTS).await?;
    let case = Case {
        frame,
        payment: &payment,
        username,
        refund: store::refunds::of_payment(&mut tx, &payment.id).await?,
        moments: entries.iter().rev().map(TimelineEntry::of).collect(),
        is_acceptable,
        typed,
        refusal,
    };
    let page = frame.page(grouped(payment.amount), &case);
    Ok(page.badge(wording::standing(&payment)).parent("Held payments", HELD))
}

pub(super) async fn resolve(
    State(join): State<Arc<JoinState>>,
    Path(id): Path<String>,
    frame: Frame,
    Form(typed): Form<Typed>,
) -> Result<Response, Error> {
    let known = admin::payment(&mut join.db.read().await?, &id).await?;
    let id = known.ok_or_else(Error::not_found)?.id;
    match act(&Admin::new(join.clone(), frame.viewer.id), &id, &typed).await {
        Ok(done) => Ok(frame.redirect(&format!("{PAYMENTS}/{id}"), Tone::Good, done)),
        Err(AdminError::Database(error)) => Err(error.into()),
        Err(why) => {
            let screen = screen(&join, &id, &frame, Some(typed), Some(why.to_string())).await?;
            Ok((StatusCode::CONFLICT, screen).into_response())
        }
    }
}

async fn act(admin: &Admin, id: &str, typed: &Typed) -> Result<String, AdminError> {
    let how = match &*typed.action {
        "accept" => {
            let worth = Some(typed.worth.trim()).filter(|it| !it.is_empty());
            let worth = worth.map(settings::blurt).transpose().map_err(mistyped("The worth"))?;
            return Ok(wording::accepted(admin.accept(id, worth).await?));
        }
        "attach" => {
            let order = parse::reference(&typed.order).map_err(mistyped("The reference"))?;
            return Ok(wording::attached(admin.attach(id, order).await?));
        }
        "send_back" => RefundOrder::To(parse::account(&typed.to).map_err(mistyped("The account"))?),
        "record_refund" => {
            let id = typed.transaction.trim().parse().map_err(|_| "it has 40 hex digits");
            RefundOrder::MadeByHand(id.map_err(mistyped("The transaction's id"))?)
        }
        "refund" => RefundOrder::ThroughProvider,
        "charged_back" => RefundOrder::ChargedBack,
        _ => return Err(AdminError::Refused("Choose what to do.".into())),
    };
    Ok(match admin.refund(id, how).await? {
        RefundState::Done => "The refund is recorded.".into(),
        _ => "The refund is on its way.".into(),
    })
}

fn mistyped<E: std::fmt::Display>(field: &'static str) -> impl Fn(E) -> AdminError {
    move |why| AdminError::Refused(format!("{field} cannot be read: {why}."))
}

#[derive(Template)]
#[template(path = "console/retry.html")]
struct Retry<'a> {
    frame: &'a Frame,
}

pub(super) async fn offer_retry(
    Path(reference): Path<String>,
    frame: Frame,
) -> Result<Screen, Error> {
    let order = parse::reference(&reference).map_err(|_| Error::not_found())?;
    Ok(frame
        .page("Try again?", &Retry { frame: &frame })
        .parent("The order", format!("{ORDERS}/{order}")))
}

pub(super) async fn retry(
    State(join): State<Arc<JoinState>>,
    Path(reference): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let order = parse::reference(&reference).map_err(|_| Error::not_found())?;
    let outcome = Admin::new(join, frame.viewer.id).retry(order).await;
    report(&frame, &format!("{ORDERS}/{order}"), outcome, "It is being tried again.")
}

/// Redirects to `path`, with a message that says how the action ended.
pub(super) fn report(
    frame: &Frame,
    path: &str,
    outcome: Result<(), AdminError>,
    done: &str,
) -> Result<Response, Error> {
    match outcome {
        Ok(()) => Ok(frame.redirect(path, Tone::Good, done)),
        Err(AdminError::Database(error)) => Err(error.into()),
        Err(why) => Ok(frame.redirect(path, Tone::Bad, why)),
    }
}
