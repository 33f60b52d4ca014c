//! Every route that the binary serves, as its own table lists them. A new route is covered as soon
//! as it is declared, and a gate that this test does not know fails it.

use gangway_core::testing::TestDatabase;
use gangway_demo::PAY_SCRIPT;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::{Member, Process, Site, client, gangway};

const ELSEWHERE: &str = "https://elsewhere.test";
const MALFORMED: [&[u8]; 5] = [b"{\"a\":", b"[]", b"{\"a\":1,\"a\":2}", b"\xff\xfe", b"{} {}"];

struct Route<'a> {
    origin: &'a str,
    method: Method,
    path: String,
    terms: &'a Value,
}

impl Route<'_> {
    fn anonymous(&self) -> RequestBuilder {
        client().request(self.method.clone(), format!("{}{}", self.origin, self.path))
    }

    async fn send(&self, request: RequestBuilder) -> Response {
        let reply = request.send().await.unwrap();
        let header = |name| reply.headers().get(name).map_or("", |it| it.to_str().unwrap());
        let policy = header("content-security-policy");
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"), "{self}");
        assert_eq!(header("x-content-type-options"), "nosniff", "{self}");
        assert_eq!(header("x-frame-options"), "DENY", "{self}");
        assert_ne!(header("referrer-policy"), "", "{self}");
        if !header("access-control-allow-credentials").is_empty() {
            assert_eq!(header("access-control-allow-origin"), self.origin, "{self}");
        }
        reply
    }

    /// The demo calls no other host, so its web push is off.
    fn is_turned_off(&self) -> bool {
        self.path.contains("/v1/push/")
    }

    /// Without the name of a permission.
    fn gate(&self) -> &str {
        self.terms["x-gate"].as_str().unwrap().split(':').next().unwrap()
    }

    /// How it refuses a request from our own origin that has no session or secret, if it does.
    fn refusal_of_strangers(&self) -> Option<u16> {
        let is_page = self.terms["x-kind"] == "page" && self.method.is_safe();
        match self.gate() {
            "signed-in" | "permission" if is_page => Some(303),
            "signed-in" | "permission" | "bearer" => Some(401),
            _ => None,
        }
    }

    async fn check_gate(&self) {
        let refusal = match self.gate() {
            "open" | "anonymous" | "bearer" => self.refusal_of_strangers(),
            "same-origin" => Some(403),
            "signed" => Some(400),
            "maybe-signed-in" | "signed-in" | "permission" if !self.method.is_safe() => Some(403),
            "maybe-signed-in" | "signed-in" | "permission" => self.refusal_of_strangers(),
            gate => panic!("{self} has the gate {gate}; teach this test how it refuses"),
        };
        for request in [self.anonymous(), self.anonymous().header("origin", ELSEWHERE)] {
            let reply = self.send(request).await;
            if let Some(status) = refusal {
                assert_eq!(reply.status(), status, "{self}");
                assert!(!reply.headers().contains_key("set-cookie"), "{self}");
            } else {
                let is_allowed = self.method.is_safe() || self.gate() == "anonymous";
                let has_failed = reply.status().is_server_error() && !self.is_turned_off();
                assert!(is_allowed && !has_failed, "{self}");
            }
        }
    }

    /// A customer holds no permission, and a super admin holds each.
    async fn check_permission(&self, customer: &Member, operator: &Member) {
        let status = async |who: &Member| self.send(who.sign(self.anonymous())).await.status();
        assert_eq!(status(customer).await, 403, "{self}");
        let status = status(operator).await.as_u16();
        assert!(matches!(status, 200 | 303 | 400 | 404 | 415), "{self}: {status}");
    }

    /// The body is announced and never sent, so only a refusal that does not wait for it is a 413.
    async fn check_oversized_body(&self) {
        let Self { origin, method, path, .. } = self;
        let host = origin.trim_start_matches("http://");
        let length = self.terms["x-body-limit"].as_u64().unwrap() + 1;
        let head = format!(
            "{method} {path} HTTP/1.1\r\nhost: {host}\r\norigin: {origin}\r\n\
             content-length: {length}\r\n\r\n"
        );
        let mut stream = BufReader::new(TcpStream::connect(host).await.unwrap());
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut status = String::new();
        stream.read_line(&mut status).await.unwrap();
        assert_eq!(status[9..12].parse(), Ok(self.refusal_of_strangers().unwrap_or(413)), "{self}");
    }

    /// A route that declares no body ignores one.
    async fn check_malformed_bodies(&self) {
        for body in MALFORMED {
            let request = self.anonymous().header("origin", self.origin);
            let request = request.header("content-type", "application/json").body(body);
            let status = self.send(request).await.status();
            match self.refusal_of_strangers().or(self.terms.get("requestBody").map(|_| 400)) {
                _ if self.is_turned_off() => assert_eq!(status, 503, "{self}"),
                // Its two paths share five attempts an hour.
                _ if self.path == "/v1/account/create" => assert_eq!(status, 429, "{self}"),
                Some(expected) => assert_eq!(status, expected, "{self}"),
                None => assert!(!status.is_server_error(), "{self}"),
            }
        }
    }
}

impl std::fmt::Display for Route<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

#[tokio::test]
async fn every_live_route_holds_its_gate_its_headers_and_its_limits() {
    let mut demo = Process::spawn(&mut gangway(&["demo", "--port", "0", "--devnet-port", "0"]));
    let origin = &demo.printed("The demo is at").await;
    let operator = Member::follow(&demo.printed("  Console").await).await.unwrap();
    let mut create = gangway(&["user", "create", "bo@example.org", "--role", "customer"]);
    let link = create.env("BLURT_ENV_FILE", demo.printed("  Settings").await).output().await;
    let customer = Member::follow(str::from_utf8(&link.unwrap().stdout).unwrap()).await.unwrap();
    let document = client().get(format!("{origin}/openapi.json")).send().await.unwrap();
    let mut document: Value = document.json().await.unwrap();
    // The document leaves out itself, and the assets that pages link.
    let home = client().get(origin).send().await.unwrap().text().await.unwrap();
    let linked = home.split('"').filter(|text| text.starts_with("/assets/"));
    for path in linked.chain([PAY_SCRIPT.url(), "/openapi.json"]) {
        document["paths"][path] = json!({"get": {"x-gate": "open", "x-body-limit": 16 * 1024}});
    }

    let mut walked = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, terms) in methods.as_object().unwrap() {
            let (method, path) =
                (method.to_uppercase().parse().unwrap(), path.replace(['{', '}'], ""));
            let route = Route { origin, method, path, terms };
            route.check_gate().await;
            route.check_oversized_body().await;
            route.check_malformed_bodies().await;
            if route.gate() == "permission" {
                route.check_permission(&customer, &operator).await;
            }
            walked.push(route.to_string());
        }
    }
    for known in ["GET /", "GET /admin", "GET /api/orders/current/stream", "POST /demo/pay"] {
        assert!(walked.iter().any(|route| route == known), "{known} is not among {walked:?}");
    }
}

/// The demo mounts no bearer route, and the document leaves out assets and crawlers' files.
#[tokio::test]
async fn so_does_every_route_that_the_routes_command_lists() {
    let site = Site::new(TestDatabase::sqlite()).await;
    site.keep_head_fresh();
    let spawn = |name| {
        let mut command = site.subcommand(name);
        command.env("WORKERS", "http");
        command.env("WORKER_TOKEN", "a-worker-token-of-more-than-32-characters");
        Process::spawn(command.env("METRICS_TOKEN", "a-metrics-token-of-more-than-32-characters"))
    };
    let mut table = spawn("routes");
    assert!(table.exit().await.success(), "{}", table.stderr());
    let mut server = spawn("serve");
    server.printed("Listening").await;
    let origin = &site.origin();
    let document = client().get(format!("{origin}/openapi.json")).send().await.unwrap();
    let document: Value = document.json().await.unwrap();

    let mut walked = Vec::new();
    for line in table.stdout().lines().skip_while(|line| !line.starts_with("Method")).skip(1) {
        let [method, path, gate, .., limit, _] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            panic!("{line} is not a route");
        };
        let mut terms = document["paths"][path][method.to_lowercase()].clone();
        terms["x-gate"] = gate.into();
        terms["x-body-limit"] = limit.parse::<u64>().unwrap().into();
        let route =
            Route { origin, method: method.parse().unwrap(), path: path.into(), terms: &terms };
        route.check_gate().await;
        route.check_oversized_body().await;
        route.check_malformed_bodies().await;
        walked.push(route.to_string());
    }
    for known in ["GET /robots.txt", "GET /metrics", "POST /worker/relay", "POST /api/orders"] {
        assert!(walked.iter().any(|route| route == known), "{known} is not among {walked:?}");
    }
}

#[tokio::test]
async fn a_client_over_its_rate_is_told_capacity_and_still_gets_pages() {
    let site = Site::new(TestDatabase::sqlite()).await;
    site.keep_head_fresh();
    let mut server = Process::spawn(site.command().env("RATE_LIMITS", "join=1/3600s"));
    server.printed("Listening").await;
    let get = async |path| client().get(site.origin() + path).send().await.unwrap();

    assert_eq!(get("/api/orders/current").await.status(), 200);
    let refusal = get("/api/orders/current").await;
    assert_eq!(refusal.status(), 429);
    assert_eq!(refusal.text().await.unwrap(), r#"{"error":"capacity"}"#);
    assert_eq!(get("/").await.status(), 200);
}
