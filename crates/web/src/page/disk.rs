//! Files that are read from disk at each request, such as a site that someone else has built.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use axum::body::Body;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, ETAG, VARY};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use percent_encoding::percent_decode_str;
use tokio::fs::File;
use tokio::io::AsyncReadExt;

use super::content_type;
use crate::Error;
use crate::encoding::accepts;

/// A slow reader holds no more of a file than this.
const CHUNK_BYTES: usize = 64 * 1024;

/// A regular file on disk.
#[derive(Debug)]
pub struct DiskFile {
    path: PathBuf,
    metadata: Metadata,
}

impl DiskFile {
    /// The relative name that a request's path gives. It cannot lead out of a folder. Returns
    /// `None` if it tries to, or if it names a hidden file outside `.well-known`.
    pub fn name_in(request_path: &str) -> Option<PathBuf> {
        let decoded = percent_decode_str(request_path).decode_utf8_lossy();
        let is_plain = |segment: &str| {
            let is_hidden = segment.starts_with('.') && segment != ".well-known";
            let names_a_drive = cfg!(windows) && segment.contains(':');
            !(is_hidden || names_a_drive || segment.contains(['\\', '\0']))
        };
        let segments = decoded.split('/').filter(|segment| !segment.is_empty());
        segments.map(|segment| is_plain(segment).then_some(segment)).collect()
    }

    /// The file at `path`, if there is one.
    pub async fn at(path: PathBuf) -> Option<Self> {
        let metadata = tokio::fs::metadata(&path).await.ok().filter(Metadata::is_file)?;
        Some(Self { path, metadata })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its media type, by its extension.
    pub fn content_type(&self) -> &'static str {
        content_type(self.path.extension().and_then(|it| it.to_str()).unwrap_or_default())
    }

    /// Sends it, with an `ETag`. If the request accepts it, this sends the `.br` or `.gz` file
    /// beside it instead, unless that one is older.
    ///
    /// # Errors
    /// A 500 if the file cannot be opened.
    pub async fn respond(self, request: &HeaderMap) -> Result<Response, Error> {
        let media_type = self.content_type();
        let (coding, sent) = match self.compressed(request).await {
            Some((coding, file)) => {
                (Some([(CONTENT_ENCODING, HeaderValue::from_static(coding))]), file)
            }
            None => (None, self),
        };
        let tag = format!("\"{:x}-{:x}\"", sent.modified_nanos(), sent.metadata.len());
        let file = File::open(&sent.path).await;
        let file =
            file.map_err(|why| Error::internal(format!("{}: {why}", sent.path.display())))?;
        let chunks = stream::try_unfold(file, async |mut file| {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let length = file.read_buf(&mut chunk).await?;
            std::io::Result::Ok((length > 0).then_some((chunk, file)))
        });
        let fixed = [(CONTENT_TYPE, media_type), (VARY, "Accept-Encoding")];
        Ok((fixed, coding, [(ETAG, tag)], Body::from_stream(chunks)).into_response())
    }

    async fn compressed(&self, request: &HeaderMap) -> Option<(&'static str, Self)> {
        /// Unpacking or copying a folder writes a file and its twins at about the same time, in
        /// any order.
        const SLACK_NANOS: u128 = 2_000_000_000;

        for (coding, extension) in [("br", "br"), ("gzip", "gz")] {
            if accepts(request, coding)
                && let Some(twin) = Self::at(self.path.with_added_extension(extension)).await
                && twin.modified_nanos() + SLACK_NANOS >= self.modified_nanos()
            {
                return Some((coding, twin));
            }
        }
        None
    }

    fn modified_nanos(&self) -> u128 {
        let modified = self.metadata.modified().ok();
        modified.and_then(|at| at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_nanos()
    }
}
