//! Tells a backup from the database that it was made of.
//!
//! An app that acts on the outside world may have done things since the backup that it has no record
//! of. While its mark stands, it should find out before it acts. An app that need not care leaves it.

use crate::db::{Database, DbError, ReadTx, WriteTx};
use crate::sql;

/// Marks the database as a backup, for every app that has tables in it.
pub async fn mark(db: &Database) -> Result<(), DbError> {
    let mut tx = db.write().await?;
    mark_in(&mut tx).await?;
    tx.commit().await
}

pub(crate) async fn mark_in(tx: &mut WriteTx) -> Result<(), DbError> {
    let insert = sql!(
        "INSERT INTO core_restores SELECT app FROM core_migrations WHERE number = 1
         ON CONFLICT DO NOTHING"
    );
    tx.execute(insert).await.map(drop)
}

/// Whether the mark stands for `app`, which is the name of its migrations.
pub async fn is_marked(tx: &mut ReadTx, app: &str) -> Result<bool, DbError> {
    tx.one(sql!("SELECT COUNT(*) FROM core_restores WHERE app = $1", app)).await
}

/// Notes that `app` has caught up.
pub async fn clear(tx: &mut WriteTx, app: &str) -> Result<(), DbError> {
    tx.execute(sql!("DELETE FROM core_restores WHERE app = $1", app)).await.map(drop)
}
