//! `ledger verify`, `ledger anchor` and `ledger archive`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use gangway_core::Tenant;
use gangway_core::ledger::{self, Anchor, AnchorKey, AnchorPublicKey, Tip, Verdict};
use gangway_core::store::{Chain, LedgerStore};
use gangway_web::{Context, Output};
use serde_json::json;

use super::{LEDGER_ANCHOR_KEY, Settings};
use crate::storage::tenant_ledger::{self, TenantLedger};

/// The chains that were anchored, by name, each with its tips.
type AnchoredChains = BTreeMap<String, (TenantLedger, Vec<Tip>)>;

/// Check the audit trail, sign its tip, or archive its old entries
#[derive(clap::Parser)]
pub(super) enum Action {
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

pub(super) async fn run(
    action: Action,
    settings: Settings,
    context: Context,
) -> anyhow::Result<()> {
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
            let anchors = super::anchors(key, &context).await?;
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
            let (db, tenant) =
                (db.for_tenant(tenant.clone()), tenant_ledger::name(context, store, &tenant));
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
        if !ledgers.iter().any(|it| it.tenant == ledger.tenant && it.apart == ledger.apart) {
            ledgers.push(ledger);
        }
    }
    let (mut chains, mut faults) = (Vec::new(), Vec::new());
    for ledger in ledgers {
        let tips = known.get(&ledger.to_string()).map_or(&[][..], |(_, tips)| tips);
        let verdict = ledger::verify(&*ledger.journal, &ledger.tenant, tips).await?;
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
