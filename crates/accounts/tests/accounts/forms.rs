//! What the kernel does for every form: it acts once, works behind any proxy, and keeps what was
//! typed. `/notes` is a form of another app, which does nothing for any of this.

use futures_util::future::join;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_web::Role;
use serde_json::json;

use crate::browser::Reply;
use crate::second_factor::enrol;
use crate::site::{PASSWORD, Site};

const BO: &str = "bo@example.com";
const USED: &str = "has been used";

fn codes(page: &Reply) -> &str {
    page.body.split_once(r#"<ul class="key">"#).expect("the page has codes").1
}

impl Site {
    async fn notes(&self) -> usize {
        self.ledger().await.iter().filter(|entry| entry.kind == "shop.noted").count()
    }
}

test_on_both_databases! {
    async fn a_form_that_is_sent_twice_acts_once(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut bo = site.customer(BO).await;
        let form = bo.fill("/notes", "/notes", &[("text", "Rye")]).await;
        let mut second_click = bo.clone();
        let (first, second) = join(bo.send_form(&form), second_click.send_form(&form)).await;
        for reply in [first, second, bo.send_form(&form).await] {
            assert_eq!(reply.header("location"), ["/notes?saved"]);
        }
        assert_eq!(site.notes().await, 1);

        site.wait(60);
        let late = bo.send_form(&form).await;
        assert!(late.status == 409 && late.body.contains(r#"href="/notes""#), "{late:?}");
        assert_eq!(site.notes().await, 1);

        let again = bo.fill("/notes", "/notes", &[("text", "Rye")]).await;
        bo.send_form(&again).await;
        assert_eq!(site.notes().await, 2, "the same words on a new page are a new note");
    }

    async fn a_stale_form_comes_back_filled_in_after_signing_in(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut bo = site.customer(BO).await;
        let typed = [("title", r#"a "b" <c>"#), ("text", "</textarea>"), ("shelf", "top"), ("pin", "4711")];
        let form = bo.fill("/notes?day=1", "/notes", &typed).await;
        bo.post("/v1/auth/sign-out", json!({})).await.ok();

        let refused = bo.send_form(&form).await;
        assert_eq!(refused.header("location"), ["/sign-in?next=%2Fnotes%3Fday%3D1"]);
        bo.sign_in(BO).await.ok();
        let page = bo.get("/notes?day=1").await.body;
        for part in [
            r#"name="title" value="a &#34;b&#34; &#60;c&#62;""#,
            "\n&#60;/textarea&#62;</textarea>",
            r#"<option value="top" selected>"#,
            r#"<input type="checkbox" name="urgent">"#,
            "Nothing was done",
        ] {
            assert!(page.contains(part), "{part} in {page}");
        }
        assert!(!page.contains("4711") && site.notes().await == 0);
        assert!(!bo.get("/notes").await.body.contains("Nothing was done"));
    }
}

#[tokio::test]
async fn on_postgres_a_second_click_on_another_instance_signs_in_and_another_browser_does_not() {
    let one = Site::start(TestDatabase::postgres().await).await;
    let two = one.another_instance().await;
    one.customer(BO).await;
    let (mut bo, mut stranger) = (one.browser(), one.browser());
    bo.post("/v1/auth/magic-link", json!({"email": BO})).await.ok();
    let token = one.mailed_token().await;
    let page = format!("/sign-in/link?token={token}");
    let form = bo.fill(&page, "/sign-in/link", &[("token", &token)]).await;
    stranger.get(&page).await;

    let mut second_click = bo.at(two.address());
    join(bo.send_form(&form), second_click.send_form(&form)).await;
    assert!(bo.is_signed_in().await && second_click.is_signed_in().await);
    assert_eq!(bo.send_form(&form).await.header("location"), ["/account"]);
    assert!(stranger.send_form(&form).await.body.contains(USED) && !stranger.is_signed_in().await);
}

#[tokio::test]
async fn a_form_is_finished_even_if_its_browser_hangs_up() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    let form = bo.fill("/notes", "/notes", &[("text", "slow")]).await;
    let written = async { while site.notes().await == 0 {} };
    tokio::select! { _ = bo.send_form(&form) => {}, () = written => {} }
    assert_eq!(bo.send_form(&form).await.header("location"), ["/notes?saved"]);
    assert_eq!(site.notes().await, 1);
}

#[tokio::test]
async fn a_form_that_broke_off_is_not_run_again_unasked() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;
    let form = bo.fill("/notes", "/notes", &[("text", "broken")]).await;
    assert_eq!(bo.send_form(&form).await.status, 500);
    assert!(bo.send_form(&form).await.body.contains("Check whether it took effect"));
    assert!(bo.get("/notes").await.body.contains("broken</textarea>"));
    assert_eq!(site.notes().await, 1);
}

#[tokio::test]
async fn reloaded_recovery_codes_stay_valid_and_are_shown_to_their_session_alone() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, ..) = enrol(&site).await;
    let form = bo.fill("/account", "/account/recovery-codes", &[]).await;
    let saved = bo.send_form(&form).await;
    assert_eq!(codes(&bo.send_form(&form).await), codes(&saved));
    let code = &codes(&saved)["<li><code>".len()..][..19];

    let mut tx = site.running.context().db.read().await.unwrap();
    let stored: Vec<Vec<u8>> = tx.all(sql!("SELECT sealed FROM web_forms")).await.unwrap();
    assert!(!stored.is_empty() && !String::from_utf8_lossy(&stored.concat()).contains(code));
    drop(tx);

    let mut signed_out = bo.clone();
    signed_out.cookies.retain(|name, _| !name.contains("session"));
    assert!(!signed_out.send_form(&form).await.body.contains(code));
    site.wait(60);
    assert!(bo.send_form(&form).await.body.contains(USED));
    bo.post("/v1/auth/step-up", json!({"code": code})).await.ok();
}

#[tokio::test]
async fn a_draft_is_not_shown_to_the_next_user_of_the_browser() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer("al@example.com").await;
    let mut shared = site.customer(BO).await;
    let form = shared.fill("/notes", "/notes", &[("text", "My secret")]).await;
    shared.post("/v1/auth/sign-out", json!({})).await.ok();
    assert_eq!(shared.send_form(&form).await.status, 303);
    shared.sign_in("al@example.com").await.ok();
    assert!(!shared.get("/notes").await.body.contains("My secret"));

    let refused = shared.send_form(&form).await;
    assert!(refused.status == 403 && refused.body.contains(r#"href="/notes""#), "{refused:?}");
    assert!(!shared.get("/notes").await.body.contains("My secret") && site.notes().await == 0);
}

#[tokio::test]
async fn a_lapsed_step_up_or_token_leads_back_to_the_form() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (_, mut admin) = site.member("default", "admin@example.com", Role::Admin).await;
    let page = format!("/admin/users/{}/role", site.customer(BO).await.id().await);
    let form = admin.fill(&page, &page, &[("role", "staff")]).await;
    admin.post("/v1/auth/password", json!({"new_password": PASSWORD})).await.ok();
    assert_eq!(admin.send_form(&form).await.header("location"), [&page]);

    let form = admin.fill(&page, &page, &[("role", "staff")]).await;
    site.wait(600);
    let confirm = format!("/account/confirm?next={}", page.replace('/', "%2F"));
    assert_eq!(admin.send_form(&form).await.header("location"), [&confirm]);
    admin.submit(&confirm, &[("password", PASSWORD)]).await;
    assert!(admin.get(&page).await.body.contains(r#"<option value="staff" selected>"#));
    assert!(!site.has_recorded("user.role_changed").await);
}

#[tokio::test]
async fn a_refused_form_keeps_what_was_typed_however_it_is_refused() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer(BO).await;

    let typed = [("name", "Bo Baker"), ("username", "bobo"), ("current_password", "a guess")];
    let form = bo.fill("/account", "/account/profile", &typed).await;
    let shown_again = bo.send_form(&form).await.body;
    assert!(shown_again.contains(r#"value="Bo Baker""#) && !shown_again.contains("a guess"));

    let form = bo.fill("/notes", "/notes", &[("title", "Only a title")]).await;
    assert!(bo.send_form(&form).await.body.contains(r#"href="/notes""#));
    assert!(bo.get("/notes").await.body.contains("Only a title"));

    let (_, mut admin) = site.member("default", "admin@example.com", Role::Admin).await;
    let page = format!("/admin/users/{}", bo.id().await);
    let form = admin.fill(&page, &format!("{page}/ban"), &[("reason", "Two\nlines")]).await;
    assert_eq!(admin.send_form(&form).await.header("location"), [&page]);
    let redirected_to = admin.get(&page).await.body;
    assert_eq!(redirected_to.matches("Two\nlines").count(), 1);
    assert!(redirected_to.contains("<details open>"));
}

#[tokio::test]
async fn a_null_origin_passes_only_with_another_proof_that_the_page_is_ours() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.customer(BO).await;
    for (fetch_site, has_token, status) in [
        (Some("same-origin"), true, 303),
        (Some("same-origin"), false, 303),
        (None, true, 303),
        (None, false, 403),
        (Some("same-site"), true, 403),
        (Some("cross-site"), true, 403),
        (Some("none"), true, 403),
    ] {
        let mut bo = site.browser();
        let typed = [("login", BO), ("password", PASSWORD)];
        let mut form = bo.fill("/sign-in", "/sign-in", &typed).await;
        form.fields.retain(|(name, _)| has_token || name != "csrf_token");
        bo.origin = Some("null");
        let mut request = bo.request("POST", "/sign-in").form(&form.fields);
        if let Some(value) = fetch_site {
            request = request.header("sec-fetch-site", value);
        }
        assert_eq!(bo.send(request).await.status, status, "{fetch_site:?}, {has_token}");
        assert_eq!(bo.is_signed_in().await, status == 303);
    }
}
