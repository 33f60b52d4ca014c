//! HTTP settings and route declarations that must not start, and who a request is from.

use gangway_web::{ClientAddress, Gate, Route};

use crate::site::{Site, read_config};

#[test]
fn each_bad_setting_is_named() {
    for (key, value) in [
        ("PUBLIC_ORIGIN", "shop.test"),
        ("PUBLIC_ORIGIN", "https://shop.test/join"),
        ("PUBLIC_ORIGIN", "https://user@shop.test"),
        ("PUBLIC_ORIGIN", "http://shop.test"),
        ("PUBLIC_ORIGIN", "ftp://localhost"),
        ("ALLOWED_HOSTS", "*.shop.test"),
        ("ALLOWED_HOSTS", "shop.test,shop.test:443"),
        ("ALLOWED_HOSTS", "shop.test,*"),
        ("HOST", "[::1]"),
        ("HOST", "localhost:4000"),
        ("PORT", "0"),
        ("PORT", "65536"),
        ("TRUST_PROXY_HEADERS", "ture"),
        ("TRUSTED_PROXIES", "0.0.0.0/0"),
        ("TRUSTED_PROXIES", "nginx"),
        ("SERVICES", "website,shop"),
        ("ADMIN_ORIGIN", "https://shop.test:8443"),
        ("RATE_LIMITS", "of"),
        ("RATE_LIMITS", "api=0/60s"),
        ("RATE_LIMITS", "api=10"),
        ("BLOCKED_ADDRESSES", "192.0.2"),
        ("MAX_REQUESTS_IN_FLIGHT", "0"),
        ("ACCESS_LOG", "-1"),
        ("CSP_CONNECT_SOURCES", "https://a.test; script-src *"),
        ("CSP_EMBED_SOURCES", "https://a.test\r\nx-more: 1"),
        ("CSP_EMBED_SOURCES", "https://a;b.test"),
        ("CSP_FRAME_ANCESTORS", "*"),
        ("CSP_SCRIPT_SOURCES", "'unsafe-inline'"),
        ("CSP_SCRIPT_SOURCES", "https://a.test/x;script-src"),
        ("CSP_SCRIPT_SOURCES", "http://cdn.test"),
        ("CSP_IMAGE_SOURCES", "https://*"),
        ("CSP_SCRIPT_HASHES", "sha256-c2hvcnQ="),
        ("PERMISSIONS_ALLOWED", "camera=*"),
        ("PERMISSIONS_ALLOWED", "webcam"),
    ] {
        let faults = read_config(&[(key, value)]).expect_err(value);
        assert_eq!(faults.iter().map(|(key, _)| key).collect::<Vec<_>>(), [key], "{value}");
    }
}

#[test]
fn a_local_origin_must_match_the_port_unless_a_proxy_is_in_front() {
    let local = |extra| {
        read_config(&[("PUBLIC_ORIGIN", "http://localhost:4200"), ("ALLOWED_HOSTS", ""), extra])
    };
    let fault = local(("HOST", "::1")).unwrap_err().to_string();
    assert!(fault.starts_with("PUBLIC_ORIGIN: has port 4200 but PORT is 4000"), "{fault}");
    assert_eq!(local(("PORT", "4200")).unwrap().listen_on(), ("127.0.0.1", 4200));
    assert_eq!(local(("TRUST_PROXY_HEADERS", "true")).unwrap().listen_on(), ("127.0.0.1", 4000));
}

#[tokio::test]
async fn a_bad_declaration_stops_the_start() {
    let get = |path| Route::get(path, Gate::Open, async || "");
    for (routes, expected) in [
        (vec![get("/a"), get("/a")], "the route /a is declared twice for GET"),
        (vec![get("/{a}"), get("/{b}")], "the route /{b} cannot be added"),
        (vec![get("a")], "the route a must start with /"),
        (
            vec![Route::post("/a", Gate::Open, async || "")],
            "the route /a takes POST from any origin",
        ),
    ] {
        let fatal = Site::with(&[], routes).await.err().unwrap().to_string();
        assert!(fatal.starts_with(expected), "{fatal}");
    }
}

#[tokio::test]
async fn forwarded_addresses_count_only_as_far_as_proxies_are_trusted() {
    for (trust, proxies, forwarded, expected) in [
        ("false", "loopback", "203.0.113.9", "127.0.0.1"),
        ("x-forwarded-proto", "loopback", "203.0.113.9", "127.0.0.1"),
        ("true", "192.0.2.1", "203.0.113.9", "127.0.0.1"),
        ("true", "loopback", "198.51.100.1, 203.0.113.9", "203.0.113.9"),
        ("true", "loopback", "é, ::ffff:203.0.113.9", "203.0.113.9"),
        ("true", "loopback", "203.0.113.9, nonsense", "127.0.0.1"),
        ("X-Forwarded-For", "loopback,192.0.2.0/24", "203.0.113.9:80, 192.0.2.7", "203.0.113.9"),
    ] {
        let route = Route::get("/", Gate::Open, async |ClientAddress(ip)| ip.to_string());
        let env = [("TRUST_PROXY_HEADERS", trust), ("TRUSTED_PROXIES", proxies)];
        let site = Site::with(&env, [route]).await.unwrap();
        let reply = site.get("/", &[&format!("x-forwarded-for: {forwarded}")]).await;
        assert_eq!(reply.text(), format!("200 {expected}"), "{forwarded}");
    }
}
