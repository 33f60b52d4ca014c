//! Two stores during a move. One leads, and the other mirrors it.
//!
//! The stores' marks say which one leads. A setting could not, since instances restart one by one.
//! Each commit names the mark that it expects, and reads the marks again after a conflict.
//!
//! A commit that the leading store has accepted succeeds even if the mirror fails. Its note stays
//! in the leading store, an alert is raised, and a worker retries.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use gangway_core::alert::Alerts;
use gangway_core::db::DbError;
use gangway_core::moving::{Mark, Stage};
use gangway_core::store::LedgerStore;
use gangway_core::worker::Worker;
use gangway_core::{Clock, Id, Random, Tenant, Timestamp, async_trait};
use gangway_web::{Context, Reading};
use parking_lot::Mutex;

use super::moving::{Move, Note, mark_of, swap};
use super::{ChangeSet, CommitError, Document, Range, Store, Verbatim, into_db_error};

/// A switch changes the marks three times.
const ATTEMPTS: usize = 10;
/// How long a commit waits for the mirror.
const MIRROR_TIMEOUT: Duration = Duration::from_secs(2);
/// After a failure, commits skip the mirror for this long, and only the worker tries it.
const REST: Duration = Duration::from_secs(30);
const REPAIR_EVERY: Duration = Duration::from_secs(5);

/// Reads from the leading store, commits there, and then updates the mirror. Clones share state.
#[derive(Clone)]
pub struct Dual {
    /// The configured store, then its mirror.
    stores: [Arc<dyn Verbatim>; 2],
    pair: String,
    lead: Arc<Mutex<Lead>>,
    lag: Arc<Mutex<Option<MirrorLag>>>,
    /// Held while writing to the mirror. One writer copies the notes of all commits that are
    /// waiting.
    mirror_lock: Arc<tokio::sync::Mutex<()>>,
    clock: Clock,
    random: Random,
    alerts: Alerts,
}

/// The store that led when the marks were last read, and its mark.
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
            lag: Arc::default(),
            mirror_lock: Arc::default(),
            clock: context.clock.clone(),
            random: context.random.clone(),
            alerts: context.alerts.clone(),
        }
    }

    /// Prepares the stores for `serve`, and starts mirroring.
    ///
    /// # Errors
    /// Unless exactly one store leads, and the mirror is blank or already belongs to this move.
    pub async fn admit(&self) -> Result<()> {
        let lead = self.find_leader().await?;
        self.ensure_one_leads().await?;
        let mirror = mark_of(&*self.stores[1 - lead.side]).await?;
        let is_known = mirror.pair == self.pair && mirror.stage != Stage::Leading;
        // A known mirror that is out of date is reported later, and must not stop the start.
        self.start_mirroring()
            .await
            .map(drop)
            .or_else(|why| if is_known { Ok(()) } else { Err(why) })
    }

    /// Fails if both stores are marked as leading. A switch never causes that, but a restore can.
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
    async fn find_leader(&self) -> Result<Lead> {
        let mut side = self.lead.lock().side;
        for _ in 0..ATTEMPTS {
            let mark = mark_of(&*self.stores[side]).await?;
            let is_paired = mark.pair == self.pair;
            match (mark.stage, mark.refusal()) {
                (Stage::Leading, _) => {}
                (Stage::Closed, _) if is_paired => {
                    let _turn = self.mirror_lock.lock().await;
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
        let side = self.find_leader().await.map_err(into_db_error)?.side;
        Ok(&*self.stores[side])
    }

    /// The move from the store `side` to the other one.
    fn moving(&self, side: usize) -> Move {
        let [from, to] = [side, 1 - side].map(|side| self.stores[side].clone());
        Move::new(from, to, self.pair.clone(), self.clock.clone())
    }

    /// The health of the mirror. It reads both stores' marks.
    pub async fn reading(&self) -> Result<Reading> {
        let side = self.find_leader().await?.side;
        if let Some(MirrorLag { why, .. }) = &*self.lag.lock() {
            return Ok(Reading::new().degraded(format!("the mirror is behind: {why}")));
        }
        Ok(match self.is_filled(side).await? {
            true => Reading::new(),
            false => Reading::new().degraded("the mirror waits for `store copy --accounts`"),
        })
    }

    /// Fails if the mirror has a ledger entry that the leading store does not, as after a restore.
    pub async fn check_chains(&self) -> Result<()> {
        let side = self.find_leader().await?.side;
        self.moving(side).check_chains().await
    }

    /// Whether the store that was configured as the mirror is the one that leads.
    pub async fn has_switched(&self) -> Result<bool> {
        Ok(self.find_leader().await?.side == 1)
    }

    fn is_mirroring(&self, Lead { mark, .. }: &Lead) -> bool {
        mark.stage == Stage::Leading && mark.pair == self.pair
    }

    /// Marks the two stores as leader and mirror, so that commits leave notes. Returns the leading
    /// side.
    async fn start_mirroring(&self) -> Result<usize> {
        let mut lead = self.find_leader().await?;
        if !self.is_mirroring(&lead) {
            let mirror = mark_of(&*self.stores[1 - lead.side]).await?;
            let checked = self.moving(lead.side).check_destination(&mirror).await;
            let epoch = Some(Id::generate(&self.clock, &self.random));
            let leading = Mark { stage: Stage::Leading, pair: self.pair.clone(), epoch, turn: 0 };
            if checked.is_ok() {
                swap(&*self.stores[lead.side], &lead.mark, &leading).await?;
            }
            // Another instance may have been quicker.
            lead = self.find_leader().await?;
            if !self.is_mirroring(&lead) {
                checked?;
                anyhow::bail!("an instance or a command without ACCOUNTS_MIRROR_URL is committing");
            }
        }
        self.moving(lead.side).adopt(lead.mark.epoch).await.map(|()| lead.side)
    }

    /// Copies to the mirror a commit that the store `side` has accepted.
    pub(crate) async fn mirror(&self, side: usize, tenant: &Tenant) {
        let now = self.clock.now();
        if self.lag.lock().as_ref().is_some_and(|lag| now < lag.rest_until) {
            return;
        }
        let carry = async {
            let _turn = self.mirror_lock.lock().await;
            // Until the mirror is filled, `store copy` must be its only writer.
            if self.is_filled(side).await? {
                self.moving(side).copy_notes(tenant).await?;
            }
            Ok(())
        };
        let outcome = tokio::time::timeout(MIRROR_TIMEOUT, carry).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("it took over {MIRROR_TIMEOUT:?}")));
        self.note_failure(side, outcome).await;
    }

    /// Whether the other store has had a full copy, and every commit since then has left a note.
    async fn is_filled(&self, side: usize) -> Result<bool> {
        let mirror = mark_of(&*self.stores[1 - side]).await?;
        let is_following = matches!(mirror.stage, Stage::Standby | Stage::Closed);
        Ok(is_following && mirror.epoch.is_some() && mirror.epoch == self.lead.lock().mark.epoch)
    }

    /// Reports a failure, unless a switch happened meanwhile, since a switch copies every note.
    async fn note_failure(&self, side: usize, outcome: Result<()>) {
        let Err(why) = outcome else { return };
        let mark = mark_of(&*self.stores[side]).await;
        if mark.is_err() || mark.is_ok_and(|it| matches!(it.stage, Stage::Leading | Stage::Free)) {
            self.fall_behind(&why);
        }
    }

    fn fall_behind(&self, why: &anyhow::Error) {
        let why = format!("{why:#}");
        let message = format!("The accounts' mirror is behind, and will be tried again: {why}");
        self.alerts.raise("ACCOUNTS-MIRROR-BEHIND", message);
        *self.lag.lock() = Some(MirrorLag { why, rest_until: self.clock.after(REST) });
    }

    async fn repair(&self) -> Result<()> {
        let side = self.start_mirroring().await?;
        if self.is_filled(side).await? {
            self.moving(side).copy_all_notes().await?;
        }
        *self.lag.lock() = None;
        Ok(())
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

    async fn get_each(
        &self,
        tenant: &Tenant,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<Document>>, DbError> {
        self.leader().await?.get_each(tenant, names).await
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
        for _ in 0..ATTEMPTS {
            let (store, mut attempt) = (&*self.stores[lead.side], changes.clone());
            let is_mirrored = self.is_mirroring(&lead);
            if is_mirrored {
                attempt.mark = lead.mark.to_string();
                Note::add_to(&mut attempt, &self.clock, &self.random);
            } else if lead.mark != Mark::default() {
                // A commit with no note makes the stores differ. Clearing the mark tells a later
                // switch that it must compare everything.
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
                    let expected = std::mem::replace(
                        &mut lead,
                        self.find_leader().await.map_err(into_db_error)?,
                    );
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

/// Why the mirror is behind.
pub(crate) struct MirrorLag {
    why: String,
    rest_until: Timestamp,
}

/// Copies the notes that commits have left, whichever process made them.
#[async_trait]
impl Worker for Dual {
    async fn step(&mut self) -> Result<Duration> {
        let side = self.lead.lock().side;
        let outcome = self.repair().await;
        self.note_failure(side, outcome).await;
        Ok(REPAIR_EVERY)
    }
}
