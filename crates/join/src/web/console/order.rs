//! One order: all that happened to it, and all that is recorded about it.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Badge, Frame, Icon, Pager, Screen, Time, Tone, grouped};
use gangway_web::{Error, Path, Query, State};
use serde::Deserialize;

use super::{DISMISS, ORDERS, PAYMENTS, REQUESTS, RESOLVE, TIDY, wording};
use crate::domain::{
    Obligation, OrderDetails, OrderSummary, OtherTransfer, Outcome, RequestView, Stage, TOP_UP_MEMO,
};
use crate::service::admin::timeline::TimelineEntry;
use crate::service::state::JoinState;
use crate::store;
use crate::store::listing::{self, Received};

/// The timeline is paged, because anyone can add entries to it by sending tiny payments.
const PAGE: u32 = 200;
/// The most transfers of dust that are listed under an order.
const MAX_DUST: usize = 5;

const AFTER_A_RESTORE: &str = "The chain shows this account, and the restored database does not. \
    Accept the payment that bought it, after attaching it if it is unmatched. If there is none here, \
    as for a card, press Try again. Neither sends anything.";

#[derive(Deserialize)]
pub(super) struct Filter {
    after: Option<u32>,
}

#[derive(Template)]
#[template(path = "console/order.html")]
struct OrderPage<'a> {
    frame: &'a Frame,
    line: &'a OrderSummary,
    advice: Option<(Tone, String)>,
    obligations: Vec<Obligation>,
    payments: Vec<Received>,
    has_more_dust: bool,
    transfers: Vec<OtherTransfer>,
    request: Option<RequestView>,
    moments: Vec<TimelineEntry>,
    pager: Pager,
}

pub(super) async fn page(
    State(join): State<Arc<JoinState>>,
    Path(reference): Path<String>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let missing = || Error::not_found().message("There is no such order");
    let reference = reference.parse().map_err(|_| missing())?;
    let mut tx = join.db.read().await?;
    let line = listing::order(&mut tx, reference).await?.ok_or_else(missing)?;
    let (subject, before) = (reference.to_string(), filter.after.map(u64::from));
    let mut entries = join.ledger.latest(&mut tx, Some(&subject), before, PAGE + 1).await?;
    let stage = line.stage(frame.now);
    let details = store::details(&mut tx, line.order.clone()).await?;
    let is_funded = store::movements::unclaimed_funding(&mut tx, reference).await?.is_some();
    let mut payments = listing::payments_of(&mut tx, reference, PAGE).await?;
    let listed = payments.partition_point(|it| !it.payment.is_dust()) + MAX_DUST;
    let has_more_dust = payments.len() > listed;
    payments.truncate(listed);
    let transfers = store::transfers::of_order(&mut tx, reference, PAGE).await?;
    let request = store::requests::of_order(&mut tx, reference).await?;
    drop(tx);
    let content = OrderPage {
        frame: &frame,
        line: &line,
        advice: match is_funded {
            true => Some((Tone::Bad, AFTER_A_RESTORE.to_owned())),
            false => advice(&line, stage, &details, join.settings.provisioner.as_str()),
        },
        obligations: details.obligations.clone(),
        payments,
        has_more_dust,
        transfers,
        request,
        pager: frame.paginate(&mut entries, PAGE, |entry| entry.seq),
        moments: wording::timeline(&frame, &entries).await?,
    };
    let mut page = frame.page(line.order.title(), &content);
    let has_failed_step = match details.incident() {
        Some(incident) => incident != Outcome::NameTaken && details.receipts.is_whole,
        None => details.outbox.is_some_and(|it| it.1.outcome == Some(Outcome::AttemptsExhausted)),
    };
    if (has_failed_step || is_funded && !line.has_held_payment) && frame.may(RESOLVE) {
        page = page.action("Try again", Icon::Forward, format!("{ORDERS}/{reference}/retry"));
    }
    Ok(page.badge(wording::stage(stage)).parent("Orders", ORDERS))
}

fn advice(
    line: &OrderSummary,
    stage: Stage,
    details: &OrderDetails,
    provisioner: &str,
) -> Option<(Tone, String)> {
    if stage == Stage::NotCreated {
        return Some((Tone::Neutral, wording::trouble(line.trouble()?).to_owned()));
    }
    let trouble = line
        .trouble()
        .map_or("A payment arrived that could not be applied to the order.", wording::trouble);
    let remedy = match line.provision {
        Some(Outcome::NameTaken) if details.receipts.is_whole => {
            "The newcomer can pick another name on their order's page, or you can refund them below."
        }
        Some(Outcome::Confirmed) => "Open the payment below to refund it.",
        Some(_) if !details.receipts.is_whole => "Open the payment below to see what can be done.",
        _ => "Open the payment below to accept or refund it.",
    };
    let held = format!("{trouble} {remedy}");
    match stage {
        Stage::WaitingForFunds => Some((
            Tone::Bad,
            format!(
                "Send BLURT to @{provisioner} with the memo {TOP_UP_MEMO}. The order then continues by itself."
            ),
        )),
        Stage::NeedsIntervention => Some((Tone::Bad, held)),
        Stage::AwaitingPayment | Stage::PaymentObserved => None,
        _ => line.has_held_payment.then_some((Tone::Warning, held)),
    }
}
