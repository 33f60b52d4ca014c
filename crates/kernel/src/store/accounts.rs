//! Opening the accounts' store for a service or a command, with its mirror if it has one.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use gangway_accounts::store::{self, Dual, SqlStore, Store, Verbatim};
use gangway_core::db::{Access, Database};
use gangway_core::moving::Mark;
use gangway_web::{Context, Parts, host};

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
        let mut dual = Dual::new(primary.context(store::URL.name)?, context);
        if let Some(other) = &self.mirror {
            // A command may come before the first `serve` that has the mirror.
            let access = if access == Access::Inspector { Access::Guest } else { access };
            let mirror = self.open_store((MIRROR, other), access, context, opened).await;
            let pair = Mark::pair_of([url.place(), other.place()]);
            dual = dual.mirrored_to(mirror.context(store::MIRROR_URL.name)?, pair);
        }
        let key = if dual.has_mirror() { store::MIRROR_URL } else { store::URL };
        match access {
            Access::Owner => dual.admit().await.context(key.name)?,
            Access::Guest => dual.ensure_one_leads().await.context(key.name)?,
            _ => {}
        }
        let store: Arc<dyn Store> = Arc::new(dual.clone());
        host::unpack(Parts::new().offer(store).offer(dual), context);
        Ok(())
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

/// The accounts' store, if that app is on.
pub(super) fn dual_in(context: &Context) -> Option<Dual> {
    let dual = context.take_offers::<Dual>().pop()?;
    host::unpack(Parts::new().offer(dual.clone()), context);
    Some(dual)
}
