//! Which databases and stores a process uses, and opening them.

pub(crate) mod location;
pub(crate) mod tenant_ledger;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use gangway_accounts::store::{self, SqlStore, Stores, Verbatim};
use gangway_core::brand::Brand;
use gangway_core::config::Environment;
use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::ledger::ArchiveFolder;
use gangway_core::moving::Mark;
use gangway_core::store::documents::{OpenStores, StoreKeys};
use gangway_core::{Clock, Random};
use gangway_web::{Context, Fatal, host};

use self::location::StoreUrl;
use self::tenant_ledger::ACCOUNTS;
use crate::apps::AnyApp;

/// What every command that opens the database needs.
pub(crate) struct StorageConfig {
    pub(crate) environment: Environment,
    pub(crate) brand: Arc<Brand>,
    pub(crate) url: DatabaseUrl,
    /// The store that accounts have to themselves.
    pub(crate) accounts: Option<StoreUrl>,
    /// The other store of a move of accounts. It may be the shared database.
    pub(crate) mirror: Option<StoreUrl>,
    pub(crate) archive: Option<ArchiveFolder>,
}

impl StorageConfig {
    /// Where `app` keeps its data, unless that is the shared database.
    pub(crate) fn store_of(&self, app: &dyn AnyApp) -> Option<StoreUrl> {
        let of_accounts = self.accounts.clone().filter(|_| app.name() == ACCOUNTS);
        of_accounts.or_else(|| app.own_file(&self.url).map(StoreUrl::Sql))
    }

    /// Opens the databases of `apps`, and notes each in `opened` for the caller to close.
    pub(crate) async fn open(
        &self,
        apps: &[Arc<dyn AnyApp>],
        access: Access,
        (clock, random): (Clock, Random),
        opened: &mut Vec<Database>,
    ) -> Result<Context, Fatal> {
        let sharing = apps.iter().filter(|app| app.own_file(&self.url).is_none());
        let schema: Vec<_> =
            sharing.flat_map(|app| app.schema()).chain([host::MIGRATIONS]).collect();
        let shared =
            Database::open(&self.url, access, &schema).await?.with_archive(self.archive.clone());
        opened.push(shared.clone());
        let mut own = Vec::new();
        for app in apps {
            if let Some(url) = app.own_file(&self.url) {
                let schema = [app.schema(), vec![host::MIGRATIONS]].concat();
                let db =
                    Database::open(&url, access, &schema).await?.with_archive(self.archive.clone());
                opened.push(db.clone());
                own.push((app.name(), db));
            }
        }
        let mut context = Context::new(shared, clock, random)?;
        (context.environment, context.brand) = (self.environment, self.brand.clone());
        host::add_databases(&mut context, own);
        if apps.iter().any(|app| app.name() == ACCOUNTS) {
            self.open_accounts(access, &mut context, opened).await.map_err(Fatal::preflight)?;
        }
        Ok(context)
    }
}

/// `shared`, with the database of `app` if it has one of its own.
pub(crate) fn lend(shared: &Context, app: &dyn AnyApp) -> Context {
    let mut context = shared.clone();
    if let Some((_, own)) = shared.databases()[1..].iter().find(|(name, _)| *name == app.name()) {
        context.db = own.clone();
    }
    context.db = context.db.for_tenant(app.tenant());
    context
}

pub(crate) async fn close(databases: Vec<Database>) {
    for db in databases {
        db.close().await;
    }
}

/// The name of the mirror's ledger and outbox.
pub(crate) const MIRROR: &str = "accounts.mirror";

impl StorageConfig {
    /// Leaves the store in `context` for the app to take. The kernel's workers, commands and pages
    /// then cover it too.
    pub(crate) async fn open_accounts(
        &self,
        access: Access,
        context: &mut Context,
        opened: &mut Vec<Database>,
    ) -> Result<()> {
        let shared = StoreUrl::Sql(self.url.clone());
        let url = self.accounts.as_ref().unwrap_or(&shared);
        let primary = self.open_store((ACCOUNTS, url), access, context, opened).await;
        let configured = primary.context(store::URL.name)?;
        let mut mirror = None;
        if let Some(other) = &self.mirror {
            // A command may come before the first `serve` that has the mirror.
            let access = if access == Access::Inspector { Access::Guest } else { access };
            let store = self.open_store((MIRROR, other), access, context, opened).await;
            let pair = Mark::pair_of([url.place(), other.place()]);
            mirror = Some((store.context(store::MIRROR_URL.name)?, pair));
        }
        let keys = StoreKeys { url: store::URL, mirror_url: store::MIRROR_URL };
        host::set_document_stores(context, OpenStores { app: ACCOUNTS, keys, configured, mirror });
        match (Stores::of(context), access) {
            (Some(Stores::Single(it)), Access::Owner) => it.admit().await.context(keys.url.name),
            (Some(Stores::Dual(it)), Access::Owner) => {
                it.admit().await.context(keys.mirror_url.name)
            }
            (Some(Stores::Dual(it)), Access::Guest) => {
                it.ensure_one_leads().await.context(keys.mirror_url.name)
            }
            _ => Ok(()),
        }
    }

    async fn open_store(
        &self,
        (name, url): (&'static str, &StoreUrl),
        access: Access,
        context: &mut Context,
        opened: &mut Vec<Database>,
    ) -> Result<Arc<dyn Verbatim>> {
        if url.database().is_some_and(|url| url.is_same_database(&self.url)) {
            return Ok(Arc::new(SqlStore::new(context)));
        }
        let sources = (context.clock.clone(), context.random.clone());
        let store = url.open(access, sources, self.archive.clone()).await?;
        opened.extend(store.database.clone());
        // The service is not down for as long as only its mirror is.
        let vital = store.database.filter(|_| name != MIRROR);
        host::add_databases(context, vital.into_iter().map(|db| (name, db)).collect());
        host::set_journal(context, name, store.journal);
        Ok(store.documents)
    }
}
