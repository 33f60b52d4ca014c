//! Receives, keeps and deletes files.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use gangway_core::db::{DbError, FromRow, WriteTx};
use gangway_core::{Id, Timestamp, sql};
use gangway_web::{Context, Error, StatusCode};

use crate::blobs::Blobs;
use crate::content::{Accept, Content, Refusal};
use crate::settings::FILES_FOLDER;
use crate::{FileId, Settings};

/// How long a received file waits for a transaction to keep it.
const TIME_TO_KEEP: Duration = Duration::from_hours(1);

/// An app's files. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Files {
    pub(crate) context: Context,
    blobs: Option<Arc<Blobs>>,
    max_bytes: usize,
}

/// Who may read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Anyone who has its [URL](FileId::url).
    Anyone,
    /// Only those to whom a route of the app gives [`Files::download`].
    Private,
}

/// Why a file was not stored. As an [`Error`], a refusal is a 422 with its text.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The sender can choose another file.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The database, the folder or the bucket failed.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Refused(why) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "file_refused").message(why.to_string())
            }
            FileError::Failed(cause) => cause.into(),
        }
    }
}

/// A file whose bytes are stored, and that is deleted unless a transaction keeps it.
#[derive(Debug)]
#[must_use = "a file that is not kept is deleted"]
pub struct Received(pub(crate) FileId);

/// A row of `files_uploads`.
#[derive(FromRow)]
pub(crate) struct Stored {
    pub id: FileId,
    pub name: String,
    pub media_type: String,
    pub size: usize,
    pub thumbnail_size: Option<usize>,
    pub is_public: bool,
    /// `None` while it is kept.
    pub delete_at: Option<Timestamp>,
}

/// One of a file's blobs.
pub(crate) struct Blob {
    pub name: String,
    pub size: usize,
}

impl Stored {
    pub(crate) fn original(&self) -> Blob {
        Blob { name: self.id.to_string(), size: self.size }
    }

    pub(crate) fn thumbnail(&self) -> Option<Blob> {
        self.thumbnail_size.map(|size| Blob { name: format!("{}.thumbnail", self.id), size })
    }

    pub(crate) fn blobs(&self) -> impl Iterator<Item = Blob> + use<> {
        [self.original()].into_iter().chain(self.thumbnail())
    }
}

impl Files {
    /// The files in the database of `context`. It does no I/O.
    pub fn new(settings: Settings, context: &Context) -> Self {
        let blobs = |location| Arc::new(Blobs { location, outbound: context.outbound.clone() });
        Self {
            context: context.clone(),
            blobs: settings.location.map(blobs),
            max_bytes: settings.max_bytes,
        }
    }

    /// The most bytes in one file, from `FILES_MAX_MB`.
    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Checks a file and stores its bytes. `name` is what a download is called.
    ///
    /// It writes to the database, so call it before you open your own write transaction.
    ///
    /// # Errors
    /// [`FileError::Refused`] if the file is empty, too large, or not what `accept` asks for.
    pub async fn receive(
        &self,
        name: &str,
        bytes: impl Into<Vec<u8>>,
        accept: Accept,
    ) -> Result<Received, FileError> {
        let bytes = bytes.into();
        match bytes.len() {
            0 => return Err(Refusal::Empty.into()),
            size if size > self.max_bytes => return Err(Refusal::TooLarge(self.max_bytes).into()),
            _ => {}
        }
        let content = Content::of(name, bytes, accept).await?;
        Ok(Received(self.store(content).await?))
    }

    async fn store(&self, content: Content) -> anyhow::Result<FileId> {
        let (blobs, Content { name, media_type, bytes, thumbnail }) = (self.blobs()?, content);
        let file = Stored {
            id: FileId::generate(&self.context.random),
            name,
            media_type: media_type.to_owned(),
            size: bytes.len(),
            thumbnail_size: thumbnail.as_ref().map(Vec::len),
            is_public: false,
            delete_at: Some(self.context.clock.after(TIME_TO_KEEP)),
        };
        let insert = sql!(
            "INSERT INTO files_uploads (id, name, media_type, size, thumbnail_size, is_public, delete_at)
             VALUES ($1, $2, $3, $4, $5, 0, $6)",
            file.id,
            file.name,
            file.media_type,
            file.size,
            file.thumbnail_size,
            file.delete_at,
        );
        let mut tx = self.context.db.write().await?;
        tx.execute(insert).await?;
        tx.commit().await?;
        for (blob, bytes) in file.blobs().zip([bytes].into_iter().chain(thumbnail)) {
            blobs.put(&blob.name, bytes).await?;
        }
        Ok(file.id)
    }

    /// Follows a row whose file changes from `old` to `new`, if `tx` commits. It keeps `new`, which
    /// a form has received, and deletes `old`. Either may be `None`, and nothing happens if they
    /// are the same. `new` is deleted when `owner` is erased.
    ///
    /// # Errors
    /// If a statement fails, or `new` is not waiting to be kept. `tx` must then be dropped.
    pub async fn replace(
        &self,
        tx: &mut WriteTx,
        old: impl Into<Option<FileId>>,
        new: impl Into<Option<FileId>>,
        audience: Audience,
        owner: Option<Id>,
    ) -> Result<(), DbError> {
        let (old, new) = (old.into(), new.into());
        if let Some(new) = new.filter(|_| old != new) {
            Received(new).keep(tx, audience, owner).await?;
        }
        if let Some(old) = old.filter(|_| old != new) {
            self.delete(tx, old).await?;
        }
        Ok(())
    }

    /// Deletes a file if `tx` commits. It is then no longer served, and its bytes go within a
    /// minute. Deleting a file that is gone is not an error.
    ///
    /// # Errors
    /// If the statement fails. `tx` must then be dropped.
    pub async fn delete(&self, tx: &mut WriteTx, id: FileId) -> Result<(), DbError> {
        let delete = sql!("UPDATE files_uploads SET delete_at = $2 WHERE id = $1", id, DELETED);
        tx.execute(delete).await.map(drop)
    }

    pub(crate) fn blobs(&self) -> anyhow::Result<&Arc<Blobs>> {
        let nowhere = || anyhow!("files have nowhere to go: set {FILES_FOLDER} or FILES_S3_URL");
        self.blobs.as_ref().with_context(nowhere)
    }
}

/// The `delete_at` of a file that can no longer be kept.
pub(crate) const DELETED: Timestamp = Timestamp::UNIX_EPOCH;

impl Received {
    /// Keeps the file if `tx` commits. It is deleted when `owner` is erased.
    ///
    /// # Errors
    /// If the statement fails, or the file has waited for over an hour and has been deleted.
    pub async fn keep(
        self,
        tx: &mut WriteTx,
        audience: Audience,
        owner: Option<Id>,
    ) -> Result<FileId, DbError> {
        let keep = sql!(
            "UPDATE files_uploads SET delete_at = NULL, is_public = $2, owner = $3
             WHERE id = $1 AND delete_at > $4",
            self.0,
            audience == Audience::Anyone,
            owner,
            DELETED,
        );
        match tx.execute(keep).await? {
            0 => Err(DbError::Engine("the file was deleted, or is kept already".to_owned())),
            _ => Ok(self.0),
        }
    }
}
