//! The kernel's own pages: branded, and frank about a failure only in dev.

use gangway_web::{Error, Gate, Route};

use crate::site::Site;

const CAUSE: &str = r#"<b>no table</b> at postgres://me:s3cret-1@db/shop with s3cret-2,
    {"api_token": "s3cret, \"s3cret-3", "n": 7} ?password=s3cret-4&page=2
    Authorization: Bearer s3cret-5"#;

async fn shop(env: &[(&str, &str)]) -> Site {
    let broken = Route::get("/", Gate::Open, async || Error::internal(CAUSE)).page();
    Site::with(env, [broken]).await.unwrap()
}

#[tokio::test]
async fn the_missing_and_offline_pages_carry_the_brand() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let brand = r##"{"name":"A & B","color":"#aa0000","contacts":[{"email":"hi@shop.test"}]}"##;
    std::fs::write(&file, brand).unwrap();
    let site = shop(&[("CUSTOMER_FILE", file.path().to_str().unwrap())]).await;

    let missing = site.get("/nowhere", &[]).await;
    assert_eq!((missing.status(), missing.header("cache-control")), ("404", Some("no-store")));
    let text = missing.text();
    assert!(text.contains("Page not found · A &#38; B") && text.contains("mailto:hi@shop.test"));
    let style = text.split('"').find(|part| part.starts_with("/assets/")).unwrap();
    assert!(site.get(style, &[]).await.text().ends_with("--accent: #aa0000; }\n"));
    let offline = site.get("/offline", &[]).await;
    assert!(offline.status() == "200" && offline.text().contains("You are offline · A &#38; B"));
}

#[tokio::test]
async fn a_page_opens_with_a_final_slash_and_no_other_route_does() {
    let site = shop(&[]).await;
    for path in ["/offline/", "//offline//?b=1&a=2"] {
        assert!(site.get(path, &[]).await.text().contains("You are offline"), "{path}");
    }
    for path in ["/openapi.json/", "/nowhere/"] {
        assert_eq!(site.get(path, &[]).await.status(), "404", "{path}");
    }
}

#[tokio::test]
async fn dev_shows_the_cause_with_its_secrets_scrubbed() {
    let site = shop(&[("APP_ENV", "dev"), ("SHOP_PEPPER", "s3cret-2")]).await;
    let page = site.get("/", &["cookie: id=s3cret-6", "user-agent: Probe/1"]).await.text();
    assert!(!page.contains("s3cret"), "{page}");
    for kept in ["&#60;b&#62;no table", "@db/shop", "page=2", "Cause, in GET /", "Probe/1"] {
        assert!(page.contains(kept), "{kept} in {page}");
    }
}

#[tokio::test]
async fn stage_and_production_show_no_cause() {
    for environment in ["stage", "prod", ""] {
        let page = shop(&[("APP_ENV", environment)]).await.get("/", &[]).await.text();
        assert!(page.starts_with("500 ") && !page.contains("no table"), "{page}");
    }
}
