//! Sign-in links and password resets.

use futures_util::future::join_all;
use gangway_accounts::Accounts;
use gangway_core::test_on_both_databases;
use gangway_core::testing::{SmtpServer, TestDatabase};
use gangway_web::Role;
use serde_json::json;

use crate::site::Site;

const BO: &str = "bo@example.com";
const NEW: &str = "a brand new password";
const RESET: &str = "/v1/auth/password-reset/confirm";
const LINK: &str = "/v1/auth/magic-link/confirm";

async fn ask(site: &Site, flow: &str) -> String {
    site.browser().post(&format!("/v1/auth/{flow}"), json!({"email": BO})).await.ok();
    site.mailed_token().await
}

test_on_both_databases! {
    async fn a_reset_link_works_once_and_spoils_its_siblings(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut old_session = site.customer(BO).await;
        let (token, sibling) = (ask(&site, "password-reset").await, ask(&site, "password-reset").await);
        let weak = json!({"token": token, "password": "short"});
        assert_eq!(site.browser().post(RESET, weak).await.outcome(), "400 invalid_field");

        let mut tabs = vec![site.browser(); 5];
        let body = json!({"token": token, "password": NEW});
        let replies = join_all(tabs.iter_mut().map(|tab| tab.post(RESET, body.clone()))).await;
        let mut outcomes: Vec<_> = replies.iter().map(|reply| reply.status).collect();
        outcomes.sort();
        assert_eq!(outcomes, [200, 401, 401, 401, 401]);

        let sibling = json!({"token": sibling, "password": "one more new password"});
        assert_eq!(site.browser().post(RESET, sibling).await.outcome(), "401 invalid_token");
        assert!(!old_session.is_signed_in().await);
        old_session.sign_in_with(BO, NEW).await.ok();
    }

    async fn a_sign_in_link_works_once_and_ends_no_other_session(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut first = site.customer(BO).await;
        let body = json!({"token": ask(&site, "magic-link").await});
        let mut tabs = vec![site.browser(); 5];
        let replies = join_all(tabs.iter_mut().map(|tab| tab.post(LINK, body.clone()))).await;
        assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
        assert!(first.is_signed_in().await);
    }
}

#[tokio::test]
async fn a_token_is_good_for_its_own_flow_unchanged_and_in_time() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let id = site.customer(BO).await.id().await;
    let (reset, link) = (ask(&site, "password-reset").await, ask(&site, "magic-link").await);
    let mut bo = site.browser();
    let flipped = link.chars().rev().collect::<String>();
    for token in [&reset, &link[..link.len() - 2], &flipped, "", "é\0"] {
        assert_eq!(bo.post(LINK, json!({"token": token})).await.outcome(), "401 invalid_token");
    }
    assert_eq!(bo.post(RESET, json!({"token": link, "password": NEW})).await.status, 401);

    site.edit_user(&id, "status", "blocked").await;
    assert_eq!(bo.post(LINK, json!({"token": link})).await.status, 401);
    site.edit_user(&id, "status", "active").await;
    site.wait(15 * 60);
    assert_eq!(bo.post(LINK, json!({"token": link})).await.status, 401);
    site.wait(45 * 60);
    assert_eq!(bo.post(RESET, json!({"token": reset, "password": NEW})).await.status, 401);
}

#[tokio::test]
async fn a_reset_lets_in_someone_whom_a_guesser_has_locked_out() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    while bo.sign_in_with(BO, "a guess").await.status != 429 {}
    bo.post(RESET, json!({"token": ask(&site, "password-reset").await, "password": NEW}))
        .await
        .ok();
    bo.sign_in_with(BO, NEW).await.ok();
}

#[tokio::test]
async fn with_no_mail_the_flows_say_so_and_nothing_piles_up() {
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), |env| {
        env.with("ACCOUNTS_REGISTRATION", "").with("SMTP_URL", "").with("MAIL_FROM", "")
    })
    .await;
    let (_, mut bo) = site.member("default", BO, Role::Staff).await;
    bo.post("/v1/auth/password", json!({"new_password": NEW})).await.ok();
    assert_eq!(
        bo.post("/v1/auth/password-reset", json!({"email": BO})).await.outcome(),
        "409 email_off"
    );
    assert!(site.messages().await.is_empty());
}

#[tokio::test]
async fn a_link_arrives_by_smtp() {
    let mut server = SmtpServer::start().await;
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), |env| {
        env.with("WORKERS", "background").with("SMTP_URL", server.url())
    })
    .await;
    let email = BO.parse().unwrap();
    site.users.find_or_create(&Default::default(), &email, Role::Customer).await.unwrap();
    site.browser().post("/v1/auth/magic-link", json!({"email": BO})).await.ok();

    let mail = server.next().await;
    assert_eq!(mail.recipients, [BO]);
    let link = mail.text.split_once("https://example.test/sign-in/link?token=").unwrap().1;
    site.browser().post(LINK, json!({"token": link.split_whitespace().next()})).await.ok();
}
