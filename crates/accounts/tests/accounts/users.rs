//! The user API, and verifying a number.

use futures_util::future::join_all;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_web::Role;
use serde_json::{Value, json};

use crate::browser::{Browser, Reply};
use crate::site::{PASSWORD, Site, text};

const BO: &str = "bo@example.com";

async fn change(browser: &mut Browser, field: &str, value: &str) -> Reply {
    browser.call("PUT", "/v1/users/me", json!({field: value, "current_password": PASSWORD})).await
}

async fn texted_code(site: &Site, browser: &mut Browser) -> Value {
    browser.post("/v1/auth/phone/code", json!({})).await.ok();
    site.messages().await.pop().unwrap()["body"].take()
}

#[tokio::test]
async fn only_an_admin_reaches_others_and_changes_only_those_below() {
    let site = Site::start(TestDatabase::sqlite()).await;
    assert_eq!(site.browser().get("/v1/users/me").await.status, 401);
    // For each target from customer to super admin: r to read, w to change and close as well.
    for (actor, row) in Role::ALL.into_iter().zip(["----", "----", "wwrr", "wwwr"]) {
        let (_, mut browser) = site.member("default", &format!("{actor}@example.com"), actor).await;
        for (target, cell) in Role::ALL.into_iter().zip(row.chars()) {
            let (user, _) =
                site.member("default", &format!("{actor}.{target}@example.com"), target).await;
            let path = format!("/v1/users/{}", user.id);
            let statuses = [
                browser.get(&path).await.status,
                browser.call("PUT", &path, json!({"username": user.id})).await.status,
                browser.post(&format!("{path}/delete"), json!({})).await.status,
            ];
            let expected =
                [cell != '-', cell == 'w', cell == 'w'].map(|may| if may { 200 } else { 403 });
            assert_eq!(statuses, expected, "{actor} on {target}");
        }
        let unknown = browser.get(&format!("/v1/users/{}", "0".repeat(26))).await.status;
        assert_eq!(unknown, if actor >= Role::Admin { 404 } else { 403 });
    }
}

#[tokio::test]
async fn a_username_or_number_takes_the_password_and_a_name_does_not() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    for (body, outcome) in [
        (json!({"name": "Bo"}), "200"),
        (json!({"username": "bobo"}), "403 password_required"),
        (json!({"phone": "+15005550001", "current_password": "a guess"}), "403 wrong_password"),
        (json!({"role": "admin"}), "400 unknown_field"),
    ] {
        assert_eq!(bo.call("PUT", "/v1/users/me", body).await.outcome(), outcome);
    }
    for username in ["bo", "b o b", "bo@b", "bоb", "bo\0b", &"b".repeat(33)] {
        assert_eq!(change(&mut bo, "username", username).await.outcome(), "400 invalid_field");
    }
    assert_eq!(change(&mut bo, "username", "BoBo").await.ok()["username"], "bobo");
    site.browser().sign_in("BOBO").await.ok();

    let entries = site.ledger().await.len();
    change(&mut bo, "name", "Bo").await.ok();
    assert_eq!(site.ledger().await.len(), entries);
}

test_on_both_databases! {
    async fn a_username_has_one_holder_and_is_free_once_given_up(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut rivals = [site.customer(BO).await, site.customer("al@example.com").await];
        let replies = join_all(rivals.iter_mut().map(|it| change(it, "username", "baker"))).await;
        let winner = replies.iter().position(|reply| reply.status == 200).unwrap();
        assert_eq!(replies[1 - winner].outcome(), "409 taken");

        assert_eq!(change(&mut rivals[winner], "username", "").await.ok()["username"], Value::Null);
        change(&mut rivals[1 - winner], "username", "baker").await.ok();
    }

    async fn closing_takes_the_password_and_a_fresh_mailed_code(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut bo = site.customer(BO).await;
        let mut elsewhere = bo.clone();
        let mut mailed_code = async || {
            elsewhere.post("/v1/users/me/delete-code", json!({})).await.ok();
            text(&site.messages().await[0]["highlight"])
        };
        let mut close = async |password: &str, code: &str| {
            bo.post("/v1/users/me/delete", json!({"current_password": password, "code": code})).await.outcome()
        };
        assert_eq!(close(PASSWORD, "").await, "403 wrong_code");
        let stale = mailed_code().await;
        assert_eq!(close("a guess", &stale).await, "403 wrong_password");
        site.wait(600);
        assert_eq!(close(PASSWORD, &stale).await, "403 wrong_code");
        assert_eq!(close(PASSWORD, &mailed_code().await).await, "200");

        assert_eq!(site.subjects().await, ["Your account at example.test is closed"]);
        assert!(!elsewhere.is_signed_in().await);
        assert_eq!(site.browser().sign_in(BO).await.status, 401);
        site.customer(BO).await;
    }
}

#[tokio::test]
async fn a_number_is_verified_by_its_own_code_and_then_belongs_to_one_user() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, mut al) = (site.customer(BO).await, site.customer("al@example.com").await);
    assert_eq!(bo.post("/v1/auth/phone/code", json!({})).await.outcome(), "409 nothing_to_verify");
    change(&mut bo, "phone", "+1 500 555 0001").await.ok();
    let for_the_old_number = texted_code(&site, &mut bo).await;
    for browser in [&mut bo, &mut al] {
        assert_eq!(
            change(browser, "phone", "+1 (500) 555-0002").await.ok()["phone"],
            "+15005550002"
        );
    }
    assert_eq!(
        bo.post("/v1/auth/phone/verify", for_the_old_number).await.outcome(),
        "403 wrong_code"
    );

    let (bos, als) = (texted_code(&site, &mut bo).await, texted_code(&site, &mut al).await);
    assert_eq!(bo.post("/v1/auth/phone/verify", bos).await.ok()["phone_verified"], true);
    assert_eq!(al.post("/v1/auth/phone/verify", als.clone()).await.outcome(), "409 taken");
    assert_eq!(change(&mut bo, "phone", "+15005550003").await.ok()["phone_verified"], false);
    al.post("/v1/auth/phone/verify", als).await.ok();
}
