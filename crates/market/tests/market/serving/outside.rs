//! Explorers and price sources on loopback, whose responses a test writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_web::axum::http::Uri;
use gangway_web::axum::{self, Router};
use gangway_web::{IntoResponse, Json, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;

pub(super) struct Outside {
    url: String,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    /// By the start of the path and query. Any other request gets a 404.
    replies: BTreeMap<String, Reply>,
    requests: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Reply {
    Json(Value),
    Redirect(String),
    Unavailable,
    /// It keeps the connection open, and never responds.
    Silence,
}

impl Outside {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        let answer = move |uri: Uri| {
            let (target, mut script) = (uri.to_string(), shared.lock());
            let reply = script.replies.iter().rfind(|(start, _)| target.starts_with(*start));
            let reply = reply.map(|(_, reply)| reply.clone());
            script.requests.push(target);
            async move {
                match reply {
                    Some(Reply::Json(body)) => Json(body).into_response(),
                    Some(Reply::Redirect(to)) => {
                        (StatusCode::FOUND, [("location", to)]).into_response()
                    }
                    Some(Reply::Unavailable) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                    Some(Reply::Silence) => std::future::pending().await,
                    None => StatusCode::NOT_FOUND.into_response(),
                }
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { url, script }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub(super) fn reply(&self, start: &str, reply: Reply) {
        self.script.lock().replies.insert(start.to_owned(), reply);
    }

    /// How many requests so far contained `part`.
    pub(super) fn requests(&self, part: &str) -> usize {
        self.script.lock().requests.iter().filter(|target| target.contains(part)).count()
    }
}
