//! Join's pages in the console, over orders that a real engine has taken to each of their ends.

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::{Server, key};
use gangway_graphene::Role::Active;
use gangway_join::{Attribution, Join};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_testkit::{Doorman, Operator, Seen};
use gangway_web::Role;
use tokio::net::TcpListener;

use crate::world::{World, blurt, keys};

mod cases;
mod watching;

const ORDERS: &str = "/admin/join/orders";

/// Ends the world's own process, and serves its database as `serve` would.
pub(crate) async fn serve(world: &World) -> (Operator, Running, Vec<Server>) {
    world.process.db.close().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    let mut env = Doorman::env(world.env.clone())
        .with("PUBLIC_ORIGIN", origin)
        .with("DATABASE_URL", world.store.url());
    let mut nodes = Vec::new();
    for cluster in &world.clusters.0 {
        let node = Server::bind(cluster.nodes[0].clone(), 0).await.unwrap();
        env =
            env.with(format!("{}_RPC_NODES", cluster.devnet.network().coin().as_str()), node.url());
        nodes.push(node);
    }
    let launch = Launch::new(env).clock(world.cluster.clock.clock()).listener(listener);
    let running = Kernel::new().app(Join::new()).app(Doorman).start(launch).await.unwrap();
    (Operator::new(running.public_origin(), Role::Staff, "default"), running, nodes)
}

fn names(list: &Seen) -> Vec<&str> {
    list.between("\">@", "<").into_iter().filter(|name| !name.contains(' ')).collect()
}

test_on_both_databases! {
    async fn an_order_is_found_by_any_of_its_names_and_tells_its_story(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        for name in ["car-a", "carl", "cat"] {
            world.open(name).await.unwrap();
        }
        let payment = world.pay(&carol, blurt(300));
        world.run(1).await;
        world.run_until_idle().await;
        let (mut staff, running, _node) = serve(&world).await;

        let path = format!("{ORDERS}/{}", carol.reference);
        let page = staff.open(&path).await;
        page.assert_shows(&["@carol Complete", "300.000 BLURT Accepted @alice"]);
        let mut story = page.between(r#"<div class="row"><strong>"#, "<").into_iter();
        let milestones = [
            "Order opened", "Payment instructions shown", "Payment seen, not final yet",
            "Payment final", "Order paid in full", "Account creation signed",
            "Account creation final", "Referral final",
        ];
        assert!(milestones.iter().all(|it| story.any(|told| told == *it)), "{}", page.text());
        page.assert_hides(&["join.order.", "join.payment.", "join.transaction."]);

        let reference = carol.reference.to_string().to_uppercase();
        let payment = payment.to_string();
        let ours = page.between(r#"<code class="muted">"#, "<");
        for query in ["+%40Carol+", &reference, &payment, ours[0], ours[ours.len() - 1]] {
            assert_eq!(staff.open(&format!("{ORDERS}?q={query}")).await.path, path, "{query}");
        }
        let found = staff.open(&format!("{ORDERS}?q=car")).await;
        assert_eq!(names(&found), ["car-a", "carl", "carol"]);
        for query in ["dave", "%25", "c_r", "%00", "%27--", "%22%3E%3Cb%3E", &"0".repeat(40)] {
            let nothing = staff.open(&format!("{ORDERS}?q={query}")).await;
            nothing.assert_shows(&["Nothing matches"]);
            nothing.assert_hides(&["<b>"]);
        }
        for (rest, status) in [("/nope", 404), ("?after=1.%00", 400), ("?show=some", 400)] {
            assert_eq!(staff.open(&format!("{ORDERS}{rest}")).await.status, status, "{rest}");
        }

        let routes = running.manifest().routes.iter().map(|route| &route.path);
        let pages: Vec<_> = routes.filter(|path| path.starts_with("/admin/join")).collect();
        assert!(pages.len() > 6);
        let is_action = |path: &str| ["/dismiss", "/close", "/revoke"].iter().any(|it| path.ends_with(it));
        let pages = pages.into_iter().filter(|it| !is_action(it));
        let pages: Vec<_> = pages.map(|it| it.replace("{id}", "x")).collect();
        for (role, tenant) in [(Role::Customer, "default"), (Role::SuperAdmin, "acme")] {
            let mut outsider = Operator::new(running.public_origin(), role, tenant);
            for page in &pages {
                assert_eq!(outsider.open(page).await.status, 403, "{page}");
            }
        }
    }

    async fn what_needs_a_person_is_listed_until_it_is_refunded(store: TestDatabase) {
        let mut world = World::new(store).await;
        let (over, taken) = (world.order("over").await, world.order("taken").await);
        let fine = world.order("fine").await;
        world.pay(&over, blurt(1_000));
        world.pay(&taken, blurt(300));
        world.pay(&fine, blurt(300));
        world.chain.push(world.chain.sign(vec![world.chain.account_creation("bob", "taken")])).unwrap();
        let wif = key("bob", Active).to_wif();
        let stray = world.chain.transfer("bob", "join", blurt(7), "<b>hello").unwrap();
        world.chain.transfer("bob", "join", blurt(8), &format!("key: {wif}")).unwrap();
        world.run_until_idle().await;
        let part = world.order("part").await;
        world.pay(&part, blurt(100));
        world.finalize().await;
        let (mut staff, running, _node) = serve(&world).await;

        staff.open("/admin").await.assert_shows(&[
            "1 paid order needs intervention", "1 order needs manual review",
            "2 stray payments are held", "Open orders 1", "Nodes answering 1 of 1",
        ]);
        let stuck = staff.open(&format!("{ORDERS}?show=stuck")).await;
        stuck.assert_shows(&["@over Manual review", "@taken Needs intervention"]);
        assert_eq!(names(&stuck).len(), 2);
        assert_eq!(names(&staff.open(&format!("{ORDERS}?show=open")).await), ["part"]);
        assert_eq!(names(&staff.open(&format!("{ORDERS}?show=paid")).await).len(), 2);
        let story = staff.open(&format!("{ORDERS}/{}", taken.reference)).await;
        story.assert_shows(&["Someone else took the name first. The newcomer can pick another name"]);

        let held = staff.open("/admin/join/held").await;
        held.assert_shows(&[
            "1,000.000 BLURT Overpaid @alice @over", "300.000 BLURT Account not made",
            "7.000 BLURT No matching order @bob &#60;b&#62;hello", "may hold a key",
        ]);
        held.assert_hides(&[&wif, "@fine"]);
        staff.open(&format!("{ORDERS}?q={stray}")).await.assert_shows(&["7.000 BLURT No matching"]);

        let mut tx = running.context().db.write().await.unwrap();
        let refund = sql!("UPDATE join_payments SET disposition = 'refunded' WHERE disposition = 'held'");
        tx.execute(refund).await.unwrap();
        tx.commit().await.unwrap();
        staff.open("/admin").await.assert_hides(&["intervention", "manual review", "stray"]);
        staff.open(ORDERS).await.assert_shows(&["@over Refunded", "@taken Refunded", "@fine Complete"]);
    }

    async fn reports_count_the_orders_of_their_period(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.open("early").await.unwrap();
        world.skip(8 * 86_400);
        world.cluster.finalize();
        let link = Attribution { referrer: "bob".parse().unwrap(), campaign: "=1+1".parse().ok() };
        let name = "linked".parse().unwrap();
        world.orders().open_order(&name, keys("linked"), Some(link), None).await.unwrap();
        world.order("browsing").await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(320));
        world.finalize().await;
        world.finalize().await;
        let (mut staff, _running, _node) = serve(&world).await;

        let month = staff.open("/admin/join/conversion").await;
        month.assert_shows(&[
            "Orders 4 Accounts created 1 Conversion 25% Paid for orders 320 BLURT",
            "Saw how to pay 50% went on 2 Paid in full 50% went on 1 Got an account 100% went on 1",
        ]);
        let days = month.between(": Opened ", "<");
        assert_eq!((days.len(), days[21], days[28], days[29]), (30, "1, Paid 0", "0, Paid 0", "3, Paid 1"));
        staff.open("/admin/join/conversion?days=7").await.assert_shows(&["Orders 3 "]);
        assert_eq!(staff.open("/admin/join/conversion?days=100000").await.status, 400);
        staff.open("/admin/join/referrers").await.assert_shows(&[
            "@join 3 1 33% @bob 1 0 0%", "onboarding @join 3 1 33% =1+1 @bob 1 0 0%",
        ]);

        let export = staff.open("/admin/join/orders.csv").await;
        assert_eq!(export.body.lines().count(), 5);
        assert!(export.body.contains(",\"linked\",awaiting_payment,,,,\"bob\",\"'=1+1\",,,\r\n"));
        assert!(export.body.contains(",\"carol\",complete,,BLURT,320.000,\"join\",\"onboarding\",,,\r\n"));
    }

    async fn paging_and_the_export_give_each_order_once_even_of_one_moment(store: TestDatabase) {
        let world = World::new(store).await;
        world.open("carol").await.unwrap();
        let mut tx = world.process.db.write().await.unwrap();
        let copies = sql!(
            "WITH RECURSIVE copy (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM copy WHERE n < 2048)
             INSERT INTO join_orders (reference, username, owner_key, active_key, posting_key, memo_key,
                 referrer, created_at, expires_at, readable_until, token_hash)
             SELECT 'abababababababababab' || n, 'copy' || n, owner_key, active_key, posting_key,
                 memo_key, referrer, created_at, expires_at, readable_until, CAST('' || n AS BYTEA)
             FROM copy, join_orders"
        );
        tx.execute(copies).await.unwrap();
        tx.commit().await.unwrap();
        let (mut staff, _running, _node) = serve(&world).await;

        let (mut listed, mut next) = (Vec::new(), Some(format!("{ORDERS}?show=open")));
        while let Some(path) = next {
            assert!(path.contains("show=open"));
            let page = staff.open(&path).await;
            listed.extend(page.between(&format!("{ORDERS}/"), "\"").into_iter().map(str::to_owned));
            next = page.next_page();
        }
        assert!(listed.len() == 1_050 && listed.is_sorted_by(|a, b| a > b));
        let export = staff.open("/admin/join/orders.csv").await;
        assert!(export.body.lines().skip(1).map(|line| &line[..24]).eq(&listed));
    }
}
