//! The peak memory of a service, from its start to the end of an export of a million ledger
//! entries. Its verifier and projections read the same entries meanwhile.

use std::time::Instant;

use anyhow::{Result, ensure};
use gangway_kernel::core::ledger::{Event, Ledger};
use gangway_kernel::core::{Clock, Random};

use crate::harness::service::Setup;
use crate::harness::store::Store;
use crate::report::{self, Target, grouped};

const ENTRIES: u32 = 1_000_000;
const PER_COMMIT: u32 = 10_000;

pub(crate) async fn measure() -> Result<()> {
    report::table("Export");
    let store = Store::sqlite()?;
    fill(&store).await?;
    let setup = Setup::new("accounts", &store)?;
    let service = setup.serve().await?;
    let cookies = setup.sign_in(&service, "admin").await?.cookies();

    let (started, mut lines, mut bytes) = (Instant::now(), 0, 0);
    let mut reply = service.open("/v1/admin/export", &cookies).await?;
    while let Some(chunk) = reply.chunk().await? {
        lines += chunk.iter().filter(|byte| **byte == b'\n').count();
        bytes += chunk.len();
    }
    ensure!(lines > ENTRIES as usize, "the export has only {lines} lines");
    let work = format!("Exporting {} ledger entries: peak memory", grouped(ENTRIES));
    let sent = format!("{} MB sent in {:.0} s", bytes / 1_000_000, started.elapsed().as_secs_f64());
    report::row(&work, sent, "", service.megabytes("VmHWM")?, Target::AtMost(100.0, " MB"));
    Ok(())
}

async fn fill(store: &Store) -> Result<()> {
    let (db, ledger) = (store.open(None).await?, Ledger::new(Clock::system(), Random::system()));
    for first in (0..ENTRIES).step_by(PER_COMMIT as usize) {
        let mut tx = db.write().await?;
        for sale in first..first + PER_COMMIT {
            ledger
                .append(&mut tx, Event::new("shop.sold", sale).with("amount", "210.000 BLURT"))
                .await?;
        }
        tx.commit().await?;
    }
    db.close().await;
    Ok(())
}
