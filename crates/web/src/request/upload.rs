//! Bodies that are too large to hold in memory.

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;

use crate::Error;

/// The body of an [upload route](crate::Route::upload), as it arrives.
pub struct Upload {
    chunks: BodyDataStream,
    limit: usize,
    received: usize,
}

/// Holds the [`Upload`] until the handler takes it. The request itself continues with an empty
/// body, so no other extractor can read past the limit.
#[derive(Clone)]
pub(crate) struct PendingUpload(std::sync::Arc<parking_lot::Mutex<Option<Upload>>>);

impl Upload {
    /// Refuses a body whose declared length is over `limit`.
    pub(crate) fn new(body: Body, limit: usize) -> Result<Self, Error> {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        Ok(Self { chunks: body.into_data_stream(), limit, received: 0 })
    }

    pub(crate) fn wait(self) -> PendingUpload {
        PendingUpload(parking_lot::Mutex::new(Some(self)).into())
    }

    pub(crate) async fn whole(mut self) -> Result<Bytes, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// The next bytes, or `None` once all have come.
    ///
    /// # Errors
    /// 413 past the route's limit, and 400 if the body breaks off.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let chunk = self.chunks.next().await.transpose();
        let chunk = chunk.map_err(|_| Error::bad_request("incomplete_body"))?;
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        if self.received > self.limit { Err(too_large(self.limit)) } else { Ok(chunk) }
    }
}

fn too_large(limit: usize) -> Error {
    Error::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large")
        .message(format!("The body is over the limit of {limit} bytes."))
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        let upload = request.extensions().get::<PendingUpload>().and_then(|it| it.0.lock().take());
        upload.ok_or_else(|| Error::internal("only an upload route has an Upload"))
    }
}
