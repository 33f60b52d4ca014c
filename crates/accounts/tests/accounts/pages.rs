//! The pages, without a browser's help.

use askama::Template;
use gangway_accounts::{Accounts, Letter, Screen, Theme, User, View};
use gangway_core::mail::Email;
use gangway_core::testing::TestDatabase;
use serde_json::json;

use crate::browser::{Browser, Reply};
use crate::site::{PASSWORD, Site, text};

const BO: &str = "bo@example.com";

#[tokio::test]
async fn a_sign_in_goes_on_to_a_page_of_this_site_only() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer(BO).await;
    let stranger = site.browser().get("/account?done=profile").await;
    assert_eq!(stranger.header("location"), ["/sign-in?next=%2Faccount%3Fdone%3Dprofile"]);
    for (next, location) in [
        ("%2Fshop%3Fa%3D1", "/shop?a=1"),
        ("https://evil.test", "/account"),
        ("//evil.test", "/account"),
        ("/%5Cevil.test", "/account"),
        ("/%09/evil.test", "/account"),
    ] {
        let form = [("login", BO), ("password", PASSWORD)];
        let reply = site.browser().submit(&format!("/sign-in?next={next}"), &form).await;
        assert_eq!(reply.header("location"), [location], "{next}");
    }
}

#[tokio::test]
async fn a_refused_form_says_why_and_keeps_what_was_typed_as_text() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let form = [("email", BO), ("name", r#""><script>"#), ("password", "too short")];
    let reply = site.browser().submit("/register", &form).await;
    assert_eq!(reply.status, 400);
    assert!(reply.body.contains("at least 12 characters.</p>") && reply.body.contains(BO));
    assert!(!reply.body.contains("<script>") && !reply.body.contains("too short"));
}

#[tokio::test]
async fn opening_a_link_does_not_spend_it() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer(BO).await;
    let mut bo = site.browser();
    bo.submit("/sign-in/email", &[("email", BO)]).await;
    let token = site.mailed_token().await;
    assert!(bo.get(&format!("/sign-in/link?token={token}")).await.body.contains(&token));
    assert!(!bo.is_signed_in().await);
    assert_eq!(
        bo.submit("/sign-in/link", &[("token", &token)]).await.header("location"),
        ["/account"]
    );
    assert!(bo.submit("/sign-in/link", &[("token", &token)]).await.body.contains("has been used"));
}

#[tokio::test]
async fn a_stale_session_is_sent_to_step_up_and_an_ended_one_to_sign_in() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    site.wait(600);
    assert_eq!(bo.submit("/account/totp", &[]).await.header("location"), ["/account/confirm"]);
    bo.submit("/account/confirm", &[("password", PASSWORD)]).await;
    assert!(bo.submit("/account/totp", &[]).await.body.contains("data:image/svg+xml"));

    let mut copy = bo.clone();
    assert_eq!(bo.submit("/sign-out", &[]).await.header("location"), ["/sign-in"]);
    assert_eq!(copy.get("/account").await.header("location"), ["/sign-in"]);
}

#[tokio::test]
async fn a_page_that_needs_a_step_up_is_returned_to_after_one() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    assert_eq!(bo.get("/till").await.body, "The till");
    site.wait(600);
    let confirm = "/account/confirm?next=%2Ftill";
    assert_eq!(bo.get("/till").await.header("location"), [confirm]);
    assert!(bo.get(confirm).await.body.contains(&format!(r#"action="{confirm}""#)));
    assert_eq!(bo.submit(confirm, &[("password", PASSWORD)]).await.header("location"), ["/till"]);
    assert_eq!(bo.get("/till").await.body, "The till");
}

#[tokio::test]
async fn a_spent_link_shows_no_form_for_itself() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.browser();
    for (ask, page) in [
        ("/register", "/verify-email"),
        ("/forgot-password", "/reset-password"),
        ("/sign-in/email", "/sign-in/link"),
    ] {
        bo.submit(&format!("{ask}?next=%2Ftill"), &[("email", BO), ("password", PASSWORD)]).await;
        let token = site.mailed_token().await;
        let used = bo.submit(page, &[("token", &token), ("password", PASSWORD)]).await;
        assert_eq!(used.header("location"), ["/till"], "{page}");
        let shown = bo.get(&format!("{page}?token={token}")).await.body;
        assert!(shown.contains("has been used") && !shown.contains(&token), "{page}");
    }
}

/// The value of the first `attribute` on `page` that starts with `path`.
fn address(page: &Reply, attribute: &str, path: &str) -> String {
    let rest = page.body.split_once(&format!("{attribute}=\"{path}")).expect(path).1;
    format!("{path}{}", rest.split('"').next().unwrap())
}

/// Opens `link`, and sends the form on it, with the link's token if it has one.
async fn open_and_send(browser: &mut Browser, link: &str, typed: &[(&str, &str)]) -> Reply {
    let action = address(&browser.get(link).await, "action", link.split('?').next().unwrap());
    let token = link.split_once("?token=").map(|(_, token)| ("token", token));
    let form = browser.fill(link, &action, &[typed, token.as_slice()].concat()).await;
    browser.send_form(&form).await
}

#[tokio::test]
async fn a_visitor_who_registers_on_the_way_lands_on_the_page_that_they_wanted() {
    const WANTED: &str = "/notes?day=2027-03-01&for=Bo%20%26%20Cy";
    let site = Site::start(TestDatabase::sqlite()).await;
    let mailed_link = async || {
        text(&site.messages().await.pop().unwrap()["action"][1]).replace("https://example.test", "")
    };
    let typed = [("email", BO), ("password", PASSWORD)];
    let register = async || {
        let mut bo = site.browser();
        let sign_in = bo.get(WANTED).await.header("location")[0].to_owned();
        let register = address(&bo.get(&sign_in).await, "href", "/register");
        let refused = open_and_send(&mut bo, &register, &[typed[0], ("password", "short")]).await;
        open_and_send(&mut bo, &address(&refused, "action", "/register"), &typed).await;
        mailed_link().await
    };

    // The mail is read in another browser.
    let mut phone = site.browser();
    let confirmed = open_and_send(&mut phone, &register().await, &typed).await;
    assert_eq!(confirmed.header("location"), [WANTED]);
    assert_eq!(phone.get(WANTED).await.status, 200);

    // So does someone who had forgotten that they have an account.
    let mut tablet = site.browser();
    open_and_send(&mut tablet, &register().await, &typed).await;
    let reset = open_and_send(&mut tablet, &mailed_link().await, &typed).await;
    assert_eq!(reset.header("location"), [WANTED]);
}

#[tokio::test]
async fn the_home_page_leads_somewhere_if_no_app_has_one() {
    let site = Site::start(TestDatabase::sqlite()).await;
    assert_eq!(site.browser().get("/").await.header("location"), ["/account"]);
    let (_, mut staff) = site.member("default", BO, gangway_web::Role::Staff).await;
    assert_eq!(staff.get("/").await.header("location"), ["/admin"]);
}

struct Bakery;

#[derive(Template)]
#[template(ext = "html", source = "Welcome to the bakery, {{ login }}")]
struct Welcome<'a> {
    login: &'a str,
}

impl Theme for Bakery {
    fn page(&self, screen: &Screen) -> Option<askama::Result<String>> {
        let View::SignIn { login } = &screen.view else { return None };
        Some(Welcome { login }.render())
    }

    fn email(&self, user: &User, letter: &Letter, usual: Email) -> Email {
        let Letter::SignInLink(link) = letter else { return usual };
        Email::new(user.email.address(), "Fresh bread").action("Come in", link.clone())
    }
}

#[tokio::test]
async fn an_app_can_override_a_page_and_an_email() {
    let site =
        Site::start_with(TestDatabase::sqlite(), Accounts::new().theme(Bakery), |env| env).await;
    let mut bo = site.customer(BO).await;
    let reply = bo.submit("/sign-in", &[("login", "bobo"), ("password", "")]).await;
    assert_eq!(reply.body, "Welcome to the bakery, bobo");
    assert!(bo.get("/register").await.body.contains("Create an account"));
    bo.post("/v1/auth/magic-link", json!({"email": BO})).await.ok();
    assert_eq!(site.subjects().await, ["Fresh bread"]);
}
