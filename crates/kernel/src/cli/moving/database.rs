//! Moving a whole database. Its destination is marked `Unfinished` before the first write, and
//! then:
//!
//! | After | Source | Destination |
//! | --- | --- | --- |
//! | A copy of a source in use | | `Standby`, which is not served |
//! | A copy of a source at rest | | `Ready`, which is served as a restored backup |
//! | A switch | `Closed` | `Free` |

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use gangway_core::Tenant;
use gangway_core::db::{Access, Database, DatabaseUrl, Exclusive, Migrations, OpenError, Tables};
use gangway_core::ledger::{self, Verdict};
use gangway_core::moving::{self, Difference, KeyNaming, Mark, Stage};
use gangway_core::store::{Chain, LedgerStore};
use gangway_web::host;

use super::{MoveOutcome, Mover};
use crate::storage;

const NEVER_SET_UP: &str = "it does not exist, or was never set up";

impl Mover<'_> {
    pub(super) async fn compare_databases(
        &mut self,
        from: &DatabaseUrl,
        to: &DatabaseUrl,
        keys: KeyNaming,
        differs: &mut dyn FnMut(Difference),
    ) -> Result<()> {
        let (_, from) = self.open_as_it_is(from).await.context("--from")?;
        let (_, to) = self.open_as_it_is(to).await.context("--to")?;
        from.compare(&to, keys, &self.bar, differs).await
    }

    pub(super) async fn move_database(
        &mut self,
        from: &DatabaseUrl,
        to: &DatabaseUrl,
        is_switch: bool,
    ) -> Result<MoveOutcome> {
        let (layout, source) = self.open_as_it_is(from).await.context("--from")?;
        // A copy releases the lock at once, so that it never stops `serve` from starting.
        let at_rest = source.shared().exclusive().await?.map(|lock| is_switch.then_some(lock));
        ensure!(!is_switch || at_rest.is_some(), "a `serve` is using --from. Stop each one first");
        let origin = moving::mark_of(source.shared()).await?;
        let is_resumed = is_switch && origin.stage == Stage::Closed && origin.pair == self.pair;
        if let Some(why) = origin.refusal().filter(|_| !is_resumed) {
            bail!("--from {why}");
        }
        let is_a_copy = origin.stage == Stage::Ready;
        ensure!(!(is_switch && is_a_copy), "--from is itself a copy. Switch from its source");

        if is_resumed {
            let (_, destination) = self.open_as_it_is(to).await.context("--to")?;
            let is_cut_short =
                moving::mark_of(destination.shared()).await?.stage == Stage::Unfinished;
            ensure!(is_cut_short, "--from is already closed. Set DATABASE_URL to the --to store");
        }
        let (found, _alone) = self.lock_destination(to, &layout, &source).await.context("--to")?;
        let copy = self.open_tables(to, &layout).await.context("--to")?;
        let unfinished = Mark { pair: self.pair.clone(), ..found.then(Stage::Unfinished) };
        replace_mark(&copy, &found, &unfinished).await?;
        source.copy_to(&copy, &self.bar).await?;
        let verdicts = verify(&copy).await?;

        let stage = if is_switch {
            let closed = Mark { pair: self.pair.clone(), ..origin.then(Stage::Closed) };
            replace_mark(&source, &origin, &closed).await?;
            if let Some(late) = self.first_difference(&source, &copy).await? {
                bail!("something wrote to --from meanwhile ({late}). Stop it, and run this again");
            }
            Stage::Free
        } else if at_rest.is_some()
            && self.first_difference(&source, &copy).await?.is_none()
            && source.shared().exclusive().await?.is_some()
        {
            Stage::Ready
        } else {
            Stage::Standby
        };
        replace_mark(&copy, &unfinished, &unfinished.then(stage)).await?;
        Ok((stage, verdicts))
    }

    async fn open_as_it_is(&mut self, url: &DatabaseUrl) -> Result<(DatabaseLayout, Tables)> {
        let layout = self.layout_of(url).await?.context(NEVER_SET_UP)?;
        ensure!(url.file().is_none_or(|file| file.exists()), NEVER_SET_UP);
        let tables = self.open_tables(url, &layout).await?;
        Ok((layout, tables))
    }

    /// Locks the destination and returns its mark. Fails if a copy would overwrite any data.
    async fn lock_destination(
        &mut self,
        url: &DatabaseUrl,
        wanted: &DatabaseLayout,
        source: &Tables,
    ) -> Result<(Mark, Exclusive)> {
        let layout = self.layout_of(url).await?;
        let tables = self.open_tables(url, layout.as_ref().unwrap_or(wanted)).await?;
        let alone = tables.shared().exclusive().await?;
        let alone = alone.context("a `serve` or another copy is using it")?;
        let mark = moving::mark_of(tables.shared()).await?;
        let Some(layout) = layout else { return Ok((mark, alone)) };
        if mark.stage == Stage::Free {
            let folder = tempfile::tempdir()?;
            let blank = format!("sqlite://{}", folder.path().join("blank.db").display());
            let blank =
                self.open_tables(&blank.parse().map_err(anyhow::Error::msg)?, &layout).await?;
            let own = self.first_difference(&blank, &tables).await?;
            for db in blank.databases() {
                db.close().await;
            }
            ensure!(
                own.is_none(),
                "it holds data of its own, and was left untouched. Check which store is which, or \
                 name a blank one"
            );
        } else {
            let why = "it belongs to a move with another store, and was left untouched";
            ensure!(mark.pair == self.pair, why);
        }
        if let Some(app) = layout.apps.difference(&wanted.apps).next() {
            bail!("it has the tables of `{app}`, and --from does not. Name a blank store");
        }
        let mut tips = Vec::new();
        for db in tables.databases() {
            tips.extend(storage::tips(db).await?);
        }
        for (tenant, tip) in tips.into_iter().filter(|(_, tip)| tip.seq > 0) {
            let page = source.home_of(&tenant).page(&tenant, tip.seq - 1, 1).await?;
            ensure!(
                page.entries.first().is_some_and(|entry| entry.hash == tip.hash),
                "its ledger of `{tenant}` has entries that --from does not, so it was left \
                 untouched. Name a blank store"
            );
        }
        Ok((mark, alone))
    }

    async fn first_difference(&self, one: &Tables, other: &Tables) -> Result<Option<Difference>> {
        let mut first = None;
        one.compare(other, KeyNaming::Hashed, &self.bar, &mut |it| _ = first.get_or_insert(it))
            .await?;
        Ok(first)
    }

    /// `None` if nothing was ever set up there.
    async fn layout_of(&self, url: &DatabaseUrl) -> Result<Option<DatabaseLayout>> {
        let (apps, mut layout) = (self.kernel.all_apps(), None::<DatabaseLayout>);
        for url in apps.iter().filter_map(|app| app.own_file(url)).chain([url.clone()]) {
            let db = match Database::open(&url, Access::Inspector, &[]).await {
                Err(OpenError::Missing(_)) => continue,
                db => db?,
            };
            let found = (db.migrated_apps().await, db.chains("").await);
            db.close().await;
            let layout = layout.get_or_insert_default();
            layout.apps.extend(found.0?);
            layout.chains.extend(found.1?.into_iter().map(|chain| chain.tenant));
        }
        let known: Vec<_> =
            apps.iter().flat_map(|it| it.schema()).chain([host::MIGRATIONS]).collect();
        let mut found = layout.iter().flat_map(|layout| &layout.apps);
        if let Some(app) = found.find(|app| !known.iter().any(|known| known.app() == *app)) {
            bail!(
                "it holds the tables of `{app}`, which this program does not include. Run the \
                 command with the program that serves it"
            );
        }
        Ok(layout)
    }

    /// Creates and migrates whatever of `layout` is not there yet.
    async fn open_tables(&mut self, url: &DatabaseUrl, layout: &DatabaseLayout) -> Result<Tables> {
        let has = |migrations: &Migrations| layout.apps.contains(migrations.app());
        let (mut schema, mut own) = (vec![host::MIGRATIONS], Vec::new());
        for app in self.kernel.all_apps() {
            let Some(file) = app.own_file(url) else {
                schema.extend(app.schema());
                continue;
            };
            let has_tables = !app.schema().is_empty() && app.schema().iter().all(has);
            if has_tables || layout.chains.contains(&app.tenant()) {
                let schema = app.schema().into_iter().chain([host::MIGRATIONS]).filter(has);
                own.push((app.tenant(), self.open_database(&file, schema.collect()).await?));
            }
        }
        schema.retain(has);
        Ok(Tables::new(self.open_database(url, schema).await?, own))
    }

    async fn open_database(
        &mut self,
        url: &DatabaseUrl,
        schema: Vec<Migrations>,
    ) -> Result<Database> {
        let db = Database::open(url, Access::Guest, &schema).await?;
        self.opened.push(db.clone());
        Ok(db.with_archive(self.archive.clone()))
    }
}

/// The shared database's mark decides whether it is served, so it changes last.
async fn replace_mark(tables: &Tables, from: &Mark, to: &Mark) -> Result<()> {
    for own in &tables.databases()[1..] {
        moving::replace_mark(own, &moving::mark_of(own).await?, to).await?;
    }
    let is_set = moving::replace_mark(tables.shared(), from, to).await?;
    ensure!(is_set, "a `serve` or another copy changed the database meanwhile");
    Ok(())
}

async fn verify(tables: &Tables) -> Result<Vec<(Tenant, Verdict)>> {
    let mut verdicts = Vec::new();
    for db in tables.databases() {
        for Chain { tenant, .. } in db.chains("").await? {
            let verdict = ledger::verify(db, &tenant, &[]).await?;
            verdicts.push((tenant, verdict));
        }
    }
    Ok(verdicts)
}

/// What a database has, in all its files.
#[derive(Default)]
struct DatabaseLayout {
    /// The names of its migrations.
    apps: BTreeSet<String>,
    /// An app may keep nothing but a ledger in a file of its own.
    chains: BTreeSet<Tenant>,
}
