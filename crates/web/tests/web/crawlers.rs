//! Only what is declared public is indexed or listed, and only in production.

use askama::Template;
use gangway_core::config::Service;
use gangway_web::{Asset, Error, Gate, Head, Page, Path, Route, StaticPage};
use serde_json::{Value, json};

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

fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split_once(end).unwrap().0).collect()
}

async fn sitemap(site: &Site, query: &str) -> Vec<String> {
    let text = site.get(&format!("/sitemap.xml{query}"), &[]).await.text();
    let urls = between(&text, "<loc>https://shop.test", "</loc>");
    urls.into_iter().map(str::to_owned).collect()
}

#[tokio::test]
async fn each_value_of_a_parameter_is_listed_at_an_address_that_gives_it_back() {
    const NAMES: [&str; 4] = ["rye", "a/b?c#d", "Größe <&> 100%", ".."];
    let listed = |path, values: &'static [&str]| {
        let echo = async |Path(values): Path<Vec<String>>| values.join("|");
        let page = Route::get(path, Gate::Open, echo).page().public("A", "B");
        page.sitemap(move |()| async move { Ok(values.to_vec()) })
    };
    let site = Site::start([
        listed("/loaves/{name}", &NAMES),
        listed("/news/{year}/{name}/text", &["2027/a b", "incomplete"]),
        listed("/help/{*rest}", &["one/two"]),
    ])
    .await;

    let mut shown = Vec::new();
    for path in sitemap(&site, "").await {
        let page = site.get(&path, &[]).await;
        assert_eq!(
            page.header("link").unwrap(),
            format!("<https://shop.test{path}>; rel=\"canonical\"")
        );
        shown.push(String::from_utf8(page.body).unwrap());
    }

    assert_eq!(shown, [&NAMES[..3], &["2027|a b", "one/two"]].concat());
    assert_eq!(site.get("/sitemap.xml", &[]).await.header("content-type"), Some("application/xml"));
}

#[tokio::test]
async fn a_sitemap_of_over_50_000_pages_is_an_index_of_parts() {
    let items = page("/items/{id}", Gate::Open).public("Item", "One item.");
    let site = Site::start([items.sitemap(async |()| Ok((0..=50_000).collect()))]).await;
    assert!(site.get("/sitemap.xml", &[]).await.text().ends_with("</sitemapindex>"));
    assert_eq!(sitemap(&site, "").await, ["/sitemap.xml?part=1", "/sitemap.xml?part=2"]);
    assert_eq!(sitemap(&site, "?part=2").await, ["/items/50000"]);
    for part in ["0", "3"] {
        assert_eq!(site.get(&format!("/sitemap.xml?part={part}"), &[]).await.status(), "404");
    }
}

#[tokio::test]
async fn a_sitemap_is_whole_or_fails() {
    let down = async |()| Err::<Vec<u8>, _>(Error::internal("the database is down"));
    let items = || page("/items/{id}", Gate::Open);
    let site = Site::start([items().public("Item", "One item.").sitemap(down)]).await;
    assert_eq!(site.get("/sitemap.xml", &[]).await.status(), "500");
    for route in [items(), page("/items", Gate::Open).public("Items", "All.")] {
        let refusal = Site::with(&[], [route.sitemap(down)]).await.err().unwrap();
        assert!(refusal.to_string().contains("only a public page with a parameter"), "{refusal}");
    }
}

static FONT: Asset = Asset::new("serif.woff2", b"wOF2");
const TRICKY: &str = r#""></script><!--derived head--><script>alert(1)"#;

#[derive(Template)]
#[template(ext = "html", source = "<head>{{ gangway_web::DerivedHead }}</head>")]
struct Layout;

async fn bakery(environment: &str) -> Site {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("customer.json");
    let brand = json!({
        "name": "Bakery", "tagline": "Bread, daily.", "logo": "/logo.svg",
        "contacts": [{"email": "owner@example.com"}], "locations": [{"address": "1 Mill Lane"}],
        "hours": [{"days": "Sat, Sun", "opens": "7 am", "closes": "12:30"}],
    });
    std::fs::write(&file, brand.to_string()).unwrap();
    let loaf = async || {
        let head = Head::new(TRICKY).description(format!(" Dark\n\nand {}", "ü".repeat(400)));
        let head = head.image("/rye.jpg".to_owned()).preload("/oven.js?v=2").canonical("?page=2");
        (head.json_ld(json!({"@type": "Product", "name": TRICKY})), Page(Layout))
    };
    let routes = [
        Route::static_page("/", StaticPage::new(&Layout).unwrap()).public("Home", " "),
        Route::get("/terms", Gate::Open, async || Page(Layout)).page().public("Terms", "Be kind."),
        Route::get("/loaves/{name}", Gate::Open, loaf).page().public("Loaf", "One loaf."),
        Route::get("/drafts/{name}", Gate::Open, loaf).page(),
        Route::asset(&FONT).preloaded(),
    ];
    let env = [("CUSTOMER_FILE", file.to_str().unwrap()), ("APP_ENV", environment)];
    Site::with(&env, routes).await.unwrap()
}

fn json_ld(html: &str) -> Vec<Value> {
    let scripts = between(html, r#"<script type="application/ld+json">"#, "</script>");
    scripts.into_iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}

#[tokio::test]
async fn a_head_is_derived_from_the_route_and_the_brand() {
    let site = bakery("prod").await;
    let terms = site.get("/terms/?ref=bo", &[]).await.text();
    for tag in [
        r#"<meta name="robots" content="index, follow">"#,
        r#"<meta name="description" content="Be kind.">"#,
        r#"<link rel="canonical" href="https://shop.test/terms">"#,
        r#"<meta property="og:title" content="Terms">"#,
        &format!(r#"<link rel="preload" as="font" crossorigin href="{FONT}">"#),
    ] {
        assert!(terms.contains(tag), "{tag} in {terms}");
    }
    assert_eq!(json_ld(&terms).len(), 1);

    let home = json_ld(&site.get("/", &[]).await.text());
    assert_eq!(home[0]["description"], "Bread, daily.");
    let business = json!({
        "@context": "https://schema.org", "@type": "LocalBusiness", "name": "Bakery",
        "url": "https://shop.test/", "logo": "https://shop.test/logo.svg", "address": "1 Mill Lane",
        "openingHoursSpecification": [{
            "@type": "OpeningHoursSpecification", "dayOfWeek": ["Saturday", "Sunday"],
            "opens": "07:00:00", "closes": "12:30:00",
        }],
    });
    assert_eq!(home[2], business);
}

#[tokio::test]
async fn what_a_page_adds_to_its_head_stays_text() {
    let page = bakery("prod").await.get("/loaves/rye", &[]).await;
    let (html, url) = (page.text(), "https://shop.test/loaves/rye?page=2");
    assert!(page.header("link").unwrap().contains(url));
    assert_eq!(between(&html, r#"rel="canonical" href=""#, "\""), [url]);
    assert_eq!(between(&html, r#"og:image" content=""#, "\""), ["https://shop.test/rye.jpg"]);
    let description = format!("Dark and {}…", "ü".repeat(290));
    assert_eq!(between(&html, r#"name="description" content=""#, "\""), [description]);
    assert!(html.contains(r#"<link rel="modulepreload" href="/oven.js?v=2">"#));
    assert!(json_ld(&html).iter().map(|thing| &thing["name"]).eq([TRICKY; 2].iter()));
    assert!(!html.contains("<script>") && !html.contains("<!--"), "{html}");
}

#[tokio::test]
async fn a_head_invites_crawlers_only_to_a_public_page_in_prod() {
    let draft = bakery("prod").await.get("/drafts/rye", &[]).await.text();
    assert!(!draft.contains("canonical") && !draft.contains("ld+json"), "{draft}");
    let staged = bakery("stage").await.get("/terms", &[]).await.text();
    for html in [draft, staged] {
        assert_eq!(between(&html, r#"name="robots" content=""#, "\"").pop(), NO_INDEX);
    }
}
