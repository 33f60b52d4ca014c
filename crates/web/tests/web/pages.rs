//! Pages and assets: escaped, compressed, cached as declared, and locked down.

use std::io::Read;
use std::time::Duration;

use askama::Template;
use gangway_web::{Asset, Cache, Error, Gate, Json, Page, Route};

use crate::site::{Reply, Site};

const GZIP: &str = "accept-encoding: deflate, gzip;q=0.5";
static SCRIPT: Asset = Asset::new("app.js", &[b';'; 4_000]);

#[derive(Template)]
#[template(ext = "html", source = r#"<script src="{{ self::SCRIPT }}"></script>{{ name }}"#)]
struct Home {
    name: &'static str,
}

async fn shop() -> Site {
    let minute = Cache::For(Duration::from_secs(60));
    Site::start([
        Route::get("/", Gate::Open, async || Page(Home { name: "<b>" })).page(),
        Route::get("/no", Gate::Open, async || Error::not_found().message("<b>"))
            .page()
            .cache(minute),
        Route::get("/api/prices", Gate::Open, async || Json([1, 2])).cache(minute),
        Route::asset(&SCRIPT),
    ])
    .await
}

fn gunzip(reply: &Reply) -> String {
    assert_eq!(reply.header("content-encoding"), Some("gzip"));
    assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
    let mut text = String::new();
    flate2::read::GzDecoder::new(&*reply.body).read_to_string(&mut text).unwrap();
    text
}

#[tokio::test]
async fn a_page_is_escaped_compressed_and_confined_to_its_origin() {
    let site = shop().await;
    let page = site.get("/", &[GZIP]).await;
    assert_eq!(gunzip(&page), format!(r#"<script src="{SCRIPT}"></script>&#60;b&#62;"#));
    assert_eq!(
        page.header("content-security-policy").unwrap(),
        "default-src 'self'; connect-src 'self' wss://shop.test; img-src 'self' data:; \
         object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    );
    assert_eq!(page.header("x-content-type-options"), Some("nosniff"));
    assert_eq!(page.header("strict-transport-security"), Some("max-age=31536000"));

    let probed = site.get("/", &[GZIP, "cookie: a=b", "sec-fetch-site: cross-site"]).await;
    assert_eq!(probed.header("content-encoding"), None);
    let error = site.get("/no", &[]).await;
    assert!(error.text().contains("<h1>&#60;b&#62;</h1>"));
    assert_eq!(error.header("cache-control"), Some("no-store"));
}

#[tokio::test]
async fn an_asset_has_a_hashed_url_and_a_tag_per_encoding() {
    let site = shop().await;
    assert_ne!(SCRIPT.url(), Asset::new("app.js", b"changed").url());
    let packed = site.get(SCRIPT.url(), &[GZIP]).await;
    assert_eq!(gunzip(&packed), ";".repeat(4_000));
    assert_eq!(packed.header("content-type"), Some("text/javascript; charset=utf-8"));
    assert_eq!(packed.header("cache-control"), Some("public, max-age=31536000, immutable"));

    let has_packed = format!("if-none-match: \"x\", W/{}", packed.header("etag").unwrap());
    assert_eq!(site.get(SCRIPT.url(), &[GZIP, &has_packed]).await.text(), "304 ");
    let plain = site.get(SCRIPT.url(), &["accept-encoding: deflate, gzip;q=0", &has_packed]).await;
    assert_eq!((plain.status(), plain.body.len()), ("200", 4_000));
    assert_eq!(site.get("/assets/app.0000.js", &[]).await.status(), "404");
}

#[tokio::test]
async fn a_cached_reply_is_revalidated_by_its_tag_and_never_by_a_star() {
    let site = shop().await;
    let first = site.get("/api/prices", &["if-none-match: *"]).await;
    assert_eq!(first.text(), "200 [1,2]");
    assert_eq!(first.header("cache-control"), Some("public, max-age=60"));
    let has_it = format!("if-none-match: {}", first.header("etag").unwrap());
    assert_eq!(site.get("/api/prices", &[&has_it]).await.text(), "304 ");
}
