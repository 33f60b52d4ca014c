//! The built-in app for the ledger: the background verifier, anchors, and the `ledger` command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use gangway_core::config::{Config, Key, Secret};
use gangway_core::ledger::{
    self, Anchor, AnchorKey, AnchorPublicKey, ArchiveFolder, Audit, Tip, Verdict, Verifier,
};
use gangway_core::store::{Chain, LedgerStore};
use gangway_core::worker::Job;
use gangway_core::{Tenant, async_trait, settings};
use gangway_web::host::job_name;
use gangway_web::{
    App, Check, Command, Context, Error, Fatal, Gate, Gauge, Json, Output, Parts, Reading, Route,
    State,
};
use serde_json::json;

use super::console::ledger_pages;
use super::workers::Trigger;
use crate::storage::TenantLedger;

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
    const SERVES_TENANTS: bool = true;
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        [KEYS, &[ArchiveFolder::KEY]].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let anchor_key = LEDGER_ANCHOR_KEY.read(config).as_ref().map(AnchorKey::new);
        Some(Settings { anchor_key, trigger: Trigger::read(config)? })
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let mut parts = Parts::new().console(ledger_pages(context.clone()));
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
        let doubt = |audit: &Audit| {
            fault(audit).or(audit.began_at.is_none().then(|| "never checked".to_owned()))
        };
        vec![match findings(&context, doubt).await {
            Ok(faults) if faults.is_empty() => Check::pass("ledger", "no fault is known"),
            Ok(faults) => Check::warn("ledger", faults.join("; "), "Run `ledger verify`"),
            Err(error) => Check::skip("ledger", error),
        }]
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![Command::new("ledger", run).inspecting(&["verify", "anchor", "archive"])]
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
    for store @ (_, journal) in context.journals() {
        for (tenant, audit) in Verifier::audits(&**journal).await? {
            let chain = TenantLedger::new(context, store, tenant);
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

/// The chains that were anchored, by name, each with its tips.
type AnchoredChains = BTreeMap<String, (TenantLedger, Vec<Tip>)>;

/// Check the audit trail, sign its tip, or archive its old entries
#[derive(clap::Parser)]
enum Action {
    /// Check every chain, and name the first edited, dropped or reordered entry of each
    Verify {
        /// Also check the chains against the anchors in this file
        #[arg(long, value_name = "FILE")]
        anchor: Option<PathBuf>,
        /// Who signed the anchors, in place of the key in LEDGER_ANCHOR_KEY
        #[arg(long, value_name = "HEX", requires = "anchor")]
        public_key: Option<AnchorPublicKey>,
        #[command(flatten)]
        output: Output,
    },
    /// Print each chain's tip, signed, as a line of JSON to keep somewhere else
    Anchor(Output),
    /// Move old entries from the database to files in LEDGER_ARCHIVE_DIR
    Archive {
        /// Keep the entries of this many days in the database
        #[arg(long, value_name = "DAYS", default_value_t = 365)]
        #[arg(value_parser = clap::value_parser!(u64).range(..=36_500))]
        keep_days: u64,
    },
}

async fn run(action: Action, settings: Settings, context: Context) -> anyhow::Result<()> {
    let own_key = settings.anchor_key.as_ref();
    match action {
        Action::Verify { anchor: None, output, .. } => {
            verify(AnchoredChains::new(), &context, output).await
        }
        Action::Verify { anchor: Some(file), public_key, output } => {
            let key = public_key.or(own_key.map(AnchorKey::public_key));
            let key =
                key.with_context(|| format!("give --public-key, or set {LEDGER_ANCHOR_KEY}"))?;
            let known = open(&file, &key, &context);
            let known = known.with_context(|| format!("cannot use {}", file.display()))?;
            verify(known, &context, output).await
        }
        Action::Archive { keep_days } => archive(keep_days, &context).await,
        Action::Anchor(_) => {
            let key =
                own_key.with_context(|| format!("set {LEDGER_ANCHOR_KEY}, which `init` makes"))?;
            let anchors = anchors(key, &context).await?;
            if anchors.is_empty() {
                eprintln!("The ledger has no entry yet, so there is nothing to anchor.");
            }
            for anchor in anchors {
                println!("{}", serde_json::to_string(&anchor)?);
            }
            Ok(())
        }
    }
}

/// One chain's fault does not keep the others from being archived.
async fn archive(keep_days: u64, context: &Context) -> anyhow::Result<()> {
    let cutoff = context.clock.now() - Duration::from_hours(keep_days * 24);
    let (mut faults, mut is_idle) = (Vec::new(), true);
    for (store, db) in context.databases() {
        for Chain { tenant, .. } in db.chains("").await? {
            let db = db.for_tenant(tenant.clone());
            let Some(tenant) = TenantLedger::in_store(context, store, tenant) else { continue };
            match ledger::archive(&db, cutoff).await {
                Ok(files) => {
                    for file in files {
                        println!(
                            "{tenant}: moved entries {} to {} into {file}",
                            file.first, file.last
                        );
                        is_idle = false;
                    }
                }
                Err(error) => faults.push(format!("{tenant}: {error:#}")),
            }
        }
    }
    ensure!(faults.is_empty(), "cannot archive {}", faults.join("; "));
    if is_idle {
        println!("The database holds no entry that is older than --keep-days {keep_days}.");
    }
    Ok(())
}

fn open(file: &Path, key: &AnchorPublicKey, context: &Context) -> anyhow::Result<AnchoredChains> {
    let mut known = AnchoredChains::new();
    for (anchor, number) in Anchor::read_file(file)?.iter().zip(1..) {
        let forged = || format!("anchor {number} was changed, or not signed by the key {key}");
        let (tenant, tip) = anchor.open(key).with_context(forged)?;
        // If the anchor's store is no longer in use, its chains were moved to the shared database.
        let apart =
            anchor.store().and_then(|it| TenantLedger::in_store(context, it, tenant.clone()));
        let ledger = apart.unwrap_or_else(|| TenantLedger::shared(context, tenant));
        known.entry(ledger.to_string()).or_insert((ledger, Vec::new())).1.push(tip);
    }
    Ok(known)
}

async fn verify(known: AnchoredChains, context: &Context, output: Output) -> anyhow::Result<()> {
    let mut ledgers = TenantLedger::with_entries(context).await?;
    // A chain that was anchored, and is now gone altogether, must fail too.
    let anchored = known.values().map(|(ledger, _)| ledger.clone());
    for ledger in anchored.chain([TenantLedger::shared(context, Tenant::default())]) {
        if !ledgers.iter().any(|it| it.is_same(&ledger)) {
            ledgers.push(ledger);
        }
    }
    let (mut chains, mut faults) = (Vec::new(), Vec::new());
    for ledger in ledgers {
        let tips = known.get(&ledger.to_string()).map_or(&[][..], |(_, tips)| tips);
        let verdict = ledger::verify(&*ledger.journal, &ledger.tenant, tips).await?;
        ledger.record(verdict, !tips.is_empty()).await;
        let entries = if let Verdict::Intact(entries) = verdict { Some(entries) } else { None };
        let is_intact = entries.is_some();
        let anchored = tips.iter().map(|tip| tip.seq).max().filter(|_| is_intact);
        let through = anchored.map(|seq| format!(", anchored through {seq}")).unwrap_or_default();
        output.text(format_args!("{ledger}: {verdict}{through}"))?;
        chains.push(json!({
            "chain": ledger.to_string(),
            "intact": is_intact,
            "entries": entries,
            "anchored_through": anchored,
            "finding": verdict.to_string(),
        }));
        faults.extend((!is_intact).then(|| format!("{ledger}: {verdict}")));
    }
    output.json(&chains)?;
    ensure!(faults.is_empty(), "the ledger does not verify ({})", faults.join("; "));
    Ok(())
}
