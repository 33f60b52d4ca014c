//! The ledger and the outbox in the console.

use askama::Template;
use gangway_core::ledger::{Audit, Entry, Verifier};
use gangway_core::outbox::{Depth, Queued};
use gangway_core::{Id, Tenant};
use gangway_web::console::{
    self, Badge, Figure, Frame, Icon, Pager, Screen, Section, Summary, Tabs, Tone, counted, grouped,
};
use gangway_web::permission::VIEW_LEDGER;
use gangway_web::{Context, Error, Path, Permission, Query, Response, Role, State};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::storage::TenantLedger;

/// The query parameter that picks one of a viewer's [`VisibleLedgers`].
const OF: &str = "of";
const LEDGER: &str = "/admin/ledger";
const MANAGE_OUTBOX: Permission = Permission::new("outbox.manage", Role::Admin).in_every_tenant();
const OUTBOX: &str = "/admin/outbox";
const PAGE: u32 = 50;

pub(crate) fn section() -> Section {
    Section::new("System")
}

/// The ledgers or outboxes that a viewer may see: their own tenant's, and, for the default tenant,
/// those that apps keep to themselves.
struct VisibleLedgers(Vec<TenantLedger>);

impl VisibleLedgers {
    /// `in_use` gives the ledgers that have anything to show.
    async fn of(
        frame: &Frame,
        context: &Context,
        in_use: impl Future<Output = anyhow::Result<Vec<TenantLedger>>>,
    ) -> anyhow::Result<Self> {
        let own = &frame.viewer.tenant;
        let mut reach = vec![TenantLedger::shared(context, own.clone())];
        reach.extend(TenantLedger::in_document_store(context, own.clone()));
        if *own == Tenant::default() {
            reach.extend(in_use.await?.into_iter().filter(|ledger| ledger.tenant.is_of_app()));
        }
        Ok(Self(reach))
    }

    /// The ledger with this name, or the viewer's own if `name` is `None`.
    fn pick(&self, name: Option<&str>) -> Result<&TenantLedger, Error> {
        let is_named = |ledger: &&TenantLedger| name.is_none_or(|name| name == ledger.to_string());
        self.0.iter().find(is_named).ok_or_else(Error::not_found)
    }

    fn tabs(&self, frame: &Frame) -> Option<Tabs> {
        let names: Vec<_> = self.0.iter().map(TenantLedger::to_string).collect();
        let names: Vec<_> = names.iter().map(|name| (&**name, &**name)).collect();
        (names.len() > 1).then(|| frame.tabs(OF, &names))
    }
}

/// The page at `path`, showing `ledger`.
fn address(path: &str, ledger: &TenantLedger) -> String {
    format!("{path}?{OF}={ledger}")
}

/// The ledger's page. Personal values are never shown.
pub(crate) fn ledger_pages(context: Context) -> Section {
    section()
        .link("Ledger", Icon::Book, LEDGER, VIEW_LEDGER)
        .routes(context.clone(), [console::get(LEDGER, VIEW_LEDGER, list_entries)])
        .overview(VIEW_LEDGER, move |frame| ledger_summary(context.clone(), frame))
}

/// How much of a chain has been verified.
struct Verification {
    length: u64,
    audit: Audit,
}

impl Verification {
    async fn of(TenantLedger { journal, tenant, .. }: &TenantLedger) -> anyhow::Result<Self> {
        let audit = Verifier::audits(&**journal).await?.into_iter().find(|(it, _)| it == tenant);
        let length = journal.page(tenant, 0, 0).await?.tip.seq;
        Ok(Self { length, audit: audit.map(|(_, audit)| audit).unwrap_or_default() })
    }

    fn unchecked(&self) -> u64 {
        self.length.saturating_sub(self.audit.checked_through())
    }

    fn figure(&self, ledger: &TenantLedger) -> Figure {
        let (tone, note) = match (self.audit.fault, self.unchecked()) {
            (Some(_), _) => (Tone::Bad, "Does not verify".to_owned()),
            (None, 0) => (Tone::Good, "All verified".to_owned()),
            (None, left) => (Tone::Busy, format!("{} still to verify", grouped(left))),
        };
        let (label, link) = match ledger.apart {
            Some(store) => (format!("Ledger entries of {store}"), address(LEDGER, ledger)),
            None => ("Ledger entries".to_owned(), LEDGER.to_owned()),
        };
        Figure::new(label, grouped(self.length)).tone(tone).note(note).link(link)
    }
}

async fn ledgers(frame: &Frame, context: &Context) -> anyhow::Result<VisibleLedgers> {
    VisibleLedgers::of(frame, context, TenantLedger::with_entries(context)).await
}

async fn ledger_summary(context: Context, frame: Frame) -> anyhow::Result<Summary> {
    let mut summary = Summary::new();
    for ledger in ledgers(&frame, &context).await?.0 {
        let verification = Verification::of(&ledger).await?;
        if let Some(fault) = verification.audit.fault {
            let text = format!("The ledger of {ledger} does not verify: {fault}");
            summary = summary.task(Tone::Bad, text, address(LEDGER, &ledger));
        }
        if ledger.tenant == frame.viewer.tenant {
            summary = summary.figure(verification.figure(&ledger));
        }
    }
    Ok(summary)
}

#[derive(Deserialize)]
struct EntryFilter {
    of: Option<String>,
    #[serde(default)]
    subject: String,
    after: Option<i64>,
}

#[derive(Template)]
#[template(path = "ledger.html")]
struct Entries<'a> {
    frame: &'a Frame,
    ledger: &'a TenantLedger,
    subject: Option<&'a str>,
    verification: Verification,
    entries: Vec<Entry>,
    tabs: Option<Tabs>,
    pager: Pager,
}

async fn list_entries(
    State(context): State<Context>,
    Query(filter): Query<EntryFilter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let reach = ledgers(&frame, &context).await?;
    let ledger = reach.pick(filter.of.as_deref())?;
    let subject = filter.subject.replace('\0', "");
    let subject = Some(subject.trim()).filter(|it| !it.is_empty());
    let before = filter.after.and_then(|seq| seq.try_into().ok());
    let mut entries = ledger.journal.latest(&ledger.tenant, subject, before, PAGE + 1).await?;
    let pager = frame.paginate(&mut entries, PAGE, |entry| entry.seq);
    let (verification, tabs) = (Verification::of(ledger).await?, reach.tabs(&frame));
    let content = Entries { frame: &frame, ledger, subject, verification, entries, tabs, pager };
    Ok(frame
        .page("Ledger", &content)
        .about("Every change. Each entry holds the hash of the one before it."))
}

/// An entry's details as pairs. A tampered entry's details may not be JSON.
fn facts(details: &str) -> Vec<(String, String)> {
    let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match serde_json::from_str::<Map<String, Value>>(details) {
        Ok(facts) => facts.into_iter().map(|(name, value)| (name, plain(value))).collect(),
        Err(_) => vec![("unreadable".to_owned(), details.to_owned())],
    }
}

/// The outbox's page. A payload can hold a sign-in link, so none is ever read here.
pub(crate) fn outbox_pages(context: Context) -> Section {
    let routes = [
        console::get(OUTBOX, MANAGE_OUTBOX, list_messages),
        console::post("/admin/outbox/{id}/retry", MANAGE_OUTBOX, retry),
    ];
    section()
        .link("Outbox", Icon::Mail, OUTBOX, MANAGE_OUTBOX)
        .routes(context.clone(), routes)
        .overview(MANAGE_OUTBOX, move |frame| outbox_summary(context.clone(), frame))
}

async fn outboxes(frame: &Frame, context: &Context) -> anyhow::Result<VisibleLedgers> {
    VisibleLedgers::of(frame, context, TenantLedger::with_messages(context)).await
}

async fn outbox_summary(context: Context, frame: Frame) -> anyhow::Result<Summary> {
    let (mut summary, mut total) = (Summary::new(), Depth::default());
    for outbox in outboxes(&frame, &context).await?.0 {
        let Depth { waiting, failed } = outbox.journal.depth_of(&outbox.tenant).await?;
        total = Depth { waiting: total.waiting + waiting, failed: total.failed + failed };
        if failed > 0 {
            let text = format!("{} could not be delivered", counted(failed, "message", "messages"));
            summary = summary.task(Tone::Warning, text, address(OUTBOX, &outbox));
        }
    }
    let figure = Figure::new("Outbox", grouped(total.waiting)).unit("waiting").link(OUTBOX);
    Ok(summary.figure(match total.failed {
        0 => figure.tone(Tone::Good).note("None has failed"),
        failed => figure.tone(Tone::Warning).note(format!("{} failed", grouped(failed))),
    }))
}

#[derive(Deserialize)]
struct MessageFilter {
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

async fn list_messages(
    State(context): State<Context>,
    Query(filter): Query<MessageFilter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let reach = outboxes(&frame, &context).await?;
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
    Query(filter): Query<MessageFilter>,
    frame: Frame,
) -> Result<Response, Error> {
    let reach = outboxes(&frame, &context).await?;
    let outbox = reach.pick(filter.of.as_deref())?;
    let (tone, message) = match outbox.retry(&context, id, Some(frame.viewer.id)).await? {
        true => (Tone::Good, "The message is due again, and has another 24 hours."),
        false => (Tone::Warning, "That message is no longer among the failed ones."),
    };
    Ok(frame.redirect(&address(OUTBOX, outbox), tone, message))
}

fn state(message: &Queued) -> Badge {
    match (message.due_at, &message.error) {
        (None, _) => Badge::new(Tone::Bad, "Failed"),
        (Some(_), Some(_)) => Badge::new(Tone::Warning, "Retrying"),
        (Some(_), None) => Badge::new(Tone::Busy, "Waiting"),
    }
}
