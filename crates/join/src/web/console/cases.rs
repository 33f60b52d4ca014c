//! The pages on which an operator resolves a held payment or a failed order. Each form posts to the
//! page that shows it.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Frame, Screen, Time, Tone, grouped};
use gangway_web::{Error, Form, IntoResponse, Path, Response, State, StatusCode};
use serde::Deserialize;

use super::{DISMISS, HELD, ORDERS, PAYMENTS, RESOLVE, TIDY, wording};
use crate::domain::{Obligation, OrderSummary, OtherTransfer, Payment, Rail, Refund, RefundState};
use crate::service::admin::refund::RefundOrder;
use crate::service::admin::timeline::TimelineEntry;
use crate::service::admin::{self, Admin, AdminError, parse};
use crate::service::by_hand;
use crate::service::state::JoinState;
use crate::store::listing::{self, Received};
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
    can_be_dismissed: bool,
    /// Whether it is held, or waits for a refund that is sent by hand.
    takes_refund_by_hand: bool,
    /// What the collector has sent that could be its refund.
    candidates: Vec<OtherTransfer>,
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
    let received = listing::payment(&mut tx, &parse::payment_id(id).unwrap_or_default()).await?;
    let Received { payment, username, is_dismissed, is_refunding } =
        received.ok_or_else(|| Error::not_found().message("There is no such payment"))?;
    let mut is_acceptable = false;
    if let Some(order) = payment.order
        && let Some(order) = store::orders::by_reference(&mut tx, order).await?
    {
        let funded = store::movements::unclaimed_funding(&mut tx, order.reference).await?;
        let details = store::details(&mut tx, order).await?;
        let can_buy = !details.is_provisioned() && !details.can_rename() && payment.taken_back == 0;
        is_acceptable = funded.is_some() || can_buy;
    }
    let entries = join.ledger.latest(&mut tx, Some(&payment.id), None, MAX_MOMENTS).await?;
    let refund = store::refunds::of_payment(&mut tx, &payment.id).await?;
    let takes_refund_by_hand =
        by_hand::is_used_on(payment.rail()) && (payment.is_held() || is_refunding);
    let candidates = match takes_refund_by_hand {
        true => by_hand::candidates(&mut tx, &payment).await?,
        false => Vec::new(),
    };
    drop(tx);
    let case = Case {
        frame,
        payment: &payment,
        username,
        moments: wording::timeline(frame, &entries).await?,
        can_be_dismissed: !is_dismissed && payment.can_be_dismissed(refund.as_ref()),
        refund,
        takes_refund_by_hand,
        candidates,
        is_acceptable,
        typed,
        refusal,
    };
    let page = frame.page(grouped(payment.amount), &case);
    Ok(page.badge(wording::standing(&payment, is_refunding)).parent("Held payments", HELD))
}

pub(super) async fn resolve(
    State(join): State<Arc<JoinState>>,
    Path(id): Path<String>,
    frame: Frame,
    Form(typed): Form<Typed>,
) -> Result<Response, Error> {
    let known = admin::payment(&mut join.db.read().await?, &id).await?;
    let payment = known.ok_or_else(Error::not_found)?;
    if typed.action == "attach"
        && let Some(question) = ask_before_attaching(&join, &frame, &payment, &typed.order).await?
    {
        return Ok(question.into_response());
    }
    let id = payment.id;
    match act(&Admin::new(join.clone(), frame.viewer.id), &id, &typed).await {
        Ok(done) => Ok(frame.redirect(&format!("{PAYMENTS}/{id}"), Tone::Good, done)),
        Err(AdminError::Database(error)) => Err(error.into()),
        Err(why) => {
            let screen = screen(&join, &id, &frame, Some(typed), Some(why.to_string())).await?;
            Ok((StatusCode::CONFLICT, screen).into_response())
        }
    }
}

#[derive(Template)]
#[template(path = "console/attach.html")]
struct Attachment<'a> {
    frame: &'a Frame,
    payment: &'a Payment,
    summary: OrderSummary,
    obligations: Vec<Obligation>,
}

/// The page that shows whose order `reference` is. `None` if there is no such order.
async fn ask_before_attaching(
    join: &JoinState,
    frame: &Frame,
    payment: &Payment,
    reference: &str,
) -> Result<Option<Screen>, Error> {
    let Ok(reference) = parse::reference(reference) else { return Ok(None) };
    let mut tx = join.db.read().await?;
    let Some(summary) = listing::order(&mut tx, reference).await? else { return Ok(None) };
    let obligations = store::obligations::of_order(&mut tx, reference).await?;
    let title = format!("Attach it to @{}?", summary.order.username);
    let page = frame.page(title, &Attachment { frame, payment, summary, obligations });
    Ok(Some(page.parent("The payment", format!("{PAYMENTS}/{}/resolve", payment.id))))
}

async fn act(admin: &Admin, id: &str, typed: &Typed) -> Result<String, AdminError> {
    let how = match &*typed.action {
        "accept" => {
            let worth = Some(typed.worth.trim()).filter(|it| !it.is_empty());
            let worth = worth.map(settings::blurt).transpose().map_err(mistyped("The worth"))?;
            return Ok(wording::accepted(admin.accept(id, worth).await?));
        }
        // A first press gets here only if it names no order, which is then refused.
        "attach" | "attach_confirmed" => {
            let order = parse::reference(&typed.order).map_err(mistyped("The reference"))?;
            return Ok(wording::attached(admin.attach(id, order).await?));
        }
        "send_back" => RefundOrder::To(parse::account(&typed.to).map_err(mistyped("The account"))?),
        "record_refund" => {
            let id = typed.transaction.trim().parse().map_err(|_| "it has 40 hex digits");
            RefundOrder::MadeByHand(id.map_err(mistyped("The transaction's id"))?)
        }
        "by_hand" => {
            admin.refund(id, RefundOrder::ByHand).await?;
            return Ok("The payment is reserved for your refund. Send it now.".into());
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

pub(super) fn mistyped<E: std::fmt::Display>(field: &'static str) -> impl Fn(E) -> AdminError {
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
    report(&frame, &format!("{ORDERS}/{order}"), outcome.map(|()| "It is being tried again."))
}

/// Redirects to `path`, with a message that says how the action ended.
pub(super) fn report(
    frame: &Frame,
    path: &str,
    outcome: Result<impl std::fmt::Display, AdminError>,
) -> Result<Response, Error> {
    match outcome {
        Ok(done) => Ok(frame.redirect(path, Tone::Good, done)),
        Err(AdminError::Database(error)) => Err(error.into()),
        Err(why) => Ok(frame.redirect(path, Tone::Bad, why)),
    }
}
