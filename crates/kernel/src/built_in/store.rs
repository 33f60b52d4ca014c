//! The built-in app for the `store` command, and `doctor`'s check on a move.

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use gangway_accounts::store::Stores;
use gangway_core::config::Config;
use gangway_core::db::{Database, DatabaseUrl};
use gangway_core::ledger::{self, Verdict};
use gangway_core::moving::{Mark, Stage, ensure_servable, mark_of, replace_mark};
use gangway_core::{Tenant, async_trait, restore};
use gangway_files::{self as files, Files};
use gangway_web::{App, Check, Command, Context, Fatal, Parts};

use crate::storage::{TenantLedger, mirror_name, tips};

const MOVE: &str = "move";
const SEE_MANUAL: &str = "See docs/operate/moving.md.";
const ON_POSTGRES: &str = "`store backup` copies SQLite files. Back up PostgreSQL with \
                           `pg_dump --format=custom`, which also works while the service runs, \
                           and then copy any uploaded files from their folder or bucket";

pub(crate) struct Store;

pub(crate) struct Settings {
    url: DatabaseUrl,
    /// `None` unless an app of this binary keeps uploaded files.
    files: Option<files::Settings>,
}

/// Back up the database, mark it as restored, or move it to another store
#[derive(clap::Parser)]
enum Action {
    /// Copy the SQLite files and any uploads into a new folder while the service runs, and verify
    /// them
    Backup {
        /// The folder to make
        folder: PathBuf,
    },
    /// Mark a database that was restored by other means, before `serve` starts on it
    Restored,
}

#[async_trait]
impl App for Store {
    const NAME: &'static str = "store";
    const ABOUT: &'static str = "Backs up and moves the database, on command";
    type Settings = Settings;

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let keeps_files = files::KEYS.iter().all(|key| config.is_described(key));
        let files = keeps_files.then(|| files::Settings::read(config));
        Some(Settings { url: DatabaseUrl::read(config)?, files })
    }

    async fn start(&self, _: Settings, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }

    async fn check(&self, _: Settings, context: Context) -> Vec<Check> {
        let failed = |why| Some(Check::fail(MOVE, format!("{why:#}"), SEE_MANUAL));
        check_move(&context).await.unwrap_or_else(failed).into_iter().collect()
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![Command::new(Self::NAME, run).inspecting(&["backup", "restored"])]
    }
}

/// `None` if no move is under way.
async fn check_move(context: &Context) -> anyhow::Result<Option<Check>> {
    refuse_if_moving(context).await?;
    let Some((stores, open)) = Stores::of(context).zip(context.document_stores()) else {
        return Ok(None);
    };
    let Stores::Dual(dual) = stores else { return stores.ensure_open().await.map(|()| None) };
    let mut reasons = dual.reading().await?.reasons;
    let diverged = dual.check_chains().await.err();
    reasons.extend(diverged.map(|why| format!("the mirror cannot follow: {why:#}")));
    let role = if dual.has_switched().await? { "leads" } else { "follows" };
    Ok(Some(match reasons.is_empty() {
        true => Check::pass(MOVE, format!("{} {role}.", open.keys.mirror_url.name)),
        false => Check::warn(MOVE, reasons.join("; "), SEE_MANUAL),
    }))
}

async fn run(action: Action, settings: Settings, context: Context) -> anyhow::Result<()> {
    match action {
        Action::Backup { folder } => back_up(settings, &context, &folder).await,
        Action::Restored => mark_restored(&context).await,
    }
}

/// Fails if a move has closed a database, or has not finished it. Writes to it would be lost.
pub(crate) async fn refuse_if_moving(context: &Context) -> anyhow::Result<()> {
    for (_, db) in context.databases() {
        ensure_servable(&mut db.read().await?).await?;
    }
    Ok(())
}

/// `store restored`. It also reopens a store that a move has closed, for when the other store is
/// lost.
async fn mark_restored(context: &Context) -> anyhow::Result<()> {
    let mut was_closed = false;
    for (_, db) in context.databases() {
        let mark = mark_of(db).await?;
        was_closed |= mark.refusal().is_some();
        if let Some(why) = mark.refusal().filter(|_| mark.stage == Stage::Unfinished) {
            bail!("this database {why}");
        }
        restore::mark(db).await?;
        if mark.stage != Stage::Free && !replace_mark(db, &mark, &Mark::default()).await? {
            bail!("a `store copy` is using this database");
        }
    }
    match Stores::of(context) {
        Some(Stores::Single(single)) => was_closed |= single.reopen().await?,
        Some(Stores::Dual(dual)) => dual.ensure_configured_is_open().await?,
        None => {}
    }
    println!("Marked as a restored backup.");
    if was_closed {
        println!(
            "A move had closed this store, and it is open again. It lacks what the other store has \
             taken since. Never serve both."
        );
    }
    Ok(())
}

/// `store backup`. The copies are made in a hidden folder, which gets its name once all of them are
/// verified. A folder with that name is therefore always a whole backup.
async fn back_up(settings: Settings, context: &Context, folder: &Path) -> Result<()> {
    let (url, uploads) = (&settings.url, settings.files.map(|it| Files::new(it, context)));
    ensure!(url.file().is_some(), ON_POSTGRES);
    let folder = &path::absolute(folder).context("name the folder to make")?;
    let shown = folder.display();
    ensure!(folder.symlink_metadata().is_err(), "{shown} exists already; name a new folder");
    let parent = folder.parent().context("name a folder below the root")?;
    ensure!(parent.is_dir(), "there is no folder {}; make it first", parent.display());
    let draft = tempfile::Builder::new().prefix(".unfinished-backup-").tempdir_in(parent);
    let draft = draft.with_context(|| format!("cannot write in {}", parent.display()))?;

    let (mut lines, mut faults, mut lost) = (Vec::new(), Vec::new(), Vec::new());
    let files: Vec<_> = context.databases().iter().filter(|(_, db)| db.is_sqlite()).collect();
    for (place, (app, db)) in files.iter().enumerate() {
        let own = url.file_for(app).filter(|_| place > 0);
        let file = own.as_ref().unwrap_or(url).file().and_then(Path::file_name);
        let name = file.context("the database has no file name")?;
        let copy = draft.path().join(name);
        let copied = make_copy(db, &copy, uploads.as_ref()).await;
        let copied = copied.with_context(|| format!("cannot copy {}", name.display()))?;
        lines.push(format!("{}: {} bytes, verified", name.display(), copy.metadata()?.len()));
        if copied.uploads > 0 {
            lines.push(format!("  uploaded files: {}", copied.uploads));
        }
        lost.extend(copied.lost_uploads);
        for (tenant, verdict) in copied.verdicts {
            let Some(ledger) = TenantLedger::in_store(context, app, tenant) else { continue };
            lines.push(format!("  ledger {ledger}: {verdict}"));
            if !matches!(verdict, Verdict::Intact(_)) {
                ledger.record(verdict, false).await;
                faults.push(format!("{ledger}: {verdict}"));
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
    if let Some(first) = lost.first() {
        bail!("the backup was made, but lacks {} of the uploaded files: {first}", lost.len());
    }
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

/// What the copy of one database holds.
#[derive(Default)]
struct Copied {
    verdicts: Vec<(Tenant, Verdict)>,
    uploads: usize,
    /// Why each uploaded file that it lacks could not be read.
    lost_uploads: Vec<String>,
}

/// Copies `db`, and verifies each chain of the copy against the tip that it had before. The uploads
/// that the copy names go where a service that runs on it looks for them by default.
async fn make_copy(db: &Database, to: &Path, uploads: Option<&Files>) -> Result<Copied> {
    let tips = tips(db).await?;
    let copy = db.back_up(to).await?;
    let complete = async {
        let mut copied = Copied::default();
        for (tenant, tip) in tips {
            let verdict = ledger::verify(&copy, &tenant, &[tip]).await?;
            copied.verdicts.push((tenant, verdict));
        }
        if let Some(uploads) = uploads {
            let folder = files::Settings::folder_for(to);
            (copied.uploads, copied.lost_uploads) = uploads.back_up(&copy, &folder).await?;
        }
        Ok(copied)
    };
    let copied = complete.await;
    copy.close().await;
    copied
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
