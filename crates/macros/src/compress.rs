//! The three content codings at their best settings, for bytes that are compressed once and served
//! many times. `gangway-web` compiles this file too, for its static pages.

use std::io::Write;

/// In an unoptimised build, brotli's best quality would add seconds to every build and test.
const BROTLI_QUALITY: u32 = if cfg!(debug_assertions) { 5 } else { 11 };
const BROTLI_WINDOW_BITS: u32 = 22;
/// Higher levels may use a window over 8 MB, which browsers refuse.
const ZSTD_LEVEL: i32 = 19;

/// `bytes` as gzip, brotli and zstd. A form that would be no smaller is left empty.
pub(crate) fn compress(bytes: &[u8]) -> [Vec<u8>; 3] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    let mut brotli =
        brotli::CompressorWriter::new(Vec::new(), 4096, BROTLI_QUALITY, BROTLI_WINDOW_BITS);
    let forms = [
        gzip.write_all(bytes).and_then(|()| gzip.finish()),
        brotli.write_all(bytes).map(|()| brotli.into_inner()),
        zstd::bulk::compress(bytes, ZSTD_LEVEL),
    ];
    forms.map(|form| {
        let form = form.expect("memory takes any write");
        if form.len() < bytes.len() { form } else { Vec::new() }
    })
}
