//! Making tenants, and what their admins cannot see.

use futures_util::future::join_all;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_web::Role;

use super::{Office, act, column, soon};

test_on_both_databases! {
    async fn a_slug_and_a_host_must_be_sound_and_free(store: TestDatabase) {
        let office = Office::open(store).await;
        office.command("tenant create acme --host Acme.Example.Test.").await.unwrap();
        for (arguments, why) in [
            ("default --host a.example.test", "the deployment's own"),
            ("app.market --host a.example.test", "A slug is"),
            ("Shop --host a.example.test", "A slug is"),
            ("acme --host a.example.test", "a tenant `acme` already"),
            ("shop --host ACME.example.test", "belongs to the tenant `acme`"),
            ("shop --host example.test", "the deployment's own hosts"),
            ("shop --host shop.elsewhere.test", "ALLOWED_HOSTS does not cover"),
            ("shop --host *.example.test", "a host name alone"),
            ("shop --host a.example.test:8080", "a host name alone"),
            ("shop --host https://a.example.test", "a host name alone"),
        ] {
            let refusal = office.command(&format!("tenant create {arguments}")).await.unwrap_err();
            assert!(refusal.contains(why), "{arguments}: {refusal}");
        }
        let lines = ["a", "b", "c", "d"].map(|slug| format!("tenant create {slug} --host wanted.example.test"));
        let outcomes = join_all(lines.iter().map(|line| office.command(line))).await;
        let refusals: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        assert!(refusals.len() == 3 && refusals.iter().all(|it| it.contains("belongs to")), "{refusals:?}");
        assert_eq!(office.documents(&["tenant"]).await.len(), 2);
    }

    async fn a_corrected_host_keeps_the_users_and_frees_the_old_one(store: TestDatabase) {
        let office = Office::open(store).await;
        for line in ["create acme --host a.example.test", "create shop --host b.example.test"] {
            office.command(&format!("tenant {line}")).await.unwrap();
        }
        let refusal = office.command("tenant edit acme --host B.example.test").await.unwrap_err();
        assert!(refusal.contains("belongs to the tenant `shop`"), "{refusal}");
        let (tenant, email) = ("acme".parse().unwrap(), "al@example.com".parse().unwrap());
        let al = office.site.users.find_or_create(&tenant, &email, Role::Staff).await.unwrap();

        office.command("tenant edit acme --host c.example.test --name Anvils").await.unwrap();
        office.command("tenant edit shop --host a.example.test").await.unwrap();

        let mut visitor = office.site.browser();
        visitor.host = "c.example.test".into();
        soon(async || visitor.get("/sign-in").await.body.contains("Sign in · Anvils")).await;
        assert_eq!(office.site.member("acme", "al@example.com", Role::Staff).await.0.id, al.id);
        assert_eq!(office.documents(&["tenant_host"]).await.len(), 2);
    }

    async fn a_tenants_admin_sees_and_changes_nothing_of_another(store: TestDatabase) {
        let mut office = Office::open(store).await;
        let new = [("slug", "acme"), ("name", "Acme"), ("host", "acme.example.test")];
        assert_eq!(office.root.submit("/admin/tenants", &new).await.status, 303);
        let bo = office.site.customer("bo@example.com").await.id().await;
        office.sign_in("bo@example.com", &[("x-country", "FR")]).await;
        let (boss, mut theirs) = office.site.member("acme", "boss@acme.test", Role::SuperAdmin).await;
        office.follow().await;

        assert_eq!(column(&theirs.get("/v1/admin/users").await.ok()["users"], "/email"), ["boss@acme.test"]);
        assert_eq!(theirs.get("/v1/admin/stats").await.ok()["users"], 1);
        let by_id = format!("/v1/admin/users?q={bo}");
        for path in ["/v1/admin/users?q=bo", &by_id, "/v1/admin/geo", "/v1/admin/export", "/admin/users", "/admin"] {
            let reply = theirs.get(path).await;
            let is_clean = ["@example.com", &bo, "\"FR\""].iter().all(|it| !reply.body.contains(it));
            assert!(reply.status == 200 && is_clean, "{path}: {}", reply.body);
        }
        assert_eq!(theirs.get(&format!("/v1/admin/users/{bo}")).await.status, 404);
        for action in ["block", "unblock", "ban", "staff", "erase"] {
            assert_eq!(act(&mut theirs, action, &bo).await.status, 404);
            assert_eq!(act(&mut office.root, action, boss.id).await.status, 404);
        }
        assert!(!office.root.get("/v1/admin/export").await.body.contains("boss@"));

        office.root.submit("/admin/tenants/acme/suspend", &[]).await;
        assert_eq!(theirs.get("/v1/admin/users").await.status, 401);
        office.command("tenant resume acme").await.unwrap();
        soon(async || theirs.get("/v1/admin/users").await.status == 200).await;
        assert!(office.site.has_recorded("tenant.suspended").await);
    }
}
