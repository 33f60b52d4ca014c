//! Serves files so that none can run as a page or a script.

use std::ops::Range;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use gangway_core::sql;
use gangway_web::axum::body::Body;
use gangway_web::axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use gangway_web::{Cache, Error, Gate, IntoResponse, Path, RateLimit, Response, Route, State};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::files::{Blob, Stored};
use crate::{FileId, Files};

/// A slow reader holds at most this much memory.
const CHUNK_BYTES: usize = 512 * 1024;
/// A file never changes, but a cache must forget one that was deleted.
const CACHED_FOR: Duration = Duration::from_hours(1);
/// One page can show a hundred pictures.
const RATE: RateLimit = RateLimit::new("files", 3_000, Duration::from_mins(1));

pub(crate) fn routes() -> [Route<Files>; 2] {
    let original = async |State(files): State<Files>, Path(id): Path<String>| {
        let file = files.find_public(&id).await?;
        files.respond(&file, file.original()).await
    };
    let thumbnail = async |State(files): State<Files>, Path(id): Path<String>| {
        let file = files.find_public(&id).await?;
        files.respond(&file, file.thumbnail().ok_or_else(Error::not_found)?).await
    };
    [
        Route::get("/files/{id}", Gate::Open, original).summary("An uploaded file"),
        Route::get("/files/{id}/thumbnail", Gate::Open, thumbnail)
            .summary("A small copy of a picture"),
    ]
    .map(|route| route.every_service().rate_limit(RATE).cache(Cache::For(CACHED_FOR)))
}

impl Blob {
    pub(crate) fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = self.size;
        (0..size).step_by(CHUNK_BYTES).map(move |start| start..size.min(start + CHUNK_BYTES))
    }
}

impl Files {
    /// The response that sends a file, whatever its [`Audience`](crate::Audience). The caller has
    /// checked who is asking.
    ///
    /// # Errors
    /// 404 if there is no such file, and 500 if it cannot be read.
    pub async fn download(&self, id: FileId) -> Result<Response, Error> {
        let file = self.find(id).await?.ok_or_else(Error::not_found)?;
        self.respond(&file, file.original()).await
    }

    pub(crate) async fn find(&self, id: FileId) -> anyhow::Result<Option<Stored>> {
        let kept = sql!("SELECT * FROM files_uploads WHERE id = $1 AND delete_at IS NULL", id);
        Ok(self.context.db.read().await?.optional(kept).await?)
    }

    async fn find_public(&self, id: &str) -> Result<Stored, Error> {
        let file = self.find(id.parse().map_err(|_| Error::not_found())?).await?;
        file.filter(|file| file.is_public).ok_or_else(Error::not_found)
    }

    async fn respond(&self, file: &Stored, blob: Blob) -> Result<Response, Error> {
        let disposition = if file.thumbnail_size.is_some() { "inline" } else { "attachment" };
        let name = utf8_percent_encode(&file.name, NON_ALPHANUMERIC);
        let headers = [
            (CONTENT_TYPE, file.media_type.clone()),
            (CONTENT_DISPOSITION, format!("{disposition}; filename*=UTF-8''{name}")),
            (CONTENT_LENGTH, blob.size.to_string()),
            (ETAG, format!("\"{}\"", blob.name)),
        ];
        let blobs = self.blobs()?.clone();
        let read = stream::iter(blob.chunks()).then(move |range| {
            let (blobs, name) = (blobs.clone(), blob.name.clone());
            async move { blobs.read(&name, range).await }
        });
        // The first chunk is read now, so that a file that is lost gives an error, and no 200.
        let (first, rest) = Box::pin(read).into_future().await;
        let first = stream::iter(first.transpose()?.map(Ok));
        Ok((headers, Body::from_stream(first.chain(rest))).into_response())
    }
}
