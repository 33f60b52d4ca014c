//! Numbered migrations per app. All that are due apply in one transaction, or none does.

use sha2::{Digest, Sha256};

use super::{OpenError, WriteTx};
use crate::sql;

const CORE: Migrations = Migrations::new(
    "core",
    &[
        include_str!("../../migrations/001_ledger_and_leases.sql"),
        include_str!("../../migrations/002_outbox_and_cursors.sql"),
        include_str!("../../migrations/003_ledger_archive.sql"),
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

    async fn apply(&self, tx: &mut WriteTx) -> Result<(), OpenError> {
        let app = self.app;
        let refuse = |number, why: &str| OpenError::Migration { app, number, why: why.to_owned() };
        let applied: Vec<[u8; 32]> = tx
            .all(sql!("SELECT checksum FROM core_migrations WHERE app = $1 ORDER BY number", app))
            .await?;
        if applied.len() > self.scripts.len() {
            return Err(refuse(applied.len(), "comes from a newer release; upgrade this one"));
        }
        for (script, number) in self.scripts.iter().zip(1..) {
            // Git may check a script out with either line ending.
            let checksum: [u8; 32] = Sha256::digest(script.replace("\r\n", "\n")).into();
            match applied.get(number - 1) {
                Some(known) if *known == checksum => continue,
                Some(_) => return Err(refuse(number, "was edited after it was applied")),
                None => {}
            }
            tx.script(script).await.map_err(|error| refuse(number, &format!("failed: {error}")))?;
            tx.execute(sql!(
                "INSERT INTO core_migrations VALUES ($1, $2, $3)",
                app,
                number,
                checksum
            ))
            .await?;
        }
        Ok(())
    }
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
