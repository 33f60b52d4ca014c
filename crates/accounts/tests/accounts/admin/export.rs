//! Exports are whole or visibly broken, and hold no secret.

use gangway_accounts::store::ChangeSet;
use gangway_core::ledger::Event;
use gangway_core::testing::TestDatabase;
use gangway_core::{Tenant, test_on_both_databases};
use serde_json::Value;

use super::{Office, act, column};
use crate::site::PASSWORD;

async fn sell(office: &Office, loaves: u64) {
    let mut changes = ChangeSet::default();
    changes
        .events
        .extend((0..loaves).map(|loaf| Event::new("shop.sold", loaf).with("note", "\"]}\n")));
    office.site.documents().commit(&Tenant::default(), changes).await.unwrap();
}

test_on_both_databases! {
    async fn each_segment_holds_its_parts_from_the_archive_and_the_database(store: TestDatabase) {
        let mut office = Office::open(store).await;
        sell(&office, 700).await;
        office.archive_all().await;
        sell(&office, 400).await;
        for (query, parts) in [
            ("?segment=users", "users"),
            ("?segment=stats", "stats"),
            ("?segment=ledger", "ledger"),
            ("?segment=", "stats users ledger"),
            ("?segment=everything", "stats users ledger"),
            ("", "stats users ledger"),
        ] {
            let reply = office.root.get(&format!("/v1/admin/export{query}")).await;
            assert_eq!(reply.header("cache-control"), ["no-store"]);
            assert!(reply.header("content-disposition")[0].starts_with("attachment; filename=\"default-"));
            let keys: Vec<_> = reply.json().as_object().unwrap().keys().cloned().collect();
            assert_eq!(keys.join(" "), format!("format tenant exported_at {parts}"));
        }
        let export = office.root.get("/v1/admin/export").await.json();
        assert_eq!(column(&export["users"], "/email"), ["root@example.com"]);
        let entries = export["ledger"].as_array().unwrap();
        assert!(entries.len() > 1_100 && entries.iter().zip(1..).all(|(entry, seq)| entry["seq"] == seq));
        assert_eq!(entries[500]["details"]["note"], "\"]}\n");
        assert_eq!(entries.last().unwrap()["kind"], "data.exported");
        assert_eq!(office.root.get("/v1/admin/export?segment=secrets").await.status, 400);

        std::fs::remove_dir_all(office.archive.path().join("default.ledger")).unwrap();
        let download = async { office.root.request("GET", "/v1/admin/export").send().await?.text().await };
        download.await.unwrap_err();
    }

    async fn no_reply_page_or_export_holds_a_hash_or_a_secret(store: TestDatabase) {
        let mut office = Office::open(store).await;
        let mut bo = office.site.customer("bo@example.com").await;
        office.sign_in("bo@example.com", &[("x-country", "FR")]).await;
        office.follow().await;
        let id = bo.id().await;
        let mut secrets = vec![PASSWORD.to_owned(), "$argon2".to_owned(), "\"cookie\"".to_owned()];
        secrets.extend(bo.cookies.values().filter(|value| value.len() > 20).cloned());
        secrets.extend(office.site.ledger().await.iter().map(|entry| const_hex::encode(entry.hash)));
        for (_, _, body) in office.documents(&["secrets", "family"]).await {
            let body: Value = serde_json::from_str(&body).unwrap();
            let hidden = ["/password_hash", "/current/jti", "/device"].map(|it| body.pointer(it));
            secrets.extend(hidden.into_iter().filter_map(|it| Some(it?.as_str()?.to_owned())));
        }
        assert!(secrets.iter().any(|secret| secret.starts_with("$argon2id$")));

        let mut replies = Vec::new();
        for path in ["users", &format!("users/{id}"), "stats", "geo", "export"] {
            replies.push(office.root.get(&format!("/v1/admin/{path}")).await);
        }
        for path in ["users", &format!("users/{id}"), &format!("users/{id}/erase")] {
            replies.push(office.root.get(&format!("/admin/{path}")).await);
        }
        for action in ["staff", "block", "unblock", "ban", "erase"] {
            replies.push(act(&mut office.root, action, &id).await);
        }
        for reply in replies {
            assert_eq!(reply.status, 200);
            assert_eq!(secrets.iter().find(|secret| reply.body.contains(*secret)), None, "{}", reply.body);
        }
    }
}
