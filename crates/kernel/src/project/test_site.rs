//! A project's whole service inside one test, and a minimal browser for pages that need no script.

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_core::Random;
use gangway_core::config::{Env, Environment};
use gangway_core::urls::{self, is_local_host};
use gangway_standins::Mail;
use gangway_web::Context;
use reqwest::header::{COOKIE, LOCATION, ORIGIN, REFRESH, SET_COOKIE};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use url::Url;

use super::Providers;
use crate::settings::{DATABASE_URL, is_generated};
use crate::{Kernel, Launch, Running};

/// Only a test that is about to fail waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);
const ASK_EVERY: Duration = Duration::from_millis(25);
const MAX_REDIRECTS: usize = 10;
const PASSWORD: &str = "a password for tests alone";

/// Serves on a free loopback port, with an empty SQLite file, fresh secrets, the project's
/// `customer.json`, and stand-ins for mail and Stripe. It reads no env file. Its methods panic on
/// failure.
pub struct TestSite {
    running: Running,
    providers: Providers,
    _folder: TempDir,
}

impl TestSite {
    /// Migrates the database, and starts the apps and their workers.
    pub async fn start(kernel: Kernel) -> Self {
        Self::start_with(kernel, Env::new()).await
    }

    /// The same, with further settings.
    pub async fn start_with(kernel: Kernel, settings: Env) -> Self {
        let folder = TempDir::new().expect("there is a temporary folder");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port is free");
        let port = listener.local_addr().expect("it is bound").port();
        let secrets = kernel.keys().into_iter().filter(is_generated);
        let secrets =
            secrets.map(|key| (key.name, const_hex::encode(Random::system().bytes::<32>())));
        let mut env = Env::from_iter(secrets)
            .with(Environment::KEY, Environment::Dev)
            .with("PUBLIC_ORIGIN", format!("http://localhost:{port}"))
            .with(
                DATABASE_URL.key.name,
                format!("sqlite://{}", folder.path().join("test.db").display()),
            );
        let brand = kernel.cargo_project().map(|root| root.join("env/customer.json"));
        if let Some(brand) = brand.filter(|brand| brand.exists()) {
            env = env.with("CUSTOMER_FILE", brand.display());
        }
        for (key, value) in kernel.presets.iter().copied().chain(settings.iter()) {
            env = env.with(key, value);
        }
        let providers = Providers::start().await.expect("the stand-ins start");
        let started = kernel.start(Launch::new(providers.complete(env)).listener(listener)).await;
        let running = started.unwrap_or_else(|fatal| panic!("the site does not start: {fatal}"));
        Self { running, providers, _folder: folder }
    }

    /// The database, the brand and the rest, as the apps have them.
    pub fn context(&self) -> &Context {
        self.running.context()
    }

    /// A visitor with no cookies.
    pub fn visitor(&self) -> Visitor {
        Visitor::new(self.running.public_origin())
    }

    /// Someone who has registered with `email`, has followed the mailed link, and is signed in.
    pub async fn sign_up(&self, email: &str) -> Visitor {
        let mut visitor = self.visitor();
        let link = async { self.mail_to(email).await.link().expect("the mail has a link") };
        visitor.sign_up(email, link).await;
        visitor
    }

    /// The newest mail to `address`, once there is one.
    pub async fn mail_to(&self, address: &str) -> Mail {
        let mail = timeout(TIMEOUT, self.providers.inbox.newest_to(address)).await;
        mail.unwrap_or_else(|_| panic!("no mail was sent to {address}"))
    }
}

/// Polls `probe` until it returns a value. Use it to wait for a worker.
///
/// # Panics
/// After a minute.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let answered = async {
        loop {
            match probe().await {
                Some(answer) => return answer,
                None => sleep(ASK_EVERY).await,
            }
        }
    };
    timeout(TIMEOUT, answered).await.expect("the condition was not met within a minute")
}

/// Keeps cookies, follows redirects and sends forms with their CSRF token. It never leaves this
/// computer. Its methods panic on failure.
pub struct Visitor {
    origin: Url,
    client: Client,
    cookies: BTreeMap<String, String>,
}

/// The final response, after redirects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The last status.
    pub status: StatusCode,
    /// The address that the browser would show.
    pub url: Url,
    /// The body.
    pub text: String,
}

impl Visitor {
    /// A visitor to the site at `origin`, with no cookies.
    pub fn new(origin: &str) -> Self {
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Self {
            origin: origin.parse().expect("the origin is a URL"),
            client: client.build().expect("there is an HTTP client"),
            cookies: BTreeMap::new(),
        }
    }

    /// Opens a path of the site, or a whole URL.
    pub async fn get(&mut self, path: &str) -> Reply {
        let url = self.origin.join(path).expect("the path is valid");
        self.follow(self.client.get(url)).await
    }

    /// Opens the page at `path`, and posts `fields` to the same address.
    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let Reply { url, text, .. } = self.get(path).await;
        let token = text.split_once(r#"name="csrf_token" value=""#);
        let token = token.and_then(|(_, rest)| Some(("csrf_token", rest.split_once('"')?.0)));
        let fields: Vec<_> = fields.iter().copied().chain(token).collect();
        let origin = urls::origin(&url);
        self.follow(self.client.post(url).header(ORIGIN, origin).form(&fields)).await
    }

    /// Presses Pay on a stand-in's checkout page, and returns to the site.
    pub async fn pay(&mut self, checkout: &Reply) -> Reply {
        assert_ne!(checkout.url.origin(), self.origin.origin(), "no checkout: {}", checkout.text);
        self.submit(checkout.url.as_str(), &[("choice", "pay")]).await
    }

    /// Registers as `email`, and then follows the `link` that was mailed.
    pub async fn sign_up(&mut self, email: &str, link: impl Future<Output = String>) {
        let fields = [("email", email), ("name", "Test"), ("password", PASSWORD)];
        let reply = self.submit("/register", &fields).await;
        assert_eq!(reply.status, 200, "cannot register: {}", reply.text);
        let link: Url = link.await.parse().expect("the link is a URL");
        let (_, token) = link.query_pairs().next().expect("the link has a token");
        let reply = self.submit(link.as_str(), &[("token", &token), ("password", PASSWORD)]).await;
        assert_eq!(reply.status, 200, "cannot confirm the address: {}", reply.text);
    }

    async fn follow(&mut self, mut request: RequestBuilder) -> Reply {
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(request).await;
            let header = |name| response.headers().get(name)?.to_str().ok();
            let (status, url) = (response.status(), response.url().clone());
            let refresh = || Some(header(REFRESH)?.split_once("url=")?.1);
            let Some(next) = header(LOCATION).or_else(refresh) else {
                return Reply { status, url, text: response.text().await.expect("it has a body") };
            };
            request = self.client.get(url.join(next).expect("it redirects to a URL"));
        }
        panic!("more than {MAX_REDIRECTS} redirects");
    }

    async fn send(&mut self, request: RequestBuilder) -> Response {
        let mut request = request.build().expect("the request is valid");
        let url = request.url().clone();
        assert!(url.host_str().is_some_and(is_local_host), "a test may not go to {url}");
        let cookies: Vec<_> = self.cookies.iter().map(|(k, v)| format!("{k}={v}")).collect();
        if url.origin() == self.origin.origin() && !cookies.is_empty() {
            let cookies = cookies.join("; ").parse().expect("they came in headers");
            request.headers_mut().insert(COOKIE, cookies);
        }
        let response = self.client.execute(request).await;
        let response = response.unwrap_or_else(|error| panic!("{url} does not answer: {error}"));
        let set = response.headers().get_all(SET_COOKIE).into_iter();
        let set = set.filter_map(|line| line.to_str().ok()?.split(';').next()?.split_once('='));
        self.cookies.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
        self.cookies.retain(|_, value| !value.is_empty());
        response
    }
}
