//! The refusals that the emulator never gives, from a gate that stands before it.

use std::sync::Arc;

use axum::http::{StatusCode, Uri};
use gangway_accounts::store::{ABSENT, ChangeSet, CommitError, Range, Store, Verbatim};
use gangway_core::db::Access;
use gangway_core::outbox::Intent;
use gangway_core::testing::TestFirestore;
use gangway_firestore::Firestore;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{audited, open, put, tenant};

/// Passes calls on, except those to the method that it is told to answer itself.
struct Gate {
    project: TestFirestore,
    host: String,
    rule: Arc<Mutex<Rule>>,
}

#[derive(Default)]
struct Rule {
    answer: Option<(&'static str, u16, Value)>,
    answered: usize,
}

impl Gate {
    async fn start() -> Self {
        let (project, rule) = (TestFirestore::new(), Arc::<Mutex<Rule>>::default());
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let (emulator, shared) = (project.host().to_owned(), rule.clone());
        let serve = async move |uri: Uri, body: String| {
            let answer = shared.lock().answer.clone().filter(|it| uri.path().ends_with(it.0));
            if let Some((_, status, body)) = answer {
                shared.lock().answered += 1;
                return (StatusCode::from_u16(status).unwrap(), body.to_string());
            }
            let request = client.post(format!("http://{emulator}{uri}")).bearer_auth("owner");
            let reply = request.header("content-type", "application/json").body(body).send().await;
            let reply = reply.unwrap();
            (reply.status(), reply.text().await.unwrap())
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { project, host, rule }
    }

    fn answer(&self, method: &'static str, status: u16, body: Value) {
        *self.rule.lock() = Rule { answer: Some((method, status, body)), answered: 0 };
    }

    async fn open(&self) -> Result<Firestore, String> {
        open(self.project.url(), &self.host, Access::Owner).await
    }
}

fn refusal(status: &str) -> Value {
    json!({"error": {"status": status, "message": "No."}})
}

#[tokio::test]
async fn a_refused_read_is_never_an_absent_document() {
    let (gate, a) = (Gate::start().await, tenant("a"));
    let store = gate.open().await.unwrap();
    for (status, body, cause) in [
        (403, json!([refusal("PERMISSION_DENIED")]), "Firestore PERMISSION_DENIED: No."),
        (404, refusal("NOT_FOUND"), "Firestore NOT_FOUND: No."),
        (200, json!([{}, refusal("UNAVAILABLE")]), "Firestore UNAVAILABLE: No."),
        (404, json!("a proxy's page"), "Firestore: HTTP status 404"),
        (200, json!("a proxy's page"), "Firestore: the response is unreadable"),
    ] {
        gate.answer("", status, body);
        let got = store.get(&a, "note", "k").await.err().unwrap();
        let listed = store.list(&a, "note", Range::first(1)).await.err().unwrap();
        assert!([got, listed].iter().all(|error| error.to_string().ends_with(cause)), "{cause}");
    }
    gate.answer(":batchGet", 200, json!([]));
    assert!(store.get(&a, "note", "k").await.is_err());
}

#[tokio::test]
async fn a_refused_commit_is_never_a_conflict_and_only_a_lost_race_is_sent_again() {
    let gate = Gate::start().await;
    let store = gate.open().await.unwrap();
    for (status, name, sent) in
        [(403, "PERMISSION_DENIED", 1), (503, "UNAVAILABLE", 1), (409, "ABORTED", 20)]
    {
        gate.answer(":commit", status, refusal(name));
        let outcome = store.commit(&tenant("a"), audited([put("k", ABSENT, "1")])).await;
        assert!(matches!(outcome, Err(CommitError::Store(why)) if why.to_string().contains(name)));
        assert_eq!(gate.rule.lock().answered, sent);
    }
}

#[tokio::test]
async fn a_mark_that_is_set_after_it_was_read_stops_the_commit() {
    let (gate, a) = (Gate::start().await, tenant("a"));
    let store = gate.open().await.unwrap();
    store.apply(&a, "", "moving", Vec::new()).await.unwrap();
    gate.answer(":batchGet", 200, json!([{"missing": "the mark"}]));
    let mut changes = ChangeSet::default();
    changes.intents.push(Intent::new("note", &"hello").unwrap());
    assert!(store.commit(&a, changes).await.unwrap_err().to_string().contains("ALREADY_EXISTS"));
    assert!(store.messages(None, 1).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_missing_index_stops_the_start_with_its_remedy() {
    let gate = Gate::start().await;
    gate.answer(":runQuery", 400, json!([refusal("FAILED_PRECONDITION")]));
    let refusal = gate.open().await.unwrap_err();
    assert!(refusal.contains("Deploy firestore.indexes.json") && refusal.ends_with("No."));
}
