//! How many of a thing there can be, and how often one client may try to sign in.

use gangway_accounts::Accounts;
use gangway_accounts::store::{ChangeSet, Write};
use gangway_core::Tenant;
use gangway_core::config::Config;
use gangway_core::testing::TestDatabase;
use gangway_web::App;
use serde_json::{Value, json};

use super::Office;
use crate::site::{self, Site};

/// Stores documents under the key that each holds in `field`, all in one commit.
async fn plant(site: &Site, kind: &'static str, field: &str, bodies: impl Iterator<Item = Value>) {
    let mut changes = ChangeSet::default();
    changes.writes.extend(bodies.map(|body| Write {
        kind,
        key: site::text(&body[field]),
        expected: None,
        body: Some(body.to_string()),
        expires_at: None,
    }));
    site.documents().commit(&Tenant::default(), changes).await.unwrap();
}

#[tokio::test]
async fn the_thousandth_ip_block_is_the_last() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    let block = |range| json!({"range": range, "reason": "Guessing"});
    let first = office.root.post("/v1/admin/ip-blocks", block("203.0.113.1")).await.ok();
    let more = (1..999).map(|number| {
        let mut another = first.clone();
        another["range"] = format!("2001:db8::{number}/128").into();
        another
    });
    plant(&office.site, "ip_block", "range", more).await;
    for (range, outcome) in [("203.0.113.2", "200"), ("203.0.113.3", "409 too_many_blocks")] {
        assert_eq!(office.root.post("/v1/admin/ip-blocks", block(range)).await.outcome(), outcome);
    }
}

#[tokio::test]
async fn the_ten_thousandth_tenant_is_the_last() {
    let office = Office::open(TestDatabase::sqlite()).await;
    let tenants = (1..10_000).map(|number| {
        json!({
            "slug": format!("t{number}"), "name": "T", "host": format!("t{number}.example.test"),
            "is_suspended": false, "created_at": office.site.clock.now(),
        })
    });
    plant(&office.site, "tenant", "slug", tenants).await;
    let create = async |slug: &str| {
        office.command(&format!("tenant create {slug} --host {slug}.example.test")).await
    };
    assert!(create(&"a".repeat(41)).await.unwrap_err().contains("40 at most"));
    create("last").await.unwrap();
    assert!(create("more").await.unwrap_err().contains("at most 10000 tenants"));
}

#[tokio::test]
async fn a_client_may_try_to_sign_in_thirty_times_a_minute() {
    let office =
        Office::open_with(TestDatabase::sqlite(), |env| env.with("RATE_LIMITS", "on")).await;
    office.site.wait(70);
    let mut browser = office.site.browser();
    for attempt in 1..=31 {
        let reply = browser.send(browser.request("POST", "/v1/auth/sign-in")).await;
        assert_eq!(reply.status == 429, attempt == 31, "attempt {attempt}");
    }
}

#[test]
fn a_geoip_file_that_is_huge_or_endless_is_not_read() {
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(512 * 1024 * 1024 + 1).unwrap();
    for path in [huge.path().to_str().unwrap(), "/dev/null"] {
        let env = site::env(&TestDatabase::sqlite()).with("ACCOUNTS_GEOIP_FILE", path);
        let mut config = Config::new(env);
        let read = Accounts::new().configure(&mut config).map(drop);
        let faults = config.finish(read).unwrap_err().to_string();
        assert!(faults.contains("must name a plain file of at most 512 MiB"), "{faults}");
    }
}
