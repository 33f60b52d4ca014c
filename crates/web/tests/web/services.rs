//! Which host shows what, under which spelling of a path, and with which policy.

use gangway_core::brand::SiteBinding;
use gangway_core::config::Env;
use gangway_core::testing::CapturedLog;
use gangway_web::axum::http::Uri;
use gangway_web::host::Guards;
use gangway_web::{Gate, Host, Route, Service};
use serde_json::json;

use crate::site::{Site, read_config};

const ADMIN: (&str, &str) = ("ADMIN_ORIGIN", "https://admin.cdn.test");

fn routes() -> Vec<Route> {
    vec![
        Route::get("/", Gate::Open, async |host: Host| host.site().to_owned()).page(),
        Route::get("/app", Gate::Open, async || "").service(Service::Webapp),
        Route::get("/admin/users", Gate::Open, async || "").service(Service::Admin),
        Route::get("/v1/echo", Gate::Open, async |uri: Uri| uri.to_string()).service(Service::Api),
    ]
}

/// The paths that answer under `host`.
async fn shown(site: &Site, host: &str) -> String {
    let (host, mut shown) = (format!("host: {host}"), Vec::new());
    let document = site.get("/openapi.json", &[&host]).await.text();
    for path in ["/", "/app", "/admin/users", "/v1/echo"] {
        let answers = site.get(path, &[&host]).await.status() == "200";
        assert!(answers == document.contains(&format!("\"{path}\"")) || path == "/", "{path}");
        shown.extend(answers.then_some(path));
    }
    shown.join(" ")
}

#[tokio::test]
async fn one_process_serves_every_service_or_those_picked() {
    for (services, expected) in [
        ("", "/ /app /admin/users /v1/echo"),
        ("Website, api", "/ /v1/echo"),
        ("admin", "/admin/users"),
    ] {
        let site = Site::with(&[("SERVICES", services)], routes()).await.unwrap();
        assert_eq!(shown(&site, "shop.test").await, expected);
    }
}

#[tokio::test]
async fn a_service_with_a_host_of_its_own_appears_on_no_other() {
    let site = Site::with(&[ADMIN, ("API_ORIGIN", "https://api.test")], routes()).await.unwrap();
    for (host, expected) in [
        ("shop.test", "/ /app"),
        ("other.cdn.test", "/ /app"),
        ("localhost", "/app"),
        ("ADMIN.cdn.test.:443", "/admin/users"),
        ("api.test", "/v1/echo"),
        ("a.api.test", ""),
    ] {
        assert_eq!(shown(&site, host).await, expected, "{host}");
    }
    let page = site.get("/app", &[]).await;
    let policy = page.header("content-security-policy").unwrap();
    assert!(policy.contains(" https://api.test wss://api.test;"), "{policy}");
    for path in ["/app/../admin/users", "//admin/users", "/%61dmin/users"] {
        assert_eq!(site.get(path, &[]).await.status(), "404");
    }
    let stray = Route::get("/admin/users", Gate::Open, async || "");
    let fatal = Site::with(&[], [stray]).await.err().unwrap();
    assert_eq!(fatal.to_string(), "the route /admin/users must belong to the admin service");
}

#[tokio::test]
async fn two_services_share_a_path_only_on_different_hosts() {
    let both = || {
        let console = Route::get("/", Gate::Open, async || "console").service(Service::Admin);
        routes().into_iter().chain([console]).collect::<Vec<_>>()
    };
    let site = Site::with(&[ADMIN], both()).await.unwrap();
    assert_eq!(site.get("/", &["host: admin.cdn.test"]).await.text(), "200 console");
    assert_eq!(site.get("/", &[]).await.text(), "200 main");
    assert!(Site::with(&[], both()).await.is_err());
}

#[tokio::test]
async fn a_bound_host_shows_its_site_of_its_service_alone() {
    let bindings: Vec<SiteBinding> = serde_json::from_value(json!([
        {"host": "blog.test", "service": "website", "site": "blog"},
        {"host": "docs.test", "service": "website", "site": "docs"},
        {"host": "ops.cdn.test", "service": "admin"},
    ]))
    .unwrap();
    let start = async |services| {
        let config = read_config(&[("SERVICES", services)]).unwrap().with_sites(&bindings);
        let mut routes = routes();
        routes.push(Route::get("/", Gate::Open, async || "the manual").site("docs"));
        Site::guarded(config, routes, Guards::default()).await.unwrap()
    };
    let site = start("").await;
    for (host, home) in [("shop", "main"), ("blog", "blog"), ("docs", "the manual")] {
        let reply = site.get("/", &[&format!("host: {host}.test")]).await;
        assert_eq!(reply.text(), format!("200 {home}"));
    }
    assert_eq!(shown(&site, "blog.test").await, "/");
    assert_eq!(shown(&site, "www.blog.test").await, "");
    assert_eq!(shown(&site, "ops.cdn.test").await, "/admin/users");
    assert_eq!(shown(&site, "shop.test").await, "/ /app /v1/echo");
    assert_eq!(shown(&start("api").await, "blog.test").await, "");
}

#[tokio::test]
async fn a_handler_sees_one_spelling_or_nothing() {
    let site = Site::start(routes()).await;
    let spelt = site.get("/v1/x/%2e%2e//%65cho?b=%2f;a=1", &[]).await;
    assert_eq!(spelt.text(), "200 /v1/echo?a=1&b=%2F");
    let log = CapturedLog::start(Env::new(), site.clock.clock());
    let long = format!("/v1/echo?{}", "a".repeat(8_193));
    for (path, host, code) in [
        ("/v1/echo", "host: shop..test", "bad_host"),
        ("/v1/../../echo", "host: shop.test", "path_traversal"),
        ("/v1/%zz", "host: shop.test", "bad_encoding"),
        (&long, "host: shop.test", "bad_query"),
    ] {
        let refusal = site.get(path, &[host]).await;
        refusal.assert_error(400, code);
        assert_eq!(refusal.header("x-reject-reason"), Some(code));
        assert!(log.lines().pop().unwrap().contains(&format!("SHOP-ADDRESS reason={code}")));
    }
}

#[tokio::test]
async fn the_policy_comes_from_typed_lists_and_no_handler_can_weaken_it() {
    let env = [
        ("CSP_EMBED_SOURCES", "https://Video.test/"),
        ("CSP_CONNECT_SOURCES", "wss://feed.test, https://*.pay.test:8443"),
        ("CSP_FRAME_ANCESTORS", "https://partner.test"),
    ];
    let lax = || {
        let headers = [("content-security-policy", "default-src *"), ("x-frame-options", "ALLOW")];
        Route::get("/lax", Gate::Open, async move || headers)
    };
    let site = Site::with(&env, [lax()]).await.unwrap();
    let framed = site.get("/lax", &[]).await;
    assert_eq!(
        framed.header("content-security-policy").unwrap(),
        "default-src 'self'; connect-src 'self' wss://shop.test wss://feed.test \
         https://*.pay.test:8443; img-src 'self' data:; frame-src 'self' https://video.test; \
         object-src 'none'; base-uri 'none'; form-action 'self'; \
         frame-ancestors https://partner.test"
    );
    assert_eq!(framed.header("x-frame-options"), None);

    let site = Site::with(&env, [lax().service(Service::Admin)]).await.unwrap();
    let console = site.get("/lax", &[]).await;
    assert!(console.header("content-security-policy").unwrap().ends_with("ancestors 'none'"));
    assert_eq!(console.header("x-frame-options"), Some("DENY"));
}

#[tokio::test]
async fn listed_content_reaches_usual_pages_and_neither_closed_ones_nor_the_console() {
    let hash = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='";
    let env = [
        ("CSP_SCRIPT_SOURCES", "https://CDN.test/npm/Lib@2/, https://stats.test/tag.js?id=7"),
        ("CSP_SCRIPT_HASHES", hash),
        ("CSP_STYLE_SOURCES", "https://fonts.test/"),
        ("CSP_FONT_SOURCES", "https://*.static.test"),
        ("CSP_IMAGE_SOURCES", "https://photos.test"),
        ("PERMISSIONS_ALLOWED", "Geolocation, camera=https://meet.test"),
    ];
    let page = |path| Route::get(path, Gate::Open, async || "");
    let routes = || [page("/"), page("/keys").closed(), page("/admin").service(Service::Admin)];
    let site = Site::with(&env, routes()).await.unwrap();
    let usual = site.get("/", &[]).await;
    assert_eq!(
        usual.header("content-security-policy").unwrap(),
        format!(
            "default-src 'self'; connect-src 'self' wss://shop.test; \
             img-src 'self' data: https://photos.test; \
             script-src 'self' https://cdn.test/npm/Lib@2/ https://stats.test/tag.js {hash}; \
             style-src 'self' https://fonts.test; font-src 'self' https://*.static.test; \
             object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        )
    );
    let permissions = r#"camera=(self "https://meet.test"), geolocation=(self), microphone=()"#;
    assert_eq!(usual.header("permissions-policy"), Some(permissions));

    let strict = Site::start(routes()).await.get("/", &[]).await;
    for header in ["content-security-policy", "permissions-policy", "cross-origin-opener-policy"] {
        assert_ne!(usual.header(header), strict.header(header));
        for path in ["/keys", "/admin"] {
            assert_eq!(site.get(path, &[]).await.header(header), strict.header(header), "{path}");
        }
    }
}
