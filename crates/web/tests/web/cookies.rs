//! Cookies keep their attributes, and a signed one cannot be changed or outlive its term.

use std::time::Duration;

use gangway_core::config::{Config, Env};
use gangway_web::{Cache, CookieKey, Cookies, Error, Gate, Json, Path, Route};

use crate::site::Site;

const DAY: Duration = Duration::from_secs(86_400);

fn key(letter: &str) -> CookieKey {
    let env = Env::new().with("COOKIE_INTEGRITY_KEY", letter.repeat(32));
    CookieKey::read(&mut Config::new(env)).unwrap()
}

async fn set(cookies: Cookies, Path(value): Path<String>) -> Result<(), Error> {
    let value = if value == "long" { "a".repeat(4_096) } else { value };
    cookies.set("order", &value, "2026-01-02T04:04:05Z".parse().unwrap())?;
    if value == "crash" { Err(Error::internal("the commit failed")) } else { Ok(()) }
}

async fn clear(cookies: Cookies) -> Error {
    cookies.clear("order");
    Error::not_found()
}

async fn sign(cookies: Cookies, Path(letter): Path<String>) -> Result<(), Error> {
    cookies.set_signed(&key(&letter), "ref", &"alice", DAY)
}

async fn read(cookies: Cookies, Path(name): Path<String>) -> Json<Option<String>> {
    Json(cookies.get_signed(&key("k"), &name))
}

fn routes() -> [Route; 4] {
    [
        Route::get("/set/{value}", Gate::Open, set).cache(Cache::For(DAY)),
        Route::get("/clear", Gate::Open, clear),
        Route::get("/sign/{letter}", Gate::Open, sign),
        Route::get("/read/{name}", Gate::Open, read),
    ]
}

#[tokio::test]
async fn a_cookie_is_secure_exactly_when_the_origin_is() {
    let plain = "order=t; Path=/; Max-Age=3600; Expires=Fri, 02 Jan 2026 04:04:05 GMT; \
                 HttpOnly; SameSite=Lax";
    let reply = Site::start(routes()).await.get("/set/t", &["x-forwarded-proto: http"]).await;
    assert_eq!(reply.header("set-cookie").unwrap(), format!("{plain}; Secure"));
    assert_eq!(reply.header("cache-control"), Some("no-store"));

    let env = [("PUBLIC_ORIGIN", "http://localhost:4000"), ("ALLOWED_HOSTS", "")];
    let reply = Site::with(&env, routes()).await.unwrap().get("/set/t", &["host: localhost"]).await;
    assert_eq!(reply.header("set-cookie"), Some(plain));
    assert_eq!(reply.header("strict-transport-security"), None);
}

#[tokio::test]
async fn cookies_go_out_with_a_refusal_but_not_with_a_failure() {
    let site = Site::start(routes()).await;
    let refused = site.get("/clear", &[]).await;
    assert!(refused.header("set-cookie").unwrap().starts_with("order=; Path=/; Max-Age=0;"));
    for value in ["crash", "a;Domain=other.test", "long"] {
        let failed = site.get(&format!("/set/{value}"), &[]).await;
        assert_eq!((failed.status(), failed.header("set-cookie")), ("500", None));
    }
}

#[tokio::test]
async fn a_signed_cookie_counts_only_unchanged_and_within_its_term() {
    let site = Site::start(routes()).await;
    let sign = async |path| {
        let reply = site.get(path, &[]).await;
        reply.header("set-cookie").unwrap()["ref=".len()..].split(';').next().unwrap().to_owned()
    };
    let read = async |name: &str, value: &str| {
        let header = format!("cookie: other=é; {name}={value}");
        site.get(&format!("/read/{name}"), &[&header]).await.text()
    };
    let (value, issued) = (sign("/sign/k").await, site.clock.now());
    assert_eq!(read("ref", &value).await, r#"200 "alice""#);
    assert_eq!(read("renamed", &value).await, "200 null");
    for forged in [&sign("/sign/x").await, &value[1..], &value[..value.len() - 3], ".", ""] {
        assert_eq!(read("ref", forged).await, "200 null");
    }
    let tick = Duration::from_millis(1);
    for (now, counts) in
        [(issued - tick, false), (issued + DAY - tick, true), (issued + DAY, false)]
    {
        site.clock.set(now);
        assert_eq!(read("ref", &value).await != "200 null", counts, "{now}");
    }
}
