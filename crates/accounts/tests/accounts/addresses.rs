//! One address is one user, however it is spelt.

use gangway_core::testing::TestDatabase;
use gangway_web::Role;
use serde_json::json;

use crate::site::{PASSWORD, Site};

const UNICODE: &str = "mia@bücher.example";
const ASCII: &str = "mia@xn--bcher-kva.example";
const MARKED: &str = "\u{200f}mia@bücher.example";
const SPELLINGS: [&str; 7] = [
    UNICODE,
    ASCII,
    MARKED,
    "Mia@BU\u{308}CHER.example",
    "\u{feff} mia@XN--BCHER-KVA.example \u{200e}",
    "\u{202a}m\u{200b}ia@bü\u{ad}cher.example\u{202c}",
    "mia@bücher。example",
];

impl Site {
    /// A user whose address is stored as 0.1.0 stored it: as it was typed.
    async fn stored_as(&self, spelling: &str) -> String {
        let id = self.customer("old@example.com").await.id().await;
        self.edit_user(&id, "email", spelling).await;
        let handle = format!("email:{spelling}");
        self.overwrite("claim", &handle, Some(json!({"handle": handle, "user": id}))).await;
        self.overwrite("claim", "email:old@example.com", None).await;
        id
    }

    async fn opened_by(&self, spelling: &str) -> String {
        let mut browser = self.browser();
        assert_eq!(browser.sign_in(spelling).await.status, 200, "{spelling:?}");
        browser.id().await
    }
}

#[tokio::test]
async fn every_spelling_opens_one_account_and_mail_goes_to_the_ascii_domain() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let id = site.customer(MARKED).await.id().await;
    for spelling in SPELLINGS {
        assert_eq!(site.opened_by(spelling).await, id);
    }
    site.browser().post("/v1/auth/register", json!({"email": ASCII, "password": PASSWORD})).await;
    let mails = site.messages().await;
    assert!(mails.iter().all(|mail| mail["to"] == ASCII), "{mails:?}");
    assert_eq!(mails.last().unwrap()["subject"], "You already have an account at example.test");

    let (_, mut staff) = site.member("default", "staff@example.com", Role::Staff).await;
    assert!(staff.get("/admin/users?q=mia@b%C3%BCcher.example").await.body.contains(ASCII));

    let mut statuses = Vec::new();
    for spelling in &SPELLINGS[..6] {
        statuses.push(site.browser().sign_in_with(spelling, "a guess").await.status);
    }
    assert_eq!(statuses, [401, 401, 401, 401, 401, 429], "the spellings share one count");
}

#[tokio::test]
async fn an_address_that_the_first_release_stored_opens_by_any_spelling() {
    for stored in [UNICODE, ASCII, MARKED] {
        let site = Site::start(TestDatabase::sqlite()).await;
        let id = site.stored_as(stored).await;
        for spelling in [UNICODE, ASCII, MARKED] {
            assert_eq!(site.opened_by(spelling).await, id, "stored as {stored:?}");
        }
        site.browser().post("/v1/auth/password-reset", json!({"email": ASCII})).await.ok();
        assert_eq!(site.messages().await.pop().unwrap()["to"], ASCII);
    }
}

#[tokio::test]
async fn two_accounts_that_it_made_for_one_address_each_open_by_their_own_spelling() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let ids = [site.stored_as(UNICODE).await, site.stored_as(ASCII).await];
    assert_eq!([site.opened_by(UNICODE).await, site.opened_by(ASCII).await], ids);
}
