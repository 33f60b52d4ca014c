//! Opening the accounts' store for a service or a command, with its mirror if it has one.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use gangway_accounts::store::{self, SqlStore, Stores, Verbatim};
use gangway_core::db::{Access, Database};
use gangway_core::moving::Mark;
use gangway_core::store::documents::{OpenStores, StoreKeys};
use gangway_web::{Context, host};

use super::location::StoreUrl;
use crate::books::ACCOUNTS;
use crate::plan::Ground;

/// The name of the mirror's ledger and outbox.
pub(super) const MIRROR: &str = "accounts.mirror";

impl Ground {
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
