//! Someone who has signed in.

use reqwest::{RequestBuilder, Response, Url};
use serde_json::{Value, json};

use super::client;

pub(crate) struct Member {
    pub(crate) user: Value,
    origin: String,
    cookies: Vec<String>,
    csrf_token: String,
}

impl Member {
    /// `None` if the link is refused.
    pub(crate) async fn follow(link: &str) -> Option<Self> {
        let link = Url::parse(link).unwrap();
        let (_, token) = link.query_pairs().next().unwrap();
        let origin = link.origin().ascii_serialization();
        Self::enter(origin, "magic-link/confirm", json!({"token": token})).await
    }

    /// `None` if the password is refused.
    pub(crate) async fn sign_in(origin: String, login: &str, password: &str) -> Option<Self> {
        Self::enter(origin, "sign-in", json!({"login": login, "password": password})).await
    }

    async fn enter(origin: String, flow: &str, proof: Value) -> Option<Self> {
        let request = client().post(format!("{origin}/v1/auth/{flow}")).header("origin", &origin);
        let entrance = request.json(&proof).send().await.unwrap().error_for_status().ok()?;
        let mut cookies = cookies_of(&entrance);
        let request = client().get(format!("{origin}/v1/auth/session"));
        let session = request.header("cookie", cookies.join("; ")).send().await.unwrap();
        cookies.extend(cookies_of(&session));
        let session = &session.json::<Value>().await.unwrap()["data"];
        let csrf_token = session["csrf_token"].as_str().unwrap().to_owned();
        Some(Self { user: session["user"].clone(), origin, cookies, csrf_token })
    }

    /// Adds what their browser would.
    pub(crate) fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        request
            .header("origin", &self.origin)
            .header("cookie", self.cookies.join("; "))
            .header("x-csrf-token", &self.csrf_token)
    }
}

fn cookies_of(reply: &Response) -> Vec<String> {
    let lines = reply.headers().get_all("set-cookie").iter();
    lines.map(|line| line.to_str().unwrap().split(';').next().unwrap().to_owned()).collect()
}
