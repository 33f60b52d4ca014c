//! Ready bytes: which form a browser gets, and what dev changes.

use std::io::Read;

use askama::Template;
use gangway_web::{Asset, Route, StaticPage, asset};

use crate::site::{Reply, Site};

static STYLE: Asset = asset!("assets/page.css");
const CSS: &[u8] = include_bytes!("../../assets/page.css");

fn decoded(reply: &Reply) -> Vec<u8> {
    let (body, mut bytes) = (&*reply.body, Vec::new());
    let mut reader: Box<dyn Read> = match reply.header("content-encoding") {
        Some("gzip") => Box::new(flate2::read::GzDecoder::new(body)),
        Some("br") => Box::new(brotli::Decompressor::new(body, 4096)),
        Some("zstd") => Box::new(zstd::Decoder::new(body).unwrap()),
        _ => Box::new(body),
    };
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

#[derive(Template)]
#[template(ext = "html", source = "{% for n in 0..30_000 %}<p>{{ n }}{% endfor %}")]
struct Long;

#[tokio::test]
async fn each_form_decodes_to_the_source_and_the_smallest_is_served() {
    let page = Route::static_page("/long", StaticPage::new(&Long).unwrap());
    let site = Site::start([Route::asset(&STYLE), page]).await;
    for (path, source) in [(STYLE.url(), CSS), ("/long", Long.render().unwrap().as_bytes())] {
        let mut sizes = Vec::new();
        for coding in ["gzip", "br", "zstd"] {
            let accept = format!("accept-encoding: {coding}");
            let reply = site.get(path, &[&accept]).await;
            assert_eq!(reply.header("content-encoding"), Some(coding));
            assert!(decoded(&reply) == source);
            let has_it = format!("if-none-match: {}", reply.header("etag").unwrap());
            assert_eq!(site.get(path, &[&accept, &has_it]).await.text(), "304 ");
            assert_eq!(site.get(path, &[&has_it]).await.status(), "200");
            sizes.push(reply.body.len());
        }
        let best = site.get(path, &["accept-encoding: gzip, deflate, br, zstd"]).await;
        assert_eq!(Some(best.body.len()), sizes.into_iter().min());
    }
}

#[tokio::test]
async fn a_coding_that_is_refused_or_only_resembles_ours_is_never_sent() {
    let site = Site::start([Route::asset(&STYLE)]).await;
    for (accept, expected) in [
        ("zebra, x-gzip2", None),
        ("gzip;q=0, br;Q=0.000, zstd; q=0;maxage=10", None),
        ("*, br;q=0;x=1, zstd;q=0", Some("gzip")),
        ("GZIP;freq=0", Some("gzip")),
        ("br;q=0.1", Some("br")),
        ("deflate\r\naccept-encoding: br", Some("br")),
        ("", None),
    ] {
        let reply = site.get(STYLE.url(), &[&format!("accept-encoding: {accept}")]).await;
        assert_eq!(reply.header("content-encoding"), expected, "{accept}");
    }
}

#[tokio::test]
async fn webkit_of_any_brand_gets_no_zstd() {
    let site = Site::start([Route::asset(&STYLE)]).await;
    let webkit = "AppleWebKit/605.1.15 (KHTML, like Gecko)";
    for (agent, gets_zstd) in [
        (format!("(Macintosh) {webkit} Version/18.1 Safari/605.1.15"), false),
        (format!("(iPhone) {webkit} CriOS/131.0 Mobile/15E148 Safari/604.1"), false),
        (format!("(iPad) {webkit} FxiOS/133.0 Mobile/15E148 Safari/605.1.15"), false),
        (format!("(iPhone) {webkit} Mobile/15E148 NewBrand/1.0"), false),
        (format!("(Windows NT 10.0) {webkit} Chrome/131.0 Safari/537.36 Edg/131.0"), true),
        ("(X11; Linux) Gecko/20100101 Firefox/133.0".to_owned(), true),
    ] {
        let agent = format!("user-agent: Mozilla/5.0 {agent}");
        let reply = site.get(STYLE.url(), &["accept-encoding: zstd", &agent]).await;
        assert_eq!(reply.header("content-encoding").is_some(), gets_zstd, "{agent}");
        assert_eq!(reply.header("vary").unwrap().contains("User-Agent"), gets_zstd);
    }
}

#[tokio::test]
async fn a_type_comes_from_the_last_extension_and_is_never_guessed() {
    static ODD: Asset = Asset::new("x.css/my file", b"a");
    let reply =
        Site::start([Route::asset(&ODD)]).await.get(ODD.url(), &["accept-encoding: *"]).await;
    assert_eq!(reply.text(), "200 a");
    assert_eq!(reply.header("content-type"), Some("application/octet-stream"));
}

#[tokio::test]
async fn a_service_worker_has_the_whole_site_and_is_checked_before_each_use() {
    static WORKER: Asset = Asset::new("sw.js", b"");
    let reply = Site::start([Route::service_worker(&WORKER)]).await.get("/sw.js", &[]).await;
    assert_eq!(reply.header("service-worker-allowed"), Some("/"));
    assert_eq!(reply.header("cache-control"), Some("no-cache"));
}

#[tokio::test]
async fn only_dev_reads_an_asset_from_disk() {
    let folder = tempfile::tempdir().unwrap();
    let path: &str = folder.path().join("site.css").to_str().unwrap().to_owned().leak();
    let style: &Asset = Box::leak(Box::new(Asset::built(path, b"built", [b""; 3])));
    let dev = Site::with(&[("APP_ENV", "dev")], [Route::asset(style)]).await.unwrap();
    let prod = Site::start([Route::asset(style)]).await;
    assert_eq!(dev.get(style.url(), &[]).await.text(), "200 built");

    std::fs::write(path, "edited").unwrap();
    let reply = dev.get(style.url(), &[]).await;
    assert_eq!((&*reply.text(), reply.header("cache-control")), ("200 edited", Some("no-cache")));
    assert_eq!(prod.get(style.url(), &[]).await.text(), "200 built");
}
