//! Registering, signing in with a password, and changing it.

use futures_util::future::join_all;
use gangway_accounts::Accounts;
use gangway_core::testing::{CapturedLog, TestDatabase};
use gangway_core::{config::Env, sql, test_on_both_databases};
use gangway_kernel::{Kernel, Launch};
use gangway_web::Role;
use serde_json::json;

use crate::browser::Reply;
use crate::site::{PASSWORD, Site, env};

const BO: &str = "bo@example.com";
const OTHER: &str = "another long password";

/// All that a client can see, less what differs between any two requests.
fn looks(reply: &Reply) -> String {
    let (mut body, names) = (reply.json(), reply.headers.keys().collect::<Vec<_>>());
    body["request_id"].take();
    format!("{} {names:?} {body}", reply.status)
}

test_on_both_databases! {
    async fn an_account_opens_only_with_both_its_link_and_its_password(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut bo = site.browser();
        let form = json!({"email": " Bo@Example.com ", "password": PASSWORD, "name": "Bo"});
        bo.post("/v1/auth/register", form).await.ok();
        assert_eq!(bo.sign_in(BO).await.outcome(), "401 invalid_credentials");

        let token = site.mailed_token().await;
        let confirm = |password| json!({"token": token, "password": password});
        assert_eq!(bo.post("/v1/auth/verify-email", confirm(OTHER)).await.outcome(), "403 wrong_password");
        let user = bo.post("/v1/auth/verify-email", confirm(PASSWORD)).await.ok()["user"].take();
        assert_eq!([&user["email"], &user["name"], &user["role"], &user["status"]], [BO, "Bo", "customer", "active"]);
        assert_eq!(user["email_verified"], true);
        assert_eq!(bo.post("/v1/auth/verify-email", confirm(PASSWORD)).await.outcome(), "401 invalid_token");
        assert!(bo.is_signed_in().await && site.messages().await.is_empty());
    }

    async fn parallel_registrations_make_one_user(store: TestDatabase) {
        let site = Site::start(store).await;
        let form = json!({"email": BO, "password": PASSWORD});
        let mut rivals = vec![site.browser(); 4];
        let replies = join_all(rivals.iter_mut().map(|it| it.post("/v1/auth/register", form.clone()))).await;
        assert!(replies.iter().all(|reply| reply.status == 200));
        let ledger = site.ledger().await;
        assert!(ledger.len() == 4 && ledger.iter().all(|entry| entry.subject == ledger[0].subject));
    }

    async fn guesses_sent_at_once_are_throttled_like_any_others(store: TestDatabase) {
        let site = Site::start(store).await;
        site.customer(BO).await;
        let mut guessers = vec![site.browser(); 20];
        let replies = join_all(guessers.iter_mut().map(|it| it.sign_in_with(BO, OTHER))).await;
        let count = |status| replies.iter().filter(|reply| reply.status == status).count();
        assert_eq!((count(401), count(429)), (5, 15));
    }

    async fn changing_the_password_ends_every_other_session_and_link(store: TestDatabase) {
        let site = Site::start(store).await;
        let (mut bo, mut other) = (site.customer(BO).await, site.browser());
        other.sign_in(BO).await.ok();
        other.post("/v1/auth/magic-link", json!({"email": BO})).await.ok();
        let link = json!({"token": site.mailed_token().await});

        for (current, new, outcome) in [
            (None, OTHER, "403 password_required"),
            (Some(OTHER), OTHER, "403 wrong_password"),
            (Some(PASSWORD), "short", "400 invalid_field"),
            (Some(PASSWORD), OTHER, "200"),
        ] {
            let body = json!({"current_password": current, "new_password": new});
            assert_eq!(bo.post("/v1/auth/password", body).await.outcome(), outcome);
        }
        assert_eq!(site.subjects().await, ["A change to your account at example.test"]);
        assert!(bo.is_signed_in().await && !other.is_signed_in().await);
        assert_eq!(other.post("/v1/auth/magic-link/confirm", link).await.status, 401);
        assert_eq!(other.sign_in(BO).await.status, 401);
        other.sign_in_with(BO, OTHER).await.ok();
    }

    async fn of_two_changes_from_one_password_only_one_holds(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut tabs = vec![site.customer(BO).await; 2];
        let change = |new| json!({"current_password": PASSWORD, "new_password": new});
        let tabs = tabs.iter_mut().zip([OTHER, "yet another password"]);
        let replies = join_all(tabs.map(|(tab, new)| tab.post("/v1/auth/password", change(new)))).await;
        assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    }
}

#[tokio::test]
async fn no_flow_shows_whether_an_address_exists() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer(BO).await;
    let banned = site.customer("banned@example.com").await.id().await;
    site.edit_user(&banned, "status", "banned").await;
    site.member("default", "no-password@example.com", Role::Staff).await;

    let mut seen = Vec::new();
    for email in [BO, "banned@example.com", "no-password@example.com", "nobody@example.com"] {
        let (mut browser, mut replies) = (site.browser(), Vec::new());
        for _ in 0..6 {
            replies.push(browser.sign_in_with(email, OTHER).await);
        }
        // Twice, to pass the limit on mail.
        for _ in 0..2 {
            replies.push(browser.post("/v1/auth/password-reset", json!({"email": email})).await);
            replies.push(browser.post("/v1/auth/magic-link", json!({"email": email})).await);
            replies.push(
                browser.post("/v1/auth/register", json!({"email": email, "password": OTHER})).await,
            );
        }
        assert_eq!(
            [4, 5, 10, 11].map(|index| replies[index].status),
            [401, 429, 200, 429],
            "{email}"
        );
        seen.push(replies.iter().map(looks).collect::<Vec<_>>());
    }
    assert!(seen.iter().all(|replies| *replies == seen[0]), "{seen:#?}");
    assert!(site.messages().await.iter().all(|mail| mail["to"] != "banned@example.com"));
}

#[tokio::test]
async fn the_wait_doubles_and_a_success_clears_it() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    for _ in 0..5 {
        assert_eq!(bo.sign_in_with(BO, OTHER).await.status, 401);
    }
    for wait in [30, 60, 120, 240, 480, 900, 900] {
        assert_eq!(bo.sign_in("BO@example.com").await.header("retry-after"), [wait.to_string()]);
        site.wait(wait);
        assert_eq!(bo.sign_in_with(BO, OTHER).await.status, 401);
    }
    site.wait(900);
    bo.sign_in(BO).await.ok();
    bo.sign_in(BO).await.ok();
}

#[tokio::test]
async fn registering_a_strangers_address_gives_no_way_into_their_account() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut squatter, mut bo) = (site.browser(), site.browser());
    let squat = json!({"email": BO, "password": OTHER});
    squatter.post("/v1/auth/register", squat.clone()).await.ok();
    bo.post("/v1/auth/magic-link", json!({"email": BO})).await.ok();
    bo.post("/v1/auth/magic-link/confirm", json!({"token": site.mailed_token().await})).await.ok();
    squatter.post("/v1/auth/register", squat).await.ok();

    assert_eq!(site.subjects().await, ["You already have an account at example.test"]);
    assert_eq!(squatter.sign_in_with(BO, OTHER).await.status, 401);
}

#[tokio::test]
async fn bad_fields_are_named_and_accents_match_however_they_are_typed() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.browser();
    for (field, value) in [
        ("email", "bo".to_owned()),
        ("email", "bo@example.com\r\nBcc: al@example.com".to_owned()),
        ("password", "elevenchars".to_owned()),
        ("password", "x".repeat(129)),
        ("name", "a\0b".to_owned()),
        ("name", "x".repeat(101)),
    ] {
        let mut form = json!({"email": BO, "password": PASSWORD});
        form[field] = value.into();
        let reply = bo.post("/v1/auth/register", form).await;
        assert_eq!((reply.status, &reply.json()["error"]["field"]), (400, &json!(field)));
    }
    bo.post("/v1/auth/register", json!({"email": BO, "password": "caf\u{e9} au lait!!"}))
        .await
        .ok();
    let body = json!({"token": site.mailed_token().await, "password": "cafe\u{301} au lait!!"});
    bo.post("/v1/auth/verify-email", body).await.ok();
    assert_eq!(bo.sign_in_with(BO, &"x".repeat(9_000)).await.status, 401);
}

#[tokio::test]
async fn registration_is_off_unless_asked_for_and_needs_mail() {
    let unset = |env: Env| env.with("ACCOUNTS_REGISTRATION", "");
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), unset).await;
    let reply =
        site.browser().post("/v1/auth/register", json!({"email": BO, "password": PASSWORD})).await;
    assert_eq!(reply.outcome(), "403 registration_closed");
    assert!(!site.browser().get("/sign-in").await.body.contains("/register"));

    let launch =
        Launch::new(env(&TestDatabase::sqlite()).with("SMTP_URL", "").with("MAIL_FROM", ""));
    let fault = Kernel::new().app(Accounts::new()).start(launch).await.err().unwrap().to_string();
    assert!(fault.contains("ACCOUNTS_REGISTRATION: needs SMTP_URL"), "{fault}");
}

#[tokio::test]
async fn no_reply_log_or_ledger_entry_holds_a_hash_or_a_secret() {
    let log =
        CapturedLog::start(Env::new().with("LOG_LEVEL", "debug"), gangway_core::Clock::system());
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    bo.post("/v1/auth/password-reset", json!({"email": BO})).await.ok();
    let token = site.mailed_token().await;
    bo.get(&format!("/reset-password?token={token}")).await;
    let mut seen = vec![bo.sign_in(BO).await.body, bo.sign_in_with(BO, OTHER).await.body];
    for path in ["/v1/auth/session", "/v1/auth/sessions", "/v1/users/me", "/account"] {
        seen.push(bo.get(path).await.body);
    }
    let mut tx = site.running.context().db.read().await.unwrap();
    let personal: Vec<Vec<u8>> =
        tx.all(sql!("SELECT value FROM core_ledger_personal")).await.unwrap();
    seen.extend(personal.into_iter().map(|value| String::from_utf8(value).unwrap()));
    let quiet = format!("{:?} {:?}", site.ledger().await, log.lines());
    assert!(quiet.contains("/reset-password") && !quiet.contains(BO), "{quiet}");

    let seen = seen.concat() + &quiet;
    let cookies = ["access", "server", "refresh", "device"].map(|name| bo.cookie(name).clone());
    for secret in
        ["$argon2", PASSWORD, OTHER, &token].into_iter().chain(cookies.iter().map(String::as_str))
    {
        assert!(!seen.contains(secret), "{secret}");
    }
}

/// Otherwise anyone could register an address, sign in, and learn whether it has an account.
#[tokio::test]
async fn an_unconfirmed_registration_is_told_so_whether_or_not_the_address_was_free() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer(BO).await;
    let mut seen = Vec::new();
    for (email, subject) in [("new@example.com", "Confirm your"), (BO, "You already have")] {
        let mut browser = site.browser();
        browser.post("/v1/auth/register", json!({"email": email, "password": OTHER})).await.ok();
        site.messages().await;
        let right = browser.sign_in_with(email, OTHER).await;
        seen.push([looks(&right), looks(&browser.sign_in_with(email, "a guess").await)]);
        assert!(site.subjects().await.concat().starts_with(subject));
        assert!(!browser.is_signed_in().await);
    }
    assert!(seen[0][0].contains("not confirmed") && seen[0][1].contains("is wrong"), "{seen:?}");
    assert_eq!(seen[0], seen[1]);
}
