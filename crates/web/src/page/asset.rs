//! Files embedded in the binary. Each is compressed at build time, so serving one does no work.

use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, ETAG, USER_AGENT, VARY};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;

use super::compress::compress;
use crate::encoding::{accepts, fingerprint};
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

    /// Has each page with a [`DerivedHead`](crate::DerivedHead) [preload](crate::Head::preload)
    /// this asset. It suits a font or a picture that every page shows.
    pub fn preloaded(mut self) -> Self {
        self.declaration.is_preloaded = true;
        self
    }

    /// Serves a file that the app has made at its start, at a hashed URL, which is the path of the
    /// route's [declaration](Self::declaration). It is compressed when it is first requested.
    pub fn generated_asset(stem: &str, extension: &str, bytes: impl Into<Bytes>) -> Self {
        let (content_type, bytes) = (content_type(extension), bytes.into());
        let plain = Precompressed::new(content_type, bytes.clone(), Default::default());
        let ready = Arc::new(LazyLock::new(move || Precompressed::compress(content_type, bytes)));
        let serve = move |request: HeaderMap| async move { ready.serve(&request) };
        Self::get(&plain.hashed_url(stem, extension), Gate::Open, serve)
            .file()
            .every_service()
            .cache(Cache::Immutable)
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
        "otf" => "font/otf",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "ttf" => "font/ttf",
        "txt" => "text/plain; charset=utf-8",
        "wasm" => "application/wasm",
        "webmanifest" => "application/manifest+json",
        "webp" => "image/webp",
        "woff" => "font/woff",
        "woff2" => "font/woff2",
        "xml" => "application/xml",
        _ => "application/octet-stream",
    }
}

/// In the order in which [`compress`] returns them.
const CODINGS: [&str; 3] = ["gzip", "br", "zstd"];

/// Bytes that are compressed once, in several codings. Each request gets the smallest that it
/// accepts.
#[derive(Clone, Debug)]
pub(crate) struct Precompressed {
    content_type: &'static str,
    hash: String,
    plain: Form,
    /// Smallest first.
    compressed: Vec<(&'static str, Form)>,
}

#[derive(Clone, Debug)]
struct Form {
    bytes: Bytes,
    tag: HeaderValue,
}

impl Precompressed {
    pub(crate) fn compress(content_type: &'static str, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let forms = compress(&bytes).map(Bytes::from);
        Self::new(content_type, bytes, forms)
    }

    pub(super) fn new(content_type: &'static str, bytes: Bytes, forms: [Bytes; 3]) -> Self {
        let hash = fingerprint(&bytes);
        let form = |bytes, suffix: &str| {
            let tag = format!("\"{hash}{suffix}\"")
                .try_into()
                .expect("hex digits are a valid header value");
            Form { bytes, tag }
        };
        let forms = CODINGS.into_iter().zip(forms).filter(|(_, bytes)| !bytes.is_empty());
        let mut compressed: Vec<_> =
            forms.map(|(coding, bytes)| (coding, form(bytes, &format!("-{coding}")))).collect();
        compressed.sort_by_key(|(_, form)| form.bytes.len());
        Self { content_type, plain: form(bytes, ""), compressed, hash }
    }

    pub(crate) fn hashed_url(&self, stem: &str, extension: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_');
        let name = format!("{stem}.{}.{extension}", self.hash);
        format!("/assets/{}", name.replace(|c| !is_plain(c), "-"))
    }

    pub(crate) fn serve(&self, request: &HeaderMap) -> Response {
        let chosen = self.compressed.iter().find(|(coding, _)| {
            accepts(request, coding) && !(*coding == "zstd" && is_webkit(request))
        });
        let form = chosen.map_or(&self.plain, |(_, form)| form);
        let mut response = Response::new(Body::from(form.bytes.clone()));
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        headers.insert(ETAG, form.tag.clone());
        // A shared cache must not hand WebKit the zstd that it kept for another browser.
        let vary = match chosen {
            Some(("zstd", _)) => "Accept-Encoding, User-Agent",
            _ => "Accept-Encoding",
        };
        headers.insert(VARY, HeaderValue::from_static(vary));
        if let Some((coding, _)) = chosen {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static(coding));
        }
        response
    }
}

/// WebKit asks for zstd, but its decoder is faulty. Chromium also calls itself WebKit, but adds
/// `Chrome/` or `Chromium/`. No browser on iOS adds those, and all of them use WebKit.
fn is_webkit(request: &HeaderMap) -> bool {
    let agent = String::from_utf8_lossy(request.get(USER_AGENT).map_or(&[], HeaderValue::as_bytes));
    let has = |token| agent.contains(token);
    (has("AppleWebKit") || has("Safari")) && !has("Chrome/") && !has("Chromium/")
}
