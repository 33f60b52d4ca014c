//! Each gate lets in whom it says, and no one else.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::config::{Env, Secret};
use gangway_core::testing::CapturedLog;
use gangway_core::{Id, async_trait};
use gangway_web::axum::http::HeaderMap;
use gangway_web::host::Guards;
use gangway_web::{Authenticator, Cache, Cors, Credentials, CsrfToken, Error, Gate, Principal};
use gangway_web::{Cookies, Permission, RateLimit, Role, Route, Verifier};

use crate::site::{OUR_ORIGIN, Site, read_config};

const KEY: (&str, &str) = ("COOKIE_INTEGRITY_KEY", "0123456789abcdef0123456789abcdef");
const STAFF: &str = "cookie: session=1";
const CUSTOMER: &str = "cookie: session=2";

struct Sessions;

#[async_trait]
impl Authenticator for Sessions {
    async fn authenticate(&self, request: Credentials<'_>) -> Result<Option<Principal>, Error> {
        let cookies = request.cookies;
        let Some(session) = cookies.get("session") else { return Ok(None) };
        cookies.set("renewed", "yes", gangway_core::Timestamp::MAX)?;
        let id: Id = format!("{session:0>26}").parse().unwrap();
        let role = if session == "1" { Role::Staff } else { Role::Customer };
        Ok(Some(Principal::new(id, Default::default(), role, id)))
    }

    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        Ok(Some(principal))
    }

    fn sign_in_url(&self) -> Option<&str> {
        Some("/sign-in")
    }
}

#[derive(Debug)]
struct Length;

#[async_trait]
impl Verifier for Length {
    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Error> {
        let is_signed = headers.get("signature").is_some_and(|it| *it == body.len().to_string());
        is_signed.then_some(()).ok_or(Error::bad_request("bad_signature"))
    }
}

async fn shop() -> Site {
    let token = async |token: CsrfToken| token.to_string();
    let role = async |who: Option<Principal>| who.map_or("nobody", |who| who.role.as_str());
    let routes = [
        Route::get("/form", Gate::Form, token),
        Route::post("/form", Gate::Form, async || "sent"),
        Route::get("/me", Gate::SignedIn, token),
        Route::post("/me", Gate::SignedIn, role),
        Route::post("/maybe", Gate::MaybeSignedIn, role),
        Route::get("/refunds", Gate::Permission(Permission::new("refund", Role::Staff)), role)
            .page(),
        Route::get("/broken", Gate::SignedIn, async || Error::internal("no")),
        Route::get("/socket", Gate::SignedIn, role).stream(4),
        Route::post("/worker", Gate::Bearer(Secret::new("sesame")), async || "stepped"),
        Route::post("/hook", Gate::Signed(Arc::new(Length)), async |body: String| body),
        Route::post("/shared", Gate::SameOrigin, async || "").cors(Cors::Services),
        Route::get("/prices", Gate::Open, async || "").cors(Cors::Anyone),
    ];
    let config = read_config(&[KEY, ("WEBAPP_ORIGIN", "https://app.shop.test")]).unwrap();
    let guards = Guards { authenticators: vec![Arc::new(Sessions)], ..Guards::default() };
    Site::guarded(config, routes, guards).await.unwrap()
}

/// The token that `path` gives, as a cookie and as a header.
async fn token_of(site: &Site, path: &str, name: &str, headers: &[&str]) -> (String, String) {
    let token = String::from_utf8(site.get(path, headers).await.body).unwrap();
    (format!("cookie: __Host-{name}={token}"), format!("x-csrf-token: {token}"))
}

#[tokio::test]
async fn a_public_form_needs_our_origin_and_a_matching_pair() {
    let site = shop().await;
    let set = site.get("/form", &[]).await.header("set-cookie").unwrap().to_owned();
    assert!(set.starts_with("__Host-form=") && set.ends_with("SameSite=Lax; Secure"), "{set}");
    let (cookie, header) = token_of(&site, "/form", "form", &[]).await;
    let (_, other) = token_of(&site, "/form", "form", &[]).await;
    assert_eq!(token_of(&site, "/form", "form", &[&cookie]).await.1, header);

    for origin in [OUR_ORIGIN, "referer: https://shop.test:443/page?x"] {
        assert_eq!(site.post("/form", &[origin, &cookie, &header], "").await.text(), "200 sent");
    }
    let tenant = ["host: a.cdn.test", "origin: https://a.cdn.test", &cookie, &header];
    assert_eq!(site.post("/form", &tenant, "").await.text(), "200 sent");
    let as_form = [OUR_ORIGIN, &cookie, "content-type: application/x-www-form-urlencoded"];
    let body = format!("a=b&{}", header.replace("x-csrf-token: ", "csrf_token="));
    assert_eq!(site.post("/form", &as_form, &body).await.text(), "200 sent");

    let log = CapturedLog::start(Env::new(), site.clock.clock());
    let our_page = "referer: https://shop.test/";
    for (headers, code) in [
        (&[&*cookie, &header][..], "origin_not_allowed"),
        (&["origin: https://a.cdn.test", our_page, &cookie, &header], "origin_not_allowed"),
        (&["referer: https://shop.test.example/", &cookie, &header], "origin_not_allowed"),
        (&[OUR_ORIGIN, &header], "csrf_cookie_missing"),
        (&[OUR_ORIGIN, &cookie], "csrf_token_missing"),
        (&[OUR_ORIGIN, &cookie, &other], "csrf_token_invalid"),
        (&[OUR_ORIGIN, "cookie: __Host-form=a.b", "x-csrf-token: a.b"], "csrf_token_invalid"),
    ] {
        site.post("/form", headers, "").await.assert_error(403, code);
    }
    assert_eq!(log.lines().len(), 4, "each reason is signalled once");
    site.clock.advance(Duration::from_hours(24));
    let stale = site.post("/form", &[OUR_ORIGIN, &cookie, &header], "").await;
    stale.assert_error(403, "csrf_token_invalid");
}

#[tokio::test]
async fn a_signed_in_write_needs_the_token_of_its_own_session() {
    let site = shop().await;
    let (cookie, header) = token_of(&site, "/me", "csrf", &[STAFF]).await;
    for path in ["/me", "/maybe"] {
        let post = async |headers: &[&str]| site.post(path, headers, "").await;
        assert_eq!(post(&[OUR_ORIGIN, STAFF, &cookie, &header]).await.text(), "200 staff");
        post(&[STAFF, &cookie, &header]).await.assert_error(403, "origin_not_allowed");
        post(&[OUR_ORIGIN, STAFF, &cookie]).await.assert_error(403, "csrf_token_missing");
        let planted = post(&[OUR_ORIGIN, CUSTOMER, &cookie, &header]).await;
        planted.assert_error(403, "csrf_token_invalid");
    }
    site.post("/me", &[OUR_ORIGIN], "").await.assert_error(401, "unauthorized");
    assert_eq!(site.post("/maybe", &[OUR_ORIGIN], "").await.text(), "200 nobody");
    site.post("/maybe", &[], "").await.assert_error(403, "origin_not_allowed");
    let hijack = [STAFF, "upgrade: websocket", "origin: https://other.test"];
    site.get("/socket", &hijack).await.assert_error(403, "origin_not_allowed");
}

#[tokio::test]
async fn without_a_token_a_null_origin_needs_the_browsers_word() {
    let site = shop().await;
    let (null, ours) = ("origin: null", "sec-fetch-site: same-origin");
    assert_eq!(site.post("/shared", &[null, ours], "").await.status(), "200");
    for headers in [
        &[null][..],
        &[null, "sec-fetch-site: same-site"],
        &[null, ours, "host: a.cdn.test"],
        &["origin: https://other.test", ours],
    ] {
        site.post("/shared", headers, "").await.assert_error(403, "origin_not_allowed");
    }
    let socket = site.get("/socket", &[STAFF, "upgrade: websocket", null]).await;
    socket.assert_error(403, "origin_not_allowed");
}

#[tokio::test]
async fn a_permission_is_asked_for_and_a_page_sends_strangers_to_sign_in() {
    let site = shop().await;
    assert_eq!(site.get("/refunds", &[STAFF]).await.text(), "200 staff");
    assert_eq!(site.get("/refunds", &[CUSTOMER]).await.status(), "403");
    let stranger = site.get("//refunds?a=b", &[]).await;
    assert_eq!(stranger.header("location"), Some("/sign-in?next=%2Frefunds%3Fa%3Db"));
}

#[tokio::test]
async fn a_renewed_session_reaches_the_browser_even_if_the_handler_fails() {
    let reply = shop().await.get("/broken", &[STAFF]).await;
    reply.assert_error(500, "internal");
    assert!(reply.header("set-cookie").unwrap().starts_with("renewed=yes"));
}

#[tokio::test]
async fn programs_need_the_secret_or_a_signature() {
    let site = shop().await;
    let step = async |header| site.post("/worker", &[header], "").await;
    assert_eq!(step("authorization: bearer sesame").await.text(), "200 stepped");
    for wrong in [OUR_ORIGIN, "authorization: Bearer sesam", "authorization: Basic  sesame"] {
        step(wrong).await.assert_error(401, "unauthorized");
    }
    assert_eq!(site.post("/hook", &["signature: 4"], "paid").await.text(), "200 paid");
    site.post("/hook", &["signature: 4"], "unpaid").await.assert_error(400, "bad_signature");
}

#[tokio::test]
async fn only_declared_origins_are_let_in_from_elsewhere() {
    let site = shop().await;
    let (app, asks) = ("origin: https://app.shop.test", "access-control-request-method: POST");
    let allowed = "access-control-allow-origin";
    let preflight = site.send("OPTIONS /shared", &[app, asks], "").await;
    assert_eq!((preflight.status(), preflight.header(allowed)), ("204", Some(&app[8..])));
    let reply = site.post("/shared", &[app], "").await;
    assert_eq!((reply.status(), reply.header("vary")), ("200", Some("Origin")));
    assert_eq!(reply.header("access-control-allow-credentials"), Some("true"));

    let other = "origin: https://other.test";
    assert_eq!(site.send("OPTIONS /shared", &[other, asks], "").await.header(allowed), None);
    site.post("/shared", &[other], "").await.assert_error(403, "origin_not_allowed");
    site.send("OPTIONS /form", &[app, asks], "").await.assert_error(405, "method_not_allowed");
    let public = site.get("/prices", &[other]).await;
    assert_eq!(public.header(allowed), Some("*"));
    assert_eq!(public.header("access-control-allow-credentials"), None);
}

#[tokio::test]
async fn a_gate_that_lacks_what_it_needs_stops_the_start() {
    let get = |gate| Route::get("/a", gate, async || "");
    let none = ("PUBLIC_ORIGIN", "");
    for (env, route, expected) in [
        (none, get(Gate::SameOrigin), "PUBLIC_ORIGIN: is required by the route /a"),
        (("PORT", ""), get(Gate::Form), "COOKIE_INTEGRITY_KEY: is required by the route /a"),
        (KEY, get(Gate::SignedIn), "the route /a needs an authenticator"),
        (KEY, get(Gate::Form).cache(Cache::Immutable), "the route /a has a gate, so shared"),
        (KEY, get(Gate::Bearer(Secret::new(""))), "the route /a has an empty bearer secret"),
        (KEY, get(Gate::Signed(Arc::new(Length))).upload(1), "the route /a cannot check"),
    ] {
        let fatal = Site::with(&[env], [route]).await.err().unwrap().to_string();
        assert!(fatal.starts_with(expected), "{fatal}");
    }
    let open = Site::with(&[none], [get(Gate::Open)]).await.unwrap();
    assert_eq!(open.get("/a", &[]).await.status(), "200");
}

#[tokio::test]
async fn an_anonymous_write_needs_no_origin_or_token_and_never_touches_a_cookie() {
    let echo = async |headers: HeaderMap, body: String| {
        ([("set-cookie", "planted=1")], format!("{body} {:?}", headers.get("cookie")))
    };
    let routes = [
        Route::post("/broadcast", Gate::Anonymous, echo),
        Route::post("/jar", Gate::Anonymous, async |_: Cookies| "has cookies"),
        Route::post("/who", Gate::Anonymous, async |_: Principal| "has a principal"),
    ];
    // There is no cookie key, and `Sessions` would renew the cookie if it were asked.
    let guards = Guards { authenticators: vec![Arc::new(Sessions)], ..Guards::default() };
    let site = Site::guarded(read_config(&[]).unwrap(), routes, guards).await.unwrap();

    for headers in [&[][..], &[OUR_ORIGIN, STAFF], &["origin: https://else.test", STAFF, CUSTOMER]]
    {
        let reply = site.post("/broadcast", headers, "signed").await;
        assert_eq!(reply.text(), "200 signed None");
        assert_eq!(reply.header("set-cookie"), None);
    }
    for path in ["/jar", "/who"] {
        site.post(path, &[OUR_ORIGIN, STAFF], "").await.assert_error(500, "internal");
    }
}

#[tokio::test]
async fn an_anonymous_write_is_shared_without_credentials_and_keeps_its_limits() {
    const WALLET: &str = "origin: https://wallet.test";
    let route = |path| Route::post(path, Gate::Anonymous, async |body: String| body);
    let once = RateLimit::new("broadcast", 1, Duration::from_mins(1));
    let site = Site::start([
        route("/anyone").cors(Cors::Anyone).body_limit(4),
        route("/listed").cors(Cors::Only(vec!["https://wallet.test".to_owned()])),
        route("/once").cors(Cors::Anyone).rate_limit(once),
    ])
    .await;

    for (path, allowed) in [("/anyone", "*"), ("/listed", "https://wallet.test")] {
        let asks = [WALLET, "access-control-request-method: POST"];
        let preflight = site.send(&format!("OPTIONS {path}"), &asks, "").await;
        let write = site.post(path, &[WALLET], "tx").await;
        assert_eq!((preflight.status(), &*write.text()), ("204", "200 tx"));
        for reply in [preflight, write] {
            assert_eq!(reply.header("access-control-allow-origin"), Some(allowed));
            assert_eq!(reply.header("access-control-allow-credentials"), None);
        }
    }
    site.post("/anyone", &[WALLET], "12345").await.assert_error(413, "body_too_large");
    assert_eq!(site.post("/once", &[WALLET], "").await.status(), "200");
    let refusal = site.post("/once", &[WALLET], "").await;
    refusal.assert_error(429, "rate_limited");
    assert_eq!(refusal.header("access-control-allow-origin"), Some("*"));
}
