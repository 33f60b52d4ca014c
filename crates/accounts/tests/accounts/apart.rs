//! The running app, with a store of its own.

use gangway_accounts::Accounts;
use gangway_accounts::store::{Range, SqlStore};
use gangway_core::Tenant;
use gangway_core::config::Env;
use gangway_core::ledger::{self, Verdict};
use gangway_core::testing::{SmtpServer, TestDatabase, TestFirestore};
use gangway_kernel::{Kernel, Launch};
use gangway_web::Role;
use serde_json::{Value, json};

use crate::site::{self, PASSWORD, Site};

const EMAIL: &str = "zanzibar@example.com";
const WORKER_TOKEN: &str = "a token with which the test steps workers";

async fn work(site: &Site, job: &str) -> Value {
    let mut scheduler = site.browser();
    let request = scheduler.request("POST", &format!("/worker/{job}")).bearer_auth(WORKER_TOKEN);
    let reply = scheduler.send(request).await;
    assert_eq!(reply.status, 200, "{}", reply.body);
    reply.json()
}

/// One person's whole stay, beside another tenant.
async fn sign_up_sign_in_and_be_erased(apart: impl FnOnce(Env) -> Env) {
    let mut smtp = SmtpServer::start().await;
    let env = |env| apart(env).with("SMTP_URL", smtp.url()).with("WORKER_TOKEN", WORKER_TOKEN);
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), env).await;
    let (journal, default) = (&site.running.context().journals()[1].1, Tenant::default());

    let mut zan = site.browser();
    zan.post("/v1/auth/register", json!({"email": EMAIL, "password": PASSWORD})).await.ok();
    let (_, mut root) = site.member("default", "root@example.com", Role::SuperAdmin).await;
    assert!(root.get("/admin/outbox?of=accounts/default").await.body.contains("Waiting"));
    work(&site, "relay.accounts").await;
    // The relay's lanes deliver side by side, so the admin's own mail may come first.
    let mut mail = smtp.next().await;
    if mail.recipients == ["root@example.com"] {
        mail = smtp.next().await;
    }
    assert_eq!(mail.recipients, [EMAIL]);
    let token = mail.text.split_once("?token=").unwrap().1.split_whitespace().next();
    zan.post("/v1/auth/verify-email", json!({"token": token, "password": PASSWORD})).await.ok();
    let mut zan = site.browser();
    zan.sign_in(EMAIL).await.ok();
    let id = zan.id().await;
    let user = format!("/v1/admin/users/{id}");

    let acme = [("slug", "acme"), ("name", "Acme"), ("host", "acme.example.test")];
    assert_eq!(root.submit("/admin/tenants", &acme).await.status, 303);
    let (_, mut boss) = site.member("acme", "boss@acme.test", Role::SuperAdmin).await;
    assert_eq!(boss.get(&user).await.status, 404);
    assert_eq!(boss.get("/admin/ledger?of=accounts/default").await.status, 404);
    let theirs = boss.get("/admin/ledger?of=accounts/acme").await.body;
    assert!(theirs.contains("user.") && !theirs.contains(&id));
    assert_eq!(boss.clone().sign_in(EMAIL).await.status, 401);

    let is_on_record = async || {
        let page = journal.page(&default, 0, 500).await.unwrap();
        page.personal.iter().any(|it| it.as_text().1.contains(EMAIL))
    };
    assert!(is_on_record().await);
    root.call("DELETE", &user, json!({})).await.ok();
    assert!(!is_on_record().await && !zan.is_signed_in().await);
    work(&site, "accounts.projections").await;
    assert_eq!(root.get("/v1/admin/stats").await.ok()["users"], 1);

    let verdict = ledger::verify(&**journal, &default, &[]).await.unwrap();
    assert!(matches!(verdict, Verdict::Intact(5..)), "{verdict}");
    work(&site, "verifier.accounts").await;
    let ours = root.get("/admin/ledger?of=accounts/default").await.body;
    assert!(ours.contains("Verified to the end") && ours.contains("user.erased"));
    assert_eq!(root.get("/health").await.json()["status"], "ok");

    let shared = site.documents().list(&default, "user", Range::first(1)).await.unwrap();
    assert!(shared.is_empty() && site.ledger().await.is_empty());
}

#[tokio::test]
async fn on_firestore_someone_signs_up_by_smtp_signs_in_and_is_erased() {
    sign_up_sign_in_and_be_erased(|env| TestFirestore::new().env(env)).await;
}

#[tokio::test]
async fn on_postgres_someone_signs_up_by_smtp_signs_in_and_is_erased() {
    let own = TestDatabase::postgres().await;
    sign_up_sign_in_and_be_erased(|env| env.with("ACCOUNTS_STORE_URL", own.url())).await;
}

async fn change_an_address(apart: impl FnOnce(Env) -> Env) {
    const NEW: &str = "zan@new.example.com";
    let mut smtp = SmtpServer::start().await;
    let env = |env| apart(env).with("SMTP_URL", smtp.url()).with("WORKER_TOKEN", WORKER_TOKEN);
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), env).await;
    let (user, mut zan) = site.member("default", EMAIL, Role::Customer).await;

    zan.post("/v1/auth/email", json!({"email": NEW})).await.ok();
    work(&site, "relay.accounts").await;
    let mut mail = smtp.next().await;
    while mail.recipients != [NEW] {
        mail = smtp.next().await;
    }
    let token = mail.text.split_once("?token=").unwrap().1.split_whitespace().next();
    assert_eq!(
        zan.post("/v1/auth/email/confirm", json!({"token": token})).await.ok()["email"],
        NEW
    );

    assert_eq!(site.member("default", NEW, Role::Customer).await.0.id, user.id);
    assert_ne!(site.member("default", EMAIL, Role::Customer).await.0.id, user.id);
}

#[tokio::test]
async fn on_firestore_an_address_changes_and_frees_the_old_one() {
    change_an_address(|env| TestFirestore::new().env(env)).await;
}

#[tokio::test]
async fn on_postgres_an_address_changes_and_frees_the_old_one() {
    let own = TestDatabase::postgres().await;
    change_an_address(|env| env.with("ACCOUNTS_STORE_URL", own.url())).await;
}

#[tokio::test]
async fn with_a_mirror_an_address_changes_and_frees_the_old_one() {
    let (own, mirror) = (TestDatabase::sqlite(), TestDatabase::sqlite());
    let with_mirror = |env: Env| env.with("ACCOUNTS_MIRROR_URL", mirror.url());
    change_an_address(|env| with_mirror(env).with("ACCOUNTS_STORE_URL", own.url())).await;
}

#[tokio::test]
async fn a_setting_that_cannot_hold_stops_the_start_by_name() {
    let store = TestDatabase::sqlite();
    for (accounts, url, cause) in [
        (Accounts::new(), "mysql://me:hunter2@localhost", "must start with sqlite://"),
        (Accounts::new(), "sqlite:///gone/accounts.db", "/gone/accounts.db"),
        (Accounts::new().store(SqlStore::new), store.url(), "has a store of its own"),
    ] {
        let launch = Launch::new(site::env(&store).with("ACCOUNTS_STORE_URL", url));
        let refusal = Kernel::new().app(accounts).start(launch).await.unwrap_err().to_string();
        assert!(
            refusal.starts_with("ACCOUNTS_STORE_URL: ") && refusal.contains(cause),
            "{refusal}"
        );
        assert!(!refusal.contains("hunter2"));
    }
}
