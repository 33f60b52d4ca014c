//! The ledger in the console, and which ledgers and outboxes a viewer may see.

use askama::Template;
use gangway_core::Tenant;
use gangway_core::ledger::{Audit, Entry, Verifier};
use gangway_web::console::{
    self, Figure, Frame, Icon, Pager, Screen, Section, Summary, Tabs, Tone, counted, grouped,
};
use gangway_web::permission::VIEW_LEDGER;
use gangway_web::{Context, Error, Query, Role, State};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::storage::TenantLedger;

/// The query parameter that picks one of a viewer's [`VisibleLedgers`].
const OF: &str = "of";
const LEDGER: &str = "/admin/ledger";
pub(super) const PAGE: u32 = 50;

pub(crate) fn section() -> Section {
    Section::new("System").last()
}

/// The ledgers or outboxes that a viewer may see: their own tenant's, and, for the default tenant,
/// those that apps keep to themselves.
pub(super) struct VisibleLedgers(pub(super) Vec<TenantLedger>);

impl VisibleLedgers {
    /// `in_use` gives the ledgers that have anything to show. With `sees_tenants`, a viewer of the
    /// default tenant may see all of them.
    pub(super) async fn of(
        frame: &Frame,
        context: &Context,
        sees_tenants: bool,
        in_use: impl Future<Output = anyhow::Result<Vec<TenantLedger>>>,
    ) -> anyhow::Result<Self> {
        let own = &frame.viewer.tenant;
        let mut reach = vec![TenantLedger::shared(context, own.clone())];
        reach.extend(TenantLedger::in_document_store(context, own.clone()));
        if *own == Tenant::default() {
            let is_visible = |it: &Tenant| it.is_of_app() || sees_tenants && it != own;
            reach.extend(in_use.await?.into_iter().filter(|ledger| is_visible(&ledger.tenant)));
        }
        Ok(Self(reach))
    }

    /// The ledger with this name, or the viewer's own if `name` is `None`.
    pub(super) fn pick(&self, name: Option<&str>) -> Result<&TenantLedger, Error> {
        let is_named = |ledger: &&TenantLedger| name.is_none_or(|name| name == ledger.to_string());
        self.0.iter().find(is_named).ok_or_else(Error::not_found)
    }

    pub(super) fn tabs(&self, frame: &Frame) -> Option<Tabs> {
        let names: Vec<_> = self.0.iter().map(TenantLedger::to_string).collect();
        let names: Vec<_> = names.iter().map(|name| (&**name, &**name)).collect();
        (names.len() > 1).then(|| frame.tabs(OF, &names))
    }
}

/// Whether the viewer runs the whole deployment, and not only one tenant.
pub(super) fn is_owner(frame: &Frame) -> bool {
    frame.viewer.role == Role::SuperAdmin && frame.viewer.tenant == Tenant::default()
}

/// The page at `path`, showing `ledger`.
pub(super) fn address(path: &str, ledger: &TenantLedger) -> String {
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
#[derive(Clone, Default)]
struct Verification {
    length: u64,
    audit: Audit,
}

/// Every chain with its audit, from one listing of each store.
struct Verifications(Vec<(TenantLedger, Verification)>);

impl Verifications {
    async fn read(context: &Context) -> anyhow::Result<Self> {
        let mut all = Vec::new();
        for store @ (_, journal) in context.journals() {
            for (tenant, audit) in Verifier::audits(&**journal).await? {
                let verification = Verification { length: audit.chain_length, audit };
                all.push((TenantLedger::new(context, store, tenant), verification));
            }
        }
        Ok(Self(all))
    }

    async fn visible(&self, frame: &Frame, context: &Context) -> anyhow::Result<VisibleLedgers> {
        let in_use = async { Ok(self.0.iter().map(|(ledger, _)| ledger.clone()).collect()) };
        VisibleLedgers::of(frame, context, false, in_use).await
    }

    /// The owner is told of each fault outside the ledgers that are `shown`, even in one that they
    /// may not open, since whoever changed it can write to the whole database.
    fn faults_elsewhere(&self, shown: &[TenantLedger], frame: &Frame) -> Vec<String> {
        let others = self.0.iter().filter(|(ledger, _)| !shown.iter().any(|it| it.is_same(ledger)));
        let told = others.filter(|_| is_owner(frame));
        told.filter_map(|(ledger, verification)| verification.fault(ledger)).collect()
    }

    fn of(&self, ledger: &TenantLedger) -> Verification {
        let found = self.0.iter().find(|(it, _)| it.is_same(ledger));
        found.map(|(_, verification)| verification.clone()).unwrap_or_default()
    }
}

impl Verification {
    fn unchecked(&self) -> u64 {
        self.length.saturating_sub(self.audit.checked_through())
    }

    fn fault(&self, ledger: &TenantLedger) -> Option<String> {
        Some(format!("The ledger of {ledger} does not verify: {}", self.audit.fault?))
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

async fn ledger_summary(context: Context, frame: Frame) -> anyhow::Result<Summary> {
    let (mut summary, verifications) = (Summary::new(), Verifications::read(&context).await?);
    let reach = verifications.visible(&frame, &context).await?;
    for ledger in &reach.0 {
        let verification = verifications.of(ledger);
        if let Some(fault) = verification.fault(ledger) {
            summary = summary.task(Tone::Bad, fault, address(LEDGER, ledger));
        }
        if ledger.tenant == frame.viewer.tenant {
            summary = summary.figure(verification.figure(ledger));
        }
    }
    for fault in verifications.faults_elsewhere(&reach.0, &frame) {
        summary = summary.task(Tone::Bad, fault, LEDGER);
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
    other_faults: Vec<String>,
    entries: Vec<Entry>,
    tabs: Option<Tabs>,
    pager: Pager,
}

async fn list_entries(
    State(context): State<Context>,
    Query(filter): Query<EntryFilter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let verifications = Verifications::read(&context).await?;
    let reach = verifications.visible(&frame, &context).await?;
    let ledger = reach.pick(filter.of.as_deref())?;
    let subject = filter.subject.replace('\0', "");
    let subject = Some(subject.trim()).filter(|it| !it.is_empty());
    let before = filter.after.and_then(|seq| seq.try_into().ok());
    let mut entries = ledger.journal.latest(&ledger.tenant, subject, before, PAGE + 1).await?;
    let pager = frame.paginate(&mut entries, PAGE, |entry| entry.seq);
    let (verification, tabs) = (verifications.of(ledger), reach.tabs(&frame));
    let other_faults = verifications.faults_elsewhere(std::slice::from_ref(ledger), &frame);
    let content = Entries {
        frame: &frame,
        ledger,
        subject,
        verification,
        other_faults,
        entries,
        tabs,
        pager,
    };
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
