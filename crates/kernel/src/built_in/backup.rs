//! `store backup`. The copies are made in a hidden folder, which gets its name once all of them are
//! verified. A folder with that name is therefore always a whole backup.

use std::fs::{self, File};
use std::path::{self, Path};

use anyhow::{Context as _, Result, ensure};
use gangway_accounts::store::Stores;
use gangway_core::Tenant;
use gangway_core::db::{Database, DatabaseUrl};
use gangway_core::ledger::{self, Tip, Verdict};
use gangway_core::store::LedgerStore;
use gangway_web::Context;

use super::store::refuse_if_moving;
use crate::storage::{mirror_name, tenant_ledger};

const ON_POSTGRES: &str = "`store backup` copies SQLite files. Back up PostgreSQL with \
                           `pg_dump --format=custom`, which also works while the service runs";

pub(crate) async fn run(url: &DatabaseUrl, context: &Context, folder: &Path) -> Result<()> {
    ensure!(url.file().is_some(), ON_POSTGRES);
    let folder = &path::absolute(folder).context("name the folder to make")?;
    let shown = folder.display();
    ensure!(folder.symlink_metadata().is_err(), "{shown} exists already; name a new folder");
    let parent = folder.parent().context("name a folder below the root")?;
    let draft = tempfile::Builder::new().prefix(".unfinished-backup-").tempdir_in(parent);
    let draft = draft.with_context(|| format!("cannot write in {}", parent.display()))?;

    let (mut lines, mut faults) = (Vec::new(), Vec::new());
    let files: Vec<_> = context.databases().iter().filter(|(_, db)| db.is_sqlite()).collect();
    for (place, (app, db)) in files.iter().enumerate() {
        let own = url.file_for(app).filter(|_| place > 0);
        let file = own.as_ref().unwrap_or(url).file().and_then(Path::file_name);
        let name = file.context("the database has no file name")?;
        let copy = draft.path().join(name);
        let verdicts = copy_and_verify(db, &copy).await;
        let verdicts = verdicts.with_context(|| format!("cannot copy {}", name.display()))?;
        lines.push(format!("{}: {} bytes, verified", name.display(), copy.metadata()?.len()));
        for (tenant, verdict) in verdicts {
            let tenant = tenant_ledger::name(context, app, &tenant);
            lines.push(format!("  ledger {tenant}: {verdict}"));
            if !matches!(verdict, Verdict::Intact(_)) {
                faults.push(format!("{tenant}: {verdict}"));
            }
        }
    }
    let document_stores = context.document_stores().into_iter().flat_map(|it| {
        [(it.app.to_owned(), it.keys.url.name), (mirror_name(it.app), it.keys.mirror_url.name)]
    });
    for (name, key) in document_stores {
        let is_open = context.journals().iter().any(|(it, _)| *it == name);
        if is_open && !files.iter().any(|(it, _)| *it == name) {
            lines.push(format!("{name}: NOT COPIED; back up {key} by its own means"));
        }
    }
    publish(draft.path(), folder, parent).with_context(|| format!("cannot make {shown}"))?;
    println!("{}\nBacked up to {shown}.", lines.join("\n"));
    // A broken ledger cannot be repaired, so the backup is kept and the fault is reported.
    let faults = faults.join("; ");
    ensure!(faults.is_empty(), "the backup was made, but its ledger does not verify ({faults})");
    // Otherwise a backup job that still names the old store after a move would never fail.
    ensure_current(context).await.context("the backup was made, but cannot be served")
}

async fn ensure_current(context: &Context) -> Result<()> {
    refuse_if_moving(context).await?;
    match Stores::of(context) {
        Some(stores) => stores.ensure_open().await,
        None => Ok(()),
    }
}

/// Copies `db`, and verifies each chain of the copy against the tip that it had before.
async fn copy_and_verify(db: &Database, to: &Path) -> Result<Vec<(Tenant, Verdict)>> {
    let mut tips = Vec::<(Tenant, Tip)>::new();
    for chain in db.chains("").await? {
        let tip = db.page(&chain.tenant, 0, 0).await?.tip;
        tips.push((chain.tenant, tip));
    }
    let copy = db.back_up(to).await?;
    let mut verdicts = Vec::new();
    for (tenant, tip) in tips {
        verdicts.push(ledger::verify(&copy, &tenant, &[tip]).await.map(|it| (tenant, it)));
    }
    copy.close().await;
    Ok(verdicts.into_iter().collect::<Result<_, _>>()?)
}

/// Renaming fails if the target is a file or a folder with files, so a race overwrites nothing.
fn publish(draft: &Path, folder: &Path, parent: &Path) -> std::io::Result<()> {
    sync_names(draft)?;
    fs::rename(draft, folder)?;
    sync_names(parent)
}

/// Only Unix can wait for a folder's entries to reach the disk.
fn sync_names(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
