//! Serving Morphit's web client. A few small files stand in for its build.

use std::fs;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_graphene::ChainId;
use gangway_testkit::Replay;
use reqwest::{Method, Response};
use tempfile::TempDir;

use super::client::{Client, header};
use super::town::Town;

const HOST: &str = "market.example.org";
const SCRIPT: &str = "/_app/immutable/sign.js";

fn script(chain: ChainId) -> String {
    format!("const chain = '{chain}';")
}

fn build() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        ("build/index.html", "shell"),
        ("build/en.html", "home"),
        ("build/en/faq.html", "questions"),
        ("build/docs/index.html", "manual"),
        ("build/a b.txt", "spaced"),
        ("build/.env", "secret"),
        ("secret.txt", "secret"),
        (&format!("build{SCRIPT}"), &script(ChainId::MAINNET)),
        (&format!("build{SCRIPT}.br"), "as brotli"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn with_client(env: Env, folder: &TempDir) -> Env {
    env.with("MARKET_WEB_DIR", folder.path().join("build").display())
        .with("MARKET_WEB_HOSTS", format!("https://{HOST}/, Hidden.onion"))
}

async fn get(client: &Client, path: &str, headers: &[(&str, &str)]) -> Response {
    let request = client.request(Method::GET, path).header("host", HOST);
    headers.iter().fold(request, |it, (name, value)| it.header(*name, *value)).send().await.unwrap()
}

#[tokio::test]
async fn on_mainnet_its_files_are_served_byte_for_byte_by_morphits_rules() {
    let (folder, store) = (build(), TestDatabase::sqlite());
    let env = Replay::morphit_env().with("BLURT_RPC_NODES", Replay::morphit().serve().await);
    let client =
        Client::start(with_client(env, &folder), &store, gangway_core::Clock::system()).await;
    let (mainnet, year) = (script(ChainId::MAINNET), "public, max-age=31536000, immutable");
    for (path, text, kind, caching) in [
        ("/", "shell", "text/html", "no-cache"),
        ("/en", "home", "text/html", "no-cache"),
        ("/en/faq?from=here", "questions", "text/html", "no-cache"),
        ("/docs/", "manual", "text/html", "no-cache"),
        ("/en/@ann.b/order-1", "shell", "text/html", "no-cache"),
        ("/a%20b.txt", "spaced", "text/plain", "no-cache"),
        (SCRIPT, &mainnet, "text/javascript", year),
        ("/_app/immutable/later.js", "shell", "text/html", "no-cache"),
    ] {
        let reply = get(&client, path, &[]).await;
        assert_eq!(
            (reply.status().as_u16(), header(&reply, "cache-control")),
            (200, Some(caching)),
            "{path}"
        );
        assert!(header(&reply, "content-type").unwrap().starts_with(kind), "{path}");
        let policy = header(&reply, "content-security-policy").unwrap();
        assert!(policy.contains("'unsafe-eval'") && policy.contains("https://rpc.blurt.blog"));
        assert_eq!(reply.text().await.unwrap(), text, "{path}");
    }

    let packed = get(&client, SCRIPT, &[("accept-encoding", "gzip, br")]).await;
    assert_eq!(header(&packed, "content-encoding"), Some("br"));
    let tag = header(&packed, "etag").unwrap();
    let again = get(&client, SCRIPT, &[("accept-encoding", "br"), ("if-none-match", tag)]).await;
    assert_eq!(again.status(), 304);

    for path in
        ["/.env", "/..%2Fsecret.txt", "/en%5C..%5Cx", "/v1/unknown", "/rss/x", "/relay/v1/health"]
    {
        let reply = get(&client, path, &[]).await;
        assert_eq!(reply.status(), 404, "{path}");
        assert_eq!(header(&reply, "content-type"), Some("application/json"));
    }
    let onion = client.request(Method::GET, "/en").header("host", "hidden.onion").send();
    assert_eq!(onion.await.unwrap().text().await.unwrap(), "home");
    assert_eq!(client.get("/en").await.status(), 404);
}

#[tokio::test]
async fn on_another_chain_it_signs_for_that_chain_and_reaches_no_other_host() {
    let (folder, town) = (build(), Town::new(TestDatabase::sqlite()).await);
    let client = town.serve_with(with_client(town.env(), &folder)).await;
    let reply = get(&client, SCRIPT, &[("accept-encoding", "br")]).await;
    assert!(header(&reply, "content-security-policy").unwrap().contains("connect-src 'self';"));
    assert_eq!(reply.text().await.unwrap(), script(town.cluster.devnet.chain_id()));
}

#[tokio::test]
async fn its_host_shows_the_api_and_nothing_that_a_session_opens() {
    let (folder, town) = (build(), Town::new(TestDatabase::sqlite()).await);
    let client = town.serve_console(with_client(town.env(), &folder)).await;
    town.settle(&client).await;
    let book = get(&client, "/v1/orderbook", &[]).await;
    assert!(header(&book, "content-security-policy").unwrap().starts_with("default-src 'none'"));
    assert!(book.text().await.unwrap().contains("items"));
    for ours in ["/admin", "/admin/market", "/market", "/sitemap.xml"] {
        assert_eq!(get(&client, ours, &[]).await.text().await.unwrap(), "shell", "{ours}");
    }
}
