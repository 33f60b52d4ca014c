//! Many requests at once, and changes that must reach every instance.

use futures_util::future::{join, join_all};
use gangway_accounts::Accounts;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_web::Role;
use serde_json::json;

use crate::browser::Browser;
use crate::site::{PASSWORD, Site, eventually};

const BO: &str = "bo@example.com";

test_on_both_databases! {
    async fn concurrent_updates_of_one_profile_all_succeed(store: TestDatabase) {
        let site = Site::start(store).await;
        let mut bo = site.customer(BO).await;
        let token = bo.csrf_token().await;
        let tab = async |tab| {
            let mut statuses = Vec::new();
            for round in 0..4 {
                let request = bo.request("PUT", "/v1/users/me").header("x-csrf-token", &token);
                let body = json!({"name": format!("Bo {tab} {round}")});
                statuses.push(request.json(&body).send().await.unwrap().status().as_u16());
            }
            statuses
        };
        assert_eq!(join_all((0..40).map(tab)).await.concat(), [200; 160]);
    }
}

#[tokio::test]
async fn a_flood_of_bad_sign_ins_keeps_no_one_else_out() {
    let site = Site::start_with(TestDatabase::sqlite(), Accounts::new(), |env| {
        env.with("TRUST_PROXY_HEADERS", "true")
    })
    .await;
    site.customer(BO).await;
    let stranger = site.browser();
    let sign_in = async |address: usize, login: String| {
        let request = stranger.request("POST", "/v1/auth/sign-in");
        let request = request.header("x-forwarded-for", format!("192.0.2.{address}"));
        let request = request.json(&json!({"login": login, "password": PASSWORD}));
        request.send().await.unwrap().status().as_u16()
    };
    let flood = join_all((0..580).map(|n| sign_in(n % 20, format!("nobody{n}@example.com"))));
    let (flood, own) = join(flood, sign_in(99, BO.to_owned())).await;
    assert_eq!(own, 200);
    assert!(flood.contains(&429), "no flood may fill the queue");
}

async fn role_of(browser: &Browser) -> String {
    let reply = browser.clone().get("/me").await;
    reply.json()["data"]["role"].as_str().map_or_else(|| reply.outcome(), str::to_owned)
}

/// The clock stands still, so no access token expires.
#[tokio::test]
async fn on_postgres_a_demotion_and_a_block_reach_every_instance() {
    let site = Site::start(TestDatabase::postgres().await).await;
    site.add_tenant("acme").await;
    let other = site.another_instance().await;
    for tenant in ["default", "acme"] {
        let (_, mut admin) = site.member(tenant, "admin@example.com", Role::Admin).await;
        let (user, bo) = site.member(tenant, BO, Role::Staff).await;
        let everywhere = [bo.at(other.address()), bo.clone()];
        assert_eq!(role_of(&everywhere[0]).await, "staff");

        let path = format!("/admin/users/{}", user.id);
        for (action, field, outcome) in [
            ("role", ("role", "customer"), "customer"),
            ("block", ("reason", "Spam"), "401 unauthorized"),
        ] {
            assert_eq!(admin.submit(&format!("{path}/{action}"), &[field]).await.status, 303);
            for bo in &everywhere {
                eventually(async || role_of(bo).await == outcome).await;
            }
        }
        let started_later = site.another_instance().await;
        assert_eq!(role_of(&bo.at(started_later.address())).await, "401 unauthorized");
    }
}

#[tokio::test]
async fn an_open_stream_ends_when_its_reader_loses_access() {
    let site = Site::start(TestDatabase::sqlite()).await;
    site.add_tenant("acme").await;
    let (_, mut owner) = site.member("default", "owner@example.com", Role::SuperAdmin).await;
    let listen = async |browser: &Browser| {
        browser.request("GET", "/feed").send().await.unwrap().error_for_status().unwrap()
    };
    let undisturbed = tokio::spawn(listen(&owner).await.text());
    for (tenant, path, field) in [
        ("default", "/admin/users/ID/role", ("role", "customer")),
        ("default", "/admin/users/ID/block", ("reason", "Spam")),
        ("acme", "/admin/tenants/acme/suspend", ("", "")),
    ] {
        let (user, reader) =
            site.member(tenant, &format!("bo{}@example.com", field.0), Role::Staff).await;
        let feed = tokio::spawn(listen(&reader).await.text());

        let path = path.replace("ID", &user.id.to_string());
        assert_eq!(owner.submit(&path, &[field]).await.status, 303);

        eventually(async || feed.is_finished()).await;
        assert_eq!(feed.await.unwrap().unwrap(), "");
    }
    assert!(!undisturbed.is_finished());
}

#[tokio::test]
async fn a_copy_of_a_session_ends_with_it_and_the_users_others_go_on() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let (mut bo, mut phone) = (site.customer(BO).await, site.browser());
    phone.sign_in(BO).await.ok();
    let copy = bo.clone();
    assert_eq!(role_of(&copy).await, "customer");
    bo.post("/v1/auth/sign-out", json!({})).await.ok();
    eventually(async || role_of(&copy).await == "401 unauthorized").await;
    assert_eq!(role_of(&phone).await, "customer");
}
