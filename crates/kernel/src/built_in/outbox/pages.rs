//! The outbox in the console. A payload can hold a sign-in link, so none is ever read here.

use askama::Template;
use gangway_core::Id;
use gangway_core::outbox::{Depth, Queued};
use gangway_web::console::{
    self, Badge, Figure, Frame, Icon, Pager, Screen, Section, Summary, Tabs, Tone, counted, grouped,
};
use gangway_web::{Context, Error, Path, Permission, Query, Response, Role, State};
use serde::Deserialize;

use crate::built_in::console::{VisibleLedgers, address, section};
use crate::storage::tenant_ledger::TenantLedger;

const MANAGE: Permission = Permission::new("outbox.manage", Role::Admin).in_every_tenant();
const PATH: &str = "/admin/outbox";
const PAGE: u32 = 50;

pub(super) fn pages(context: Context) -> Section {
    let routes = [
        console::get(PATH, MANAGE, list),
        console::post("/admin/outbox/{id}/retry", MANAGE, retry),
    ];
    section()
        .link("Outbox", Icon::Mail, PATH, MANAGE)
        .routes(context.clone(), routes)
        .overview(MANAGE, move |frame| summary(context.clone(), frame))
}

async fn reach(frame: &Frame, context: &Context) -> anyhow::Result<VisibleLedgers> {
    VisibleLedgers::of(frame, context, TenantLedger::with_messages(context)).await
}

async fn summary(context: Context, frame: Frame) -> anyhow::Result<Summary> {
    let (mut summary, mut total) = (Summary::new(), Depth::default());
    for outbox in reach(&frame, &context).await?.0 {
        let Depth { waiting, failed } = outbox.journal.depth_of(&outbox.tenant).await?;
        total = Depth { waiting: total.waiting + waiting, failed: total.failed + failed };
        if failed > 0 {
            let text = format!("{} could not be delivered", counted(failed, "message", "messages"));
            summary = summary.task(Tone::Warning, text, address(PATH, &outbox));
        }
    }
    let figure = Figure::new("Outbox", grouped(total.waiting)).unit("waiting").link(PATH);
    Ok(summary.figure(match total.failed {
        0 => figure.tone(Tone::Good).note("None has failed"),
        failed => figure.tone(Tone::Warning).note(format!("{} failed", grouped(failed))),
    }))
}

#[derive(Deserialize)]
struct Filter {
    of: Option<String>,
    after: Option<Id>,
}

#[derive(Template)]
#[template(path = "outbox.html")]
struct Messages<'a> {
    frame: &'a Frame,
    outbox: &'a TenantLedger,
    messages: Vec<Queued>,
    tabs: Option<Tabs>,
    pager: Pager,
}

async fn list(
    State(context): State<Context>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let reach = reach(&frame, &context).await?;
    // An app's outbox is no longer listed once its last message is delivered.
    let outbox = reach.pick(filter.of.as_deref()).or_else(|_| reach.pick(None))?;
    let mut messages = outbox.journal.queued(&outbox.tenant, filter.after, PAGE + 1).await?;
    let pager = frame.paginate(&mut messages, PAGE, |message| message.id);
    let content = Messages { frame: &frame, outbox, messages, tabs: reach.tabs(&frame), pager };
    let about =
        "Messages that have not been delivered, oldest first. What they say is never shown.";
    Ok(frame.page("Outbox", &content).about(about))
}

async fn retry(
    State(context): State<Context>,
    Path(id): Path<Id>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Response, Error> {
    let reach = reach(&frame, &context).await?;
    let outbox = reach.pick(filter.of.as_deref())?;
    let (tone, message) = match super::retry(&context, outbox, id, Some(frame.viewer.id)).await? {
        true => (Tone::Good, "The message is due again, and has another 24 hours."),
        false => (Tone::Warning, "That message is no longer among the failed ones."),
    };
    Ok(frame.redirect(&address(PATH, outbox), tone, message))
}

fn state(message: &Queued) -> Badge {
    match (message.due_at, &message.error) {
        (None, _) => Badge::new(Tone::Bad, "Failed"),
        (Some(_), Some(_)) => Badge::new(Tone::Warning, "Retrying"),
        (Some(_), None) => Badge::new(Tone::Busy, "Waiting"),
    }
}
