//! Compression and entity tags.

use std::io::Write;

use axum::body::Bytes;
use axum::http::header::{ACCEPT_ENCODING, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use twox_hash::XxHash3_128;

/// Whether the request accepts `coding`. A `q` weight above zero counts as yes. Weights do not rank
/// the codings, because the caller picks the smallest one.
pub(crate) fn accepts(request: &HeaderMap, coding: &str) -> bool {
    let verdict_on = |wanted: &str| {
        items(request, ACCEPT_ENCODING).find_map(|item| {
            let mut parts = item.split(';').map(str::trim);
            parts.next().filter(|name| name.eq_ignore_ascii_case(wanted))?;
            let weight = parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('='));
            Some(weight.is_none_or(|weight| weight.parse().is_ok_and(|weight: f32| weight > 0.0)))
        })
    };
    verdict_on(coding).or_else(|| verdict_on("*")).unwrap_or(false)
}

pub(crate) fn gzip(bytes: &[u8], level: Compression) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder
        .write_all(bytes)
        .and_then(|()| encoder.finish())
        .expect("writing to a Vec cannot fail")
        .into()
}

pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    const_hex::encode(&Sha256::digest(bytes)[..8])
}

/// The `ETag` of a generated response. It is not SHA-256, which would take a fifth of the request's
/// time. A forged collision could only keep a client on an older response from the same URL.
pub(crate) fn tag_of(body: &[u8]) -> String {
    format!("\"{:032x}\"", XxHash3_128::oneshot(body))
}

/// Whether `If-None-Match` lists `tag`. `W/` is ignored, because proxies add it when they compress.
/// `*` never matches.
pub(crate) fn client_has(request: &HeaderMap, tag: &HeaderValue) -> bool {
    items(request, IF_NONE_MATCH).any(|item| item.trim_start_matches("W/") == tag)
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}
