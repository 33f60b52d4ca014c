//! The node, explorers and price sources of the second corpus, on loopback.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use gangway_testkit::{Replay, json};
use gangway_web::axum::body::Bytes;
use gangway_web::axum::http::Uri;
use gangway_web::axum::{self, Router};
use gangway_web::{IntoResponse, Json, Response, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::compare::{difference, items, text};

pub(super) const CORPUS: &str = "morphit/conformance-2";

pub(super) struct StandIns {
    pub chain: Arc<Replay>,
    pub node_url: String,
    pub outside_url: String,
    /// Whether the node answers every request with 503.
    pub is_node_down: AtomicBool,
    /// How many transactions were sent to the node.
    pub broadcasts: AtomicUsize,
    /// Whether every explorer and price source answers with 503.
    pub is_outside_down: AtomicBool,
    /// The methods that fail, and the prefixes of the paths that fail.
    down: Vec<String>,
    fixed_calls: Value,
    outside: Value,
}

impl StandIns {
    pub(super) async fn start(down: &Value) -> Arc<Self> {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (node, outside) = (bind().await, bind().await);
        let url = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap());
        let stand_ins = Arc::new(Self {
            chain: Replay::of_corpus(CORPUS),
            node_url: url(&node),
            outside_url: url(&outside),
            is_node_down: false.into(),
            broadcasts: 0.into(),
            is_outside_down: false.into(),
            down: items(down).map(|it| text(it).to_owned()).collect(),
            fixed_calls: json(&format!("{CORPUS}/node.json")),
            outside: json(&format!("{CORPUS}/outside.json")),
        });
        let (for_node, for_outside) = (stand_ins.clone(), stand_ins.clone());
        let answer = move |body: Bytes| std::future::ready(for_node.answer_request(&body));
        tokio::spawn(axum::serve(node, Router::new().fallback(answer)).into_future());
        let answer = move |uri: Uri| std::future::ready(for_outside.answer_outside(&uri));
        tokio::spawn(axum::serve(outside, Router::new().fallback(answer)).into_future());
        stand_ins
    }

    fn answer_request(&self, body: &[u8]) -> Response {
        if self.is_node_down.load(SeqCst) {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let reply = match serde_json::from_slice(body).unwrap() {
            Value::Array(calls) => calls.iter().map(|call| self.answer_call(call)).collect(),
            call => self.answer_call(&call),
        };
        Json(reply).into_response()
    }

    fn answer_call(&self, call: &Value) -> Value {
        let method = text(&call["method"]).trim_start_matches("condenser_api.");
        self.broadcasts.fetch_add(method.starts_with("broadcast_transaction").into(), SeqCst);
        let is_this_call = |fixed: &&Value| {
            fixed["method"] == method
                && difference(&call["params"], &fixed["params"], &Value::Null).is_none()
        };
        let (key, value) = match items(&self.fixed_calls).find(is_this_call) {
            _ if self.down.iter().any(|name| name == method) => {
                ("error", json!({"code": -32003, "message": "Unable to acquire database lock"}))
            }
            Some(fixed) if fixed.get("error").is_some() => ("error", fixed["error"].clone()),
            Some(fixed) => ("result", fixed["result"].clone()),
            None => {
                let reply = self.chain.handle(call.to_string().as_bytes());
                return serde_json::from_slice(&reply).unwrap();
            }
        };
        json!({"jsonrpc": "2.0", "id": call["id"], key: value})
    }

    fn answer_outside(&self, uri: &Uri) -> Response {
        let is_path_down = self.down.iter().any(|prefix| uri.path().starts_with(prefix));
        if is_path_down || self.is_outside_down.load(SeqCst) {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let asked = path_and_parameters(&uri.to_string());
        let is_asked = |reply: &&Value| path_and_parameters(text(&reply["path"])) == asked;
        let Some(reply) = items(&self.outside).find(is_asked) else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let status = reply["status"].as_u64().map_or(200, |status| status.try_into().unwrap());
        let status = StatusCode::from_u16(status).unwrap();
        match reply.get("body") {
            Some(body) => (status, Json(body)).into_response(),
            None => (status, reply["text"].as_str().unwrap_or_default().to_owned()).into_response(),
        }
    }
}

fn path_and_parameters(target: &str) -> (String, BTreeSet<(String, String)>) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    (path.to_owned(), url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
}
