//! Moving accounts and tenants alone, between stores of any kind.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use gangway_accounts::store::{Move, Moved, Verbatim};
use gangway_core::db::Access;
use gangway_core::moving::{self, Difference, KeyNaming};
use gangway_core::{Clock, Random};

use super::{Arrival, Mover};
use crate::store::location::StoreUrl;

impl Mover<'_> {
    pub(super) async fn move_accounts(
        &mut self,
        urls: [&StoreUrl; 2],
        is_switch: bool,
    ) -> Result<Arrival> {
        let accounts = self.open_accounts(urls, Access::Guest).await?;
        for db in &self.opened {
            if let Some(why) = moving::mark_of(db).await?.refusal() {
                bail!("one of the databases {why}");
            }
        }
        let Moved { stage, verdicts, .. } = match is_switch {
            true => accounts.switch(&self.bar).await?,
            false => accounts.copy(&self.bar).await?,
        };
        Ok((stage, verdicts))
    }

    pub(super) async fn compare_accounts(
        &mut self,
        urls: [&StoreUrl; 2],
        keys: KeyNaming,
        differs: &mut dyn FnMut(Difference),
    ) -> Result<()> {
        self.open_accounts(urls, Access::Inspector).await?.compare(keys, &self.bar, differs).await
    }

    async fn open_accounts(&mut self, [from, to]: [&StoreUrl; 2], access: Access) -> Result<Move> {
        let from = self.open_store(from, Access::Inspector).await.context("--from")?;
        let to = self.open_store(to, access).await.context("--to")?;
        Ok(Move::new(from, to, self.pair.clone(), Clock::system()))
    }

    async fn open_store(&mut self, url: &StoreUrl, access: Access) -> Result<Arc<dyn Verbatim>> {
        let sources = (Clock::system(), Random::system());
        let opened = url.open(access, sources, self.archive.clone()).await?;
        self.opened.extend(opened.database);
        Ok(opened.documents)
    }
}
