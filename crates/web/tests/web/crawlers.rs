//! Only what is declared public is indexed or listed, and only in production.

use gangway_core::config::Service;
use gangway_web::{Error, Gate, Route};

use crate::site::Site;

const NO_INDEX: Option<&str> = Some("noindex, nofollow, noarchive");

fn page(path: &str, gate: Gate) -> Route {
    Route::get(path, gate, async || "Hello").page()
}

fn shop() -> Vec<Route> {
    vec![
        page("/", Gate::Open).public("Home [new]", "What we\nsell."),
        page("/q&a", Gate::Open).public("Questions", "And answers."),
        page("/items/{id}", Gate::Open).public("Item", "One item."),
        page("/basket", Gate::Open),
        Route::get("/gone/{id}", Gate::Open, async || Error::not_found()).page().public("A", "B"),
    ]
}

#[tokio::test]
async fn only_a_public_page_that_succeeds_is_indexable() {
    let site = Site::start(shop()).await;
    let item = site.get("/items/7?ref=bo", &[]).await;
    assert_eq!(item.header("x-robots-tag"), None);
    assert_eq!(item.header("link"), Some(r#"<https://shop.test/items/7>; rel="canonical""#));
    for path in ["/basket", "/gone/1", "/nowhere", "/offline"] {
        let reply = site.get(path, &[]).await;
        assert_eq!(
            (reply.header("x-robots-tag"), reply.header("link")),
            (NO_INDEX, None),
            "{path}"
        );
    }
}

#[tokio::test]
async fn the_generated_files_list_the_public_pages_alone() {
    let site = Site::start(shop()).await;
    assert_eq!(
        site.get("/robots.txt", &[]).await.text(),
        "200 User-agent: *\nAllow: /\n\nSitemap: https://shop.test/sitemap.xml\n"
    );
    assert!(site.get("/sitemap.xml", &[]).await.text().ends_with(
        "0.9\">\n<url><loc>https://shop.test/</loc></url>\n\
         <url><loc>https://shop.test/q&#38;a</loc></url>\n</urlset>"
    ));
    assert_eq!(
        site.get("/llms.txt", &[]).await.text(),
        "200 # shop.test\n\n## Pages\n\n- [Home \\[new\\]](https://shop.test/): What we sell.\n\
         - [Questions](https://shop.test/q&a): And answers.\n"
    );
}

#[tokio::test]
async fn stage_is_closed_to_crawlers() {
    let site = Site::with(&[("APP_ENV", "stage")], shop()).await.unwrap();
    assert_eq!(site.get("/robots.txt", &[]).await.text(), "200 User-agent: *\nDisallow: /\n");
    assert_eq!(site.get("/", &[]).await.header("x-robots-tag"), NO_INDEX);
    assert!(!site.get("/sitemap.xml", &[]).await.text().contains("<url>"));
}

#[tokio::test]
async fn an_app_may_bring_its_own_file() {
    let own = Route::get("/robots.txt", Gate::Open, async || "Mine");
    let site = Site::start([page("/", Gate::Open), own]).await;
    assert_eq!(site.get("/robots.txt", &[]).await.text(), "200 Mine");
}

#[tokio::test]
async fn a_gated_or_admin_page_cannot_be_made_public() {
    for route in [page("/a", Gate::SameOrigin), page("/a", Gate::Open).service(Service::Admin)] {
        let refusal = Site::with(&[], [route.public("A", "B")]).await.err().unwrap();
        assert!(refusal.to_string().contains("the route /a cannot be public"), "{refusal}");
    }
}
