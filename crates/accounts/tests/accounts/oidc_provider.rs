//! Signing in with OpenID Connect, against the npm package `oidc-provider`.

mod provider;

use gangway_accounts::Accounts;
use gangway_accounts::store::Range;
use gangway_core::config::{Config, Env};
use gangway_core::testing::{TestDatabase, TestFirestore};
use gangway_core::{Tenant, Verdict};
use gangway_kernel::{Kernel, Launch};
use gangway_web::{App, Role};
use serde_json::json;

use self::provider::{Provider, path_in};
use crate::browser::{Browser, Reply};
use crate::second_factor;
use crate::site::{self, HOST, PASSWORD, Site, text};

const BO: &str = "bo@example.com";
const FAILED: &str = "The provider could not sign you in";
const TAKEN: &str = "Your address already has an account here";
const START_AGAIN: &str = "Please start again";

async fn start_with(store: TestDatabase, change: impl FnOnce(Env) -> Env) -> (Site, Provider) {
    let provider = Provider::start().await;
    (Site::start_with(store, Accounts::new(), |env| change(provider.env(env))).await, provider)
}

async fn start() -> (Site, Provider) {
    start_with(TestDatabase::sqlite(), |env| env).await
}

#[track_caller]
fn assert_goes_to(reply: &Reply, path: &str) {
    assert_eq!(reply.header("location"), [path], "{}", reply.body);
}

#[track_caller]
fn assert_refused(reply: &Reply, why: &str) {
    assert!(reply.status >= 400 && reply.body.contains(why), "no `{why}` in {reply:?}");
}

/// Signs in with a new browser, and returns it.
async fn enter(site: &Site, provider: &Provider, login: &str) -> Browser {
    let mut browser = site.browser();
    assert_goes_to(&provider.sign_in(&mut browser, login).await, "/account");
    browser
}

async fn assert_kept_out(site: &Site, provider: &Provider, login: &str, why: &str) {
    let mut browser = site.browser();
    assert_refused(&provider.sign_in(&mut browser, login).await, why);
    assert!(!browser.is_signed_in().await);
}

async fn count(site: &Site, kind: &str) -> usize {
    site.documents().list(&Tenant::default(), kind, Range::first(100)).await.unwrap().len()
}

/// One identity's whole life, beside another tenant.
async fn register_return_be_blocked_and_be_erased(site: &Site, provider: &Provider) {
    provider.wish(json!({"people": {"bo": {"name": "Bo <Li>", "email": "Bo@Example.com"}}})).await;
    let mut bo = site.browser();
    let wanted = bo.get("/notes?a=%26&shelf=top").await;
    let page = bo.get(wanted.header("location")[0]).await;
    assert!(page.body.contains("Continue with Acme &#60;ID&#62;"), "{}", page.body);
    assert!(page.header("content-security-policy")[0].contains("form-action 'self';"));
    let back = provider.visit(&mut bo, &path_in(&page, "/sign-in/oidc"), "bo").await;
    assert_goes_to(&back, "/notes?a=%26&shelf=top");
    let me = bo.get("/v1/users/me").await.ok();
    let facts = ["email", "email_verified", "name", "role", "status"].map(|field| &me[field]);
    assert_eq!(json!(facts), json!([BO, true, "Bo <Li>", "customer", "active"]));

    // The subject finds the account, whatever has become of the address.
    provider
        .wish(json!({"people": {"bo": {"email": "new@example.com"}, "heir": {"email": BO}}}))
        .await;
    assert_eq!(enter(site, provider, "bo").await.id().await, me["id"]);
    assert_kept_out(site, provider, "heir", TAKEN).await;

    let (_, mut root) = site.member("default", "root@example.com", Role::SuperAdmin).await;
    let acme = [("slug", "acme"), ("name", "Acme"), ("host", "acme.example.test")];
    assert_eq!(root.submit("/admin/tenants", &acme).await.status, 303);
    let mut guest = Browser::new(site.running.address(), &format!("acme.{HOST}"));
    assert_goes_to(&provider.sign_in(&mut guest, "bo").await, "/account");
    assert_ne!(guest.id().await, me["id"]);

    let user = format!("/v1/admin/users/{}", text(&me["id"]));
    assert_eq!(root.get(&user).await.ok()["identities"], 1);
    root.post(&format!("{user}/block"), json!({"reason": "Spam"})).await.ok();
    assert_kept_out(site, provider, "bo", "That account is not open").await;
    root.call("DELETE", &user, json!({})).await.ok();
    assert_eq!(count(site, "identity").await, 0);
    assert_ne!(enter(site, provider, "bo").await.id().await, me["id"]);
}

gangway_core::test_on_both_databases! {
    async fn an_identity_is_one_user_of_one_tenant(store: TestDatabase) {
        let (site, provider) = start_with(store, |env| env).await;
        register_return_be_blocked_and_be_erased(&site, &provider).await;
    }
}

#[tokio::test]
async fn on_firestore_an_identity_is_one_user_of_one_tenant() {
    let (site, provider) =
        start_with(TestDatabase::sqlite(), |env| TestFirestore::new().env(env)).await;
    register_return_be_blocked_and_be_erased(&site, &provider).await;
}

#[tokio::test]
async fn an_address_alone_opens_no_account_and_an_unverified_one_makes_none() {
    let (site, provider) = start().await;
    site.customer(BO).await;
    let pending = json!({"email": "pending@example.com", "password": PASSWORD});
    site.browser().post("/v1/auth/register", pending).await.ok();
    let people = json!({
        "loud": {"email": "BO@EXAMPLE.COM"},
        "unverified": {"email_verified": false},
        "as-text": {"email_verified": "false"},
        "unsaid": {"email_verified": null},
        "nameless": {"email": null},
        "prying": {"email": BO, "email_verified": false},
    });
    provider.wish(json!({"people": people})).await;

    for login in ["bo", "loud", "pending"] {
        assert_kept_out(&site, &provider, login, TAKEN).await;
    }
    for login in ["unverified", "as-text", "unsaid", "nameless", "prying"] {
        assert_kept_out(&site, &provider, login, "cannot confirm your e-mail address").await;
    }
    assert_eq!((count(&site, "user").await, count(&site, "identity").await), (2, 0));
}

#[tokio::test]
async fn with_registration_closed_a_user_links_and_unlinks_but_keeps_a_way_in() {
    let closed = |env: Env| env.with("ACCOUNTS_REGISTRATION", "false");
    let (site, provider) = start_with(TestDatabase::sqlite(), closed).await;
    assert_kept_out(&site, &provider, "work", "takes no new registrations").await;
    let (user, mut bo) = site.member("default", BO, Role::Customer).await;
    let (_, mut al) = site.member("default", "al@example.com", Role::Customer).await;

    // Another site can send a browser to this path, but does not know its token.
    let link = path_in(&bo.get("/account").await, "/account/identities/link");
    assert_refused(&al.get(&link).await, START_AGAIN);
    // An attempt ends with the session that began it.
    let mut shared = al.clone();
    let own = path_in(&al.get("/account").await, "/account/identities/link");
    let callback = provider.answer(&shared.get(&own).await, Some("work")).await;
    shared.cookies.extend(bo.cookies.clone());
    assert_refused(&shared.get(&callback).await, START_AGAIN);

    assert_goes_to(&provider.link(&mut bo, "work").await, "/account?done=identity-linked");
    assert!(site.subjects().await[0].starts_with("A change to your account"));
    assert_refused(&provider.link(&mut al, "work").await, "linked to another user");
    assert_eq!(enter(&site, &provider, "work").await.id().await, user.id.to_string());

    let page = bo.get("/account").await;
    assert!(page.body.contains("(work@example.com)"));
    let unlink = path_in(&page, "/account/identities/0");
    assert_eq!(al.submit(&unlink, &[]).await.status, 404);
    assert_refused(&bo.submit(&unlink, &[]).await, "Set a password or add a passkey first");
    bo.post("/v1/auth/password", json!({"new_password": PASSWORD})).await.ok();

    site.wait(600);
    let link = path_in(&bo.get("/account").await, "/account/identities/link");
    assert_goes_to(&bo.get(&link).await, "/account/confirm");
    assert_goes_to(&bo.submit(&unlink, &[]).await, "/account/confirm");
    // Signing in again is a proof, so the provider is told to ask again.
    assert!(bo.get("/sign-in/oidc").await.header("location")[0].ends_with("&prompt=login"));
    assert_goes_to(&provider.sign_in(&mut bo, "work").await, "/account");
    assert_goes_to(&bo.submit(&unlink, &[]).await, "/account?done=identity-unlinked");
    assert_kept_out(&site, &provider, "work", "takes no new registrations").await;
    assert_goes_to(&provider.link(&mut bo, "work").await, "/account?done=identity-linked");
}

#[tokio::test]
async fn the_second_factor_is_still_asked_for() {
    let (site, provider) = start().await;
    let (mut bo, phone, _) = second_factor::enrol(&site).await;
    provider.link(&mut bo, "bo").await;
    site.wait(30);

    let mut browser = site.browser();
    let page = provider.visit(&mut browser, "/sign-in/oidc?next=%2Fnotes", "bo").await;
    assert!(!browser.is_signed_in().await);
    let token =
        page.body.split(r#"name="token" value=""#).nth(1).unwrap().split('"').next().unwrap();
    let fields = [("token", token), ("code", &phone.code(&site))];
    assert_goes_to(&browser.submit(&path_in(&page, "/sign-in/code"), &fields).await, "/notes");
    assert_eq!(browser.id().await, bo.id().await);
}

#[tokio::test]
async fn a_reset_unlinks_what_is_not_kept_and_closing_frees_the_rest() {
    let (site, provider) = start().await;
    let mut bo = site.customer(BO).await;
    let id = bo.id().await;
    provider.wish(json!({"people": {"intruder": {"email": BO, "email_verified": false}}})).await;
    provider.link(&mut bo, "bo").await;
    provider.link(&mut bo, "intruder").await;
    let mut intruder = enter(&site, &provider, "intruder").await;

    let mut bo = site.browser();
    bo.post("/v1/auth/password-reset", json!({"email": BO})).await.ok();
    let token = site.mailed_token().await;
    let listed = bo.post("/v1/auth/password-reset/identities", json!({"token": token})).await.ok();
    // An unverified address is not shown, or the intruder's identity would look like Bo's own.
    assert_eq!(
        [&listed[0]["label"], &listed[1]["label"]],
        ["Acme <ID> (bo@example.com)", "Acme <ID>"]
    );
    let (own, page) =
        (text(&listed[0]["id"]), bo.get(&format!("/reset-password?token={token}")).await);
    assert!(page.body.contains(&format!(r#"name="keep" value="{own}">"#)));
    bo.submit("/reset-password", &[("token", &token), ("password", PASSWORD), ("keep", &own)])
        .await;

    assert!(!intruder.is_signed_in().await && site.has_recorded("user.identity_unlinked").await);
    assert_kept_out(&site, &provider, "intruder", "cannot confirm").await;
    assert_eq!(enter(&site, &provider, "bo").await.id().await, id);

    site.close_account(&mut bo).await;
    assert_eq!(count(&site, "identity").await, 0);
    let id_after = enter(&site, &provider, "bo").await.id().await;
    assert_ne!(id_after, id);

    // A user who is rebuilt from the ledger has no secrets, and can link the identity again.
    site.overwrite("secrets", &id_after, None).await;
    let (_, mut bo) = site.member("default", BO, Role::Customer).await;
    assert_goes_to(&provider.link(&mut bo, "bo").await, "/account?done=identity-linked");
}

#[tokio::test]
async fn a_callback_works_once_in_time_and_only_in_the_browser_that_left() {
    let (site, mut provider) = start().await;
    let (mut bo, mut other) = (site.browser(), site.browser());
    let tabs =
        [bo.get("/sign-in/oidc?next=//evil.test").await, bo.get("/sign-in/oidc?next=/notes").await];
    let cookie = tabs[0].header("set-cookie").into_iter().find(|it| it.starts_with("__Host-oidc="));
    assert!(cookie.unwrap().ends_with("HttpOnly; SameSite=Lax; Secure"));
    let first = provider.answer(&tabs[0], Some("bo")).await;

    assert_refused(&other.get(&first).await, START_AGAIN);
    let theirs = provider.answer(&other.get("/sign-in/oidc").await, Some("al")).await;
    assert_refused(&other.get(&first).await, START_AGAIN);
    assert_refused(&other.get("/sign-in/oidc/callback").await, START_AGAIN);
    // PKCE ties a code to its attempt, so a stolen one is of no use with another state.
    let stolen = provider.answer(&tabs[1], Some("bo")).await;
    let mixed =
        format!("{}&{}", stolen.split_once('&').unwrap().0, theirs.split_once('&').unwrap().1);
    assert_refused(&other.get(&mixed).await, FAILED);
    assert_refused(&other.get(&theirs.replace("&iss=http", "&iss=https")).await, FAILED);
    assert!(!other.is_signed_in().await);

    let cancelled = bo.get(&provider.answer(&tabs[1], None).await).await;
    assert_refused(&cancelled, "The sign-in was cancelled");
    assert_eq!(path_in(&cancelled, "/sign-in/oidc"), "/sign-in/oidc?next=%2Fnotes");
    assert_goes_to(&bo.get(&first).await, "/account");
    assert_refused(&bo.get(&provider.answer(&tabs[0], Some("bo")).await).await, START_AGAIN);
    site.wait(30 * 60);
    assert_refused(&other.get(&theirs).await, START_AGAIN);

    provider.stop().await;
    site.wait(30 * 60);
    let page = other.get("/sign-in/oidc").await;
    assert_refused(&page, FAILED);
    assert!(page.body.contains(r#"name="password""#));
}

#[tokio::test]
async fn only_a_token_that_the_provider_signed_for_this_attempt_counts_also_with_a_new_key() {
    let (site, provider) = start().await;
    let now = site.clock.now().as_second();
    for wishes in [
        json!({"idToken": {}, "signWith": "stranger"}),
        json!({"idToken": {}, "signWith": "secret"}),
        json!({"idToken": {}, "signWith": "none"}),
        json!({"idToken": {"iss": "https://other.example.test"}}),
        json!({"idToken": {"aud": "other"}}),
        json!({"idToken": {"aud": ["site", "other"]}}),
        json!({"idToken": {"azp": "other"}}),
        json!({"idToken": {"nonce": "other"}}),
        json!({"idToken": {"nonce": null}}),
        json!({"idToken": {"iat": now - 600, "exp": now - 120}}),
        json!({"idToken": {"iat": null}}),
        json!({"idToken": {"nbf": now + 121}}),
        json!({"idToken": {"sub": ""}, "userinfo": {"sub": ""}}),
        json!({"userinfo": {"sub": "other"}}),
    ] {
        provider.wish(wishes.clone()).await;
        let reply = provider.sign_in(&mut site.browser(), "bo").await;
        assert!(reply.body.contains(FAILED), "{wishes}: {reply:?}");
    }
    assert_eq!(count(&site, "user").await, 0);

    provider.wish(json!({"idToken": {"aud": ["site"], "iat": now - 600, "exp": now - 119}})).await;
    let id = enter(&site, &provider, "bo").await.id().await;
    provider.wish(json!({"restart": {"alg": "RS256"}})).await;
    assert_eq!(enter(&site, &provider, "bo").await.id().await, id);

    let restart = json!({"authentication": "client_secret_post", "claimsInToken": true});
    provider.wish(json!({"restart": restart, "people": {"al": {"email_verified": "true"}}})).await;
    site.wait(3_600);
    enter(&site, &provider, "al").await;
}

#[tokio::test]
async fn doctor_checks_the_issuer_and_the_client() {
    let (site, provider) = start().await;
    let check = async |key: &str, value: &str| {
        let mut config = Config::new(provider.env(site::env(&site.store)).with(key, value));
        let settings = Accounts::new().configure(&mut config).unwrap();
        let check = Accounts::new().check(settings, site.running.context().clone()).await.remove(1);
        (check.verdict == Verdict::Pass, check.finding)
    };
    let issuer = &provider.issuer;
    let passes = format!("{issuer} answers, and must allow https://{HOST}/sign-in/oidc/callback");
    for end in ["", "/", "/.well-known/openid-configuration"] {
        assert_eq!(check("OIDC_ISSUER", &format!("{issuer}{end}")).await, (true, passes.clone()));
    }
    for (wishes, key, value, finding) in [
        (json!({}), "OIDC_CLIENT_SECRET", "wrong", "401 invalid_client"),
        (json!({}), "OIDC_CLIENT_ID", "wrong", "401 invalid_client"),
        (json!({}), "OIDC_ISSUER", &format!("{issuer}/realm"), "responded 404"),
        (json!({"issuer": "https://id.example.test"}), "OIDC_ISSUER", issuer, "calls itself"),
        (json!({"authorization_endpoint": "javascript:1"}), "OIDC_ISSUER", issuer, "not https"),
    ] {
        provider.wish(json!({"metadata": wishes})).await;
        let (is_pass, found) = check(key, value).await;
        assert!(!is_pass && found.contains(finding), "{found}");
    }
}

#[tokio::test]
async fn without_a_whole_provider_there_is_no_button_or_no_start() {
    let site = Site::start(TestDatabase::sqlite()).await;
    assert!(!site.browser().get("/sign-in").await.body.contains("/sign-in/oidc"));
    assert_eq!(site.browser().get("/sign-in/oidc").await.status, 404);

    let env = site::env(&site.store).with("OIDC_ISSUER", "http://id.example.test");
    let refusal = Kernel::new().app(Accounts::new()).start(Launch::new(env)).await.unwrap_err();
    for fault in ["OIDC_ISSUER: must be an https URL", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET"] {
        assert!(refusal.to_string().contains(fault), "{refusal}");
    }
}
