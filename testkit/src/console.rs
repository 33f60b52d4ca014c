//! The console without real accounts: an app that trusts a cookie, and a browser that sends one.

use gangway_core::config::{Config, Env};
use gangway_core::{Id, async_trait};
use gangway_web::{App, Authenticator, Context, Credentials, Error, Fatal, Parts, Principal, Role};
use reqwest::{Client, RequestBuilder};

/// Signs in whoever sends the cookie `operator=<role>/<tenant>`.
pub struct Doorman;

impl Doorman {
    /// The id of everyone that it lets in.
    pub const USER: &str = "00000000000000000000000001";
    pub const NAME_OF_USER: &str = "operator@example.org";

    /// `env`, with the key that sessions need.
    pub fn env(env: Env) -> Env {
        env.with("COOKIE_INTEGRITY_KEY", "c2f1a7d09be34c58a1f06d7e92b4c3a85e17f0d6")
    }
}

#[async_trait]
impl App for Doorman {
    const NAME: &'static str = "doorman";
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new().authenticator(Self))
    }
}

#[async_trait]
impl Authenticator for Doorman {
    async fn authenticate(&self, request: Credentials<'_>) -> Result<Option<Principal>, Error> {
        let id: Id = Self::USER.parse().unwrap();
        let claim = request.cookies.get("operator").and_then(|it| it.split_once('/'));
        Ok(claim.map(|(role, tenant)| {
            Principal::new(id, tenant.parse().unwrap(), role.parse().unwrap(), id)
        }))
    }

    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        Ok(Some(principal))
    }

    async fn name_of(&self, principal: &Principal) -> Result<Option<String>, Error> {
        Ok((principal.id.to_string() == Self::USER).then(|| Self::NAME_OF_USER.to_owned()))
    }

    /// Only a super admin counts as stepped up, so that a test can try both cases.
    async fn is_stepped_up(&self, principal: &Principal) -> Result<bool, Error> {
        Ok(principal.role == Role::SuperAdmin)
    }
}

/// Someone at the console. Their browser keeps cookies, and follows redirects.
pub struct Operator {
    origin: String,
    cookies: Vec<String>,
    http: Client,
}

/// The final response, after all redirects.
#[derive(Debug)]
pub struct Seen {
    pub status: u16,
    /// The final path, with its query.
    pub path: String,
    pub body: String,
}

impl Operator {
    pub fn new(origin: &str, role: Role, tenant: &str) -> Self {
        let http = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let cookies = vec![format!("operator={role}/{tenant}")];
        Self { origin: origin.to_owned(), cookies, http: http.build().unwrap() }
    }

    pub async fn open(&mut self, path: &str) -> Seen {
        self.send(self.http.get(format!("{}{path}", self.origin))).await
    }

    /// Posts a form with the token that `page` holds.
    pub async fn submit(&mut self, page: &Seen, path: &str) -> Seen {
        self.submit_with(page, path, &[]).await
    }

    pub async fn submit_with(&mut self, page: &Seen, path: &str, fields: &[(&str, &str)]) -> Seen {
        let token = ("csrf_token", page.between(r#"name="csrf_token" value=""#, "\"")[0]);
        let form = [&[token], fields].concat();
        let request = self.http.post(format!("{}{path}", self.origin));
        self.send(request.header("origin", &self.origin).form(&form)).await
    }

    async fn send(&mut self, request: RequestBuilder) -> Seen {
        let reply = request.header("cookie", self.cookies.join("; ")).send().await.unwrap();
        for line in reply.headers().get_all("set-cookie") {
            let pair = line.to_str().unwrap().split(';').next().unwrap();
            self.cookies.retain(|held| held.split('=').next() != pair.split('=').next());
            self.cookies.push(pair.to_owned());
        }
        if let Some(location) = reply.headers().get("location") {
            return Box::pin(self.open(location.to_str().unwrap())).await;
        }
        let (status, path) =
            (reply.status().as_u16(), reply.url().as_str()[self.origin.len()..].to_owned());
        Seen { status, path, body: reply.text().await.unwrap() }
    }
}

impl Seen {
    /// Each piece of the body that follows `start`, up to the next `end`.
    pub fn between(&self, start: &str, end: &str) -> Vec<&str> {
        self.body.split(start).skip(1).filter_map(|rest| rest.split(end).next()).collect()
    }

    /// The body with no tags, and single spaces.
    pub fn text(&self) -> String {
        let pieces = self.body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    /// Where "Next page" leads.
    pub fn next_page(&self) -> Option<String> {
        let (before, _) = self.body.split_once(r#"" rel="next""#)?;
        Some(before.rsplit('"').next()?.replace("&#38;", "&"))
    }

    #[track_caller]
    pub fn assert_shows(&self, phrases: &[&str]) {
        let text = self.text();
        assert_eq!(self.status, 200, "{text}");
        for phrase in phrases {
            assert!(text.contains(phrase), "{} does not show {phrase:?}:\n{text}", self.path);
        }
    }

    /// Asserts that no phrase is in the text or in the markup.
    #[track_caller]
    pub fn assert_hides(&self, phrases: &[&str]) {
        for phrase in phrases {
            let is_there = self.body.contains(phrase) || self.text().contains(phrase);
            assert!(!is_there, "{} shows {phrase:?}:\n{}", self.path, self.text());
        }
    }
}
