//! One visitor of a site: their cookies, and the token for their writes.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use reqwest::header::SET_COOKIE;
use reqwest::{Method, Response};
use serde_json::{Value, json};

use super::request::Request;
use super::service::Service;

#[derive(Clone, Default)]
pub(crate) struct Browser {
    cookies: BTreeMap<String, String>,
    csrf_token: String,
}

impl Browser {
    /// Follows the sign-in link that a command has `printed`.
    pub(crate) async fn sign_in(service: &Service, printed: &str) -> Result<Self> {
        let token = printed.split_whitespace().find_map(|word| word.split_once("token="));
        let token = json!({"token": token.context("no link was printed")?.1});
        let mut browser = Self::default();
        let confirm = Request::new(Method::POST, "/v1/auth/magic-link/confirm").json(&token);
        browser.succeed(service, confirm).await?;
        browser.fetch_csrf_token(service).await?;
        Ok(browser)
    }

    pub(crate) async fn fetch_csrf_token(&mut self, service: &Service) -> Result<()> {
        let reply = self.succeed(service, Request::get("/v1/auth/session")).await?;
        let session: Value = reply.json().await?;
        self.csrf_token = session["data"]["csrf_token"].as_str().context("no token")?.to_owned();
        Ok(())
    }

    /// `request`, as a page of `service` would send it in this browser.
    pub(crate) fn sign(&self, service: &Service, request: Request) -> Request {
        let request = request.header("Origin", &service.origin).header("Cookie", self.cookies());
        match self.csrf_token.as_str() {
            "" => request,
            token => request.header("X-CSRF-Token", token),
        }
    }

    /// `request`, with a form of these encoded `fields`.
    pub(crate) fn submit(&self, request: Request, fields: &str) -> Request {
        let body = format!("csrf_token={}&{fields}", self.csrf_token);
        request.body("application/x-www-form-urlencoded", body)
    }

    /// Sends `request`, fails unless the status is 200, and keeps the reply's cookies.
    pub(crate) async fn succeed(
        &mut self,
        service: &Service,
        request: Request,
    ) -> Result<Response> {
        let reply = self.sign(service, request).succeed(&service.client, service.address).await?;
        self.keep_cookies(&reply);
        Ok(reply)
    }

    pub(crate) fn keep_cookies(&mut self, reply: &Response) {
        for line in reply.headers().get_all(SET_COOKIE) {
            match line.to_str().ok().and_then(|line| line.split(';').next()?.split_once('=')) {
                Some((name, "")) => self.cookies.remove(name),
                Some((name, value)) => self.cookies.insert(name.to_owned(), value.to_owned()),
                None => None,
            };
        }
    }

    pub(crate) fn cookie(&self, name: &str) -> Option<&str> {
        self.cookies.get(name).map(String::as_str)
    }

    pub(crate) fn take_cookie(&mut self, name: &str) -> Option<String> {
        self.cookies.remove(name)
    }

    /// The `Cookie` header.
    pub(crate) fn cookies(&self) -> String {
        Vec::from_iter(self.cookies.iter().map(|(name, value)| format!("{name}={value}")))
            .join("; ")
    }
}
