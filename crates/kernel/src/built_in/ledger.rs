//! The built-in app for the ledger: the background verifier, anchors, and the `ledger` command.

mod command;
mod pages;

use std::sync::Arc;

use gangway_core::config::{Config, Key, Secret};
use gangway_core::ledger::{Anchor, AnchorKey, ArchiveFolder, Audit, Verifier};
use gangway_core::worker::Job;
use gangway_core::{async_trait, settings};
use gangway_web::{
    App, Check, Command, Context, Error, Fatal, Gate, Gauge, Json, Parts, Reading, Route, State,
};

use super::workers::{Trigger, job_name};
use crate::storage::tenant_ledger::{self, TenantLedger};

settings! {
    const KEYS;
    /// Signs the tips that `ledger anchor` prints.
    LEDGER_ANCHOR_KEY: Secret [generated_per_database], with |text| Secret::of_at_least(32, text);
}

pub(crate) struct Ledger;

pub(crate) struct Settings {
    anchor_key: Option<AnchorKey>,
    trigger: Trigger,
}

#[async_trait]
impl App for Ledger {
    const NAME: &'static str = "ledger";
    const ABOUT: &'static str = "Verifies and anchors the audit trail";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        [KEYS, &[ArchiveFolder::KEY]].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let anchor_key = LEDGER_ANCHOR_KEY.read(config).as_ref().map(AnchorKey::new);
        Some(Settings { anchor_key, trigger: Trigger::read(config)? })
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let mut parts = Parts::new().console(pages::pages(context.clone()));
        for (name, journal) in context.journals() {
            let verifier =
                Verifier::new(journal.clone(), context.clock.clone(), context.alerts.clone());
            parts = parts.chore(Job::local(job_name("verifier", name), verifier));
        }
        if let Settings { anchor_key: Some(key), trigger: Trigger::Http(token) } = settings {
            let route = Route::post("/worker/anchor", Gate::Bearer(token), anchor).every_service();
            parts = parts.routes((Arc::new(key), context.clone()), [route]);
        }
        Ok(parts.probe("ledger", move || reading(context.clone())))
    }

    async fn check(&self, _: Settings, context: Context) -> Vec<Check> {
        let doubt = |audit: &Audit| match audit.began_at {
            Some(_) => fault(audit),
            None => Some("never checked".to_owned()),
        };
        vec![match findings(&context, doubt).await {
            Ok(faults) if faults.is_empty() => Check::pass("ledger", "no fault is known"),
            Ok(faults) => Check::warn("ledger", faults.join("; "), "Run `ledger verify`"),
            Err(error) => Check::skip("ledger", error),
        }]
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![Command::new("ledger", command::run).inspecting(&["verify", "anchor", "archive"])]
    }
}

async fn anchor(
    State((key, context)): State<(Arc<AnchorKey>, Context)>,
) -> Result<Json<Vec<Anchor>>, Error> {
    Ok(Json(anchors(&key, &context).await?))
}

/// The signed tip of each chain that has an entry.
async fn anchors(key: &AnchorKey, context: &Context) -> anyhow::Result<Vec<Anchor>> {
    let mut anchors = Vec::new();
    for TenantLedger { journal, tenant, apart } in TenantLedger::with_entries(context).await? {
        let tip = journal.page(&tenant, 0, 0).await?.tip;
        anchors.push(key.sign_in(apart, tenant, tip, context.clock.now()));
    }
    Ok(anchors)
}

/// Applies `find` to the audit of each chain, and returns its findings.
async fn findings(
    context: &Context,
    find: fn(&Audit) -> Option<String>,
) -> anyhow::Result<Vec<String>> {
    let mut findings = Vec::new();
    for (store, journal) in context.journals() {
        for (tenant, audit) in Verifier::audits(&**journal).await? {
            let chain = tenant_ledger::name(context, store, &tenant);
            findings.extend(find(&audit).map(|finding| format!("{chain}: {finding}")));
        }
    }
    Ok(findings)
}

fn fault(audit: &Audit) -> Option<String> {
    audit.fault.map(|fault| fault.to_string())
}

async fn reading(context: Context) -> anyhow::Result<Reading> {
    let faults = findings(&context, fault).await?;
    let help = "Chains in which the verifier has found a fault";
    let gauge = Gauge::new("ledger_broken_chains", help, u32::try_from(faults.len())?);
    Ok(faults.into_iter().fold(Reading::new().gauge(gauge), Reading::degraded))
}
