//! Numbered migrations per app. All that are due apply in one transaction, or none does.

use sha2::{Digest, Sha256};

use super::{Database, DbError, OpenError, ReadTx, WriteTx};
use crate::sql;

const CORE: Migrations = Migrations::new(
    "core",
    &[
        include_str!("../../migrations/001_ledger_and_leases.sql"),
        include_str!("../../migrations/002_outbox_and_cursors.sql"),
        include_str!("../../migrations/003_ledger_archive.sql"),
        include_str!("../../migrations/004_restores.sql"),
        include_str!("../../migrations/005_moves.sql"),
        include_str!("../../migrations/006_recipients_and_erasures.sql"),
        include_str!("../../migrations/007_schedules.sql"),
        include_str!("../../migrations/008_scheduled_messages.sql"),
    ],
);

/// An app's schema, as the scripts that build it.
#[derive(Clone, Copy, Debug)]
pub struct Migrations {
    app: &'static str,
    scripts: &'static [&'static str],
}

impl Migrations {
    /// `scripts` are numbered by position, from 1. Add to the end; never edit or reorder them.
    pub const fn new(app: &'static str, scripts: &'static [&'static str]) -> Self {
        Self { app, scripts }
    }

    /// The name under which the database records them.
    pub const fn app(&self) -> &'static str {
        self.app
    }

    /// How many of the scripts have been applied. It fails if an applied script differs from ours.
    async fn applied(&self, tx: &mut ReadTx) -> Result<usize, OpenError> {
        let query =
            sql!("SELECT checksum FROM core_migrations WHERE app = $1 ORDER BY number", self.app);
        let applied: Vec<[u8; 32]> = tx.all(query).await?;
        if applied.len() > self.scripts.len() {
            return Err(self.refuse(applied.len(), "comes from a newer release; upgrade this one"));
        }
        match applied.iter().zip(self.scripts).position(|(known, it)| *known != checksum(it)) {
            Some(index) => Err(self.refuse(index + 1, "was edited after it was applied")),
            None => Ok(applied.len()),
        }
    }

    async fn apply(&self, tx: &mut WriteTx) -> Result<(), OpenError> {
        let applied = self.applied(tx).await?;
        for (script, number) in self.scripts.iter().zip(1..).skip(applied) {
            let failed = |error| self.refuse(number, &format!("failed: {error}"));
            tx.script(script).await.map_err(failed)?;
            tx.execute(sql!(
                "INSERT INTO core_migrations (app, number, checksum) VALUES ($1, $2, $3)",
                self.app,
                number,
                checksum(script)
            ))
            .await?;
        }
        Ok(())
    }

    fn refuse(&self, number: usize, why: &str) -> OpenError {
        OpenError::Migration { app: self.app, number, why: why.to_owned() }
    }
}

impl Database {
    /// The [names](Migrations::app) of the apps whose migrations have been applied, apart from the
    /// kernel's own.
    pub async fn migrated_apps(&self) -> Result<Vec<String>, DbError> {
        let query =
            sql!("SELECT app FROM core_migrations WHERE number = 1 AND app <> $1", CORE.app);
        self.read().await?.all(query).await
    }
}

/// Git may check a script out with either line ending.
fn checksum(script: &str) -> [u8; 32] {
    Sha256::digest(script.replace("\r\n", "\n")).into()
}

pub(super) async fn is_current_on_sqlite(
    tx: &mut ReadTx,
    apps: &[Migrations],
) -> Result<bool, OpenError> {
    let mut is_current: bool =
        tx.one(sql!("SELECT COUNT(*) FROM sqlite_schema WHERE name = 'core_migrations'")).await?;
    for migrations in [&[CORE], apps].concat() {
        is_current = is_current && migrations.applied(tx).await? == migrations.scripts.len();
    }
    Ok(is_current)
}

pub(super) async fn apply(tx: &mut WriteTx, apps: &[Migrations]) -> Result<(), OpenError> {
    tx.script(
        "CREATE TABLE IF NOT EXISTS core_migrations (
             app TEXT NOT NULL, number BIGINT NOT NULL, checksum BYTEA NOT NULL,
             PRIMARY KEY (app, number))",
    )
    .await?;
    for migrations in [&[CORE], apps].concat() {
        migrations.apply(tx).await?;
    }
    Ok(())
}
