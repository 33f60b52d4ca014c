//! The outbox in the console. A payload can hold a sign-in link, so none is ever read here.

use std::collections::HashMap;

use askama::Template;
use gangway_core::Id;
use gangway_core::db::DbError;
use gangway_core::outbox::{Depth, Queued, Scheduled, Selection};
use gangway_web::console::{
    self, Badge, Figure, Frame, Icon, Pager, Screen, Section, Summary, Tabs, Time, Tone, counted,
    grouped,
};
use gangway_web::{Context, Error, Path, Permission, Query, Response, Role, State};
use serde::Deserialize;

use super::console::{PAGE, VisibleLedgers, address, is_owner};
use crate::storage::TenantLedger;

const MANAGE_OUTBOX: Permission = Permission::new("outbox.manage", Role::Admin).in_every_tenant();
const OUTBOX: &str = "/admin/outbox";
/// How many failing messages the overview and Health name.
const SHOWN_FAILURES: usize = 10;

pub(super) fn section(context: Context) -> Section {
    let routes = [
        console::get(OUTBOX, MANAGE_OUTBOX, list),
        console::post("/admin/outbox/retry", MANAGE_OUTBOX, retry_all),
        console::post("/admin/outbox/{id}/retry", MANAGE_OUTBOX, retry),
        console::post("/admin/outbox/{id}/cancel", MANAGE_OUTBOX, cancel),
    ];
    super::console::section()
        .link("Outbox", Icon::Mail, OUTBOX, MANAGE_OUTBOX)
        .routes(context.clone(), routes)
        .overview(MANAGE_OUTBOX, move |frame| summary(context.clone(), frame))
}

/// All tenants' mail goes through the owner's providers, so the owner sees all outboxes.
async fn outboxes(frame: &Frame, context: &Context) -> anyhow::Result<VisibleLedgers> {
    VisibleLedgers::of(frame, context, is_owner(frame), TenantLedger::with_messages(context)).await
}

/// How many messages are undelivered. One whose time has not come is not waiting.
#[derive(Default)]
pub(super) struct Backlog {
    pub(super) waiting: u64,
    pub(super) failed: u64,
    pub(super) scheduled: u64,
}

impl Backlog {
    pub(super) fn add(&mut self, depth: Depth, scheduled: Scheduled) {
        self.waiting += depth.waiting + scheduled.due;
        self.failed += depth.failed;
        self.scheduled += scheduled.ahead;
    }
}

/// An outbox is listed in two parts, so that next month's reminders hide no failure.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shelf {
    #[default]
    Due,
    Scheduled,
}

impl Shelf {
    pub(super) async fn page(
        self,
        TenantLedger { journal, tenant, .. }: &TenantLedger,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        match self {
            Self::Due => journal.queued(tenant, after, limit).await,
            Self::Scheduled => journal.scheduled(tenant, after, limit).await,
        }
    }

    /// What follows `?of=…` in the address of its page.
    fn query(self) -> &'static str {
        if self == Self::Scheduled { "&show=scheduled" } else { "" }
    }
}

/// A message whose last attempt has failed.
pub(super) struct Failure {
    outbox: TenantLedger,
    message: Queued,
}

impl Failure {
    /// The oldest few that the viewer may see.
    pub(super) async fn visible(frame: &Frame, context: &Context) -> anyhow::Result<Vec<Self>> {
        match frame.may(MANAGE_OUTBOX) {
            true => Self::oldest_in(&outboxes(frame, context).await?.0).await,
            false => Ok(Vec::new()),
        }
    }

    /// Each outbox's first comes before any second one, so that one tenant's do not hide another's.
    async fn oldest_in(outboxes: &[TenantLedger]) -> anyhow::Result<Vec<Self>> {
        let mut failures = Vec::new();
        for outbox in outboxes {
            let queued = outbox.journal.queued(&outbox.tenant, None, PAGE).await?;
            let failing = queued.into_iter().filter(|message| message.error.is_some());
            failures
                .extend(failing.map(|message| Self { outbox: outbox.clone(), message }).zip(0..));
        }
        failures.sort_by_key(|(failure, place)| (*place, failure.message.id));
        Ok(failures.into_iter().map(|(failure, _)| failure).take(SHOWN_FAILURES).collect())
    }

    /// Such as "Password reset to bo@example.com (bakery): SMTP: no such user".
    pub(super) fn text(&self) -> String {
        let Queued { recipient, error, .. } = &self.message;
        let to = if recipient.is_empty() { String::new() } else { format!(" to {recipient}") };
        let (kind, error) = (kind(&self.message), error.as_deref().unwrap_or_default());
        format!("{kind}{to} ({}): {error}", self.outbox.tenant)
    }

    pub(super) fn link(&self) -> String {
        address(OUTBOX, &self.outbox)
    }
}

async fn summary(context: Context, frame: Frame) -> anyhow::Result<Summary> {
    let (mut summary, mut total) = (Summary::new(), Backlog::default());
    let VisibleLedgers(outboxes) = outboxes(&frame, &context).await?;
    for TenantLedger { journal, tenant, .. } in &outboxes {
        let scheduled = journal.count_scheduled(Some(tenant), frame.now).await?;
        total.add(journal.depth_of(tenant).await?, scheduled);
    }
    let failures = Failure::oldest_in(&outboxes).await?;
    for failure in &failures {
        summary = summary.task(Tone::Warning, failure.text(), failure.link());
    }
    let figure = Figure::new("Outbox", grouped(total.waiting)).unit("waiting").link(OUTBOX);
    Ok(summary.figure(match total.failed {
        0 if failures.is_empty() && total.scheduled > 0 => {
            figure.tone(Tone::Good).note(format!("{} scheduled", grouped(total.scheduled)))
        }
        0 if failures.is_empty() => figure.tone(Tone::Good).note("None has failed"),
        0 => figure.tone(Tone::Warning).note("Some are being retried"),
        failed => {
            let note = format!("{} could not be delivered", counted(failed, "message", "messages"));
            figure.tone(Tone::Warning).note(note)
        }
    }))
}

#[derive(Deserialize)]
struct MessageFilter {
    of: Option<String>,
    #[serde(default)]
    show: Shelf,
    after: Option<Id>,
}

#[derive(Template)]
#[template(path = "outbox.html")]
struct Messages<'a> {
    frame: &'a Frame,
    outbox: &'a TenantLedger,
    shelf: Shelf,
    messages: Vec<Queued>,
    /// The address of each user who has mail here, by their id.
    users: HashMap<String, String>,
    shelves: Option<Tabs>,
    tabs: Option<Tabs>,
    pager: Pager,
}

impl Messages<'_> {
    fn state(&self, message: &Queued) -> Badge {
        match (message.due_at, &message.error) {
            _ if message.has_perished(self.frame.now) => Badge::new(Tone::Neutral, "Expired"),
            (Some(at), _) if message.is_scheduled && at > self.frame.now => {
                Badge::new(Tone::Neutral, "Scheduled")
            }
            (None, _) => Badge::new(Tone::Bad, "Failed"),
            (Some(_), Some(_)) => Badge::new(Tone::Warning, "Retrying"),
            (Some(_), None) => Badge::new(Tone::Busy, "Waiting"),
        }
    }
}

fn kind(message: &Queued) -> &str {
    if message.kind.is_empty() { &message.channel } else { &message.kind }
}

async fn list(
    State(context): State<Context>,
    Query(filter): Query<MessageFilter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let reach = outboxes(&frame, &context).await?;
    // Another's outbox is no longer listed once its last message is delivered.
    let outbox = reach.pick(filter.of.as_deref()).or_else(|_| reach.pick(None))?;
    let shelf = filter.show;
    let mut messages = shelf.page(outbox, filter.after, PAGE + 1).await?;
    let pager = frame.paginate(&mut messages, PAGE, |message| message.id);
    let mut users = HashMap::new();
    for id in messages.iter().filter_map(|message| message.recipient.parse().ok()) {
        let person = context.people.find_in(&outbox.tenant.of_users(), id).await?;
        users.extend(person.map(|person| (id.to_string(), person.email.to_string())));
    }
    let Scheduled { ahead, due } =
        outbox.journal.count_scheduled(Some(&outbox.tenant), frame.now).await?;
    let scheduled = format!("Scheduled ({})", grouped(ahead + due));
    let shelves = (ahead + due > 0 || shelf == Shelf::Scheduled)
        .then(|| frame.tabs("show", &[("", "Due"), ("scheduled", &scheduled)]));
    let tabs = reach.tabs(&frame);
    let content = Messages { frame: &frame, outbox, shelf, messages, users, shelves, tabs, pager };
    let about =
        "Messages that have not been delivered, oldest first. What they say is never shown.";
    Ok(frame.page("Outbox", &content).about(about))
}

async fn retry(
    State(context): State<Context>,
    Path(id): Path<Id>,
    Query(filter): Query<MessageFilter>,
    frame: Frame,
) -> Result<Response, Error> {
    let reach = outboxes(&frame, &context).await?;
    let outbox = reach.pick(filter.of.as_deref())?;
    let (tone, message) = match outbox.retry(&context, Some(id), Some(frame.viewer.id)).await? {
        0 => (Tone::Warning, "That message is on its way already, or has expired."),
        _ => (Tone::Good, "The message is due again."),
    };
    Ok(frame.redirect(&address(OUTBOX, outbox), tone, message))
}

async fn cancel(
    State(context): State<Context>,
    Path(id): Path<Id>,
    Query(filter): Query<MessageFilter>,
    frame: Frame,
) -> Result<Response, Error> {
    let reach = outboxes(&frame, &context).await?;
    let outbox = reach.pick(filter.of.as_deref())?;
    let cancelled = outbox.cancel(&context, Selection::Id(id), Some(frame.viewer.id)).await?;
    let (tone, message) = match cancelled {
        0 => (Tone::Warning, "That message was already delivered or cancelled."),
        _ => (Tone::Good, "The message is cancelled."),
    };
    Ok(frame.redirect(&(address(OUTBOX, outbox) + filter.show.query()), tone, message))
}

/// Covers every outbox that the viewer may see, since an outage has hit them all.
async fn retry_all(
    State(context): State<Context>,
    Query(filter): Query<MessageFilter>,
    frame: Frame,
) -> Result<Response, Error> {
    let (reach, mut retried) = (outboxes(&frame, &context).await?, 0);
    for outbox in &reach.0 {
        retried += outbox.retry(&context, None, Some(frame.viewer.id)).await?;
    }
    let shown = reach.pick(filter.of.as_deref()).or_else(|_| reach.pick(None))?;
    Ok(frame.redirect(&address(OUTBOX, shown), Tone::Good, due_again(retried)))
}

/// What to tell an operator who has retried all messages.
pub(super) fn due_again(count: u64) -> String {
    match count {
        0 => "Each message is on its way already, or has expired.".to_owned(),
        _ => format!("{} due again.", counted(count, "message is", "messages are")),
    }
}
