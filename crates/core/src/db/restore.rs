//! Marks a database as a backup, so that an app can tell that it has been restored.
//!
//! After a restore, an app that acts on the outside world may have done things that the database
//! does not record. While its mark is set, it should find out what was done before it acts. Other
//! apps can ignore the mark.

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
        "INSERT INTO core_restores (app) SELECT app FROM core_migrations WHERE number = 1
         ON CONFLICT DO NOTHING"
    );
    tx.execute(insert).await.map(drop)
}

/// Whether the mark is set for `app`, which is the name of its migrations.
pub async fn is_marked(tx: &mut ReadTx, app: &str) -> Result<bool, DbError> {
    tx.one(sql!("SELECT COUNT(*) FROM core_restores WHERE app = $1", app)).await
}

/// Clears the mark, once `app` has found out what was done since the backup.
pub async fn clear(tx: &mut WriteTx, app: &str) -> Result<(), DbError> {
    tx.execute(sql!("DELETE FROM core_restores WHERE app = $1", app)).await.map(drop)
}
