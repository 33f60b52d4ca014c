//! A newcomer and a reader of the market, over TLS, through nginx with the files in `deploy/`.

use std::fs;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use gangway_core::testing::TestDatabase;
use gangway_devnet::key;
use gangway_graphene::Role;
use reqwest::header::{CONNECTION, COOKIE, ORIGIN, UPGRADE};
use reqwest::{Certificate, Client, Response};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol;

use crate::support::{
    DEADLINE, NEWCOMER, Port, Process, Site, Visitor, eventually, gangway, list_an_order, now,
    outcome, pay,
};

const HOST: &str = "join.example.com";
const SITE: &str = "https://join.example.com";

struct Proxy {
    origin: String,
    /// Reaches `origin` at this proxy, and trusts its certificate alone.
    client: Client,
    folder: TempDir,
    plain: Port,
    _process: Process,
}

impl Proxy {
    /// Only the file's ports and paths are changed. `others` are the ports that it alone has.
    async fn before(site: &Site, file: &str, host: &str, others: &[(&str, String)]) -> Self {
        let program = std::env::var_os("GANGWAY_TEST_NGINX")
            .expect("set GANGWAY_TEST_NGINX to its executable, or pass `--skip nginx`");
        let (folder, tls, plain) = (TempDir::new().unwrap(), Port::reserve(), Port::reserve());
        let certify = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={host} \
             -addext subjectAltName=DNS:{host} -addext basicConstraints=CA:FALSE \
             -keyout privkey.pem -out fullchain.pem"
        );
        outcome(Command::new("openssl").args(certify.split(' ')).current_dir(&folder))
            .await
            .unwrap();

        let mut ours = file.replace("/var/log/nginx/", "");
        let common = [
            ("listen [::]:", "# ".to_owned()),
            ("listen 443", format!("listen {}", tls.address())),
            ("listen 80", format!("listen {}", plain.address())),
            ("127.0.0.1:4000", site.origin().replace("http://", "")),
            (&format!("/etc/letsencrypt/live/{host}/"), String::new()),
        ];
        for (usual, here) in others.iter().chain(&common) {
            assert!(ours.contains(usual), "{usual}");
            ours = ours.replace(usual, here);
        }
        let spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let spools = spools.map(|it| format!("{it}_temp_path spool;")).concat();
        let whole = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ access_log off; error_log error.log; {spools} {ours} }}"
        );
        fs::write(folder.path().join("nginx.conf"), whole).unwrap();
        let mut nginx = Command::new(program);
        nginx.args(["-c", "nginx.conf", "-e", "stderr", "-p"]).arg(folder.path());
        let process = Process::spawn(nginx.kill_on_drop(true));
        eventually("nginx", async || TcpStream::connect(tls.address()).await.ok()).await;

        let certificate = fs::read(folder.path().join("fullchain.pem")).unwrap();
        let client = Client::builder().no_proxy().http1_only().resolve(host, tls.address());
        let client = client.tls_certs_only([Certificate::from_pem(&certificate).unwrap()]);
        let client = client.timeout(DEADLINE).build().unwrap();
        Self { origin: format!("https://{host}"), client, folder, plain, _process: process }
    }

    async fn get(&self, path: &str) -> Response {
        self.client.get(format!("{}{path}", self.origin)).send().await.unwrap()
    }
}

/// The first twelve are the Node program's own variables.
fn env_file(site: &Site) -> String {
    let settings = [
        ("PUBLIC_ORIGIN", SITE.to_owned()),
        ("ALLOWED_HOSTS", HOST.to_owned()),
        ("TRUST_PROXY_HEADERS", "true".to_owned()),
        ("PORT", site.origin().rsplit(':').next().unwrap().to_owned()),
        ("COOKIE_INTEGRITY_KEY", "1".repeat(64)),
        ("ORDER_STORE_FILE", site.store.url().replace("sqlite://", "")),
        ("BLURT_PROVISIONING_ACCOUNT", "join".to_owned()),
        ("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif()),
        ("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Role::Posting).to_wif()),
        ("BLURT_MAX_OVERPAYMENT", "10".to_owned()),
        ("BLURT_RPC_NODES", site.node_urls()),
        ("HEAD_POLL_INTERVAL_MS", "1000".to_owned()),
        ("BLURT_CHAIN_ID", site.devnet.chain_id().to_string()),
        ("APPS", "join,market".to_owned()),
        ("MARKET_START_BLOCK", "1".to_owned()),
        ("MARKET_PROBE_INSTANCES", "false".to_owned()),
    ];
    settings.map(|(name, value)| format!("{name}={value}\n")).concat()
}

fn keep_producing(site: &Site) -> JoinSet<()> {
    let devnet = site.devnet.clone();
    JoinSet::from_iter([async move {
        loop {
            devnet.produce_block(now());
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
    }])
}

#[tokio::test]
async fn a_morphit_instance_works_through_its_own_file() {
    const MARKET: &str = "market.example.com";
    let (site, hidden) = (Site::brisk(TestDatabase::sqlite()).await, Port::reserve());
    let others = [("127.0.0.1:8088", hidden.address().to_string())];
    let file = include_str!("../../../../../deploy/nginx-market.conf");
    let (proxy, _blocks) =
        (Proxy::before(&site, file, MARKET, &others).await, keep_producing(&site));
    let build = TempDir::new().unwrap();
    fs::write(build.path().join("index.html"), "the client").unwrap();
    let mut serve = site.with_market("serve");
    serve
        .env("APPS", "join,market,relay")
        .env("MARKET_WEB_DIR", build.path())
        .env("MARKET_WEB_HOSTS", MARKET)
        .env("TRUST_PROXY_HEADERS", "true");
    let _server = Process::listening(&mut serve).await;

    let page = proxy.get("/en/orderbook").await;
    assert!(page.headers()["content-security-policy"].to_str().unwrap().contains("'unsafe-eval'"));
    assert_eq!(page.text().await.unwrap(), "the client");
    assert!(proxy.get("/relay/v1/health").await.text().await.unwrap().contains("signup_stats"));
    a_reader_hears_of_a_new_order(&site, &proxy).await;
    let call = proxy.client.post(format!("{}/v1/chain/condenser", proxy.origin));
    let call = call.body(r#"{"method":"get_accounts","params":[["alice"]]}"#).send().await.unwrap();
    assert!(call.text().await.unwrap().contains("memo_key"));

    // Join's funnel is at `localhost`, and no name leads there through this file.
    for name in ["hidden.onion", "localhost"] {
        let page = crate::support::client().get(hidden.origin()).header("host", name).send();
        assert_eq!(page.await.unwrap().text().await.unwrap(), "the client");
    }
}

#[tokio::test]
async fn the_funnel_and_a_market_stream_work_through_it() {
    let site = Site::brisk(TestDatabase::sqlite()).await;
    let proxy =
        Proxy::before(&site, include_str!("../../../../../deploy/nginx.conf"), HOST, &[]).await;
    let _blocks = keep_producing(&site);
    let file = proxy.folder.path().join("join.env");
    fs::write(&file, env_file(&site)).unwrap();
    let _server = Process::listening(gangway(&["serve"]).env("BLURT_ENV_FILE", file)).await;

    timeout(DEADLINE, a_newcomer_gets_an_account(&site, &proxy)).await.unwrap();
    a_reader_hears_of_a_new_order(&site, &proxy).await;
    a_flood_is_refused_in_json(&proxy).await;

    let plain = crate::support::client().get(proxy.plain.origin() + "/terms").header("host", HOST);
    assert_eq!(plain.send().await.unwrap().headers()["location"], format!("{SITE}/terms"));
    let log = fs::read_to_string(proxy.folder.path().join("gangway.log")).unwrap();
    assert!(log.contains("GET / 200") && !log.contains("hush"), "{log}");
}

#[tokio::test]
async fn an_outage_is_logged_without_what_visitors_asked_for() {
    let (site, hidden) = (Site::brisk(TestDatabase::sqlite()).await, Port::reserve());
    let others = [("127.0.0.1:8088", hidden.address().to_string())];
    let join = include_str!("../../../../../deploy/nginx.conf");
    let market = include_str!("../../../../../deploy/nginx-market.conf");
    for (file, host, others, path, log) in [
        (join, HOST, &[][..], "/sign-in/link?token=hush", "gangway.log"),
        (market, "market.example.com", &others, "/v1/orders/hush", "gangway-market.log"),
    ] {
        let proxy = Proxy::before(&site, file, host, others).await;
        let read = |name| fs::read_to_string(proxy.folder.path().join(name)).unwrap();

        assert_eq!(proxy.get(path).await.status(), 502);

        assert_eq!(read("error.log"), "");
        let line =
            eventually("the log", async || Some(read(log)).filter(|it| !it.is_empty())).await;
        assert!(line.contains(" 502 ") && line.contains("answered=-"), "{line}");
        assert!(!line.contains("hush"), "{line}");
    }
}

async fn a_newcomer_gets_an_account(site: &Site, proxy: &Proxy) {
    let home = proxy.get("/?token=hush").await.error_for_status().unwrap();
    assert!(home.headers().contains_key("strict-transport-security"));
    let home = home.text().await.unwrap();
    let script = home.split('"').find(|it| it.starts_with("/assets/") && it.ends_with(".js"));
    assert_eq!(proxy.get(script.unwrap()).await.status(), 200);

    let visitor = Visitor::order_through(proxy.client.clone(), SITE, NEWCOMER).await.unwrap();
    let instructions = visitor.instructions().await;
    let handshake = (proxy.client.get(format!("{SITE}/api/orders/current/stream")))
        .header(ORIGIN, SITE)
        .header(COOKIE, &visitor.cookie)
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", generate_key());
    let socket = handshake.send().await.unwrap().upgrade().await.unwrap();
    let mut socket = WebSocketStream::from_raw_socket(socket, protocol::Role::Client, None).await;

    pay(&site.devnet, &instructions);
    let complete = r#""provisioning":{"status":"complete""#;
    while !socket.next().await.unwrap().unwrap().to_string().contains(complete) {}
    assert!(site.devnet.account(NEWCOMER).is_some());
}

/// Its events are far smaller than nginx's buffers, so they arrive only if none is used.
async fn a_reader_hears_of_a_new_order(site: &Site, proxy: &Proxy) {
    let open = async || proxy.get("/v1/orderbook/stream").await.error_for_status().ok();
    let (mut stream, mut heard) = (eventually("the stream", open).await, String::new());
    let mut hears = async |text: &str| {
        while !heard.contains(text) {
            heard += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
        }
    };
    hears("event: snapshot").await;
    list_an_order(&site.devnet, "through-the-proxy");
    hears("event: order_upserted").await;
    hears("through-the-proxy").await;
}

async fn a_flood_is_refused_in_json(proxy: &Proxy) {
    let refusal = eventually("a refusal", async || {
        let replies = join_all([(); 40].map(|()| proxy.get("/api/orders/current"))).await;
        replies.into_iter().find(|reply| reply.status() == 429)
    });
    let refusal = refusal.await;
    // Gangway's own refusal would carry its trace.
    assert!(!refusal.headers().contains_key("traceresponse"));
    assert_eq!(refusal.headers()["content-type"], "application/json");
    assert_eq!(refusal.text().await.unwrap(), r#"{"error":"capacity"}"#);
}
