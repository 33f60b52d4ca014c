//! Commits change sets in groups.
//!
//! A tenant has one writer at a time. The change sets that arrive while it waits for the disk share
//! the next transaction, and so one sync. No commit is delayed to fill a group, and no caller
//! gets its outcome before the whole group is durable.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gangway_core::db::{Database, DbError, WriteTx};
use gangway_core::ledger::Ledger;
use gangway_core::moving::Scope;
use gangway_core::outbox::Outbox;
use gangway_core::{Clock, Random, Tenant, sql};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{put, remove, versions_of};
use crate::store::{ABSENT, ChangeSet, CommitError, FullDocument, Write};

/// More than a change set adds, so that expired documents need no worker.
const EXPIRED_PER_CHANGE_SET: usize = 100;

type Outcome = Result<(), CommitError>;

pub(super) struct Committer {
    db: Database,
    ledger: Ledger,
    outbox: Outbox,
    clock: Clock,
    /// A tenant is listed while a task waits for its turn to write.
    waiting: Mutex<HashMap<Tenant, Vec<Waiting>>>,
}

struct Waiting {
    changes: ChangeSet,
    caller: oneshot::Sender<Outcome>,
}

impl Committer {
    pub(super) fn new(db: Database, clock: Clock, random: Random) -> Arc<Self> {
        let ledger = Ledger::new(clock.clone(), random.clone());
        let outbox = Outbox::new(clock.clone(), random);
        Arc::new(Self { db, ledger, outbox, clock, waiting: Mutex::default() })
    }

    /// If the future is dropped before its group begins, `changes` are not applied.
    pub(super) async fn commit(self: &Arc<Self>, tenant: &Tenant, changes: ChangeSet) -> Outcome {
        let (caller, outcome) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.lock();
            let group = waiting.entry(tenant.clone()).or_default();
            group.push(Waiting { changes, caller });
            group.len() == 1
        };
        if is_first {
            // A task of its own, so that the group does not end with its first caller.
            tokio::spawn(self.clone().commit_waiting(self.db.for_tenant(tenant.clone())));
        }
        outcome.await.map_err(|_| DbError::Engine("the commit was interrupted".to_owned()))?
    }

    async fn commit_waiting(self: Arc<Self>, db: Database) {
        let tx = db.write().await;
        let mut group = self.waiting.lock().remove(db.tenant()).unwrap_or_default();
        group.retain(|it| !it.caller.is_closed());
        let tx = match tx {
            Ok(tx) => tx,
            Err(error) => return fail(group, &error),
        };
        // One change set that the database refuses must not fail the others.
        for one in self.try_commit(tx, group).await {
            match db.write().await {
                Ok(tx) => drop(self.try_commit(tx, vec![one]).await),
                Err(error) => fail(vec![one], &error),
            }
        }
    }

    /// Commits `group`, and tells its callers. If it has several change sets and a statement fails,
    /// nothing is stored, no one is told, and the group is returned.
    async fn try_commit(&self, mut tx: WriteTx, group: Vec<Waiting>) -> Vec<Waiting> {
        let stored = match self.apply_all(&mut tx, &group).await {
            Ok(outcomes) => tx.commit().await.map(|()| outcomes),
            Err(_) if group.len() > 1 => return group,
            Err(error) => Err(error),
        };
        match stored {
            Ok(outcomes) => {
                if group.iter().any(|it| !it.changes.erasures.is_empty()) {
                    self.db.scrub_erased().await;
                }
                for (Waiting { caller, .. }, outcome) in group.into_iter().zip(outcomes) {
                    let _ = caller.send(outcome);
                }
            }
            Err(error) => fail(group, &error),
        }
        Vec::new()
    }

    async fn apply_all(
        &self,
        tx: &mut WriteTx,
        group: &[Waiting],
    ) -> Result<Vec<Outcome>, DbError> {
        let (mark, mut outcomes) = (Scope::Accounts.hold(tx).await?, Vec::new());
        for Waiting { changes, .. } in group {
            if changes.mark != mark {
                outcomes.push(Err(CommitError::Conflict));
                continue;
            }
            outcomes.push(match Effect::of(tx, &changes.writes).await? {
                Some(effect) => Ok(self.apply(tx, changes, effect).await?),
                None => Err(CommitError::Conflict),
            });
        }
        if outcomes.iter().any(Result::is_ok) {
            self.remove_expired(tx, EXPIRED_PER_CHANGE_SET * group.len()).await?;
        }
        Ok(outcomes)
    }

    async fn apply(
        &self,
        tx: &mut WriteTx,
        changes: &ChangeSet,
        effect: Effect<'_>,
    ) -> Result<(), DbError> {
        put(tx, &effect.kept).await?;
        remove(tx, &effect.removed).await?;
        for subject in &changes.erasures {
            self.ledger.erase(tx, subject).await?;
            self.outbox.erase(tx, subject).await?;
        }
        for key in &changes.cancellations {
            self.outbox.cancel(tx, key).await?;
        }
        for event in &changes.events {
            self.ledger.append(tx, event.clone()).await?;
        }
        for intent in &changes.intents {
            self.outbox.enqueue(tx, intent.clone()).await?;
        }
        Ok(())
    }

    /// It looks first, because there is seldom any, and a read costs less than a write.
    async fn remove_expired(&self, tx: &mut WriteTx, limit: usize) -> Result<(), DbError> {
        let (tenant, now) = (tx.tenant().clone(), self.clock.now());
        let any = sql!(
            "SELECT EXISTS (SELECT 1 FROM accounts_documents WHERE tenant = $1 AND expires_at < $2)",
            tenant,
            now,
        );
        if tx.one(any).await? {
            tx.execute(sql!(
                "DELETE FROM accounts_documents WHERE tenant = $1 AND (kind, key) IN (
                     SELECT kind, key FROM accounts_documents
                     WHERE tenant = $1 AND expires_at < $2 LIMIT $3)",
                tenant,
                now,
                limit,
            ))
            .await?;
        }
        Ok(())
    }
}

/// The documents that a change set stores, and those that it removes.
#[derive(Default)]
struct Effect<'a> {
    kept: Vec<FullDocument>,
    removed: Vec<(&'a str, &'a str)>,
}

impl<'a> Effect<'a> {
    /// Checks `writes` in order against the stored versions. Returns `None` if one is a conflict.
    /// It writes nothing, so that a conflict leaves the group's transaction as it was.
    async fn of(tx: &mut WriteTx, writes: &'a [Write]) -> Result<Option<Self>, DbError> {
        let names = Vec::from_iter(writes.iter().map(|write| (write.kind, &*write.key)));
        let stored = versions_of(tx, &names).await?;
        let mut last_writes = BTreeMap::new();
        for ((name, write), stored) in names.into_iter().zip(writes).zip(stored) {
            let current = last_writes.get(&name).map_or(stored, |&(version, _)| version);
            if write.expected.is_some_and(|expected| expected != current) {
                return Ok(None);
            }
            let next = if write.body.is_some() { current + 1 } else { ABSENT };
            last_writes.insert(name, (next, write));
        }

        let mut effect = Self::default();
        for (name, (version, write)) in last_writes {
            let Write { kind, key, body, expires_at, .. } = write.clone();
            match body {
                Some(body) => effect.kept.push(FullDocument {
                    kind: kind.into(),
                    key,
                    version,
                    body,
                    expires_at,
                }),
                None => effect.removed.push(name),
            }
        }
        Ok(Some(effect))
    }
}

fn fail(group: Vec<Waiting>, error: &DbError) {
    for Waiting { caller, .. } in group {
        let _ = caller.send(Err(error.clone().into()));
    }
}
