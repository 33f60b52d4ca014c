//! Carries the erasure of a user to an app's own tables. It follows the ledger and not the outbox,
//! which gives up after a day. So it also reaches users who were erased while the app was off, or
//! before it had an eraser.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Entry, Projection};
use crate::db::{Database, WriteTx};
use crate::{Id, Tenant, sql};

/// The kind of the entry that records the erasure of a user, whose id is its subject.
pub const USER_ERASED: &str = "user.erased";

/// Removes what an app keeps of a user who has been erased.
#[async_trait]
pub trait Eraser: Send + Sync + 'static {
    /// Its name, such as `shop.erasures`. Under a new name, it hears of every erasure again.
    const NAME: &'static str;

    /// Deletes the user's rows. For each erasure, exactly one call's `tx` commits. If the app
    /// serves several tenants, `tx.tenant()` is the user's.
    ///
    /// # Errors
    ///
    /// `tx` is then rolled back, and the call is repeated until it succeeds. Later erasures of that
    /// tenant wait for it, and the operator is alerted.
    async fn erase(&self, tx: &mut WriteTx, user: Id) -> anyhow::Result<()>;
}

/// The projection that calls an [`Eraser`].
pub struct Erasures<E> {
    db: Database,
    eraser: Arc<E>,
}

impl<E: Eraser> Erasures<E> {
    /// Gives `eraser` transactions in `db`.
    pub fn new(db: Database, eraser: Arc<E>) -> Self {
        Self { db, eraser }
    }
}

#[async_trait]
impl<E: Eraser> Projection for Erasures<E> {
    const NAME: &'static str = E::NAME;

    async fn apply(&mut self, tenant: &Tenant, entry: &Entry) -> anyhow::Result<()> {
        if entry.kind != USER_ERASED {
            return Ok(());
        }
        let Ok(user) = entry.subject.parse::<Id>() else { return Ok(()) };
        let mut tx = self.db.or_tenant(tenant).write().await?;
        let note = sql!(
            "INSERT INTO core_erasures (eraser, subject) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            E::NAME,
            user,
        );
        if tx.execute(note).await? == 1 {
            self.eraser.erase(&mut tx, user).await?;
            tx.commit().await?;
            self.db.scrub_erased().await;
        }
        Ok(())
    }
}
