//! A client that keeps cookies, and sends the origin and token that a page's script would.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::site::{PASSWORD, text};

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

#[derive(Clone)]
pub(crate) struct Browser {
    pub(crate) host: String,
    pub(crate) agent: &'static str,
    /// Sent in place of the host's own.
    pub(crate) origin: Option<&'static str>,
    pub(crate) cookies: BTreeMap<String, String>,
    address: SocketAddr,
    client: Client,
}

/// A form on an open page, which can be sent any number of times.
pub(crate) struct FilledForm {
    action: String,
    pub(crate) fields: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The envelope's data, which must be there.
    #[track_caller]
    pub(crate) fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.json()["data"].take()
    }

    /// Such as `403 forbidden`, or `200`.
    pub(crate) fn outcome(&self) -> String {
        let code = self.json()["error"]["code"].take();
        format!("{} {}", self.status, code.as_str().unwrap_or_default()).trim().to_owned()
    }

    pub(crate) fn header(&self, name: &str) -> Vec<&str> {
        self.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
    }
}

impl Browser {
    pub(crate) fn new(address: SocketAddr, host: &str) -> Self {
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let client = client.tls_certs_only([]).build().unwrap();
        let cookies = BTreeMap::new();
        Self { host: host.to_owned(), agent: FIREFOX, origin: None, cookies, address, client }
    }

    /// The same browser, when a load balancer sends it to another instance.
    pub(crate) fn at(&self, address: SocketAddr) -> Self {
        Self { address, ..self.clone() }
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}"));
        self.client
            .request(method.parse().unwrap(), format!("http://{}{path}", self.address))
            .header("host", &self.host)
            .header("origin", self.origin.unwrap_or(&format!("https://{}", self.host)))
            .header("user-agent", self.agent)
            .header("cookie", cookies.collect::<Vec<_>>().join("; "))
    }

    pub(crate) async fn send(&mut self, request: RequestBuilder) -> Reply {
        let reply = request.send().await.unwrap();
        let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
        let reply = Reply { status, headers, body: reply.text().await.unwrap() };
        for line in reply.header("set-cookie") {
            match line.split(';').next().unwrap().split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.into(), value.into()),
            };
        }
        reply
    }

    pub(crate) async fn get(&mut self, path: &str) -> Reply {
        self.send(self.request("GET", path)).await
    }

    pub(crate) async fn csrf_token(&mut self) -> String {
        text(&self.get("/v1/auth/session").await.ok()["csrf_token"])
    }

    pub(crate) async fn call(&mut self, method: &str, path: &str, body: Value) -> Reply {
        let token = self.csrf_token().await;
        self.send(self.request(method, path).header("x-csrf-token", token).json(&body)).await
    }

    pub(crate) async fn post(&mut self, path: &str, body: Value) -> Reply {
        self.call("POST", path, body).await
    }

    pub(crate) async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let token = self.csrf_token().await;
        let fields = [fields, &[("csrf_token", &token)]].concat();
        self.send(self.request("POST", path).form(&fields)).await
    }

    /// Opens `page`, and fills in its form that posts to `action`.
    pub(crate) async fn fill(
        &mut self,
        page: &str,
        action: &str,
        typed: &[(&str, &str)],
    ) -> FilledForm {
        let page = self.get(page).await;
        let token = page.body.split(r#"name="csrf_token" value=""#).nth(1);
        let token = token.unwrap_or_else(|| panic!("no form: {page:?}")).split('"').next().unwrap();
        let fields = [typed, &[("csrf_token", token)]].concat();
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        FilledForm { action: action.to_owned(), fields }
    }

    pub(crate) async fn send_form(&mut self, form: &FilledForm) -> Reply {
        self.send(self.request("POST", &form.action).form(&form.fields)).await
    }

    pub(crate) async fn sign_in(&mut self, login: &str) -> Reply {
        self.sign_in_with(login, PASSWORD).await
    }

    pub(crate) async fn sign_in_with(&mut self, login: &str, password: &str) -> Reply {
        self.post("/v1/auth/sign-in", json!({"login": login, "password": password})).await
    }

    /// By the store's word, and not only the access token's.
    pub(crate) async fn is_signed_in(&mut self) -> bool {
        self.get("/v1/users/me").await.status == 200
    }

    pub(crate) async fn id(&mut self) -> String {
        text(&self.get("/me").await.ok()["id"])
    }

    /// One of the session's five, by the end of its name.
    pub(crate) fn cookie(&mut self, name: &str) -> &mut String {
        self.cookies.iter_mut().find(|(full, _)| full.ends_with(name)).expect("the cookie").1
    }
}
