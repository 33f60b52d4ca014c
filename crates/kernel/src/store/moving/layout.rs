//! Which apps a database holds, whatever `APPS` says, and opening another with just those.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use gangway_core::Tenant;
use gangway_core::db::{Access, Database, DatabaseUrl, Migrations, OpenError, Tables};
use gangway_core::store::LedgerStore;
use gangway_web::host;

use super::Mover;

/// What a database has, in all its files.
#[derive(Default)]
pub(super) struct Layout {
    /// The names of its migrations.
    pub(super) apps: BTreeSet<String>,
    /// An app may keep nothing but a ledger in a file of its own.
    chains: BTreeSet<Tenant>,
}

impl Mover<'_> {
    /// `None` if nothing was ever set up there.
    pub(super) async fn layout_of(&self, url: &DatabaseUrl) -> Result<Option<Layout>> {
        let (apps, mut layout) = (self.kernel.all_apps(), None::<Layout>);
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
                "it holds the tables of `{app}`, which is no part of this program. Run the command \
                 with the program that serves it"
            );
        }
        Ok(layout)
    }

    /// Creates and migrates whatever of `layout` is not there yet.
    pub(super) async fn open_tables(
        &mut self,
        url: &DatabaseUrl,
        layout: &Layout,
    ) -> Result<Tables> {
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
