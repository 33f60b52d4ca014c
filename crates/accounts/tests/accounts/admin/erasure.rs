//! A hard delete leaves nothing of a person, and a chain that verifies.

use std::fs;
use std::process::Command;

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_web::Role;
use serde_json::json;

use super::{Office, act, column};
use crate::site::PASSWORD;

const TRACES: [&str; 9] = [
    "zanzibar@old.example",
    "Quentin Oldname",
    "Quentin Newname",
    "oldhandle",
    "newhandle",
    "5005550099",
    "Ouagadougou",
    "198.51.100.0",
    "fake> bread",
];

/// On PostgreSQL every row of every table, as text and as bytes. On SQLite the files themselves.
async fn everything_stored(office: &Office) -> String {
    let mut stored = Vec::new();
    if let Some(file) = office.site.store.url().strip_prefix("sqlite://") {
        // Closing a descriptor in this process would drop SQLite's locks.
        stored = Command::new("cat").args([file, &format!("{file}-wal")]).output().unwrap().stdout;
    } else {
        let mut tx = office.site.running.context().db.read().await.unwrap();
        tx.one::<String>(sql!("SELECT set_config('xmlbinary', 'hex', true)")).await.unwrap();
        let dump = sql!("SELECT schema_to_xml(current_schema(), true, false, '')::text");
        stored.extend(tx.one::<String>(dump).await.unwrap().replace("&gt;", ">").bytes());
    }
    for file in fs::read_dir(office.archive.path().join("default.ledger")).unwrap() {
        stored.extend(zstd::decode_all(fs::File::open(file.unwrap().path()).unwrap()).unwrap());
    }
    String::from_utf8_lossy(&stored).into_owned()
}

async fn traces(office: &Office) -> Vec<&'static str> {
    let stored = everything_stored(office).await;
    let is_there =
        |trace: &&str| stored.contains(trace) || stored.contains(&const_hex::encode_upper(trace));
    TRACES.into_iter().filter(is_there).collect()
}

test_on_both_databases! {
    async fn a_hard_delete_leaves_no_personal_data_in_any_table_or_file(store: TestDatabase) {
        let (mut office, email) = (Office::open(store).await, TRACES[0]);
        let id = office.site.customer(email).await.id().await;
        let from = [("x-forwarded-for", "198.51.100.7"), ("x-country", "BF"), ("x-city", "Ouagadougou")];
        let mut browser = office.sign_in(email, &from).await;
        for (name, username) in [(TRACES[1], TRACES[3]), (TRACES[2], TRACES[4])] {
            let profile = json!({"name": name, "username": username, "phone": "+15005550099", "current_password": PASSWORD});
            browser.call("PUT", "/v1/users/me", profile).await.ok();
        }
        act(&mut office.root, "block", &id).await.ok();
        act(&mut office.root, "unblock", &id).await.ok();
        office.archive_all().await;
        office.follow().await;
        // The projections have yet to see this one.
        let mut browser = office.sign_in(email, &from).await;
        assert_eq!(office.site.browser().sign_in_with(email, "a wrong guess").await.status, 401);
        assert_eq!(traces(&office).await, TRACES);

        act(&mut office.root, "erase", &id).await.ok();
        assert_eq!(traces(&office).await, [""; 0]);
        office.follow().await;
        assert_eq!(traces(&office).await, [""; 0]);
        let kinds = ["user", "secrets", "claim", "family", "footprint", "signal", "attempts"];
        let left = office.documents(&kinds).await;
        assert!(left.iter().all(|(kind, _, body)| *kind != "attempts" && !body.contains(&id)), "{left:?}");

        office.assert_chain_verifies().await;
        assert!(office.site.has_recorded("user.erased").await && !browser.is_signed_in().await);
        assert_eq!(act(&mut office.root, "erase", &id).await.status, 404);
        assert_ne!(office.site.customer(email).await.id().await, id);
    }
}

test_on_both_databases! {
    async fn a_closed_account_is_found_by_its_address_until_it_is_erased(store: TestDatabase) {
        let (mut office, email) = (Office::open(store).await, TRACES[0]);
        let mut ids = Vec::new();
        for _ in 0..2 {
            let mut browser = office.site.customer(email).await;
            ids.push(browser.id().await);
            office.site.close_account(&mut browser).await;
            office.site.wait(3_600);
        }
        ids.push(office.site.customer(email).await.id().await);
        (_, office.root) = office.site.member("default", "root@example.com", Role::SuperAdmin).await;
        let search = format!("/v1/admin/users?q={email}");
        assert_eq!(column(&office.root.get(&search).await.ok()["users"], "/id"), ids);

        // The first release kept nothing by which to find a closed account.
        office.follow().await;
        let mut tx = office.site.running.context().db.write().await.unwrap();
        let unindex = sql!("DELETE FROM accounts_documents WHERE kind = 'claim' AND body LIKE '%closed:%'");
        assert_eq!(tx.execute(unindex).await.unwrap(), 2);
        tx.commit().await.unwrap();
        office.age_tally().await;
        office.follow().await;
        assert_eq!(column(&office.root.get(&search).await.ok()["users"], "/id"), ids);

        for id in &ids {
            act(&mut office.root, "erase", id).await.ok();
        }
        office.follow().await;
        office.archive_all().await;
        assert_eq!(traces(&office).await, [""; 0]);
    }
}
