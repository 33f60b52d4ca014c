//! Bytes that are compressed once, in several codings. Each request gets the smallest that it
//! accepts.

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, ETAG, USER_AGENT, VARY};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;

use super::compress::compress;
use crate::encoding::{accepts, fingerprint};

/// In the order in which [`compress`] returns them.
const CODINGS: [&str; 3] = ["gzip", "br", "zstd"];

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
    let agent = request.get(USER_AGENT).map_or(&[][..], HeaderValue::as_bytes);
    let has = |token: &str| agent.windows(token.len()).any(|window| window == token.as_bytes());
    (has("AppleWebKit") || has("Safari")) && !has("Chrome/") && !has("Chromium/")
}
