//! Extractors for a request's body, query, host and client. Each way of failing has its own error
//! code.

use std::collections::HashSet;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody, to_bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::{
    self, Deserialize, DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::{Cookies, Error, HostTenant, Transaction};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
pub(crate) const MULTIPART: &str = "multipart/form-data";

/// A JSON request body or response. A body is read strictly: it must be one object, sent as
/// `application/json`, with no unknown field and no repeated key. A response has no schema; for
/// that, return [`TypedJson`](crate::TypedJson).
///
/// # Errors
/// 415 `unsupported_media_type`, or 400 `malformed_json`, `invalid_body` or `unknown_field`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        parse_strictly(&body_of_type(request, "application/json").await?).map(Self)
    }
}

fn parse_strictly<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let refuse = |error: serde_json::Error| {
        let code = if error.is_data() { "invalid_body" } else { "malformed_json" };
        Error::bad_request(code).message(error.to_string())
    };
    // Check the whole body's syntax first, so that the error code does not depend on which fault
    // comes first. Requiring an object also keeps serde from filling a struct from an array.
    serde_json::from_slice::<IgnoredAny>(body).map_err(refuse)?;
    serde_json::from_slice::<Unambiguous>(body).map_err(refuse)?;
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Error::bad_request("invalid_body").message("The body must be an object."));
    }
    let mut unknown = None;
    let mut reader = serde_json::Deserializer::from_slice(body);
    let value = serde_ignored::deserialize(&mut reader, |path| unknown = Some(path.to_string()));
    match unknown {
        Some(path) => Err(Error::bad_request("unknown_field").message(format!("No field {path}."))),
        None => value.map_err(refuse),
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let body = serde_json::to_vec(&self.0).map_err(Error::internal);
        body.map(|body| ([(CONTENT_TYPE, "application/json")], body)).into_response()
    }
}

pub(crate) fn has_media_type(headers: &HeaderMap, expected: &str) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().is_some_and(|name| name.trim().eq_ignore_ascii_case(expected))
}

/// The fields of a submitted form. Those that `T` does not know, such as `csrf_token`, are ignored.
///
/// A form with a page's [`CsrfToken`](crate::CsrfToken) acts once. If it is sent again within a
/// minute, the browser gets the first response, and the handler does not run. If it is refused,
/// what was typed is put back in it. It may come as `multipart/form-data`. To show each problem
/// beside its field, or to take a file, use a [`TypedForm`](crate::TypedForm).
///
/// # Errors
/// 415 `unsupported_media_type`, or 400 `invalid_body`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Form<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        let body = body_of_type(request, FORM).await?;
        serde_urlencoded::from_bytes(&body)
            .map(Self)
            .map_err(|error| Error::bad_request("invalid_body").message(error.to_string()))
    }
}

async fn body_of_type(request: Request, media_type: &str) -> Result<Bytes, Error> {
    if !has_media_type(request.headers(), media_type) {
        return Err(Error::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type")
            .message(format!("Send the body as {media_type}.")));
    }
    // The pipeline has read the body already, within the route's limit.
    to_bytes(request.into_body(), usize::MAX).await.map_err(Error::internal)
}

/// The query string. Unknown parameters are ignored, because other sites often add them to links.
///
/// # Errors
/// 400 `invalid_query`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        serde_urlencoded::from_str(parts.uri.query().unwrap_or_default())
            .map(Self)
            .map_err(|error| Error::bad_request("invalid_query").message(error.to_string()))
    }
}

/// The host that a request came to. It has been checked against the hosts that we serve.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) name: Arc<str>,
    pub(crate) site: Arc<str>,
    pub(crate) tenant: Option<HostTenant>,
}

impl Host {
    /// In lower case, with no port.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The site that the host is bound to, or else `main`.
    pub fn site(&self) -> &str {
        &self.site
    }
}

/// The client's IP address. Behind trusted proxies, it is the address that they report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientAddress(pub IpAddr);

/// Is in a request's extensions if a trusted proxy sent it. Believe a proxy's headers only then.
#[derive(Clone, Copy, Debug)]
pub struct ViaTrustedProxy;

/// A value that the pipeline attached to the request.
pub(crate) fn from_pipeline<T: Clone + Send + Sync + 'static>(parts: &Parts) -> Result<T, Error> {
    let missing = || format!("this kind of route has no {}", std::any::type_name::<T>());
    parts.extensions.get().cloned().ok_or_else(|| Error::internal(missing()))
}

macro_rules! extract_from_pipeline {
    ($($type:ty),+) => {$(
        impl<S: Sync> FromRequestParts<S> for $type {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
                from_pipeline(parts)
            }
        }
    )+};
}

extract_from_pipeline!(ClientAddress, Cookies, Host, Transaction);

/// Any JSON in which no object has a key twice. serde refuses a repeated field of a struct, but
/// lets the last one win in a map or a `Value`, so two readers could disagree on such a body.
struct Unambiguous;

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Unambiguous {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_str(&str));
    accept!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key {key} is repeated")));
            }
        }
        Ok(self)
    }
}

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

pub(crate) fn too_large(limit: usize) -> Error {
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
