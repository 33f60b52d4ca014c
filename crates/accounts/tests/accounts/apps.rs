//! What tenants and erasures mean for the tables of other apps.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use gangway_accounts::Accounts;
use gangway_core::config::{Config, Env};
use gangway_core::db::{Database, Migrations, WriteTx};
use gangway_core::ledger::Eraser;
use gangway_core::mail::Email;
use gangway_core::outbox::Intent;
use gangway_core::testing::TestDatabase;
use gangway_core::{Id, Timestamp, async_trait, sql, test_on_both_databases};
use gangway_kernel::Kernel;
use gangway_web::console::{self, Icon, Section};
use gangway_web::permission::VIEW_CONSOLE;
use gangway_web::{App, Context, Error, Fatal, Gate, HostTenant, Json, Parts, Role, Route, State};
use serde_json::json;

use crate::browser::Browser;
use crate::site::{Site, text};

const WORKER_TOKEN: &str = "a token with which the test steps workers";

/// Keeps a note for each user. Its eraser counts its calls, and fails the first.
#[derive(Clone, Default)]
struct Notes<const SERVES_TENANTS: bool>(Arc<AtomicU32>);

#[async_trait]
impl<const SERVES_TENANTS: bool> App for Notes<SERVES_TENANTS> {
    const NAME: &'static str = "notes";
    const SERVES_TENANTS: bool = SERVES_TENANTS;
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![Migrations::new("notes", &["CREATE TABLE notes (tenant TEXT, author TEXT)"])]
    }

    async fn start(&self, (): (), context: Context) -> Result<Parts, Fatal> {
        let own =
            async |State(db): State<Database>, it: HostTenant| authors(&db.for_tenant(it.id)).await;
        let careless = async |State(db): State<Database>| authors(&db).await;
        let routes = [
            Route::get("/authors", Gate::Open, own),
            Route::get("/careless", Gate::Open, careless),
        ];
        let section = Section::new("Notes")
            .link("Notes", Icon::List, "/admin/authors", VIEW_CONSOLE)
            .routes(context.db.clone(), [console::get("/admin/authors", VIEW_CONSOLE, own)]);
        let parts = Parts::new().routes(context.db.clone(), routes).console(section);
        Ok(parts.on_erasure(&context, self.clone()))
    }
}

#[async_trait]
impl<const SERVES_TENANTS: bool> Eraser for Notes<SERVES_TENANTS> {
    const NAME: &'static str = "notes.erasures";

    async fn erase(&self, tx: &mut WriteTx, user: Id) -> anyhow::Result<()> {
        tx.execute(sql!("DELETE FROM notes WHERE tenant = $1 AND author = $2", tx.tenant(), user))
            .await?;
        anyhow::ensure!(self.0.fetch_add(1, Relaxed) > 0, "the first call fails");
        Ok(())
    }
}

async fn authors(db: &Database) -> Result<Json<Vec<Id>>, Error> {
    let mut tx = db.read().await?;
    Ok(Json(tx.all(sql!("SELECT author FROM notes WHERE tenant = $1", tx.tenant())).await?))
}

async fn start(notes: impl App, store: TestDatabase, env: impl FnOnce(Env) -> Env) -> Site {
    let env = |usual| env(usual).with("WORKER_TOKEN", WORKER_TOKEN);
    Site::start_beside(Kernel::new().app(notes), store, Accounts::new(), env).await
}

/// A new member of `tenant`, who has one note.
async fn author(site: &Site, tenant: &str, role: Role) -> (Id, Browser) {
    let (user, browser) = site.member(tenant, &format!("{role}@example.com"), role).await;
    let mut tx = site.running.context().db.write().await.unwrap();
    tx.execute(sql!("INSERT INTO notes (tenant, author) VALUES ($1, $2)", tenant, user.id))
        .await
        .unwrap();
    tx.commit().await.unwrap();
    (user.id, browser)
}

async fn work(site: &Site, job: &str) -> u16 {
    let mut scheduler = site.browser();
    let request = scheduler.request("POST", &format!("/worker/{job}")).bearer_auth(WORKER_TOKEN);
    scheduler.send(request).await.status
}

#[tokio::test]
async fn an_app_that_knows_no_tenants_answers_only_on_the_default_ones_hosts() {
    let site = start(Notes::<false>::default(), TestDatabase::sqlite(), |env| env).await;
    site.add_tenant("acme").await;
    let (ours, mut staff) = author(&site, "default", Role::Staff).await;
    let (_, mut theirs) = author(&site, "acme", Role::Staff).await;
    assert_eq!(staff.get("/careless").await.json(), json!([ours]));
    assert!(staff.get("/admin").await.body.contains("/admin/authors"));

    for path in ["/admin", "/openapi.json"] {
        let reply = theirs.get(path).await;
        assert!(reply.status == 200 && !reply.body.contains("/authors"), "{path}");
    }
    for host in ["acme.example.test", "nobody.example.test"] {
        theirs.host = host.into();
        for path in ["/authors", "/careless", "/admin/authors"] {
            assert_eq!(theirs.get(path).await.status, 404, "{host}{path}");
        }
        assert_eq!(theirs.get("/live").await.status, 200);
    }
}

fn mail_to(address: &str) -> Email {
    Email::new(address.parse().unwrap(), "Soon")
}

/// Schedules each mail in its tenant, erases `user`, and returns whose mail is left.
async fn left_after_erasing(site: &Site, user: &str, mails: Vec<(&str, Email)>) -> Vec<String> {
    let (_, mut root) = site.member("default", "root@example.com", Role::SuperAdmin).await;
    let Context { db, outbox, .. } = site.running.context();
    for (tenant, email) in mails {
        let intent = Intent::email(&email.paragraph("Soon.")).unwrap().at(Timestamp::MAX);
        let mut tx = db.for_tenant(tenant.parse().unwrap()).write().await.unwrap();
        outbox.enqueue(&mut tx, intent).await.unwrap();
        tx.commit().await.unwrap();
    }
    root.call("DELETE", &format!("/v1/admin/users/{user}"), json!({})).await.ok();
    let left = sql!(
        "SELECT tenant || ' ' || recipient FROM core_outbox WHERE is_scheduled = 1 ORDER BY 1"
    );
    db.read().await.unwrap().all(left).await.unwrap()
}

#[tokio::test]
async fn an_erasure_cancels_the_apps_mail_for_that_user_alone() {
    let own = TestDatabase::sqlite();
    let env = |env: Env| env.with("ACCOUNTS_STORE_URL", own.url());
    let site = start(Notes::<false>::default(), TestDatabase::sqlite(), env).await;
    let (bo, _) = site.member("default", "bo@example.com", Role::Customer).await;
    let (cy, _) = site.member("default", "cy@example.com", Role::Customer).await;
    let mails = vec![
        ("default", Email::to_user(bo.id, "Soon")),
        ("default", mail_to("BO@example.com")),
        ("app.shop", mail_to("bo@example.com")),
        ("acme", mail_to("bo@example.com")),
        ("default", Email::to_user(cy.id, "Soon")),
    ];
    let left = left_after_erasing(&site, &bo.id.to_string(), mails).await;
    assert_eq!(left, ["acme bo@example.com", &format!("default {}", cy.id)]);
}

#[tokio::test]
async fn erasing_a_closed_account_spares_the_mail_of_whoever_has_its_address_now() {
    let site = Site::start(TestDatabase::sqlite()).await;
    let mut bo = site.customer("bo@example.com").await;
    let closed = text(&bo.get("/v1/users/me").await.ok()["id"]);
    site.close_account(&mut bo).await;
    site.member("default", "bo@example.com", Role::Customer).await;
    let left = left_after_erasing(&site, &closed, vec![("default", mail_to("bo@example.com"))]);
    assert_eq!(left.await, ["default bo@example.com"]);
}

#[tokio::test]
async fn an_erasure_in_a_store_of_its_own_reaches_the_apps_too() {
    let own = TestDatabase::sqlite();
    let env = |env: Env| env.with("ACCOUNTS_STORE_URL", own.url());
    let site = start(Notes::<false>(Arc::new(1.into())), TestDatabase::sqlite(), env).await;
    let (root, mut browser) = author(&site, "default", Role::SuperAdmin).await;
    let (bo, _) = author(&site, "default", Role::Customer).await;
    browser.call("DELETE", &format!("/v1/admin/users/{bo}"), json!({})).await.ok();
    assert_eq!(work(&site, "notes.erasures.accounts").await, 200);
    assert_eq!(browser.get("/authors").await.json(), json!([root]));
}

#[tokio::test]
async fn an_app_gets_the_name_and_address_of_a_user_until_the_account_is_closed() {
    let site = Site::start(TestDatabase::sqlite()).await;
    assert_eq!(site.browser().get("/greeting").await.body, "Hello, stranger");
    let mut bo = site.customer("bo@example.com").await;
    assert_eq!(bo.get("/greeting").await.body, "Hello, bo@example.com at bo@example.com");
    bo.submit("/account/profile", &[("name", "Bo Lee")]).await;
    assert_eq!(bo.get("/greeting").await.body, "Hello, Bo Lee at bo@example.com");

    let id = text(&bo.get("/me").await.ok()["id"]).parse().unwrap();
    let people = &site.running.context().people;
    assert_eq!(people.find(id).await.unwrap().unwrap().name.unwrap(), "Bo Lee");
    assert!(people.find_in(&"acme".parse().unwrap(), id).await.unwrap().is_none());
    site.close_account(&mut bo).await;
    assert!(people.find(id).await.unwrap().is_none());
}

test_on_both_databases! {
    async fn an_app_of_several_tenants_must_name_the_requests_own(store: TestDatabase) {
        let site = start(Notes::<true>::default(), store, |env| env).await;
        site.add_tenant("acme").await;
        for tenant in ["default", "acme"] {
            let (id, mut staff) = author(&site, tenant, Role::Staff).await;
            for path in ["/authors", "/admin/authors"] {
                assert_eq!(staff.get(path).await.json(), json!([id]));
            }
            assert_eq!(staff.get("/careless").await.status, 500);
            staff.host = "nobody.example.test".into();
            assert_eq!(staff.get("/authors").await.json()["error"], "unknown_tenant");
        }
    }

    async fn an_eraser_is_retried_until_it_is_done_and_then_never_again(store: TestDatabase) {
        let notes = Notes::<true>::default();
        let site = start(notes.clone(), store, |env| env).await;
        site.add_tenant("acme").await;
        let (boss, mut browser) = author(&site, "acme", Role::SuperAdmin).await;
        let (bo, _) = author(&site, "acme", Role::Customer).await;
        browser.call("DELETE", &format!("/v1/admin/users/{bo}"), json!({})).await.ok();

        assert_eq!(work(&site, "notes.erasures").await, 500);
        assert_eq!(browser.get("/authors").await.json(), json!([boss, bo]));
        site.wait(2 * 86_400);
        assert_eq!(work(&site, "notes.erasures").await, 200);
        assert_eq!(browser.get("/authors").await.json(), json!([boss]));

        // A crash between the eraser's commit and the cursor's.
        let mut tx = site.running.context().db.write().await.unwrap();
        tx.execute(sql!("DELETE FROM core_ledger_cursors")).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!((work(&site, "notes.erasures").await, notes.0.load(Relaxed)), (200, 2));
    }
}
