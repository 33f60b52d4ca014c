//! The five cookies, refresh families, and how soon a change reaches a session.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use futures_util::future::join_all;
use gangway_accounts::Accounts;
use gangway_accounts::store::{ChangeSet, CommitError, Document, Range, SqlStore, Store};
use gangway_core::db::DbError;
use gangway_core::testing::TestDatabase;
use gangway_core::{Tenant, async_trait, test_on_both_databases};
use gangway_web::Role;
use serde_json::{Value, json};

use crate::site::{Site, text};

const ACCESS_SECONDS: u64 = 300;
const DAY: u64 = 86_400;

fn claims(jwt: &str) -> Value {
    serde_json::from_slice(&BASE64.decode(jwt.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

#[tokio::test]
async fn a_session_is_five_cookies_of_which_scripts_see_one() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer("bo@example.com").await;
    let reply = site.browser().sign_in("bo@example.com").await;

    let lines = reply.header("set-cookie");
    let names: Vec<_> = lines.iter().map(|line| line.split('=').next().unwrap()).collect();
    let five = ["access", "server", "refresh", "identity", "device"];
    assert_eq!(names, five.map(|name| format!("__Host-session-{name}")));
    for line in lines {
        assert!(line.ends_with("SameSite=Lax; Secure") && !line.contains("Domain"), "{line}");
        assert_eq!(line.contains("HttpOnly"), !line.contains("identity="), "{line}");
    }
}

#[tokio::test]
async fn an_access_token_is_useless_alone_altered_or_in_another_browser() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, mut al) =
        (site.customer("bo@example.com").await, site.customer("al@example.com").await);
    let refresh_token = bo.cookie("refresh").clone();
    bo.cookies.retain(|name, _| !name.ends_with("refresh"));
    assert_eq!(bo.get("/me").await.status, 200);

    let jwt = bo.cookie("access").clone();
    let [header, payload, signature] = jwt.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let mut promoted = claims(&jwt);
    promoted["role"] = json!("super_admin");
    let unsigned = BASE64.encode(r#"{"typ":"JWT","alg":"none"}"#);
    for (cookie, value) in [
        ("access", format!("{header}.{}.{signature}", BASE64.encode(promoted.to_string()))),
        ("access", format!("{unsigned}.{payload}.")),
        ("access", refresh_token),
        ("access", al.cookie("access").clone()),
        ("server", al.cookie("server").clone()),
        ("server", String::new()),
        ("device", al.cookie("device").clone()),
        ("device", String::new()),
    ] {
        let mut thief = bo.clone();
        *thief.cookie(cookie) = value.clone();
        assert_eq!(thief.get("/me").await.status, 401, "{cookie}={value}");
    }
    assert_eq!(al.get("/me").await.status, 200);
    al.agent = "Mozilla/5.0 (Windows NT 10.0) Chrome/140.0 Safari/537.36";
    assert_eq!(al.get("/me").await.status, 401);
    site.wait(ACCESS_SECONDS);
    assert_eq!(bo.get("/me").await.status, 401);
}

struct Counted(SqlStore, Arc<AtomicUsize>);

#[async_trait]
impl Store for Counted {
    fn ledger(&self) -> &dyn gangway_core::store::LedgerStore {
        self.0.ledger()
    }

    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError> {
        self.1.fetch_add(1, SeqCst);
        self.0.get(tenant, kind, key).await
    }

    async fn get_each(
        &self,
        tenant: &Tenant,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<Document>>, DbError> {
        self.1.fetch_add(1, SeqCst);
        self.0.get_each(tenant, names).await
    }

    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        range: Range<'_>,
    ) -> Result<Vec<Document>, DbError> {
        // The tenants are reloaded in the background, whether or not there are requests.
        self.1.fetch_add((kind != "tenant").into(), SeqCst);
        self.0.list(tenant, kind, range).await
    }

    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError> {
        self.1.fetch_add(1, SeqCst);
        self.0.commit(tenant, changes).await
    }
}

#[tokio::test]
async fn a_valid_session_costs_no_call_to_the_store_and_its_account_one() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let accounts = Accounts::new().store(move |it| Counted(SqlStore::new(it), counter.clone()));
    let site = Site::start_with(TestDatabase::sqlite(), accounts, |env| env).await;
    let mut bo = site.customer("bo@example.com").await;

    assert!(calls.swap(0, SeqCst) > 0);
    site.wait(ACCESS_SECONDS - 1);
    assert_eq!((bo.get("/me").await.status, calls.load(SeqCst)), (200, 0));
    assert_eq!((bo.get("/v1/users/me").await.status, calls.load(SeqCst)), (200, 1));
}

test_on_both_databases! {
    async fn twenty_parallel_refreshes_rotate_once_and_revoke_nothing(store: TestDatabase) {
        let site = Site::start(store).await;
        let bo = site.customer("bo@example.com").await;
        site.wait(ACCESS_SECONDS);

        let mut tabs = vec![bo; 20];
        let replies = join_all(tabs.iter_mut().map(|tab| tab.get("/me"))).await;
        assert!(replies.iter().all(|reply| reply.status == 200), "{replies:?}");
        let token = tabs[0].cookie("refresh").clone();
        assert_eq!(claims(&token)["seq"], 1);
        assert!(tabs.iter_mut().all(|tab| *tab.cookie("refresh") == token));

        site.wait(ACCESS_SECONDS);
        assert!(tabs[19].is_signed_in().await && !site.has_recorded("user.session_revoked").await);
    }

    async fn a_replayed_refresh_token_revokes_its_family_alone(store: TestDatabase) {
        let site = Site::start(store).await;
        let (mut bo, mut phone) = (site.customer("bo@example.com").await, site.browser());
        phone.sign_in("bo@example.com").await.ok();
        let mut thief = bo.clone();
        bo.post("/v1/auth/refresh", json!({})).await.ok();

        site.wait(ACCESS_SECONDS);
        assert_eq!(thief.get("/me").await.status, 401);
        assert_eq!(bo.get("/me").await.status, 401);
        assert!(site.has_recorded("user.session_revoked").await && phone.is_signed_in().await);
    }

    async fn signing_out_ends_one_session_or_all(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut first = site.customer("bo@example.com").await;
        let mut others = [site.browser(), site.browser(), site.browser()];
        for other in &mut others {
            other.sign_in("bo@example.com").await.ok();
        }
        let [mut second, mut third, mut fourth] = others;

        let mut copy = first.clone();
        first.post("/v1/auth/sign-out", json!({})).await.ok();
        assert_eq!(first.cookies.keys().filter(|name| name.contains("session")).count(), 1);
        assert!(!copy.is_signed_in().await && second.is_signed_in().await);

        let sessions = second.get("/v1/auth/sessions").await.ok();
        let current: Vec<_> = sessions.as_array().unwrap().iter().map(|it| &it["is_current"]).collect();
        assert_eq!(current, [false, false, true]);
        let newest = format!("/v1/auth/sessions/{}", text(&sessions[0]["id"]));
        let mut stranger = site.customer("al@example.com").await;
        assert_eq!(stranger.call("DELETE", &newest, json!({})).await.status, 404);
        second.call("DELETE", &newest, json!({})).await.ok();
        assert!(!fourth.is_signed_in().await && third.is_signed_in().await);

        second.post("/v1/auth/sign-out", json!({"everywhere": true})).await.ok();
        assert!(!second.is_signed_in().await && !third.is_signed_in().await);
    }
}

#[tokio::test]
async fn a_session_ends_after_14_idle_days_or_90_in_all() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut busy, mut idle) =
        (site.customer("bo@example.com").await, site.customer("al@example.com").await);
    for day in (10..=90).step_by(10) {
        site.wait(10 * DAY);
        assert_eq!(busy.is_signed_in().await, day < 90, "day {day}");
        assert!(day != 20 || !idle.is_signed_in().await);
    }
}

#[tokio::test]
async fn a_demotion_or_a_ban_reaches_a_permission_at_once_and_other_routes_with_the_token() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (user, mut staff) = site.member("default", "bo@example.com", Role::Staff).await;
    let id = user.id.to_string();
    assert_eq!(staff.get("/stock").await.outcome(), "200");

    site.edit_user(&id, "role", "customer").await;
    assert_eq!(staff.get("/stock").await.outcome(), "403 forbidden");
    site.edit_user(&id, "status", "banned").await;
    assert_eq!(staff.get("/stock").await.outcome(), "401 unauthorized");
    site.wait(ACCESS_SECONDS);
    assert_eq!(staff.get("/me").await.status, 401);
}

#[tokio::test]
async fn only_a_new_device_is_reported_and_twenty_are_remembered() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut known = site.customer("bo@example.com").await;
    known.post("/v1/auth/sign-out", json!({})).await.ok();
    known.sign_in("bo@example.com").await.ok();
    assert!(site.messages().await.is_empty());

    site.browser().sign_in("bo@example.com").await.ok();
    let [alert] = &site.messages().await[..] else { panic!("one alert") };
    assert_eq!(alert["fields"][0], json!(["Browser", "Firefox on Linux"]));
    assert_eq!(alert["fields"][1], json!(["Network", "127.0.0.0/24"]));

    for _ in 0..19 {
        assert!(known.is_signed_in().await);
        site.browser().sign_in("bo@example.com").await.ok();
    }
    assert!(!known.is_signed_in().await);
}
