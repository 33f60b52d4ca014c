//! The switch: the source stops taking commits, and then the destination starts.

use anyhow::{Context as _, Result, bail, ensure};
use gangway_core::moving::{Mark, Progress, Stage};

use super::{ATTEMPTS, Move, Moved, RIVAL, clear_messages, mark_of, swap};

impl Move {
    /// Copies, closes the source and opens the destination. With a mirror, commits wait for a
    /// moment and go on there. Without one, instances must be started anew on the destination.
    pub async fn switch(&self, progress: &dyn Progress) -> Result<Moved> {
        let source = mark_of(&*self.from).await?;
        let is_resumed = source.stage == Stage::Closed && self.turn().await.is_ok();
        if is_resumed && source.epoch.is_none() {
            return self.hand_over_unmirrored(&source, progress).await;
        }
        if is_resumed {
            self.hand_over().await?;
            if self.has_arrived().await? {
                return Ok(Moved { stage: Stage::Leading, verdicts: self.verify().await? });
            }
        }

        let (epoch, verdicts) = self.fill(progress).await?;
        if epoch.is_some() {
            self.finish(epoch, Stage::Standby).await?;
            // Whatever is carried now need not be while commits wait.
            self.carry_all_notes().await?;
        }
        let [source, _] = self.turn().await?;
        let closed = Mark { pair: self.pair.clone(), epoch, ..source.then(Stage::Closed) };
        let is_unchanged = source.stage != Stage::Closed && self.epoch_of(&source) == epoch;
        ensure!(is_unchanged && swap(&*self.from, &source, &closed).await?, RIVAL);
        if epoch.is_none() {
            return self.hand_over_unmirrored(&closed, progress).await;
        }
        self.hand_over().await?;
        ensure!(self.has_arrived().await?, "an instance called the switch off. See its log");
        Ok(Moved { stage: Stage::Leading, verdicts })
    }

    /// Ends a switch whose source is closed, and which an instance may be ending too. If the last
    /// notes cannot be carried, the source is opened again.
    pub(crate) async fn hand_over(&self) -> Result<()> {
        let closed = mark_of(&*self.from).await?;
        if closed.stage != Stage::Closed || self.epoch_of(&closed).is_none() {
            return Ok(());
        }
        let carried = self.carry_all_notes().await;
        for _ in 0..ATTEMPTS {
            let heir = mark_of(&*self.to).await?;
            let is_waiting = matches!(heir.stage, Stage::Standby | Stage::Unfinished);
            if !is_waiting || heir.epoch != closed.epoch || mark_of(&*self.from).await? != closed {
                return Ok(());
            }
            if carried.is_ok() && heir.stage == Stage::Standby {
                if swap(&*self.to, &heir, &heir.then(Stage::Leading)).await? {
                    return Ok(());
                }
            // No one opens an unfinished store, so from then on it is safe to open the source.
            } else if swap(&*self.to, &heir, &heir.then(Stage::Unfinished)).await? {
                swap(&*self.from, &closed, &closed.then(Stage::Leading)).await?;
                return carried.context("the switch was called off");
            }
        }
        bail!(RIVAL)
    }

    async fn hand_over_unmirrored(&self, closed: &Mark, progress: &dyn Progress) -> Result<Moved> {
        let last_pass = async {
            self.carry_everything(true, progress).await?;
            let verdicts = self.verify().await?;
            self.finish(None, Stage::Free).await?;
            anyhow::Ok(Moved { stage: Stage::Free, verdicts })
        };
        let moved = last_pass.await.context("neither store is open until this is run again")?;
        // The source may be a database that other apps go on using, and so has a relay.
        let cleared = clear_messages(&*self.from, closed).await;
        cleared.context("the switch is done, but the source still holds copies of its messages")?;
        Ok(moved)
    }

    async fn has_arrived(&self) -> Result<bool> {
        Ok(matches!(mark_of(&*self.to).await?.stage, Stage::Leading | Stage::Free))
    }
}
