//! Finding users, and moving them from status to status.

use gangway_accounts::Status;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_web::Role;
use serde_json::{Value, json};

use super::{Office, act, column};
use crate::second_factor::enrol;
use crate::site::text;

test_on_both_databases! {
    async fn every_status_goes_only_where_it_may(store: TestDatabase) {
        let mut office = Office::open(store).await;
        let mut moves = Vec::new();
        for from in Status::ALL {
            for action in ["block", "unblock", "ban", "close", "staff", "erase"] {
                let id = office.user(&format!("{from}.{action}@example.com"), Role::Customer).await.id;
                office.site.edit_user(&id.to_string(), "status", &from.to_string()).await;
                let reply = match action {
                    "close" => office.root.post(&format!("/v1/users/{id}/delete"), json!({})).await,
                    _ => act(&mut office.root, action, id).await,
                };
                let now = office.site.users.user(&Default::default(), id).await.unwrap().map(|it| it.status);
                match reply.status {
                    200 => moves.push(format!("{from} {action} {}", now.map_or("gone".into(), |it| it.to_string()))),
                    status => assert_eq!((status, now), (409, Some(from)), "{action}"),
                }
            }
        }
        assert_eq!(moves.join(", "), "\
            pending ban banned, pending close deleted, pending erase gone, \
            active block blocked, active ban banned, active close deleted, active staff active, active erase gone, \
            blocked unblock active, blocked ban banned, blocked close deleted, blocked staff blocked, blocked erase gone, \
            banned close deleted, banned erase gone, \
            deleted erase gone");
    }

    async fn a_change_commits_with_its_entry_and_its_mail(store: TestDatabase) {
        let mut office = Office::open(store).await;
        let mut bo = office.site.customer("bo@example.com").await;
        let (id, root) = (bo.id().await, office.root.id().await);
        for (action, kind, subject, sign_in) in [
            ("block", "user.blocked", "is blocked", 401),
            ("unblock", "user.unblocked", "is active", 200),
            ("staff", "user.role_changed", "has changed", 200),
            ("ban", "user.banned", "is banned", 401),
        ] {
            office.site.messages().await;
            act(&mut office.root, action, &id).await.ok();
            let entry = office.site.ledger().await.pop().unwrap();
            let details: Value = serde_json::from_str(&entry.details).unwrap();
            assert_eq!((&*entry.kind, &entry.subject, &details["actor"]), (kind, &id, &json!(root)));
            let mail = office.site.messages().await;
            assert!(mail.len() == 1 && text(&mail[0]["subject"]).ends_with(subject), "{mail:?}");
            assert!(!format!("{mail:?}{entry:?}").contains("bread"));
            assert_eq!(bo.sign_in("bo@example.com").await.status, sign_in);
        }
        let details = office.root.get(&format!("/v1/admin/users/{id}")).await.ok();
        assert_eq!(details["history"][0]["facts"], json!({"actor": root, "reason": "Sold <fake> bread"}));

        let al = office.user("al@example.com", Role::Customer).await.id;
        for reason in [" ".to_owned(), "a\0b".to_owned(), "x".repeat(501)] {
            let reply = office.root.post(&format!("/v1/admin/users/{al}/block"), json!({"reason": reason})).await;
            assert_eq!(reply.outcome(), "400 invalid_field");
        }
    }

    async fn users_are_listed_newest_first_and_found_by_how_they_start(store: TestDatabase) {
        let mut office = Office::open(store).await;
        for (email, username) in [("bo", "bobby"), ("al", "boxer"), ("bob", "zed"), ("b_%", "other")] {
            let line = format!("user create {email}@example.com --role customer --username {username}");
            office.command(&line).await.unwrap();
        }
        let root = office.root.id().await;
        for (query, expected) in [
            ("", "b_% bob al bo root"),
            ("+BO", "bo bob al"),
            ("b_", "b_%"),
            ("%25", ""),
            ("%00", ""),
            ("zed", "bob"),
            (&root.to_lowercase(), "root"),
        ] {
            for limit in [1, 2, 100] {
                let (mut found, mut after) = (Vec::new(), Some(String::new()));
                while let Some(place) = after {
                    let page = office.root.get(&format!("/v1/admin/users?q={query}&limit={limit}{place}")).await.ok();
                    found.extend(column(&page["users"], "/email"));
                    after = page["next"].as_str().map(|next| format!("&after={next}"));
                }
                assert_eq!(found.join(" ").replace("@example.com", ""), expected, "{query} by {limit}");
            }
        }
        for query in ["limit=0", "limit=101", "limit=x", &format!("q={}", "x".repeat(255))] {
            assert_eq!(office.root.get(&format!("/v1/admin/users?{query}")).await.status, 400);
        }
    }

    async fn a_long_history_comes_in_pages_and_staff_see_no_whereabouts(store: TestDatabase) {
        let mut office = Office::open(store).await;
        let id = office.site.customer("bo@example.com").await.id().await;
        office.sign_in("bo@example.com", &[("x-country", "FR")]).await;
        for action in ["block", "unblock"].repeat(13) {
            act(&mut office.root, action, &id).await.ok();
        }
        office.archive_all().await;
        office.follow().await;
        let first = office.root.get(&format!("/v1/admin/users/{id}")).await.ok();
        let path = format!("/v1/admin/users/{id}?after={}", first["next"]);
        let rest = office.root.get(&path).await.ok();
        assert_eq!(column(&first["history"], "/kind").len(), 25);
        let kinds = ["user.blocked", "user.signed_in", "user.signed_in", "user.registered"];
        assert_eq!((column(&rest["history"], "/kind"), &rest["next"]), (kinds.map(String::from).into(), &Value::Null));

        let (_, mut staff) = office.site.member("default", "staff@example.com", Role::Staff).await;
        let seen = staff.get(&path).await.ok().to_string();
        for whereabouts in ["Firefox", "127.0.0.0", "\"FR\""] {
            assert!(rest.to_string().contains(whereabouts) && !seen.contains(whereabouts), "{whereabouts}");
        }
    }
}

#[tokio::test]
async fn the_operator_lets_back_someone_who_has_lost_their_authenticator_app() {
    let office = Office::open(TestDatabase::sqlite()).await;
    let (mut on_the_lost_phone, ..) = enrol(&office.site).await;
    let command = "user remove-authenticator bo@example.com";
    office.command(command).await.unwrap();
    assert!(!on_the_lost_phone.is_signed_in().await);
    assert_eq!(office.site.browser().sign_in("bo@example.com").await.ok()["outcome"], "signed_in");
    assert!(office.command(command).await.unwrap_err().contains("no authenticator app"));
}

#[tokio::test]
async fn giving_a_role_and_erasing_take_a_proof_from_the_last_ten_minutes() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    let id = office.user("bo@example.com", Role::Customer).await.id;
    office.site.wait(600);
    for (action, page) in [("super_admin", "role"), ("erase", "erase")] {
        assert_eq!(act(&mut office.root, action, id).await.outcome(), "403 step_up_required");
        let form = office.root.get(&format!("/admin/users/{id}/{page}")).await;
        assert!(form.header("location")[0].starts_with("/account/confirm?"));
    }
    assert_eq!(act(&mut office.root, "block", id).await.status, 200);
}

#[tokio::test]
async fn a_super_admin_cannot_close_their_own_account() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    for path in ["/v1/users/me/delete-code", "/v1/users/me/delete"] {
        assert_eq!(office.root.post(path, json!({})).await.outcome(), "409 super_admin");
    }
}
