//! What only Firestore can get wrong: its limits, and data that was changed outside the store.

mod refusals;

use gangway_accounts::store::{ABSENT, ChangeSet};
use gangway_core::config::Env;
use gangway_core::db::Access;
use gangway_core::ledger::Verdict;
use gangway_core::testing::TestFirestore;
use gangway_core::{Clock, Random};
use gangway_firestore::{Firestore, FirestoreUrl};
use serde_json::{Value, json};

use super::ledger::about;
use super::{Home, Subject, audited, put, tenant};

/// With a key file that does not exist, which only a search for credentials would notice.
async fn open(url: &str, emulator: &str, access: Access) -> Result<Firestore, String> {
    let env = Env::new().with("FIRESTORE_EMULATOR_HOST", emulator);
    let url = FirestoreUrl::parse(url, &env.with("GOOGLE_APPLICATION_CREDENTIALS", "/gone.json"))?;
    let opened = Firestore::open(&url, access, Clock::system(), Random::system()).await;
    opened.map_err(|error| format!("{error:#}"))
}

fn root(project: &TestFirestore) -> String {
    let id = project.url().trim_start_matches("firestore://");
    format!("projects/{id}/databases/(default)/documents")
}

async fn write(project: &TestFirestore, writes: Vec<Value>) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.post(format!("http://{}/v1/{}:commit", project.host(), root(project)));
    let reply = request.bearer_auth("owner").json(&json!({"writes": writes})).send().await;
    reply.unwrap().error_for_status().unwrap();
}

/// Sets these fields of the document at `path`, or with none, deletes it.
async fn tamper(project: &TestFirestore, path: &str, fields: Option<Value>) {
    let name = format!("{}/{path}", root(project));
    let change = fields.map_or(json!({"delete": name}), |fields| {
        let mask: Vec<_> = fields.as_object().unwrap().keys().collect();
        json!({"update": {"name": name, "fields": fields}, "updateMask": {"fieldPaths": mask}})
    });
    write(project, vec![change]).await;
}

async fn subject() -> Subject {
    Subject::new(Home::Firestore(TestFirestore::new())).await
}

#[tokio::test]
async fn it_opens_with_no_credentials_once_it_is_set_up_and_not_by_a_newer_release() {
    let project = TestFirestore::new();
    let open = |access| open(project.url(), project.host(), access);
    assert!(open(Access::Inspector).await.unwrap_err().contains("was never set up"));
    open(Access::Owner).await.unwrap();
    open(Access::Inspector).await.unwrap();
    tamper(&project, "gangway_meta/layout", Some(json!({"version": {"integerValue": "2"}}))).await;
    assert!(open(Access::Owner).await.unwrap_err().ends_with("needs a newer release"));
}

#[tokio::test]
async fn what_is_over_a_limit_is_refused_whole() {
    let (it, long, half) = (subject().await, "x".repeat(1025), "x".repeat(512 * 1024));
    let many = (0..20).map(|key| put(&key.to_string(), ABSENT, &half));
    for (mut changes, cause) in [
        (audited([put(&long, ABSENT, "1")]), "a key is over Firestore's limit of 1024 bytes"),
        (about([&*long]), "a subject is over Firestore's limit of 1024 bytes"),
        (audited([put("big", ABSENT, &half.repeat(2))]), "INVALID_ARGUMENT"),
        (audited(many), "the commit is over the limit of 10 MiB"),
    ] {
        changes.writes.push(put("k", ABSENT, "1"));
        let refusal = it.store.commit(&tenant("a"), changes).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!((it.get("a", "k").await, it.trail("a").await), (None, (0, 0, 0)));
}

#[tokio::test]
async fn a_long_erasure_takes_several_commits_and_none_if_it_conflicts() {
    let it = subject().await;
    assert!(it.commit("a", about(["bo"; 501].into_iter().chain(["cy"]))).await);
    let erasure = |expected| {
        let mut changes = ChangeSet::default();
        (changes.writes, changes.erasures) = (vec![put("k", expected, "1")], vec!["bo".into()]);
        changes
    };
    assert!(!it.commit("a", erasure(7)).await);
    assert_eq!(it.journal.page(&tenant("a"), 0, 1).await.unwrap().personal.len(), 1);
    assert!(it.commit("a", erasure(ABSENT)).await);
    let page = it.journal.page(&tenant("a"), 0, 600).await.unwrap();
    assert_eq!((page.entries.len(), page.personal.len()), (502, 1));
    assert!(it.get("a", "k").await.is_some());
}

#[tokio::test]
async fn tampering_is_a_finding_and_never_a_failed_read() {
    let it = subject().await;
    let Home::Firestore(project) = &*it.home else { unreachable!() };
    let text = |field: &str| Some(json!({field: {"stringValue": "forged"}}));
    let second = "/gangway_entries/00000000000000000002";
    for (name, path, fields, verdict) in [
        ("edited", second, text("details"), Verdict::Altered(2)),
        ("mistyped", second, text("personal"), Verdict::Altered(2)),
        ("dropped", second, None, Verdict::Missing(2)),
        (
            "stray",
            "/gangway_entries/0",
            Some(json!({"seq": {"integerValue": "0"}})),
            Verdict::Stray,
        ),
        ("tip", "", text("hash"), Verdict::Altered(3)),
        ("past-the-tip", "", Some(json!({"seq": {"integerValue": "1"}})), Verdict::Altered(2)),
    ] {
        assert!(it.commit(name, about(["bo"; 3])).await);
        tamper(project, &format!("gangway_tenants/t-{name}{path}"), fields).await;
        assert_eq!(it.verdict(name).await, verdict, "{name}");
    }
}

#[tokio::test]
async fn tenants_are_listed_past_one_page() {
    let it = subject().await;
    let Home::Firestore(project) = &*it.home else { unreachable!() };
    let tip = |number| {
        let name = format!("{}/gangway_tenants/t-{number}", root(project));
        json!({"update": {"name": name, "fields": {"seq": {"integerValue": "1"}}}})
    };
    write(project, (0..301).map(tip).collect()).await;
    assert_eq!(it.journal.chains("").await.unwrap().len(), 301);
    // The last in order, and with no chain.
    tamper(project, "gangway_tenants/t-z/gangway_documents/1", Some(json!({}))).await;
    assert_eq!(it.store.tenants().await.unwrap().len(), 302);
}
