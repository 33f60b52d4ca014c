//! Hosts for scripts that must not get near a session.

use axum::http::HeaderMap;
use gangway_web::{Gate, Route};

use crate::site::Site;

fn on(host: &str, route: Route) -> Route {
    route.isolated_hosts([host.to_owned()].into())
}

fn routes(host: &str) -> Vec<Route> {
    let cookies = async |headers: HeaderMap| {
        ([("set-cookie", "a=b")], format!("{}", headers.contains_key("cookie")))
    };
    vec![
        on(host, Route::get("/api", Gate::Open, cookies)),
        on(host, Route::get("/app", Gate::Open, async || "app").only_on_isolated_hosts()),
        Route::post("/orders", Gate::SameOrigin, async || "ordered"),
    ]
}

#[tokio::test]
async fn such_a_host_shows_only_its_routes_and_neither_reads_nor_sets_a_cookie() {
    let site = Site::start(routes("app.test")).await;
    let (ours, theirs) = (["cookie: a=b"], ["cookie: a=b", "host: app.test"]);
    let reply = site.get("/api", &ours).await;
    assert_eq!((&*reply.text(), reply.header("set-cookie")), ("200 true", Some("a=b")));
    let reply = site.get("/api", &theirs).await;
    assert_eq!((&*reply.text(), reply.header("set-cookie")), ("200 false", None));

    assert_eq!(site.get("/app", &theirs).await.text(), "200 app");
    assert_eq!(site.get("/app", &ours).await.status(), "404");
    assert_eq!(site.post("/orders", &theirs, "").await.status(), "404");
}

#[tokio::test]
async fn it_may_be_the_main_host_only_if_nothing_there_uses_cookies() {
    let fault = Site::with(&[], routes("shop.test")).await.err().unwrap().to_string();
    assert!(
        fault.starts_with("shop.test must get none of our cookies, but it also serves /orders")
    );

    let site = Site::start(routes("shop.test").into_iter().take(2).collect::<Vec<_>>()).await;
    assert_eq!(site.get("/app", &[]).await.text(), "200 app");

    let gated = on("app.test", Route::post("/orders", Gate::SameOrigin, async || "ordered"));
    assert!(
        Site::with(&[], [gated]).await.err().unwrap().to_string().contains("Open or Anonymous")
    );
}
