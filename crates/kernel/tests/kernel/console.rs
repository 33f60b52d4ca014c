//! The console's frame and the kernel's own pages in it, over a socket.

use gangway_kernel::core::config::Env;
use gangway_kernel::core::db::Database;
use gangway_kernel::core::ledger::{Event, Verifier};
use gangway_kernel::core::outbox::Intent;
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::worker::Worker;
use gangway_kernel::core::{Id, Tenant, sql, test_on_both_databases};
use gangway_kernel::web::console::{self, Badge, Figure, Frame, Icon, Section, Summary, Tone};
use gangway_kernel::web::{Context, Parts, Permission, Reading, Role};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_testkit::{Doorman, Operator};
use tokio::net::TcpListener;

use crate::made_of::Shop;

const VIEW: Permission = Permission::new("shop.view", Role::Staff);
const SECRET: &str = "https://shop.test/sign-in?token=sesame";

fn shop() -> Parts {
    let stock = async |frame: Frame| frame.page("<Stock>", &Badge::new(Tone::Good, "<b>Full</b>"));
    let summary = async |_| {
        let summary = Summary::new().task(Tone::Warning, "Bake <more>", "/admin/stock");
        Ok(summary.figure(Figure::new("Loaves", 12)))
    };
    let section = Section::new("Shop")
        .link("Stock", Icon::List, "/admin/stock", VIEW)
        .routes((), [console::get("/admin/stock", VIEW, stock)])
        .overview(VIEW, summary);
    Parts::new().console(section)
}

/// Chores wait for a call that never comes, so the test alone moves the relay and the verifier.
async fn start(store: &TestDatabase, kernel: Kernel) -> Running {
    let env = Doorman::env(Env::new()).with("DATABASE_URL", store.url());
    let env =
        env.with("WORKERS", "http").with("WORKER_TOKEN", "a token of more than 32 characters");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    kernel.start(Launch::new(env).listener(listener)).await.unwrap()
}

async fn start_with(store: &TestDatabase, parts: Parts) -> Running {
    start(store, Kernel::new().app(Shop::of(parts)).app(Doorman)).await
}

fn operator(running: &Running, role: Role, tenant: &str) -> Operator {
    Operator::new(running.public_origin(), role, tenant)
}

fn db_of(running: &Running, tenant: &str) -> Database {
    running.context().db.for_tenant(tenant.parse::<Tenant>().unwrap())
}

async fn sell(running: &Running, tenant: &str, count: u32) {
    let mut tx = db_of(running, tenant).write().await.unwrap();
    for number in 1..=count {
        let event = Event::new("shop.sold", format!("{tenant}-loaf-{number}"));
        let event = event.with("note", "<i>").personal("buyer", "bo@example.com");
        running.context().ledger.append(&mut tx, event).await.unwrap();
    }
    tx.commit().await.unwrap();
}

async fn verify(running: &Running) {
    let Context { db, clock, alerts, .. } = running.context().clone();
    Verifier::new(std::sync::Arc::new(db), clock, alerts).step().await.unwrap();
}

async fn failed_message(running: &Running, tenant: &str) -> Id {
    let mut tx = db_of(running, tenant).write().await.unwrap();
    let intent = Intent::new("pigeon", &SECRET).unwrap().about(format!("{tenant}-user"));
    let id = running.context().outbox.enqueue(&mut tx, intent).await.unwrap();
    let give_up =
        sql!("UPDATE core_outbox SET due_at = NULL, error = 'it flew off' WHERE id = $1", id);
    tx.execute(give_up).await.unwrap();
    tx.commit().await.map(|()| id).unwrap()
}

#[tokio::test]
async fn there_is_no_console_unless_someone_can_sign_in() {
    let store = TestDatabase::sqlite();
    let running = start(&store, Kernel::new().app(Shop::of(shop()))).await;
    let is_of_console = |path: &str| path.starts_with("/admin") || path.contains("console");
    assert!(!running.manifest().routes.iter().any(|route| is_of_console(&route.path)));
    assert_eq!(operator(&running, Role::Admin, "default").open("/admin").await.status, 404);
}

#[tokio::test]
async fn an_app_gets_its_pages_whether_it_starts_before_or_after_the_authenticator() {
    let before = Kernel::new().app(Shop::of(shop())).app(Doorman);
    for kernel in [before, Kernel::new().app(Doorman).app(Shop::of(shop()))] {
        let store = TestDatabase::sqlite();
        let running = start(&store, kernel).await;
        let mut staff = operator(&running, Role::Staff, "default");
        staff
            .open("/admin")
            .await
            .assert_shows(&["Needs a person Bake &#60;more&#62;", "Shop Loaves 12"]);
        let stock = staff.open("/admin/stock").await;
        stock.assert_hides(&["<Stock>", "<b>", "<script", "<style", "style="]);
        assert!(stock.body.contains(r#"href="/admin/stock" aria-current="page""#));
        let style = staff.open(stock.between(r#"rel="stylesheet" href=""#, "\"")[0]).await;
        assert!(style.body.contains("--accent-on-dark"));
    }
}

#[tokio::test]
async fn the_navigation_shows_exactly_the_pages_that_open() {
    let store = TestDatabase::sqlite();
    let running = start_with(&store, shop()).await;
    let cases: [(_, _, &[&str]); 5] = [
        (Role::Customer, "default", &[]),
        (Role::Staff, "default", &["", "/stock", "/ledger", "/health"]),
        (Role::Admin, "default", &["", "/stock", "/ledger", "/outbox", "/health", "/manifest"]),
        (Role::Staff, "acme", &["", "/ledger"]),
        (Role::SuperAdmin, "acme", &["", "/ledger", "/outbox"]),
    ];
    for (role, tenant, allowed) in cases {
        let mut viewer = operator(&running, role, tenant);
        let overview = viewer.open("/admin").await;
        assert_eq!(overview.between(r#"<li><a href="/admin"#, "\""), allowed, "{role} of {tenant}");
        assert_eq!(overview.body.contains("Loaves"), allowed.contains(&"/stock"));
        for page in cases[2].2 {
            let status = viewer.open(&format!("/admin{page}")).await.status;
            assert_eq!(status, if allowed.contains(page) { 200 } else { 403 }, "{role}: {page}");
        }
    }
}

#[tokio::test]
async fn the_overview_is_all_clear_only_when_every_part_says_so() {
    let store = TestDatabase::sqlite();
    let running = start_with(&store, Parts::new()).await;
    let mut admin = operator(&running, Role::Admin, "default");
    admin.open("/admin").await.assert_shows(&["All clear"]);
    running.context().alerts.raise("SHOP-OVEN", "The oven is cold");
    admin.open("/admin").await.assert_shows(&["Alerts in the last hour: SHOP-OVEN"]);
    admin.open("/admin/health").await.assert_shows(&["The oven is cold"]);

    let broken = Section::new("Till").overview(VIEW, async |_| anyhow::bail!("a private cause"));
    let parts =
        shop().console(broken).probe("oven", async || Ok(Reading::new().degraded("no gas")));
    let store = TestDatabase::sqlite();
    let running = start_with(&store, parts).await;
    let overview = operator(&running, Role::Staff, "default").open("/admin").await;
    overview.assert_shows(&["could not be read. The log says why. Till", "oven: no gas", "Loaves"]);
    overview.assert_hides(&["a private cause", "All clear"]);
}

test_on_both_databases! {
    async fn the_ledger_pages_through_the_viewers_own_chain(store: TestDatabase) {
        let running = start_with(&store, Parts::new()).await;
        for (tenant, count) in [("default", 51), ("acme", 1), ("app.mill", 1)] {
            sell(&running, tenant, count).await;
        }
        let mut staff = operator(&running, Role::Staff, "default");
        let first = staff.open("/admin/ledger").await;
        first.assert_shows(&["0 of 51 entries verified", "default-loaf-51 ", "default-loaf-2 "]);
        first.assert_hides(&["default-loaf-1<", "acme", "bo@example.com", "<i>"]);
        let last = staff.open(&first.next_page().unwrap()).await;
        assert_eq!((last.between("<code>", "<"), last.next_page()), (vec!["default-loaf-1"], None));
        let one = staff.open("/admin/ledger?subject=+default-loaf-7").await;
        assert_eq!(one.between("<code>", "<"), ["default-loaf-7"]);
        staff.open("/admin/ledger?subject=%00%27").await.assert_shows(&["No entries"]);
        staff.open("/admin/ledger?of=app.mill").await.assert_shows(&["app.mill-loaf-1"]);
        assert_eq!(staff.open("/admin/ledger?of=acme").await.status, 404);

        let mut guest = operator(&running, Role::SuperAdmin, "acme");
        assert_eq!(guest.open("/admin/ledger").await.between("<code>", "<"), ["acme-loaf-1"]);
        for other in ["default", "app.mill"] {
            assert_eq!(guest.open(&format!("/admin/ledger?of={other}")).await.status, 404);
        }
    }

    async fn a_broken_ledger_needs_a_person_of_its_own_tenant(store: TestDatabase) {
        let running = start_with(&store, Parts::new()).await;
        sell(&running, "default", 3).await;
        sell(&running, "acme", 3).await;
        let mut tx = running.context().db.write().await.unwrap();
        let edit = sql!("UPDATE core_ledger SET details = '<' WHERE tenant = 'default' AND seq = 2");
        tx.execute(edit).await.unwrap();
        tx.commit().await.unwrap();
        verify(&running).await;

        let mut staff = operator(&running, Role::Staff, "default");
        staff.open("/admin").await.assert_shows(&["default does not verify: entry 2 was edited"]);
        staff.open("/admin/ledger").await.assert_shows(&["does not verify", "unreadable"]);
        let mut guest = operator(&running, Role::Staff, "acme");
        guest.open("/admin").await.assert_shows(&["All clear", "All verified"]);
    }

    async fn the_owner_is_told_of_a_fault_in_any_tenants_ledger(store: TestDatabase) {
        let running = start_with(&store, Parts::new()).await;
        sell(&running, "default", 3).await;
        sell(&running, "acme", 3).await;
        let mut tx = running.context().db.write().await.unwrap();
        let edit = sql!("UPDATE core_ledger SET kind = 'shop.lost' WHERE tenant = 'acme' AND seq = 2");
        tx.execute(edit).await.unwrap();
        tx.commit().await.unwrap();
        verify(&running).await;

        let mut owner = operator(&running, Role::SuperAdmin, "default");
        let mut neighbour = operator(&running, Role::SuperAdmin, "bakery");
        for path in ["/admin", "/admin/ledger"] {
            let page = owner.open(path).await;
            page.assert_shows(&["acme does not verify: entry 2 was edited"]);
            page.assert_hides(&["no fault", "shop.lost"]);
            neighbour.open(path).await.assert_hides(&["acme"]);
        }
        assert_eq!(owner.open("/admin/ledger?of=acme").await.status, 404);
    }

    async fn what_the_verify_command_finds_is_shown_and_alerted_until_it_is_repaired(store: TestDatabase) {
        let running = start_with(&store, Parts::new()).await;
        sell(&running, "default", 3).await;
        verify(&running).await;
        let mut staff = operator(&running, Role::Staff, "default");
        for (kind, finding) in [("shop.lost", "entry 2 was edited"), ("shop.sold", "and no fault")] {
            let mut tx = running.context().db.write().await.unwrap();
            tx.execute(sql!("UPDATE core_ledger SET kind = $1 WHERE seq = 2", kind)).await.unwrap();
            tx.commit().await.unwrap();

            crate::process::on(&store, "ledger").arg("verify").output().await.unwrap();

            staff.open("/admin/ledger").await.assert_shows(&[finding]);
            verify(&running).await;
            staff.open("/admin/ledger").await.assert_shows(&[finding]);
            assert_eq!(running.context().alerts.recent().len(), 1);
        }
    }

    async fn a_retry_is_recorded_and_no_payload_is_shown(store: TestDatabase) {
        let running = start_with(&store, Parts::new()).await;
        let ours = failed_message(&running, "default").await;
        let theirs = failed_message(&running, "acme").await;
        let retry = |id| format!("/admin/outbox/{id}/retry");

        let mut staff = operator(&running, Role::Staff, "default");
        let overview = staff.open("/admin").await;
        assert_eq!(staff.submit(&overview, &retry(ours)).await.status, 403);

        let mut admin = operator(&running, Role::Admin, "default");
        admin.open("/admin").await.assert_shows(&["1 message could not be delivered"]);
        let list = admin.open("/admin/outbox").await;
        list.assert_shows(&["pigeon Failed default-user", "it flew off"]);
        list.assert_hides(&["sesame", "acme"]);
        admin.submit(&list, &retry(theirs)).await.assert_shows(&["on its way already"]);
        assert_eq!(admin.submit(&list, &(retry(theirs) + "?of=acme")).await.status, 404);
        admin.submit(&list, &retry(ours)).await.assert_shows(&["is due again", "pigeon Retrying"]);
        let list = admin.open("/admin/outbox").await;
        list.assert_hides(&["is due again"]);
        admin.submit(&list, &retry(ours)).await.assert_shows(&["on its way already"]);

        let entry = format!("outbox.retried {ours} actor {}", Doorman::USER);
        admin.open("/admin/ledger").await.assert_shows(&[&entry, "of 1 entry"]);
        operator(&running, Role::Admin, "acme").open("/admin/outbox").await.assert_shows(&["Failed"]);
    }
}
