//! A certified OpenID Connect provider, in a process of its own, and a visitor's way through it.

use std::process::Stdio;

use gangway_core::config::Env;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use url::{Position, Url};

use crate::browser::{Browser, Reply};
use crate::site::HOST;

/// It has characters that must be escaped in an `Authorization` header.
const SECRET: &str = "a secret~with+signs:%41";

pub(super) struct Provider {
    pub(super) issuer: String,
    process: Child,
}

impl Provider {
    pub(super) async fn start() -> Self {
        let script =
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/accounts/oidc_provider/provider.mjs");
        let mut node = Command::new("node");
        node.args([script, SECRET]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        node.args(["", "acme."].map(|sub| format!("https://{sub}{HOST}/sign-in/oidc/callback")));
        let mut process = node.spawn().expect("Node.js is installed");
        let line = BufReader::new(process.stdout.as_mut().unwrap()).lines().next_line().await;
        Self { issuer: line.unwrap().expect("`npm ci` has installed oidc-provider"), process }
    }

    pub(super) async fn stop(&mut self) {
        self.process.kill().await.unwrap();
    }

    pub(super) fn env(&self, env: Env) -> Env {
        env.with("OIDC_ISSUER", &self.issuer)
            .with("OIDC_CLIENT_ID", "site")
            .with("OIDC_CLIENT_SECRET", SECRET)
            .with("OIDC_NAME", "Acme <ID>")
    }

    /// `provider.mjs` lists the wishes. They replace the earlier ones.
    pub(super) async fn wish(&self, wishes: Value) {
        let mut client = self.browser();
        assert_eq!(client.send(client.request("POST", "/test").json(&wishes)).await.status, 200);
    }

    fn browser(&self) -> Browser {
        let host = self.issuer.trim_start_matches("http://");
        Browser::new(host.parse().unwrap(), host)
    }

    /// Follows the site's redirect, and fills in the provider's pages as `login`, or cancels if
    /// there is none. Returns the path on the site that the provider sends the visitor back to.
    pub(super) async fn answer(&self, redirect: &Reply, login: Option<&str>) -> String {
        let location = |reply: &Reply| {
            assert_eq!(reply.status, 303, "{}", reply.body);
            Url::parse(&self.issuer).unwrap().join(reply.header("location")[0]).unwrap()
        };
        let (mut browser, mut url) = (self.browser(), location(redirect));
        while url.as_str().starts_with(&self.issuer) {
            let path = &url[Position::BeforePath..];
            let mut reply = browser.get(path).await;
            if reply.status == 200 {
                let prompt =
                    if reply.body.contains(r#"value="login""#) { "login" } else { "consent" };
                let request = match login {
                    Some(login) => {
                        browser.request("POST", path).form(&[("prompt", prompt), ("login", login)])
                    }
                    None => browser.request("GET", &format!("{path}/abort")),
                };
                reply = browser.send(request).await;
            }
            url = location(&reply);
        }
        url[Position::BeforePath..].to_owned()
    }

    /// Goes from `path` on the site to the provider, signs in there, and comes back.
    pub(super) async fn visit(&self, browser: &mut Browser, path: &str, login: &str) -> Reply {
        let callback = self.answer(&browser.get(path).await, Some(login)).await;
        browser.get(&callback).await
    }

    pub(super) async fn sign_in(&self, browser: &mut Browser, login: &str) -> Reply {
        self.visit(browser, "/sign-in/oidc", login).await
    }

    /// Follows the link on the account page.
    pub(super) async fn link(&self, browser: &mut Browser, login: &str) -> Reply {
        let path = path_in(&browser.get("/account").await, "/account/identities/link");
        self.visit(browser, &path, login).await
    }
}

/// The first attribute of `page` whose value starts with `start`.
#[track_caller]
pub(super) fn path_in(page: &Reply, start: &str) -> String {
    let found = page.body.split('"').find(|part| part.starts_with(start));
    found.unwrap_or_else(|| panic!("no {start} in {}", page.body)).to_owned()
}
