//! Mail, alerts and `/worker/*` in a running service.

use std::time::Duration;

use gangway_kernel::core::config::{Env, Secret};
use gangway_kernel::core::ledger::{Event, Verifier};
use gangway_kernel::core::mail::Email;
use gangway_kernel::core::outbox::{Depth, Intent};
use gangway_kernel::core::store::OutboxStore;
use gangway_kernel::core::test_on_both_databases;
use gangway_kernel::core::testing::{SmtpServer, TestDatabase};
use gangway_kernel::project::eventually;
use gangway_kernel::web::{Context, Parts};
use gangway_kernel::{Kernel, Launch, Running};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::made_of::Shop;
use crate::process::{fatal, on, stdout};

pub(crate) const TOKEN: &str = "a worker token, long enough to be accepted";
pub(crate) const FROM: (&str, &str) = ("MAIL_FROM", "hi@shop.example");

async fn start(store: &TestDatabase, smtp: &SmtpServer, env: &[(&str, &str)]) -> Running {
    let env: Env = [env, &[FROM, ("DATABASE_URL", store.url()), ("SMTP_URL", smtp.url())]]
        .concat()
        .into_iter()
        .collect();
    let launch = Launch::new(env).listener(TcpListener::bind("127.0.0.1:0").await.unwrap());
    Kernel::new().app(Shop::of(Parts::new())).start(launch).await.unwrap()
}

async fn sell_to(running: &Running, names: &[&str]) {
    let Context { db, ledger, outbox, .. } = running.context();
    let mut tx = db.write().await.unwrap();
    for name in names {
        let to = format!("{name}@example.com").parse().unwrap();
        let email = Email::new(to, "Grüße\r\nBcc: eve@example.com")
            .paragraph("Your order <7> is ready.\n.\nThanks!")
            .action("See it", "https://shop.example/orders?id=7&k=1".parse().unwrap());
        ledger.append(&mut tx, Event::new("shop.sold", name)).await.unwrap();
        outbox.enqueue(&mut tx, Intent::email(&email).unwrap()).await.unwrap();
    }
    tx.commit().await.unwrap();
}

pub(crate) async fn call(running: &Running, worker: &str, token: &str) -> (u16, Value) {
    let url = format!("http://{}/worker/{worker}", running.address());
    let request = running.context().outbound.post(&url, "application/json", "");
    let request = request.timeout(Duration::from_secs(60));
    let reply = request.bearer(&Secret::new(token)).send().await.unwrap();
    (reply.status, serde_json::from_slice(&reply.body).unwrap_or_default())
}

test_on_both_databases! {
    async fn mail_arrives_by_smtp_past_messages_that_fail(store: TestDatabase) {
        let mut smtp = SmtpServer::start().await;
        let running = start(&store, &smtp, &[]).await;
        sell_to(&running, &[["refused"; 6], ["busy"; 6]].concat()).await;
        sell_to(&running, &["bo"]).await;

        let mail = smtp.next().await;
        assert_eq!(mail.recipients, ["bo@example.com"]);
        assert_eq!(mail.headers["from"], "localhost <hi@shop.example>");
        assert_eq!(mail.headers["subject"], "Grüße Bcc: eve@example.com");
        assert!(mail.text.starts_with(
            "Your order <7> is ready.\n.\nThanks!\n\nSee it:\nhttps://shop.example/orders?id=7&k=1"
        ));
        assert!(mail.html.contains("Your order &#60;7&#62; is ready."), "{}", mail.html);
        running.shutdown().await;
    }

    async fn mail_arrives_while_many_recipients_hang(store: TestDatabase) {
        let mut smtp = SmtpServer::start().await;
        let running = start(&store, &smtp, &[]).await;
        sell_to(&running, &["hangs"; 9]).await;
        sell_to(&running, &["bo"]).await;

        assert_eq!(smtp.next().await.recipients, ["bo@example.com"]);
        let Context { db, outbox, .. } = running.context();
        let left = outbox.list(&mut db.read().await.unwrap(), None, 99).await.unwrap();
        assert!(left.len() >= 9 && left.iter().all(|it| it.error.is_none()), "{left:?}");
        running.shutdown().await;
    }

    async fn on_call_workers_run_only_for_the_token_and_then_reach_smtp(store: TestDatabase) {
        let mut smtp = SmtpServer::start().await;
        let env = [("WORKERS", "http"), ("WORKER_TOKEN", TOKEN), ("LEDGER_ANCHOR_KEY", TOKEN)];
        let running = start(&store, &smtp, &env).await;
        let db = &running.context().db;
        sell_to(&running, &["refused", "busy", "bo"]).await;
        for worker in ["relay", "verifier", "anchor"] {
            assert_eq!(call(&running, worker, "a guess").await.0, 401);
        }
        assert_eq!(db.depth().await.unwrap(), Depth { waiting: 3, failed: 0 });

        assert_eq!(call(&running, "relay", TOKEN).await.1["more"], false);
        assert_eq!(smtp.next().await.recipients, ["bo@example.com"]);
        assert_eq!(db.depth().await.unwrap(), Depth { waiting: 1, failed: 1 });
        assert_eq!(call(&running, "verifier", TOKEN).await.0, 200);
        assert_eq!(Verifier::audits(db).await.unwrap()[0].1.checked_through(), 3);
        assert_eq!(call(&running, "anchor", TOKEN).await.1[0]["seq"], 3);

        let list = stdout(on(&store, "outbox").arg("list")).await;
        let failed = list.lines().find(|line| line.contains("failed")).unwrap();
        assert!(failed.contains("no such user") && !list.contains("example.com"), "{list}");
        stdout(on(&store, "outbox").args(["retry", &failed[..26]])).await;
        assert_eq!(db.depth().await.unwrap(), Depth { waiting: 2, failed: 0 });
        running.shutdown().await;
    }
}

#[tokio::test]
async fn scheduled_messages_are_counted_apart_and_are_listed_and_cancelled_by_command() {
    let (store, smtp) = (TestDatabase::sqlite(), SmtpServer::start().await);
    let running = start(&store, &smtp, &[("METRICS_TOKEN", TOKEN)]).await;
    let Context { db, outbox, clock, outbound, .. } = running.context();
    let (mut tx, time) = (db.write().await.unwrap(), clock.after(Duration::from_hours(31 * 24)));
    let mut ids = Vec::new();
    for key in ["seat 1", "seat 2", "seat 2"] {
        let intent = Intent::new("pigeon", &1).unwrap().at(time).key(key);
        ids.push(outbox.enqueue(&mut tx, intent).await.unwrap().to_string());
    }
    tx.commit().await.unwrap();

    stdout(on(&store, "outbox").args(["retry", "--all"])).await;
    let list = stdout(on(&store, "outbox").arg("list")).await;
    assert_eq!(list.matches(&format!("scheduled for {time:.0}")).count(), 3, "{list}");
    let metrics = eventually(async || {
        let request = outbound.get(&format!("http://{}/metrics", running.address()));
        let reply = request.bearer(&Secret::new(TOKEN)).send().await.ok()?;
        String::from_utf8(reply.body).ok().filter(|it| it.contains(r#"{state="scheduled"} 3"#))
    });
    assert!(metrics.await.contains(r#"outbox_depth{state="waiting"} 0"#));

    let by_key = stdout(on(&store, "outbox").args(["cancel", "--key", "seat 2"])).await;
    assert_eq!(by_key, "2 messages are cancelled.\n");
    assert!(
        fatal(on(&store, "outbox").args(["cancel", &ids[1]])).await.contains("no such message")
    );
    stdout(on(&store, "outbox").args(["cancel", &ids[0]])).await;
    assert_eq!(stdout(on(&store, "outbox").arg("list")).await, "Nothing is waiting.\n");
    running.shutdown().await;
}

#[tokio::test]
async fn an_alert_arrives_by_smtp_even_when_the_database_is_gone() {
    let (store, mut smtp) = (TestDatabase::sqlite(), SmtpServer::start().await);
    let running = start(&store, &smtp, &[("ALERT_EMAIL", "ops@example.com")]).await;
    assert_eq!(call(&running, "relay", TOKEN).await.0, 404);
    running.context().db.close().await;
    running.context().alerts.raise_about("SHOP-STUCK", "A1", "The order is stuck");
    let mail = smtp.next().await;
    assert_eq!(mail.headers["subject"], "Alert SHOP-STUCK");
    assert!(mail.text.starts_with("SHOP-STUCK A1: The order is stuck"), "{}", mail.text);
    running.shutdown().await;
}

#[tokio::test]
async fn the_test_command_reports_what_the_smtp_server_says() {
    let (store, mut smtp) = (TestDatabase::sqlite(), SmtpServer::start().await);
    let test = |url: &str, to: &str| {
        let mut command = on(&store, "outbox");
        command.args(["test", to]).envs([FROM, ("SMTP_URL", url)]);
        command
    };
    assert!(fatal(&mut test(smtp.url(), "refused@example.com")).await.contains("no such user"));
    let insisting = format!("{}?tls=required", smtp.url());
    assert!(fatal(&mut test(&insisting, "eve@example.com")).await.contains("STARTTLS"));
    assert_eq!(stdout(&mut test(smtp.url(), "bo@example.com")).await, "SMTP took the message.\n");
    assert_eq!(smtp.next().await.recipients, ["bo@example.com"]);
}

#[tokio::test]
async fn recipients_that_hang_until_smtp_gives_up_do_not_pause_the_provider() {
    let (store, mut smtp) = (TestDatabase::sqlite(), SmtpServer::start().await);
    let running = start(&store, &smtp, &[("WORKERS", "http"), ("WORKER_TOKEN", TOKEN)]).await;
    for names in [&["hangs"; 6][..], &["bo"]] {
        sell_to(&running, names).await;
        assert_eq!(call(&running, "relay", TOKEN).await.0, 200);
    }
    assert_eq!(running.context().db.depth().await.unwrap(), Depth { waiting: 6, failed: 0 });
    assert_eq!(smtp.next().await.recipients, ["bo@example.com"]);
    running.shutdown().await;
}
