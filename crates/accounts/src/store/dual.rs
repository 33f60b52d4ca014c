//! Two stores during a move. One leads, and the other mirrors it.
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
use super::{ChangeSet, CommitError, Document, Range, Store, Verbatim, into_db_error};

/// A switch changes the marks three times.
const LOOKS: usize = 10;

/// Reads from the store that leads, commits there, and then brings its mirror up to date. Its clones
/// share what it knows.
#[derive(Clone)]
pub struct Dual {
    /// The configured store, then its mirror.
    stores: [Arc<dyn Verbatim>; 2],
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
    /// `stores` are the configured store and its mirror. `pair` is what [`Mark::pair_of`] returns
    /// for their locations.
    pub fn new(stores: [Arc<dyn Verbatim>; 2], pair: String, context: &Context) -> Self {
        Self {
            stores,
            pair,
            lead: Arc::default(),
            trouble: Arc::default(),
            carrying: Arc::default(),
            clock: context.clock.clone(),
            random: context.random.clone(),
            alerts: context.alerts.clone(),
        }
    }

    /// The gate that `serve` passes: one store must lead, and a mirror must be blank or its own.
    pub async fn admit(&self) -> Result<()> {
        let lead = self.look().await?;
        self.ensure_one_leads().await?;
        let mirror = mark_of(&*self.stores[1 - lead.side]).await?;
        let is_known = mirror.pair == self.pair && mirror.stage != Stage::Leading;
        // A mirror that has fallen out of step is reported, and must not keep the service down.
        self.enlist().await.map(drop).or_else(|why| if is_known { Ok(()) } else { Err(why) })
    }

    /// Fails if both stores claim to lead, which no switch leaves behind, but a restore can.
    pub async fn ensure_one_leads(&self) -> Result<()> {
        let [one, other] = &self.stores;
        // The first is read twice, since a switch may come between any two reads.
        let marks = [mark_of(&**one).await?, mark_of(&**other).await?, mark_of(&**one).await?];
        ensure!(
            !marks.iter().all(|mark| mark.stage == Stage::Leading && mark.pair == self.pair),
            "both of the accounts' stores claim to lead, so one is a backup from before the switch. \
             Name the other in ACCOUNTS_STORE_URL, and unset the mirror"
        );
        Ok(())
    }

    /// Fails if a move has closed the configured store. Only [`Single`](super::Single) reopens one.
    pub async fn ensure_configured_is_open(&self) -> Result<()> {
        let is_open = mark_of(&*self.stores[0]).await?.refusal().is_none();
        ensure!(is_open, "unset ACCOUNTS_MIRROR_URL, and name the store to keep");
        Ok(())
    }

    /// Finds the store that leads now. If a switch is half done, it finishes that.
    async fn look(&self) -> Result<Lead> {
        let mut side = self.lead.lock().side;
        for _ in 0..LOOKS {
            let mark = mark_of(&*self.stores[side]).await?;
            let is_paired = mark.pair == self.pair;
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

    /// The store to read.
    async fn leader(&self) -> Result<&dyn Verbatim, DbError> {
        let side = self.look().await.map_err(into_db_error)?.side;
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
                    let expected =
                        std::mem::replace(&mut lead, self.look().await.map_err(into_db_error)?);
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
