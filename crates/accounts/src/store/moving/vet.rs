//! Taking a store as a destination, if nothing in it would be lost.

use anyhow::{Result, bail, ensure};
use gangway_core::Id;
use gangway_core::moving::{Mark, Stage};

use super::{Move, RIVAL, clear_messages, mark_of, swap};

impl Move {
    /// Makes the destination an unfinished copy in `epoch`, unless it is already part of that.
    pub(crate) async fn adopt(&self, epoch: Option<Id>) -> Result<()> {
        let found = mark_of(&*self.to).await?;
        if epoch.is_some() && found.epoch == epoch {
            return Ok(());
        }
        self.vet(&found).await?;
        let source = mark_of(&*self.from).await?;
        ensure!(source.refusal().is_none() && self.epoch_of(&source) == epoch, RIVAL);
        let has_copied_messages = found.epoch.is_none() && found.stage != Stage::Closed;
        ensure!(
            epoch.is_some() || has_copied_messages || self.to.messages(None, 1).await?.is_empty(),
            "the destination has undelivered messages of its own, which a copy would delete. Set \
             it as ACCOUNTS_MIRROR_URL, and they stay"
        );
        let mark = Mark { pair: self.pair.clone(), epoch, ..found.then(Stage::Unfinished) };
        let mut found = found;
        if epoch.is_some() && has_copied_messages && found.stage != Stage::Free {
            // The source delivers these, and a mirror has a relay too.
            let unfinished = found.then(Stage::Unfinished);
            ensure!(swap(&*self.to, &found, &unfinished).await?, RIVAL);
            clear_messages(&*self.to, &unfinished).await?;
            found = unfinished;
        }
        let is_set = swap(&*self.to, &found, &mark).await?;
        ensure!(is_set || (epoch.is_some() && mark_of(&*self.to).await?.epoch == epoch), RIVAL);
        Ok(())
    }

    /// Refuses a destination that holds anything which the source does not stand behind.
    pub(crate) async fn vet(&self, found: &Mark) -> Result<()> {
        match found.stage {
            Stage::Free => {
                for tenant in self.to.tenants().await? {
                    let is_blank = self.to.documents(&tenant, None, 1).await?.is_empty()
                        && self.to.ledger().page(&tenant, 0, 0).await?.tip.seq == 0
                        && self.to.messages(None, 1).await?.is_empty();
                    ensure!(
                        is_blank,
                        "the destination holds data of its own, and was left untouched. Check \
                         which store is which; accounts need a database, schema or project with \
                         no ledger entry"
                    );
                }
            }
            Stage::Leading => bail!("the destination is the store in use. Check which is which"),
            _ => ensure!(
                found.pair == self.pair,
                "the destination belongs to a move with another store, and was left untouched"
            ),
        }
        self.check_chains().await
    }

    /// Fails if the destination has a ledger entry that the source does not.
    pub(crate) async fn check_chains(&self) -> Result<()> {
        for chain in self.to.ledger().chains("").await? {
            self.entries_lacking(&chain.tenant, 0).await?;
        }
        Ok(())
    }
}
