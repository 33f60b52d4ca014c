//! The ledger in the console. Personal values are never shown.

use askama::Template;
use gangway_core::ledger::{Audit, Entry, Verifier};
use gangway_web::console::{
    self, Figure, Frame, Icon, Pager, Screen, Section, Summary, Tabs, Tone, counted, grouped,
};
use gangway_web::permission::VIEW_LEDGER;
use gangway_web::{Context, Error, Query, State};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::built_in::console::{VisibleLedgers, address, section};
use crate::storage::tenant_ledger::TenantLedger;

const PATH: &str = "/admin/ledger";
const PAGE: u32 = 50;

pub(super) fn pages(context: Context) -> Section {
    section()
        .link("Ledger", Icon::Book, PATH, VIEW_LEDGER)
        .routes(context.clone(), [console::get(PATH, VIEW_LEDGER, list)])
        .overview(VIEW_LEDGER, move |frame| summary(context.clone(), frame))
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
            Some(store) => (format!("Ledger entries of {store}"), address(PATH, ledger)),
            None => ("Ledger entries".to_owned(), PATH.to_owned()),
        };
        Figure::new(label, grouped(self.length)).tone(tone).note(note).link(link)
    }
}

async fn reach(frame: &Frame, context: &Context) -> anyhow::Result<VisibleLedgers> {
    VisibleLedgers::of(frame, context, TenantLedger::with_entries(context)).await
}

async fn summary(context: Context, frame: Frame) -> anyhow::Result<Summary> {
    let mut summary = Summary::new();
    for ledger in reach(&frame, &context).await?.0 {
        let verification = Verification::of(&ledger).await?;
        if let Some(fault) = verification.audit.fault {
            let text = format!("The ledger of {ledger} does not verify: {fault}");
            summary = summary.task(Tone::Bad, text, address(PATH, &ledger));
        }
        if ledger.tenant == frame.viewer.tenant {
            summary = summary.figure(verification.figure(&ledger));
        }
    }
    Ok(summary)
}

#[derive(Deserialize)]
struct Filter {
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

async fn list(
    State(context): State<Context>,
    Query(filter): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let reach = reach(&frame, &context).await?;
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
