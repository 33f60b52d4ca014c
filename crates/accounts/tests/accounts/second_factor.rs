//! Authenticator apps, recovery codes, and stepping up.

use gangway_core::Tenant;
use gangway_core::testing::TestDatabase;
use serde_json::{Value, json};

use crate::browser::{Browser, Reply};
use crate::site::{PASSWORD, Site, text};

const BO: &str = "bo@example.com";

pub(crate) struct Phone(totp_rs::Totp);

impl Phone {
    pub(crate) fn code(&self, site: &Site) -> String {
        self.0.generate(site.clock.now().as_second().try_into().unwrap()).to_string()
    }
}

pub(crate) async fn enrol(site: &Site) -> (Browser, Phone, Value) {
    let mut bo = site.customer(BO).await;
    let offer = bo.post("/v1/auth/totp", json!({})).await.ok();
    let phone = Phone(totp_rs::Totp::from_url(text(&offer["uri"])).unwrap());
    assert_eq!(phone.0.secret().to_base32(), offer["secret"]);
    let confirm = |code: &str| json!({"token": offer["token"], "code": code});
    assert_eq!(
        bo.post("/v1/auth/totp/confirm", confirm("12345")).await.outcome(),
        "403 wrong_code"
    );
    let codes =
        bo.post("/v1/auth/totp/confirm", confirm(&phone.code(site))).await.ok()["codes"].take();
    (bo, phone, codes)
}

async fn sign_in(site: &Site, code: &str) -> Reply {
    let mut browser = site.browser();
    let token = browser.sign_in(BO).await.ok()["token"].take();
    assert!(!browser.is_signed_in().await);
    browser.post("/v1/auth/second-factor", json!({"token": token, "code": code})).await
}

#[tokio::test]
async fn a_code_works_once_and_only_near_its_time() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (_, phone, _) = enrol(&site).await;
    assert_eq!(sign_in(&site, &phone.code(&site)).await.outcome(), "403 wrong_code");
    site.wait(30);
    let late = phone.code(&site);
    site.wait(30);
    let (too_late, spaced) = (phone.code(&site), format!("{} {}", &late[..3], &late[3..]));
    assert_eq!(sign_in(&site, &spaced).await.outcome(), "200");
    assert_eq!(sign_in(&site, &late).await.outcome(), "403 wrong_code");
    site.wait(60);
    assert_eq!(sign_in(&site, &too_late).await.outcome(), "403 wrong_code");
}

#[tokio::test]
async fn guessing_codes_is_throttled_across_sign_ins() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (_, phone, _) = enrol(&site).await;
    site.wait(30);
    for _ in 0..5 {
        assert_eq!(sign_in(&site, "0").await.status, 403);
    }
    assert_eq!(sign_in(&site, &phone.code(&site)).await.outcome(), "429 too_many_attempts");
}

#[tokio::test]
async fn neither_a_link_nor_a_reset_gets_past_the_second_factor() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (_, phone, _) = enrol(&site).await;
    for (flow, mut body) in
        [("magic-link", json!({})), ("password-reset", json!({"password": PASSWORD}))]
    {
        let mut browser = site.browser();
        browser.post(&format!("/v1/auth/{flow}"), json!({"email": BO})).await.ok();
        body["token"] = site.mailed_token().await.into();
        let entrance = browser.post(&format!("/v1/auth/{flow}/confirm"), body).await.ok();
        assert!(entrance["outcome"] == "second_factor" && !browser.is_signed_in().await);
        site.wait(30);
        let answer = json!({"token": entrance["token"], "code": phone.code(&site)});
        browser.post("/v1/auth/second-factor", answer).await.ok();
    }
}

#[tokio::test]
async fn a_reset_changes_nothing_until_the_second_factor_is_given() {
    const NEW: &str = "another long password";
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, phone, _) = enrol(&site).await;
    let mut browser = site.browser();
    browser.post("/v1/auth/password-reset", json!({"email": BO})).await.ok();
    let reset = json!({"token": site.mailed_token().await, "password": NEW});
    let token = browser.post("/v1/auth/password-reset/confirm", reset).await.ok()["token"].take();
    assert!(bo.is_signed_in().await);
    assert_ne!(site.browser().sign_in_with(BO, NEW).await.status, 200);

    site.wait(30);
    let answer = json!({"token": token, "code": phone.code(&site)});
    browser.post("/v1/auth/second-factor", answer).await.ok();
    assert!(browser.is_signed_in().await && !bo.is_signed_in().await);
    assert_eq!(site.browser().sign_in_with(BO, NEW).await.status, 200);
}

#[tokio::test]
async fn a_recovery_code_works_once_and_neither_it_nor_the_secret_is_stored_as_it_is() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, phone, codes) = enrol(&site).await;
    assert_eq!(codes.as_array().unwrap().len(), 10);
    let (first, second) = (text(&codes[0]), text(&codes[1]));
    let stored = site.documents().get(&Tenant::default(), "secrets", &bo.id().await).await;
    let stored = stored.unwrap().unwrap().body;
    for secret in [&first, &first.replace('-', ""), &phone.0.secret().to_base32()] {
        assert!(!stored.contains(secret));
    }

    assert_eq!(sign_in(&site, &first.to_uppercase().replace('-', " ")).await.outcome(), "200");
    assert_eq!(sign_in(&site, &first).await.outcome(), "403 wrong_code");
    let fresh = bo.post("/v1/auth/recovery-codes", json!({})).await.ok();
    assert_eq!(sign_in(&site, &second).await.outcome(), "403 wrong_code");
    assert_eq!(sign_in(&site, &text(&fresh["codes"][0])).await.outcome(), "200");
}

#[tokio::test]
async fn changing_how_one_signs_in_takes_a_proof_from_the_last_ten_minutes() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, phone, _) = enrol(&site).await;
    site.wait(600);
    for path in ["totp", "totp/disable", "recovery-codes", "passkeys/options"] {
        let reply = bo.post(&format!("/v1/auth/{path}"), json!({})).await;
        assert_eq!(reply.outcome(), "403 step_up_required", "{path}");
    }
    for (proof, outcome) in [
        (json!({}), "400 invalid_field"),
        (json!({"password": "a guess"}), "403 wrong_password"),
        (json!({"code": "0"}), "403 wrong_code"),
    ] {
        assert_eq!(bo.post("/v1/auth/step-up", proof).await.outcome(), outcome);
    }
    bo.post("/v1/auth/step-up", json!({"code": phone.code(&site)})).await.ok();
    bo.post("/v1/auth/recovery-codes", json!({})).await.ok();
    site.wait(600);
    bo.post("/v1/auth/step-up", json!({"password": PASSWORD})).await.ok();
    bo.post("/v1/auth/totp/disable", json!({})).await.ok();
    assert_eq!(site.browser().sign_in(BO).await.ok()["outcome"], "signed_in");
}
