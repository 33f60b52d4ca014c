//! The console's forms, as a browser posts them.

use gangway_core::testing::TestDatabase;
use gangway_web::Role;

use super::Office;
use crate::browser::Browser;

/// The page that the form leads to.
async fn submit(browser: &mut Browser, path: &str, fields: &[(&str, &str)]) -> String {
    let reply = browser.submit(path, fields).await;
    match reply.header("location").first() {
        Some(next) => browser.get(next).await.body,
        None => reply.body,
    }
}

#[tokio::test]
async fn a_user_is_blocked_promoted_and_erased_from_their_page() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    let path = format!("/admin/users/{}", office.user("bo@example.com", Role::Customer).await.id);
    let (_, mut staff) = office.site.member("default", "staff@example.com", Role::Staff).await;
    assert!(!staff.get(&path).await.body.contains(&format!("action=\"{path}")));
    assert!(office.root.get("/admin/users?q=BO").await.body.contains(&path));

    for (action, field, says) in [
        ("block", ("reason", " "), "Give a reason"),
        ("block", ("reason", "<b>Rude</b>"), "&#60;b&#62;Rude"),
        ("block", ("reason", "Again"), "cannot become blocked"),
        ("unblock", ("", ""), "They can sign in again"),
        ("role", ("role", "staff"), "Role changed"),
        ("ban", ("reason", "Worse"), "They are banned"),
        ("erase", ("email", "al@example.com"), "Nothing was erased"),
        ("erase", ("email", "Bo@example.com "), "The user is erased"),
    ] {
        let page = submit(&mut office.root, &format!("{path}/{action}"), &[field]).await;
        assert!(page.contains(says), "{action}: {page}");
    }
    assert_eq!(office.root.get(&path).await.status, 404);
}

#[tokio::test]
async fn a_refused_form_keeps_what_was_typed() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    let tenant = [("name", "Acme"), ("slug", "acme"), ("host", "acme.elsewhere.test")];
    let page = submit(&mut office.root, "/admin/tenants", &tenant).await;
    assert!(page.contains("does not cover") && page.contains("value=\"acme.elsewhere.test\""));

    for (range, says) in
        [("127.0.0.1", "value=\"Guessing\""), ("203.0.113.9", "203.0.113.9/32 is blocked")]
    {
        let block = [("range", range), ("reason", "Guessing"), ("hours", "0")];
        assert!(
            submit(&mut office.root, "/admin/ip-blocks", &block).await.contains(says),
            "{range}"
        );
    }
    let id = office.root.get("/v1/admin/ip-blocks").await.ok()["blocks"][0]["id"].take();
    let lift = format!("/admin/ip-blocks/{}/lift", id.as_str().unwrap());
    assert!(submit(&mut office.root, &lift, &[]).await.contains("No blocks"));
}
