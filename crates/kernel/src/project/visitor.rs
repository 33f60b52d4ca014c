//! A minimal browser, for pages that need no script.

use std::collections::BTreeMap;

use gangway_core::urls::{self, is_local_host};
use reqwest::header::{COOKIE, LOCATION, ORIGIN, REFRESH, SET_COOKIE};
use reqwest::{Client, RequestBuilder, Response};
use url::Url;

use super::{PageForm, Reply};

const MAX_REDIRECTS: usize = 10;
pub(super) const PASSWORD: &str = "a password for tests alone";

/// Keeps cookies, follows redirects and sends forms with their CSRF token. It never leaves this
/// computer. Its methods panic on failure.
pub struct Visitor {
    origin: Url,
    client: Client,
    cookies: BTreeMap<String, String>,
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

    /// Follows the first link on `page` whose text is `label` or, if there is none, contains it.
    pub async fn click(&mut self, page: &Reply, label: &str) -> Reply {
        self.follow(self.client.get(page.link(label))).await
    }

    /// Sends a form that came from [`Reply::form`], as a browser does when its button is pressed.
    pub async fn press(&mut self, form: PageForm) -> Reply {
        self.follow(form.into_request(&self.client)).await
    }

    /// Opens the page at `path`, and posts `fields` to the same address. Unlike
    /// [`press`](Self::press), it sends them whether or not the page has them, and sends no others.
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
            let url = response.url().clone();
            let refresh = || Some(header(REFRESH)?.split_once("url=")?.1);
            let Some(next) = header(LOCATION).or_else(refresh) else {
                return Reply::read(response).await;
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
