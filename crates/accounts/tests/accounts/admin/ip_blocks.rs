//! A blocked address is turned away by every instance, until the block ends.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use serde_json::json;

use super::{Office, column, soon};
use crate::site::text;

const PATH: &str = "/v1/admin/ip-blocks";

async fn is_blocked(office: &Office, address: &str) -> bool {
    let request = office.site.browser().request("GET", "/sign-in");
    request.header("x-forwarded-for", address).send().await.unwrap().status() == 403
}

test_on_both_databases! {
    async fn a_block_holds_until_it_is_lifted_or_expires(store: TestDatabase) {
        let mut office = Office::open(store).await;
        let mut ids = Vec::new();
        for (range, hours) in [("203.0.113.9/24", None), ("2001:DB8::1", Some(1)), ("::ffff:198.51.100.7", None)] {
            let block = office.root.post(PATH, json!({"range": range, "reason": "Guessing", "hours": hours})).await;
            ids.push(text(&block.ok()["id"]));
        }
        let listed = column(&office.root.get(PATH).await.ok()["blocks"], "/range");
        assert_eq!(listed, ["198.51.100.7/32", "2001:db8::1/128", "203.0.113.0/24"]);
        for (address, expected) in [("203.0.113.200", true), ("2001:db8::1", true), ("198.51.100.7", true), ("198.51.100.8", false)] {
            assert_eq!(is_blocked(&office, address).await, expected, "{address}");
        }

        office.root.call("DELETE", &format!("{PATH}/{}", ids[0]), json!({})).await.ok();
        assert!(!is_blocked(&office, "203.0.113.200").await);
        // A command has its own list, as another instance has.
        office.command("ip-block lift 198.51.100.7").await.unwrap();
        soon(async || !is_blocked(&office, "198.51.100.7").await).await;
        office.site.wait(3_600);
        soon(async || !is_blocked(&office, "2001:db8::1").await).await;
        office.root.post(PATH, json!({"range": "2001:db8::1", "reason": "Again"})).await.ok();
        assert!(office.site.has_recorded("address.blocked").await && office.site.has_recorded("address.unblocked").await);
    }

    async fn a_block_that_is_unsound_or_covers_the_caller_is_refused(store: TestDatabase) {
        let mut office = Office::open(store).await;
        office.root.post(PATH, json!({"range": "203.0.113.9", "reason": "Guessing"})).await.ok();
        for (range, hours, outcome) in [
            ("127.0.0.1", 1, "409 own_address"),
            ("127.9.0.0/8", 1, "409 own_address"),
            ("::ffff:127.0.0.1", 1, "409 own_address"),
            ("203.0.113.9/32", 1, "409 already_blocked"),
            ("::/0", 1, "400 invalid_field"),
            ("::ffff:10.0.0.0/120", 1, "400 invalid_field"),
            ("example.com", 1, "400 invalid_field"),
            ("10.0.0.1", 0, "400 invalid_field"),
            ("10.0.0.1", u32::MAX, "400 invalid_field"),
        ] {
            let reply = office.root.post(PATH, json!({"range": range, "reason": "Why", "hours": hours})).await;
            assert_eq!(reply.outcome(), outcome, "{range}");
        }
        assert_eq!(column(&office.root.get(PATH).await.ok()["blocks"], "/range").len(), 1);
    }
}
