//! Keeps the stored bytes in step with their table: deletes, erases, backs up and checks them.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gangway_core::db::{Database, WriteTx};
use gangway_core::ledger::Eraser;
use gangway_core::worker::{Job, Worker};
use gangway_core::{Id, async_trait, sql};
use gangway_web::{Check, Parts};

use crate::blobs::{Blobs, Location};
use crate::files::{DELETED, Stored};
use crate::{FileId, Files, serve};

const FILES_AT_ONCE: usize = 100;
const SWEEP_EVERY: Duration = Duration::from_secs(30);

impl Files {
    /// Adds the routes under `/files`, and the work that deletes files, an erased user's too.
    pub fn mount(&self, parts: Parts) -> Parts {
        parts
            .routes(self.clone(), serve::routes())
            .chore(Job::local("files.sweeper", Sweeper(self.clone())))
            .on_erasure(&self.context, OwnersFiles)
    }

    /// The line for `doctor`. It writes, reads and deletes a few bytes.
    pub async fn check(&self) -> Check {
        let name = format!("{}.check", FileId::generate(&self.context.random));
        let try_out = async {
            let blobs = self.blobs()?;
            blobs.put(&name, b"check".into()).await?;
            let read = blobs.read(&name, 0..5).await;
            blobs.delete(&name).await.and(read)
        };
        let remedy = "Check the FILES_ settings. Until then, uploads fail.";
        match try_out.await {
            Ok(_) => Check::pass("files", "They can be written, read and deleted."),
            Err(why) if self.blobs().is_err() => Check::warn("files", format!("{why:#}"), remedy),
            Err(why) => Check::fail("files", format!("{why:#}"), remedy),
        }
    }

    /// Copies into `folder` every file that `backup`, a copy of the database, keeps. Returns how
    /// many it copied, and why each of the others could not be read.
    ///
    /// # Errors
    /// If a database cannot be read, or `folder` cannot be written.
    pub async fn back_up(&self, backup: &Database, folder: &Path) -> Result<(usize, Vec<String>)> {
        let has_table = sql!("SELECT EXISTS (SELECT 1 FROM core_migrations WHERE app = 'files')");
        if !backup.read().await?.one::<bool>(has_table).await? {
            return Ok((0, Vec::new()));
        }
        let location = Location::Folder(folder.to_owned());
        let target = Blobs { location, outbound: self.context.outbound.clone() };
        let (mut after, mut copied, mut lost) = (String::new(), 0, Vec::new());
        loop {
            let page = sql!(
                "SELECT * FROM files_uploads WHERE id > $1 AND delete_at IS NULL ORDER BY id LIMIT $2",
                after,
                FILES_AT_ONCE
            );
            let page: Vec<Stored> = backup.read().await?.all(page).await?;
            let Some(last) = page.last() else { return Ok((copied, lost)) };
            after = last.id.to_string();
            for file in page {
                match self.read_whole(&file).await {
                    Ok(blobs) => {
                        for (name, bytes) in blobs {
                            target.put(&name, bytes).await?;
                        }
                        copied += 1;
                    }
                    // It may have been deleted since the database was copied.
                    Err(why) => lost.extend(self.find(file.id).await?.map(|_| format!("{why:#}"))),
                }
            }
        }
    }

    /// The name and the bytes of each of a file's blobs.
    async fn read_whole(&self, file: &Stored) -> Result<Vec<(String, Vec<u8>)>> {
        let mut blobs = Vec::new();
        for blob in file.blobs() {
            let mut bytes = Vec::with_capacity(blob.size);
            for range in blob.chunks() {
                bytes.extend(self.blobs()?.read(&blob.name, range).await?);
            }
            blobs.push((blob.name, bytes));
        }
        Ok(blobs)
    }
}

/// Removes the bytes, and then the rows, of files that were deleted or never kept. Every step can
/// be repeated, so all instances may run it.
struct Sweeper(Files);

#[async_trait]
impl Worker for Sweeper {
    async fn step(&mut self) -> Result<Duration> {
        let Self(files) = self;
        let (db, now) = (&files.context.db, files.context.clock.now());
        let any_due =
            sql!("SELECT EXISTS (SELECT 1 FROM files_uploads WHERE delete_at <= $1)", now);
        if !db.read().await?.one::<bool>(any_due).await? {
            return Ok(SWEEP_EVERY);
        }
        // Once marked, a file can no longer be kept, so no app ends with an id that has no bytes.
        let mut tx = db.write().await?;
        tx.execute(sql!(
            "UPDATE files_uploads SET delete_at = $2 WHERE delete_at <= $1 AND delete_at > $2",
            now,
            DELETED
        ))
        .await?;
        let marked = sql!(
            "SELECT * FROM files_uploads WHERE delete_at = $1 LIMIT $2",
            DELETED,
            FILES_AT_ONCE
        );
        let marked: Vec<Stored> = tx.all(marked).await?;
        tx.commit().await?;

        for blob in marked.iter().flat_map(Stored::blobs) {
            files.blobs()?.delete(&blob.name).await.context("cannot delete a file")?;
        }
        let mut tx = db.write().await?;
        for file in marked {
            tx.execute(sql!("DELETE FROM files_uploads WHERE id = $1", file.id)).await?;
        }
        tx.commit().await?;
        Ok(Duration::ZERO)
    }
}

struct OwnersFiles;

#[async_trait]
impl Eraser for OwnersFiles {
    const NAME: &'static str = "files.erasures";

    async fn erase(&self, tx: &mut WriteTx, user: Id) -> Result<()> {
        let delete = sql!(
            "UPDATE files_uploads SET delete_at = $2, name = '' WHERE owner = $1",
            user,
            DELETED
        );
        tx.execute(delete).await?;
        Ok(())
    }
}
