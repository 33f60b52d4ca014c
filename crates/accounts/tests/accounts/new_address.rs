//! Changing one's e-mail address. `apart.rs` does it on every kind of store.

use gangway_core::testing::TestDatabase;
use gangway_web::Role;
use serde_json::{Value, json};

use crate::browser::{Browser, Reply};
use crate::site::{PASSWORD, Site, text};

const OLD: &str = "bo@example.com";
const NEW: &str = "bo@new.example.com";

async fn ask(browser: &mut Browser, email: &str) -> Reply {
    browser.post("/v1/auth/email", json!({"email": email, "current_password": PASSWORD})).await
}

/// The path and query of the link that was mailed to the new address, and its token.
async fn mailed_link(site: &Site) -> (String, String) {
    let mails = site.messages().await;
    let mail = mails.iter().find(|mail| text(&mail["subject"]).contains("your new address"));
    let link = text(&mail.expect("a link")["action"][1]).replace("https://example.test", "");
    let token = link.split_once("?token=").unwrap().1.to_owned();
    (link, token)
}

async fn token_for(site: &Site, browser: &mut Browser, email: &str) -> String {
    ask(browser, email).await.ok();
    mailed_link(site).await.1
}

async fn confirm(browser: &mut Browser, token: &str) -> String {
    browser.post("/v1/auth/email/confirm", json!({"token": token})).await.outcome()
}

fn summary(mails: &[Value]) -> Vec<String> {
    mails.iter().map(|mail| format!("{}: {}", text(&mail["to"]), text(&mail["subject"]))).collect()
}

#[tokio::test]
async fn an_address_changes_by_its_link_and_the_old_one_opens_nothing() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(OLD).await;
    site.browser().post("/v1/auth/password-reset", json!({"email": OLD})).await.ok();
    let old_reset = site.mailed_token().await;
    let typed = [("email", " Bo@New.Example.com\u{200b}"), ("current_password", PASSWORD)];
    let form = bo.fill("/account", "/account/email", &typed).await;
    assert_eq!(bo.send_form(&form).await.header("location"), ["/account?done=email-sent"]);
    let (link, token) = mailed_link(&site).await;

    // The link is opened on another device, which must sign in first.
    let mut phone = site.browser();
    let sign_in = phone.get(&link).await.header("location")[0].to_owned();
    let signed_in = phone.submit(&sign_in, &[("login", OLD), ("password", PASSWORD)]).await;
    assert_eq!(signed_in.header("location"), [&link]);
    assert!(phone.get(&link).await.body.contains(&format!("<strong>{NEW}</strong>")));
    assert!(bo.get("/greeting").await.body.ends_with(OLD));
    site.messages().await;
    let confirmed = phone.submit("/account/email/confirm", &[("token", &token)]).await;

    assert_eq!(confirmed.header("location"), ["/account?done=email"]);
    let told = format!("{OLD}: Your address at example.test has changed");
    assert_eq!(summary(&site.messages().await), [told]);
    assert!(phone.get("/greeting").await.body.ends_with(NEW));
    assert!(!bo.is_signed_in().await);
    crate::site::eventually(async || bo.clone().get("/me").await.status == 401).await;
    assert_eq!(confirm(&mut phone, &token).await, "401 invalid_token");
    let reset = json!({"token": old_reset, "password": PASSWORD});
    assert_eq!(bo.post("/v1/auth/password-reset/confirm", reset).await.status, 401);
    assert_eq!(bo.sign_in(OLD).await.status, 401);
    assert_eq!(bo.sign_in(NEW).await.ok()["user"]["email_verified"], true);
    assert_ne!(site.customer(OLD).await.id().await, bo.id().await);
    assert!(site.ledger().await.iter().all(|entry| !entry.details.contains("example.com")));
}

#[tokio::test]
async fn asking_takes_proof_and_another_address() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(OLD).await;
    let (_, mut cy) = site.member("default", "cy@example.com", Role::Customer).await;
    site.wait(600);
    for (email, password, outcome) in [
        (NEW, "", "403 password_required"),
        (NEW, "not the password", "403 wrong_password"),
        ("bo.example.com", PASSWORD, "400 invalid_field"),
        ("BO@example.com", PASSWORD, "400 invalid_field"),
    ] {
        let body = json!({"email": email, "current_password": password});
        assert_eq!(bo.post("/v1/auth/email", body).await.outcome(), outcome);
    }
    assert_eq!(ask(&mut cy, NEW).await.outcome(), "403 step_up_required");
    assert_eq!(ask(&mut site.browser(), NEW).await.status, 401);
    assert!(site.messages().await.is_empty());
}

#[tokio::test]
async fn only_its_mailbox_learns_that_an_address_is_taken() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.member("default", "cy@example.com", Role::Customer).await;
    let mut bo = site.customer(OLD).await;
    let notice = format!("{OLD}: A change to your account at example.test");

    for (email, subject) in [
        ("cy@example.com", "This address already has an account at example.test"),
        (NEW, "Confirm your new address for example.test"),
    ] {
        assert_eq!(ask(&mut bo, email).await.ok(), json!({"ok": true}));
        let mails = site.messages().await;
        assert_eq!(summary(&mails), [format!("{email}: {subject}"), notice.clone()]);
        assert_eq!(mails[0]["action"].is_null(), email != NEW);
    }
    for number in 0..3 {
        ask(&mut bo, &format!("{number}@example.com")).await.ok();
    }
    assert_eq!(ask(&mut bo, "more@example.com").await.outcome(), "429 too_many_attempts");
}

#[tokio::test]
async fn a_link_serves_only_its_user_and_the_latest_request_for_an_hour() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (_, mut stranger) = site.member("default", "cy@example.com", Role::Customer).await;
    let mut bo = site.customer(OLD).await;

    let mistyped = token_for(&site, &mut bo, "bob@example.com").await;
    assert_eq!(confirm(&mut site.browser(), &mistyped).await, "401 unauthorized");
    assert_eq!(confirm(&mut stranger, &mistyped).await, "403 other_account");
    let late = token_for(&site, &mut bo, NEW).await;
    assert_eq!(confirm(&mut bo, &mistyped).await, "401 invalid_token");
    site.wait(3_600);
    assert_eq!(confirm(&mut bo, &late).await, "401 invalid_token");

    let disowned = token_for(&site, &mut bo, NEW).await;
    bo.post("/v1/auth/password-reset", json!({"email": OLD})).await.ok();
    let reset = json!({"token": site.mailed_token().await, "password": PASSWORD});
    bo.post("/v1/auth/password-reset/confirm", reset).await.ok();
    assert_eq!(confirm(&mut bo, &disowned).await, "401 invalid_token");
}

#[tokio::test]
async fn an_address_goes_to_the_first_who_confirms_it() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, mut cy) = (site.customer(OLD).await, site.customer("cy@example.com").await);
    let mut squatter = site.browser();
    squatter.post("/v1/auth/register", json!({"email": NEW, "password": PASSWORD})).await.ok();
    let registration = json!({"token": site.mailed_token().await, "password": PASSWORD});
    let (bos, cys) = (token_for(&site, &mut bo, NEW).await, token_for(&site, &mut cy, NEW).await);

    let mut outcomes: [_; 2] = tokio::join!(confirm(&mut bo, &bos), confirm(&mut cy, &cys)).into();

    outcomes.sort();
    assert_eq!(outcomes, ["200", "409 taken"]);
    assert_eq!(squatter.post("/v1/auth/verify-email", registration).await.status, 401);
}
