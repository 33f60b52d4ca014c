//! A stand-in for an HTTP provider: it gives scripted replies, and keeps what it was sent.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;

pub(crate) struct Provider {
    pub(crate) url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Provider {
    /// Answers 500 once `replies` have run out.
    pub(crate) async fn start(replies: impl IntoIterator<Item = (u16, Value)>) -> Self {
        let replies = Arc::new(Mutex::new(VecDeque::from_iter(replies)));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let log = calls.clone();
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            log.lock().push(Call { path: uri.path().to_owned(), headers, body });
            let (status, body) = replies.lock().pop_front().unwrap_or((500, Value::Null));
            (StatusCode::from_u16(status).unwrap(), body.to_string())
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { url, calls }
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }
}
