//! The store that the app is given: one store or, during a move, two of which one leads.
//!
//! Which one leads is not a setting, since instances restart one by one. It is in the stores' marks:
//! a commit names the mark that it expects, and on a conflict this looks again.

mod mirror;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use gangway_core::alert::Alerts;
use gangway_core::db::DbError;
use gangway_core::moving::{Mark, Stage};
use gangway_core::store::LedgerStore;
use gangway_core::{Clock, Random, Tenant, async_trait};
use gangway_web::Context;
use parking_lot::Mutex;

use self::mirror::Trouble;
use super::moving::{Move, Note, mark_of, swap};
use super::{ChangeSet, CommitError, Document, Range, Store, Verbatim};

/// A switch changes the marks three times.
const LOOKS: usize = 10;

/// Reads from the store that leads, commits there, and then brings its mirror up to date. Its clones
/// share what it knows.
#[derive(Clone)]
pub struct Dual {
    /// The configured store, then its mirror if it has one.
    stores: Vec<Arc<dyn Verbatim>>,
    /// Empty without a mirror.
    pair: String,
    lead: Arc<Mutex<Lead>>,
    trouble: Arc<Mutex<Option<Trouble>>>,
    /// One write to the mirror at a time carries the notes of all that wait.
    carrying: Arc<tokio::sync::Mutex<()>>,
    clock: Clock,
    random: Random,
    alerts: Alerts,
}

/// The store that led when it was last looked at, and the mark that it had.
#[derive(Clone, Default, PartialEq)]
struct Lead {
    side: usize,
    mark: Mark,
}

impl Dual {
    /// `store` alone. It takes no commit while a move has it closed.
    pub fn new(store: Arc<dyn Verbatim>, context: &Context) -> Self {
        Self {
            stores: vec![store],
            pair: String::new(),
            lead: Arc::default(),
            trouble: Arc::default(),
            carrying: Arc::default(),
            clock: context.clock.clone(),
            random: context.random.clone(),
            alerts: context.alerts.clone(),
        }
    }

    /// With a second store. `pair` is what [`Mark::pair_of`] makes of their places.
    #[must_use]
    pub fn mirrored_to(mut self, mirror: Arc<dyn Verbatim>, pair: String) -> Self {
        self.stores.splice(1.., [mirror]);
        Self { pair, ..self }
    }

    /// Whether it has a second store.
    pub fn has_mirror(&self) -> bool {
        self.stores.len() > 1
    }

    /// The gate that `serve` passes: one store must lead, and a mirror must be blank or its own.
    pub async fn admit(&self) -> Result<()> {
        let lead = self.look().await?;
        if !self.has_mirror() {
            // Its relay is about to deliver the messages, which another copy would put back.
            if lead.mark.stage == Stage::Ready {
                swap(&*self.stores[0], &lead.mark, &Mark::default()).await?;
            }
            return self.look().await.map(drop);
        }
        self.ensure_one_leads().await?;
        let mirror = mark_of(&*self.stores[1 - lead.side]).await?;
        let is_known = mirror.pair == self.pair && mirror.stage != Stage::Leading;
        // A mirror that has fallen out of step is reported, and must not keep the service down.
        self.enlist().await.map(drop).or_else(|why| if is_known { Ok(()) } else { Err(why) })
    }

    /// Fails if both stores claim to lead, which no switch leaves behind, but a restore can.
    pub async fn ensure_one_leads(&self) -> Result<()> {
        let [one, other] = &self.stores[..] else { return Ok(()) };
        // The first is read twice, since a switch may come between any two reads.
        let marks = [mark_of(&**one).await?, mark_of(&**other).await?, mark_of(&**one).await?];
        ensure!(
            !marks.iter().all(|mark| mark.stage == Stage::Leading && mark.pair == self.pair),
            "both of the accounts' stores claim to lead, so one is a backup from before the switch. \
             Name the other in ACCOUNTS_STORE_URL, and unset the mirror"
        );
        Ok(())
    }

    /// Opens the configured store although a move has left it closed, or a step behind.
    /// Returns whether it was shut.
    pub async fn reopen(&self) -> Result<bool> {
        let (store, mark) = (&*self.stores[0], mark_of(&*self.stores[0]).await?);
        match (mark.stage, mark.refusal()) {
            (_, None) => Ok(false),
            _ if self.has_mirror() => {
                bail!("unset ACCOUNTS_MIRROR_URL, and name the store to keep")
            }
            (Stage::Unfinished, Some(why)) => bail!("the accounts' store {why}"),
            _ => {
                ensure!(swap(store, &mark, &Mark::default()).await?, "a move is at work on it");
                Ok(true)
            }
        }
    }

    /// Finds the store that leads now. If a switch is half done, it finishes that.
    async fn look(&self) -> Result<Lead> {
        let mut side = self.lead.lock().side;
        for _ in 0..LOOKS {
            let mark = mark_of(&*self.stores[side]).await?;
            let is_paired = self.has_mirror() && mark.pair == self.pair;
            match (mark.stage, mark.refusal()) {
                (Stage::Leading, _) => {}
                (Stage::Closed, _) if is_paired => {
                    let _turn = self.carrying.lock().await;
                    if let Err(why) = self.moving(side).hand_over().await {
                        self.fall_behind(&why);
                    }
                    side = 1 - side;
                    continue;
                }
                _ if is_paired => {
                    side = 1 - side;
                    continue;
                }
                (_, Some(why)) => bail!("the accounts' store {why}"),
                (_, None) => {}
            }
            let lead = Lead { side, mark };
            *self.lead.lock() = lead.clone();
            return Ok(lead);
        }
        bail!("neither of the accounts' stores is open. Run the same `store switch` again")
    }

    /// The store to read. An instance with no mirror has nowhere else to turn.
    async fn leader(&self) -> Result<&dyn Verbatim, DbError> {
        let side = if self.has_mirror() { self.look().await.map_err(failed)?.side } else { 0 };
        Ok(&*self.stores[side])
    }

    /// The move away from `side`.
    fn moving(&self, side: usize) -> Move {
        let [from, to] = [side, 1 - side].map(|side| self.stores[side].clone());
        Move::new(from, to, self.pair.clone(), self.clock.clone())
    }
}

#[async_trait]
impl Store for Dual {
    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError> {
        self.leader().await?.get(tenant, kind, key).await
    }

    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        range: Range<'_>,
    ) -> Result<Vec<Document>, DbError> {
        self.leader().await?.list(tenant, kind, range).await
    }

    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError> {
        let mut lead = self.lead.lock().clone();
        for _ in 0..LOOKS {
            let (store, mut attempt) = (&*self.stores[lead.side], changes.clone());
            let is_mirrored = self.is_mirroring(&lead);
            if is_mirrored {
                attempt.mark = lead.mark.to_string();
                Note::add_to(&mut attempt, &self.clock, &self.random);
            } else if lead.mark != Mark::default() {
                // A copy that is written to is no longer one, and a commit with no note ends the
                // mirroring: a switch then knows that the notes do not tell all.
                swap(store, &lead.mark, &Mark::default()).await?;
                lead.mark = Mark::default();
                *self.lead.lock() = lead.clone();
            }
            match store.commit(tenant, attempt).await {
                Ok(()) if is_mirrored => {
                    self.mirror(lead.side, tenant).await;
                    return Ok(());
                }
                Err(CommitError::Conflict) => {
                    let expected = std::mem::replace(&mut lead, self.look().await.map_err(failed)?);
                    if lead == expected {
                        break;
                    }
                }
                outcome => return outcome,
            }
        }
        Err(CommitError::Conflict)
    }

    fn ledger(&self) -> &dyn LedgerStore {
        self.stores[self.lead.lock().side].ledger()
    }
}

fn failed(why: anyhow::Error) -> DbError {
    why.downcast().unwrap_or_else(|why| DbError::Engine(format!("{why:#}")))
}
