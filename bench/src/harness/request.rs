//! A browser's request, which either this program or `wrk` can send.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use reqwest::{Client, Method, Response, StatusCode};
use serde_json::Value;

use super::service::BROWSER;

const ENCODINGS: &str = "gzip, deflate, br, zstd";

#[derive(Clone)]
pub(crate) struct Request {
    method: Method,
    pub(crate) path: String,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Request {
    pub(crate) fn new(method: Method, path: impl Into<String>) -> Self {
        let bare = Self { method, path: path.into(), headers: Vec::new(), body: String::new() };
        bare.header("User-Agent", BROWSER)
    }

    pub(crate) fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Accepts a compressed reply, as a browser does.
    pub(crate) fn compressed(self) -> Self {
        self.header("Accept-Encoding", ENCODINGS)
    }

    pub(crate) fn body(self, media_type: &str, body: String) -> Self {
        Self { body, ..self.header("Content-Type", media_type) }
    }

    pub(crate) fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    /// Sends it, and returns the reply whatever its status.
    pub(crate) async fn send(&self, client: &Client, to: SocketAddr) -> Result<Response> {
        let request = client.request(self.method.clone(), format!("http://{to}{}", self.path));
        let request =
            self.headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        Ok(request.body(self.body.clone()).send().await?)
    }

    /// Sends it, and fails unless the status is 200.
    pub(crate) async fn succeed(&self, client: &Client, to: SocketAddr) -> Result<Response> {
        let (reply, Self { method, path, .. }) = (self.send(client, to).await?, self);
        let status = reply.status();
        ensure!(status == StatusCode::OK, "{method} {path}: {status}, {}", reply.text().await?);
        Ok(reply)
    }

    /// Its text in HTTP/1.1.
    pub(super) fn on_the_wire(&self, to: SocketAddr) -> String {
        let Self { method, path, headers, body } = self;
        let length = (!method.is_safe()).then(|| ("Content-Length", body.len().to_string()));
        let lines =
            headers.iter().chain(&length).map(|(name, value)| format!("{name}: {value}\r\n"));
        format!("{method} {path} HTTP/1.1\r\nHost: {to}\r\n{}\r\n{body}", String::from_iter(lines))
    }
}
