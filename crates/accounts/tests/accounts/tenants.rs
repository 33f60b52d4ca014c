//! What belongs to one host's tenant is nothing on another's.

use gangway_accounts::Accounts;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_web::Role;
use serde_json::json;

use crate::site::{Site, text};

test_on_both_databases! {
    async fn a_token_a_link_and_a_password_are_useless_on_another_tenants_host(store: TestDatabase) {
        let site = Site::start(store).await;
        site.add_tenant("acme").await;
        let ours = site.customer("bo@example.com").await;
        let (theirs, mut acme) = site.member("acme", "bo@example.com", Role::SuperAdmin).await;
        assert_eq!(acme.get("/me").await.ok()["tenant"], "acme");
        assert_eq!(acme.get("/stock").await.outcome(), "403 forbidden");

        for (browser, host) in [(&ours, "acme.example.test"), (&acme, "example.test")] {
            for kept in ["access", "refresh"] {
                let mut moved = browser.clone();
                moved.host = host.into();
                moved.cookie(if kept == "access" { "refresh" } else { "access" }).clear();
                let reply = moved.get("/me").await;
                assert_eq!(reply.outcome(), "403 wrong_tenant");
                assert_eq!(reply.header("cache-control"), ["no-store"]);
            }
        }

        let mut visitor = site.browser();
        visitor.post("/v1/auth/magic-link", json!({"email": "bo@example.com"})).await.ok();
        let link = json!({"token": site.mailed_token().await});
        visitor.host = "acme.example.test".into();
        assert_eq!(visitor.post("/v1/auth/magic-link/confirm", link).await.status, 401);
        assert_eq!(visitor.sign_in("bo@example.com").await.status, 401);

        let our_id = ours.clone().id().await;
        assert_eq!(acme.get(&format!("/v1/users/{our_id}")).await.status, 404);
        assert!(site.ledger().await.iter().all(|entry| entry.subject != theirs.id.to_string()));
    }
}

#[tokio::test]
async fn a_host_that_is_no_tenants_has_no_accounts_and_never_gets_into_a_link() {
    let allowed = |env: gangway_core::config::Env| {
        env.with("ALLOWED_HOSTS", "example.test,*.example.test,alias.test")
    };
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), allowed).await;
    let mut bo = site.customer("bo@example.com").await;
    let ask = json!({"email": "bo@example.com"});

    bo.host = "nobody.example.test".into();
    assert_eq!(bo.get("/me").await.status, 401);
    assert_eq!(
        bo.post("/v1/auth/password-reset", ask.clone()).await.outcome(),
        "404 unknown_tenant"
    );

    bo.host = "alias.test".into();
    bo.post("/v1/auth/password-reset", ask).await.ok();
    assert!(text(&site.messages().await[0]["action"][1]).starts_with("https://example.test/reset"));
}

#[tokio::test]
async fn cookies_are_shared_by_the_deployments_own_subdomains_alone() {
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), |env| {
        env.with("WEBAPP_ORIGIN", "https://app.example.test")
            .with("ADMIN_ORIGIN", "https://notexample.test")
    })
    .await;
    site.add_tenant("acme").await;
    let mut bo = site.customer("bo@example.com").await;
    for (host, is_shared) in
        [("example.test", true), ("app.example.test", true), ("notexample.test", false)]
    {
        let mut browser = site.browser();
        browser.host = host.into();
        let reply = browser.sign_in("bo@example.com").await;
        let domains = reply
            .header("set-cookie")
            .into_iter()
            .filter(|it| it.contains("; Domain=example.test;"));
        assert_eq!(domains.count(), if is_shared { 5 } else { 0 }, "{host}");
    }
    bo.host = "app.example.test".into();
    assert_eq!(bo.get("/me").await.status, 200);

    // A browser sends the domain's cookies to the tenant too, beside the tenant's own.
    bo.host = "acme.example.test".into();
    assert_eq!(bo.get("/me").await.status, 401);
    let (_, acme) = site.member("acme", "al@example.com", Role::Customer).await;
    assert!(acme.cookies.keys().all(|name| name.starts_with("__Host-")));
    bo.cookies.extend(acme.cookies);
    assert_eq!(bo.get("/me").await.ok()["tenant"], "acme");
}
