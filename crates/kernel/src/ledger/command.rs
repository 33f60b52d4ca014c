//! `ledger verify`, `ledger anchor` and `ledger archive`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use gangway_core::Tenant;
use gangway_core::ledger::{self, Anchor, AnchorKey, AnchorPublicKey, Tip, Verdict};
use gangway_core::store::{Chain, LedgerStore};
use gangway_web::Context;

use super::{ANCHOR_KEY, Settings};

type Known = BTreeMap<Tenant, Vec<Tip>>;

/// Check the audit trail, sign its tip, or archive its old entries
#[derive(clap::Parser)]
pub(super) enum Action {
    /// Check every chain, and name the first edited, dropped or reordered entry of each
    Verify {
        /// Also hold the chains to the anchors in this file
        #[arg(long, value_name = "FILE")]
        anchor: Option<PathBuf>,
        /// Who signed the anchors, in place of the key in LEDGER_ANCHOR_KEY
        #[arg(long, value_name = "HEX", requires = "anchor")]
        public_key: Option<AnchorPublicKey>,
    },
    /// Print each chain's tip, signed, to keep somewhere else
    Anchor,
    /// Move old entries from the database to files in LEDGER_ARCHIVE_DIR
    Archive {
        /// Keep the entries of so many days in the database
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
        Action::Verify { anchor: None, .. } => verify(Known::new(), &context).await,
        Action::Verify { anchor: Some(file), public_key } => {
            let key = public_key.or(own_key.map(AnchorKey::public_key));
            let key = key.with_context(|| format!("give --public-key, or set {ANCHOR_KEY}"))?;
            let known = open(&file, &key).with_context(|| format!("cannot use {}", file.display()));
            verify(known?, &context).await
        }
        Action::Archive { keep_days } => archive(keep_days, &context).await,
        Action::Anchor => {
            let key = own_key.with_context(|| format!("set {ANCHOR_KEY}, which `init` makes"))?;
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
    for (_, db) in context.databases() {
        for Chain { tenant, .. } in db.chains("").await? {
            match ledger::archive(&db.for_tenant(tenant.clone()), cutoff).await {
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

fn open(file: &Path, key: &AnchorPublicKey) -> anyhow::Result<Known> {
    let mut known = Known::new();
    for (anchor, number) in Anchor::read_file(file)?.iter().zip(1..) {
        let forged = || format!("anchor {number} was changed, or not signed by the key {key}");
        let (tenant, tip) = anchor.open(key).with_context(forged)?;
        known.entry(tenant).or_default().push(tip);
    }
    Ok(known)
}

async fn verify(known: Known, context: &Context) -> anyhow::Result<()> {
    let mut chains = Vec::new();
    for (_, db) in context.databases() {
        chains.extend(db.chains("").await?.into_iter().map(|chain| (chain.tenant, db)));
    }
    // A chain that was anchored, and is now gone altogether, must fail too.
    for tenant in known.keys().chain([&Tenant::default()]) {
        if !chains.iter().any(|(listed, _)| listed == tenant) {
            chains.push((tenant.clone(), &context.db));
        }
    }
    let mut faults = Vec::new();
    for (tenant, db) in chains {
        let tips = known.get(&tenant).map_or(&[][..], Vec::as_slice);
        let verdict = ledger::verify(db, &tenant, tips).await?;
        let is_intact = matches!(verdict, Verdict::Intact(_));
        match tips.iter().map(|tip| tip.seq).max().filter(|_| is_intact) {
            Some(seq) => println!("{tenant}: {verdict}, anchored through {seq}"),
            None => println!("{tenant}: {verdict}"),
        }
        faults.extend((!is_intact).then(|| format!("{tenant}: {verdict}")));
    }
    ensure!(faults.is_empty(), "the ledger does not verify ({})", faults.join("; "));
    Ok(())
}
