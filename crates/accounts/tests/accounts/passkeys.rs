//! Adding, using and losing passkeys.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use serde_json::{Value, json};

use crate::authenticator::Key;
use crate::browser::Browser;
use crate::second_factor::enrol;
use crate::site::{PASSWORD, Site, text};

const SIGN_IN: &str = "/v1/auth/sign-in/passkey";

async fn add(browser: &mut Browser) -> (Key, Value) {
    let (mut key, challenge) =
        (Key::new(), browser.post("/v1/auth/passkeys/options", json!({})).await);
    let added = browser.post("/v1/auth/passkeys", key.create(&challenge.ok())).await.ok();
    (key, added)
}

async fn challenge(site: &Site) -> Value {
    site.browser().post("/v1/auth/sign-in/passkey/options", json!({})).await.ok()
}

async fn sign_in(site: &Site, key: &Key) -> String {
    site.browser().post(SIGN_IN, key.assert(&challenge(site).await)).await.outcome()
}

test_on_both_databases! {
    async fn a_passkey_signs_in_until_it_is_revoked(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut bo = site.customer("bo@example.com").await;
        let ((key, added), (spare, _)) = (add(&mut bo).await, add(&mut bo).await);
        assert_eq!(added["label"], "Firefox on Linux");

        let mut elsewhere = site.browser();
        elsewhere.post(SIGN_IN, key.assert(&challenge(&site).await)).await.ok();
        assert_eq!(elsewhere.id().await, bo.id().await);

        let path = format!("/v1/auth/passkeys/{}", text(&added["id"]));
        assert_eq!(site.customer("al@example.com").await.call("DELETE", &path, json!({})).await.status, 404);
        bo.call("DELETE", &path, json!({})).await.ok();
        assert_eq!(sign_in(&site, &key).await, "401 invalid_passkey");
        assert_eq!(sign_in(&site, &spare).await, "200");
    }
}

#[tokio::test]
async fn an_answer_is_good_once_in_time_from_our_origin_and_for_its_own_user() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer("bo@example.com").await;
    let (mut key, _) = add(&mut bo).await;
    let (other, _) = add(&mut site.customer("al@example.com").await).await;

    key.counter = 1;
    let answer = key.assert(&challenge(&site).await);
    site.browser().post(SIGN_IN, answer.clone()).await.ok();
    assert_eq!(site.browser().post(SIGN_IN, answer.clone()).await.outcome(), "401 invalid_token");
    let rewrapped =
        json!({"token": challenge(&site).await["token"], "credential": answer["credential"]});
    assert_eq!(site.browser().post(SIGN_IN, rewrapped).await.outcome(), "401 invalid_passkey");

    key.counter = 2;
    let late = key.assert(&challenge(&site).await);
    site.wait(300);
    assert_eq!(site.browser().post(SIGN_IN, late).await.outcome(), "401 invalid_token");

    key.origin = "https://acme.example.test";
    assert_eq!(sign_in(&site, &key).await, "401 invalid_passkey");
    (key.origin, key.verifies_user) = (other.origin, false);
    assert_eq!(sign_in(&site, &key).await, "401 invalid_passkey");
    key.verifies_user = true;
    let own = std::mem::replace(&mut key.user, other.user);
    assert_eq!(sign_in(&site, &key).await, "401 invalid_passkey");
    key.user = own;
    assert_eq!(sign_in(&site, &key).await, "200");

    site.edit_user(&bo.id().await, "status", "blocked").await;
    key.counter = 3;
    assert_eq!(sign_in(&site, &key).await, "401 invalid_passkey");
}

#[tokio::test]
async fn a_counter_that_does_not_advance_costs_the_passkey_and_every_session() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer("bo@example.com").await;
    let (mut key, _) = add(&mut bo).await;
    for (counter, outcome) in
        [(0, "200"), (0, "200"), (7, "200"), (7, "401 invalid_passkey"), (8, "401 invalid_passkey")]
    {
        key.counter = counter;
        assert_eq!(sign_in(&site, &key).await, outcome, "counter {counter}");
    }
    assert!(!bo.is_signed_in().await && site.has_recorded("user.passkey_cloned").await);
    assert!(text(&site.messages().await.pop().unwrap()["paragraphs"][0]).contains("copied"));
}

#[tokio::test]
async fn ten_is_the_most_even_for_a_ceremony_that_began_earlier() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer("bo@example.com").await;
    let early = bo.post("/v1/auth/passkeys/options", json!({})).await.ok();
    let answer = Key::new().create(&early);
    let mut al = site.customer("al@example.com").await;
    assert_eq!(al.post("/v1/auth/passkeys", answer.clone()).await.outcome(), "401 invalid_token");
    for _ in 0..10 {
        add(&mut bo).await;
    }
    assert_eq!(
        bo.post("/v1/auth/passkeys/options", json!({})).await.outcome(),
        "403 too_many_passkeys"
    );
    assert_eq!(bo.post("/v1/auth/passkeys", answer).await.outcome(), "403 too_many_passkeys");
    assert_eq!(bo.get("/v1/auth/passkeys").await.ok().as_array().unwrap().len(), 10);
}

#[tokio::test]
async fn a_passkey_may_become_synced_and_its_counter_then_means_nothing() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer("bo@example.com").await;
    let (mut key, _) = add(&mut bo).await;
    for (is_synced, counter) in [(false, 7), (true, 0), (true, 9), (true, 3), (true, 0)] {
        (key.is_synced, key.counter) = (is_synced, counter);
        assert_eq!(sign_in(&site, &key).await, "200", "counter {counter}");
    }
    assert!(bo.is_signed_in().await && !site.has_recorded("user.passkey_cloned").await);
}

#[tokio::test]
async fn a_reset_removes_the_passkeys_that_are_not_kept_once_it_is_complete() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, _, codes) = enrol(&site).await;
    let ((own, kept), (intruders, _)) = (add(&mut bo).await, add(&mut bo).await);
    let mut bo = site.browser();
    bo.post("/v1/auth/password-reset", json!({"email": "bo@example.com"})).await.ok();
    let token = site.mailed_token().await;
    let listed = bo.post("/v1/auth/password-reset/passkeys", json!({"token": token})).await.ok();
    assert_eq!((&listed[0], listed.as_array().unwrap().len()), (&kept, 2));

    let reset = json!({"token": token, "password": PASSWORD, "keep_passkeys": [kept["id"]]});
    let token = bo.post("/v1/auth/password-reset/confirm", reset).await.ok()["token"].take();
    assert_eq!(sign_in(&site, &intruders).await, "200", "the mailbox alone removes nothing");
    bo.post("/v1/auth/second-factor", json!({"token": token, "code": codes[0]})).await.ok();
    assert_eq!(sign_in(&site, &intruders).await, "401 invalid_passkey");
    assert_eq!(sign_in(&site, &own).await, "200");
}

#[tokio::test]
async fn a_reset_that_names_no_passkey_keeps_none() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer("bo@example.com").await;
    let (intruders, _) = add(&mut bo).await;
    bo.post("/v1/auth/password-reset", json!({"email": "bo@example.com"})).await.ok();
    let reset = json!({"token": site.mailed_token().await, "password": PASSWORD});
    bo.post("/v1/auth/password-reset/confirm", reset).await.ok();
    assert_eq!(sign_in(&site, &intruders).await, "401 invalid_passkey");
}
