//! Who may do what to whom.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_web::Role::{self, Admin, Staff, SuperAdmin};
use serde_json::json;

use super::{Office, act};

const NOBODY: &str = "01ARZ3NDEKTSV4RRFFQ69G5FAV";
/// Each route, the least role that gets past its gate, and whether other tenants' people do.
const ROUTES: [(&str, Role, bool); 29] = [
    ("GET /v1/admin/users", Staff, true),
    ("GET /v1/admin/users/{id}", Staff, true),
    ("GET /v1/admin/stats", Staff, true),
    ("POST /v1/admin/users/{id}/block", Admin, true),
    ("POST /v1/admin/users/{id}/unblock", Admin, true),
    ("POST /v1/admin/users/{id}/ban", Admin, true),
    ("POST /v1/admin/users/{id}/role", Admin, true),
    ("DELETE /v1/admin/users/{id}", SuperAdmin, true),
    ("GET /v1/admin/geo", Admin, true),
    ("GET /v1/admin/export", Admin, true),
    ("GET /v1/admin/ip-blocks", Admin, false),
    ("POST /v1/admin/ip-blocks", Admin, false),
    ("DELETE /v1/admin/ip-blocks/{id}", Admin, false),
    ("GET /admin/users", Staff, true),
    ("GET /admin/users/{id}", Staff, true),
    ("POST /admin/users/{id}/block", Admin, true),
    ("POST /admin/users/{id}/unblock", Admin, true),
    ("POST /admin/users/{id}/ban", Admin, true),
    ("GET /admin/users/{id}/role", Admin, true),
    ("POST /admin/users/{id}/role", Admin, true),
    ("GET /admin/users/{id}/erase", SuperAdmin, true),
    ("POST /admin/users/{id}/erase", SuperAdmin, true),
    ("GET /admin/tenants", SuperAdmin, false),
    ("POST /admin/tenants", SuperAdmin, false),
    ("POST /admin/tenants/{slug}/suspend", SuperAdmin, false),
    ("POST /admin/tenants/{slug}/resume", SuperAdmin, false),
    ("GET /admin/ip-blocks", Admin, false),
    ("POST /admin/ip-blocks", Admin, false),
    ("POST /admin/ip-blocks/{id}/lift", Admin, false),
];

test_on_both_databases! {
    async fn each_route_lets_in_the_roles_of_its_row_and_no_others(store: TestDatabase) {
        let Office { site, archive: _archive, .. } = Office::open(store).await;
        site.add_tenant("acme").await;
        let mut callers = vec![(None, true, site.browser())];
        for (tenant, role) in ["default", "acme"].into_iter().flat_map(|it| Role::ALL.map(|role| (it, role))) {
            let (_, browser) = site.member(tenant, &format!("{role}@example.com"), role).await;
            callers.push((Some(role), tenant == "default", browser));
        }
        for (route, least, is_for_all) in ROUTES {
            let route = route.replace("{id}", NOBODY).replace("{slug}", "nobody");
            let (method, path) = route.split_once(' ').unwrap();
            for (role, is_ours, browser) in &mut callers {
                let status = match method {
                    "GET" => browser.get(path).await.status,
                    _ => browser.call(method, path, json!({})).await.status,
                };
                let expected: &[u16] = match *role {
                    None if path.starts_with("/v1") => &[401],
                    None => &[303, 401],
                    Some(role) if role >= least && (*is_ours || is_for_all) => &[200, 400, 404, 415],
                    Some(_) => &[403],
                };
                assert!(expected.contains(&status), "{route} as {role:?} at {}: {status}", browser.host);
            }
        }
    }

    async fn each_action_reaches_only_those_whom_the_caller_outranks(store: TestDatabase) {
        let office = Office::open(store).await;
        let mut done = Vec::new();
        for actor in Role::ALL {
            let (own, mut browser) = office.site.member("default", &format!("{actor}@example.com"), actor).await;
            for action in ["block", "unblock", "ban", "erase", "customer", "staff", "admin", "super_admin"] {
                assert_eq!(act(&mut browser, action, own.id).await.status, 403);
                let mut reached = Vec::new();
                for role in Role::ALL {
                    let target = office.user(&format!("{actor}.{action}.{role}@example.com"), role).await.id;
                    if action == "unblock" {
                        office.site.edit_user(&target.to_string(), "status", "blocked").await;
                    }
                    let before = office.site.ledger().await.len();
                    match act(&mut browser, action, target).await.status {
                        200 => reached.push(role.as_str()),
                        status => assert_eq!((status, office.site.ledger().await.len()), (403, before)),
                    }
                }
                done.extend((!reached.is_empty()).then(|| format!("{actor} {action}: {}", reached.join(" "))));
            }
        }
        assert_eq!(done, [
            "admin block: customer staff",
            "admin unblock: customer staff",
            "admin ban: customer staff",
            "admin customer: customer staff",
            "admin staff: customer staff",
            "super_admin block: customer staff admin",
            "super_admin unblock: customer staff admin",
            "super_admin ban: customer staff admin",
            "super_admin erase: customer staff admin",
            "super_admin customer: customer staff admin",
            "super_admin staff: customer staff admin",
            "super_admin admin: customer staff admin",
            "super_admin super_admin: customer staff admin",
        ]);
    }

    async fn a_demotion_a_block_or_a_ban_reaches_admin_routes_at_once(store: TestDatabase) {
        let mut office = Office::open(store).await;
        for (action, outcome) in [("staff", 403), ("block", 401), ("ban", 401), ("erase", 401)] {
            let (admin, mut browser) = office.site.member("default", &format!("{action}@example.com"), Admin).await;
            assert_eq!(browser.get("/v1/admin/geo").await.status, 200);
            act(&mut office.root, action, admin.id).await.ok();
            assert_eq!(browser.get("/v1/admin/geo").await.status, outcome, "{action}");
        }
        office.command("user role root@example.com staff").await.unwrap();
        assert_eq!(office.root.get("/v1/admin/geo").await.status, 403);
    }
}

#[tokio::test]
async fn the_table_has_a_row_for_every_admin_route_of_the_api() {
    let mut office = Office::open(TestDatabase::sqlite()).await;
    let document = office.root.get("/openapi.json").await.json();
    let mut described = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys().filter(|_| path.starts_with("/v1/admin"));
        described.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let mut listed: Vec<_> =
        ROUTES.iter().map(|row| row.0).filter(|it| it.contains("/v1")).collect();
    described.sort();
    listed.sort_unstable();
    assert_eq!(described, listed);
}
