//! Files embedded in the binary. Each is hashed and compressed once, and then served as ready
//! bytes.

use std::fmt;
use std::sync::OnceLock;

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, ETAG, VARY};
use axum::response::{IntoResponse, Response};
use flate2::Compression;

use crate::host::encoding::{accepts_gzip, fingerprint, gzip};

/// A script, style sheet, image or font. It displays as its URL, so a template writes
/// `href="{{ STYLE }}"`; [`Route::asset`](crate::Route::asset) serves it.
pub struct Asset {
    name: &'static str,
    bytes: &'static [u8],
    prepared: OnceLock<Prepared>,
}

struct Prepared {
    url: String,
    hash: String,
    content_type: &'static str,
    gzipped: Option<Bytes>,
}

impl Asset {
    /// The extension of `name` decides the content type. `bytes` is usually `include_bytes!(…)`.
    pub const fn new(name: &'static str, bytes: &'static [u8]) -> Self {
        Self { name, bytes, prepared: OnceLock::new() }
    }

    /// `/assets/<stem>.<hash>.<extension>`.
    pub fn url(&self) -> &str {
        &self.prepared().url
    }

    pub(crate) fn response(&self, request: &HeaderMap) -> Response {
        let Prepared { hash, content_type, gzipped, .. } = self.prepared();
        let headers = [(CONTENT_TYPE, *content_type), (VARY, "Accept-Encoding")];
        match gzipped {
            Some(gzipped) if accepts_gzip(request) => {
                let tag = [(ETAG, format!("\"{hash}-gzip\""))];
                (headers, tag, [(CONTENT_ENCODING, "gzip")], gzipped.clone()).into_response()
            }
            _ => (headers, [(ETAG, format!("\"{hash}\""))], self.bytes).into_response(),
        }
    }

    fn prepared(&self) -> &Prepared {
        self.prepared.get_or_init(|| {
            let (stem, extension) = self.name.rsplit_once('.').unwrap_or((self.name, "bin"));
            let hash = fingerprint(self.bytes);
            let gzipped = gzip(self.bytes, Compression::best());
            Prepared {
                url: format!("/assets/{stem}.{hash}.{extension}"),
                hash,
                content_type: content_type(extension),
                gzipped: (gzipped.len() < self.bytes.len()).then_some(gzipped),
            }
        })
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url())
    }
}

impl fmt::Debug for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Asset").field(&self.name).finish()
    }
}

fn content_type(extension: &str) -> &'static str {
    match extension {
        "css" => "text/css; charset=utf-8",
        "html" => "text/html; charset=utf-8",
        "ico" => "image/x-icon",
        "jpeg" | "jpg" => "image/jpeg",
        "js" | "mjs" => "text/javascript; charset=utf-8",
        "json" | "map" => "application/json",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "txt" => "text/plain; charset=utf-8",
        "webmanifest" => "application/manifest+json",
        "webp" => "image/webp",
        "woff2" => "font/woff2",
        "xml" => "application/xml",
        _ => "application/octet-stream",
    }
}
