//! Files embedded in the binary. Each is compressed at build time, so serving one does no work.

use std::fmt;
use std::sync::OnceLock;

use axum::Extension;
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;

use super::precompressed::Precompressed;
use crate::{Cache, Gate, Route};

/// Embeds a file as an [`Asset`], with its gzip, brotli and zstd forms. The path starts at the
/// crate's folder, and its extension decides the content type.
///
/// ```
/// static STYLE: gangway_web::Asset = gangway_web::asset!("assets/page.css");
/// assert!(STYLE.url().starts_with("/assets/page."));
/// ```
#[macro_export]
macro_rules! asset {
    ($path:literal) => {
        $crate::Asset::built(
            concat!(env!("CARGO_MANIFEST_DIR"), "/", $path),
            // This is also what makes Cargo build again when the file changes.
            include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path)),
            $crate::compressed!($path),
        )
    };
}

/// A script, style sheet, image or font, made by [`asset!`](crate::asset!). It displays as its
/// URL, so a template writes `href="{{ STYLE }}"`; [`Route::asset`] serves it.
pub struct Asset {
    path: &'static str,
    bytes: &'static [u8],
    /// Present if `path` is a file that was compressed at build time.
    compressed: Option<[&'static [u8]; 3]>,
    prepared: OnceLock<(String, Precompressed)>,
}

/// Marks a request in dev, for which an asset is read from disk.
#[derive(Clone, Copy)]
pub(crate) struct Reload;

impl Asset {
    /// An asset from bytes, not from a file in the crate. It is compressed when the service starts.
    pub const fn new(name: &'static str, bytes: &'static [u8]) -> Self {
        Self { path: name, bytes, compressed: None, prepared: OnceLock::new() }
    }

    #[doc(hidden)]
    pub const fn built(
        path: &'static str,
        bytes: &'static [u8],
        compressed: [&'static [u8]; 3],
    ) -> Self {
        Self { path, bytes, compressed: Some(compressed), prepared: OnceLock::new() }
    }

    /// `/assets/<stem>.<hash>.<extension>`.
    pub fn url(&self) -> &str {
        &self.prepared().0
    }

    pub(crate) async fn response(
        &self,
        request: HeaderMap,
        reload: Option<Extension<Reload>>,
    ) -> Response {
        // If the source file is not on this computer, serve the embedded copy.
        if reload.is_some()
            && self.compressed.is_some()
            && let Ok(edited) = tokio::fs::read(self.path).await
            && edited != self.bytes
        {
            let content_type = content_type(self.stem_and_extension().1);
            return Precompressed::new(content_type, edited.into(), Default::default())
                .serve(&request);
        }
        self.prepared().1.serve(&request)
    }

    fn stem_and_extension(&self) -> (&str, &str) {
        let name = self.path.rsplit(['/', '\\']).next().unwrap_or_default();
        name.rsplit_once('.').unwrap_or((name, "bin"))
    }

    fn prepared(&self) -> &(String, Precompressed) {
        self.prepared.get_or_init(|| {
            let (stem, extension) = self.stem_and_extension();
            let (content_type, bytes) = (content_type(extension), Bytes::from_static(self.bytes));
            let ready = match self.compressed {
                Some(forms) => {
                    Precompressed::new(content_type, bytes, forms.map(Bytes::from_static))
                }
                None => Precompressed::compress(content_type, bytes),
            };
            (ready.hashed_url(stem, extension), ready)
        })
    }
}

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// Serves `asset` at its hashed URL.
    pub fn asset(asset: &'static Asset) -> Self {
        Self::asset_at(asset.url(), asset).cache(Cache::Immutable)
    }

    /// Serves `asset` at a fixed path, such as `/favicon.ico`.
    pub fn asset_at(path: &str, asset: &'static Asset) -> Self {
        let serve = move |request, reload| asset.response(request, reload);
        Self::get(path, Gate::Open, serve).file().every_service()
    }

    /// Serves a service worker at `/sw.js`, with the whole site as its scope. Browsers check it
    /// for changes before each use.
    pub fn service_worker(script: &'static Asset) -> Self {
        let serve = move |request, reload| async move {
            let scope = [("service-worker-allowed", HeaderValue::from_static("/"))];
            (scope, script.response(request, reload).await)
        };
        Self::get("/sw.js", Gate::Open, serve).file().every_service()
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url())
    }
}

impl fmt::Debug for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Asset").field(&self.url()).finish()
    }
}

pub(crate) fn content_type(extension: &str) -> &'static str {
    match &*extension.to_ascii_lowercase() {
        "avif" => "image/avif",
        "css" => "text/css; charset=utf-8",
        "gif" => "image/gif",
        "html" => "text/html; charset=utf-8",
        "ico" => "image/x-icon",
        "jpeg" | "jpg" => "image/jpeg",
        "js" | "mjs" => "text/javascript; charset=utf-8",
        "json" | "map" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "txt" => "text/plain; charset=utf-8",
        "wasm" => "application/wasm",
        "webmanifest" => "application/manifest+json",
        "webp" => "image/webp",
        "woff2" => "font/woff2",
        "xml" => "application/xml",
        _ => "application/octet-stream",
    }
}
