//! Counts, devices and places follow the ledger, and all of them and the users come back from it.

use gangway_accounts::store::{ChangeSet, Write};
use gangway_core::testing::TestDatabase;
use gangway_core::{Tenant, test_on_both_databases};
use gangway_web::Role;
use serde_json::json;

use super::{Office, act, column};
use crate::site::PASSWORD;

const DERIVED: [&str; 5] = ["user", "claim", "footprint", "signal", "tally"];

/// Root, Bo who travels, Al who is blocked, Cy who has closed her account, and Di who is pending.
async fn busy(store: TestDatabase) -> (Office, String) {
    let mut office = Office::open(store).await;
    let mut bo = office.site.customer("bo@example.com").await;
    for (country, city) in [("FR", "Lyon"), ("FR", "Paris"), ("JP", "Nara"), ("FR", "Lyon")] {
        office.site.wait(1);
        office.sign_in("bo@example.com", &[("x-country", country), ("x-city", city)]).await;
        office.follow().await;
    }
    for (name, username) in [("Bo", "bo-one"), ("", "bo-two")] {
        let profile = json!({"name": name, "username": username, "current_password": PASSWORD});
        bo.call("PUT", "/v1/users/me", profile).await.ok();
    }
    let al = office.user("al@example.com", Role::Customer).await.id;
    act(&mut office.root, "staff", al).await.ok();
    act(&mut office.root, "block", al).await.ok();
    let cy = office.user("cy@example.com", Role::Customer).await.id;
    office.root.post(&format!("/v1/users/{cy}/delete"), json!({})).await.ok();
    let di = json!({"email": "di@example.com", "password": PASSWORD});
    office.site.browser().post("/v1/auth/register", di).await.ok();
    office.follow().await;
    (office, bo.id().await)
}

async fn write(office: &Office, edits: Vec<(&'static str, String, Option<String>)>) {
    let mut changes = ChangeSet::default();
    let edit = |(kind, key, body)| Write { kind, key, expected: None, body, expires_at: None };
    changes.writes.extend(edits.into_iter().map(edit));
    office.site.documents().commit(&Tenant::default(), changes).await.unwrap();
}

/// Rebuilds as the documents are, with all of them gone, and with all of them spoiled.
async fn assert_rebuilds(office: &Office) {
    let before = office.documents(&DERIVED).await;
    let all = |body: Option<&str>| {
        before.iter().map(|(kind, key, _)| (*kind, key.clone(), body.map(String::from))).collect()
    };
    let strays = ["claim", "footprint", "signal"].map(|kind| (kind, "x".into(), Some("{}".into())));
    for damage in [Vec::new(), all(None), all(Some("{spoiled")), strays.into()] {
        write(office, damage).await;
        office.command("user rebuild").await.unwrap();
        assert_eq!(office.documents(&DERIVED).await, before);
    }
}

test_on_both_databases! {
    async fn counts_devices_and_places_follow_the_ledger(store: TestDatabase) {
        let (mut office, bo) = busy(store).await;
        assert_eq!(office.root.get("/v1/admin/stats").await.ok(), json!({
            "users": 5,
            "by_status": {"active": 2, "blocked": 1, "deleted": 1, "pending": 1},
            "by_role": {"customer": 3, "staff": 1, "super_admin": 1},
            "by_country": {"FR": 1},
            "by_region": {},
            "by_city": {"Lyon, FR": 1},
            "by_device_type": {"desktop": 2},
            "by_agent": {"Firefox on Linux": 2},
            "sign_ins": 6,
            "through_entry": office.site.ledger().await.len(),
        }));
        let details = office.root.get(&format!("/v1/admin/users/{bo}")).await.ok();
        assert_eq!(column(&details["devices"], "/agent"), ["Firefox on Linux"; 5]);
        let signals = office.root.get("/v1/admin/geo").await.ok()["signals"].take();
        assert_eq!(signals, details["places"]);
        assert_eq!(column(&signals, "/place/city"), ["Lyon", "Nara", "Paris"]);
        assert_eq!([0, 1, 2].map(|index| signals[index]["is_new_country"] == true), [false, true, false]);
    }

    async fn a_rebuild_gives_the_same_documents_after_an_archive_and_a_hard_delete_too(store: TestDatabase) {
        let (mut office, bo) = busy(store).await;
        assert_rebuilds(&office).await;
        office.archive_all().await;
        assert_rebuilds(&office).await;
        office.sign_in("bo-two", &[("x-country", "PE")]).await;

        act(&mut office.root, "erase", &bo).await.ok();
        office.follow().await;
        let stats = office.root.get("/v1/admin/stats").await.ok();
        assert_eq!((&stats["users"], &stats["by_country"]), (&json!(4), &json!({})));
        assert_rebuilds(&office).await;
    }

    async fn a_rebuild_beside_writers_and_a_follower_loses_nothing(store: TestDatabase) {
        let (office, bo) = busy(store).await;
        for number in 0..120 {
            office.user(&format!("{number}@example.com"), Role::Customer).await;
        }
        let writer = async {
            let mut root = office.root.clone();
            for action in ["block", "unblock"].repeat(10).into_iter().chain(["ban"]) {
                act(&mut root, action, &bo).await.ok();
                office.follow().await;
            }
        };
        tokio::join!(office.command("user rebuild"), writer).0.unwrap();
        let stats = office.root.clone().get("/v1/admin/stats").await.ok();
        assert_eq!((&stats["users"], &stats["by_status"]["banned"]), (&json!(125), &json!(1)));
        let before = office.documents(&DERIVED).await;
        office.command("user rebuild").await.unwrap();
        assert_eq!(office.documents(&DERIVED).await, before);
    }

    async fn a_rebuild_repairs_users_and_claims_on_every_page(store: TestDatabase) {
        let office = Office::open(store).await;
        for number in 0..100 {
            office.user(&format!("{number}@example.com"), Role::Customer).await;
        }
        office.follow().await;
        let before = office.documents(&DERIVED).await;
        let (users, claims) = (office.documents(&["user"]).await, office.documents(&["claim"]).await);
        assert_eq!((users.len(), claims.len()), (101, 101), "a page and one more");

        let mut damage = Vec::new();
        for place in [0, 99, 100] {
            let (handle, neighbours) = (&claims[place].1, &claims[50]);
            let for_another_user = neighbours.2.replace(&neighbours.1, handle);
            damage.push(("claim", handle.clone(), Some(for_another_user)));
            damage.push(("user", users[place].1.clone(), (place == 99).then(|| "{spoiled".into())));
        }
        write(&office, damage).await;
        office.command("user rebuild").await.unwrap();
        assert_eq!(office.documents(&DERIVED).await, before);
    }

    async fn a_rebuild_undoes_a_forged_role_and_names_a_forged_user(store: TestDatabase) {
        let office = Office::open(store).await;
        let bo = office.user("bo@example.com", Role::Customer).await;
        office.site.edit_user(&bo.id.to_string(), "role", "super_admin").await;
        let forged = "01ARZ3NDEKTSV4RRFFQ69G5FAV";
        write(&office, vec![("user", forged.into(), Some("{}".into()))]).await;
        assert!(office.command("user rebuild").await.unwrap_err().ends_with(forged));
        assert_eq!(office.site.users.user(&Tenant::default(), bo.id).await.unwrap(), Some(bo));
    }
}
