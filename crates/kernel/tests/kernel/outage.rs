//! Mail while its server is down or slow, and after it is back.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gangway_kernel::core::config::Env;
use gangway_kernel::core::mail::Email;
use gangway_kernel::core::outbox::{Depth, Intent};
use gangway_kernel::core::store::OutboxStore;
use gangway_kernel::core::testing::{SmtpServer, TestDatabase};
use gangway_kernel::core::{ManualClock, test_on_both_databases};
use gangway_kernel::web::{Parts, Role};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_testkit::{Doorman, Operator};
use tokio::io::{AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::made_of::Shop;
use crate::outbox::{FROM, TOKEN, call};

/// A service on a clock that the test moves, whose SMTP server starts out down.
struct Site {
    running: Running,
    clock: ManualClock,
    smtp: SmtpServer,
    is_up: Arc<AtomicBool>,
}

impl Site {
    async fn start(store: &TestDatabase) -> Self {
        let (smtp, is_up) = (SmtpServer::start().await, Arc::<AtomicBool>::default());
        let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("smtp://{}", front.local_addr().unwrap());
        tokio::spawn(forward(front, smtp.port(), is_up.clone()));
        let env = [FROM, ("DATABASE_URL", store.url()), ("SMTP_URL", &url), ("WORKERS", "http")];
        let env = Doorman::env(Env::from_iter(env)).with("WORKER_TOKEN", TOKEN);
        let clock = ManualClock::new("2026-01-02T03:04:05Z".parse().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch = Launch::new(env).clock(clock.clock()).listener(listener);
        let kernel = Kernel::new().app(Shop::of(Parts::new())).app(Doorman);
        Self { running: kernel.start(launch).await.unwrap(), clock, smtp, is_up }
    }

    async fn enqueue(&self, tenant: &str, intent: Intent) {
        let context = self.running.context();
        let mut tx = context.db.for_tenant(tenant.parse().unwrap()).write().await.unwrap();
        context.outbox.enqueue(&mut tx, intent).await.unwrap();
        tx.commit().await.unwrap();
    }

    /// Lets `seconds` pass, and runs the relay until it is idle.
    async fn relay_after(&self, seconds: u64) -> Depth {
        self.clock.advance(Duration::from_secs(seconds));
        assert_eq!(call(&self.running, "relay", TOKEN).await.0, 200);
        self.running.context().db.depth().await.unwrap()
    }

    async fn next_subject(&mut self) -> String {
        self.smtp.next().await.headers["subject"].clone()
    }

    fn operator(&self, role: Role, tenant: &str) -> Operator {
        Operator::new(self.running.public_origin(), role, tenant)
    }
}

async fn forward(front: TcpListener, port: u16, is_up: Arc<AtomicBool>) {
    while let Ok((mut client, _)) = front.accept().await {
        if is_up.load(Relaxed) {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        } else {
            client.write_all(b"421 4.3.2 down for repairs\r\n").await.unwrap();
        }
    }
}

fn mail(name: &str, subject: &str) -> Intent {
    let to = format!("{name}@example.com").parse().unwrap();
    Intent::email(&Email::new(to, subject).paragraph("Some words.")).unwrap()
}

test_on_both_databases! {
    async fn what_waits_is_sent_at_once_and_in_order_when_the_server_is_back(store: TestDatabase) {
        let mut site = Site::start(&store).await;
        for number in 0..8 {
            site.enqueue("default", mail("bo", &number.to_string())).await;
            site.enqueue("default", mail("cy", "A link").expires_in(Duration::from_mins(1))).await;
            site.relay_after(300).await;
        }
        assert!(site.running.context().alerts.uncleared().iter().any(|it| it.code == "OUTBOX-DELAYED"));
        site.is_up.store(true, Relaxed);

        assert_eq!(site.relay_after(5).await, Depth { waiting: 0, failed: 8 });
        for number in 0..8 {
            assert_eq!(site.next_subject().await, number.to_string());
        }
    }

    async fn the_owner_sees_every_tenants_failing_mail_with_the_real_error(store: TestDatabase) {
        let site = Site::start(&store).await;
        for number in 0..8 {
            site.enqueue("acme", mail(&format!("al{number}"), "Private words")).await;
        }
        for _ in 0..8 {
            site.relay_after(6).await;
        }
        for path in ["/admin", "/admin/health", "/admin/outbox?of=acme"] {
            let page = site.operator(Role::SuperAdmin, "default").open(path).await;
            page.assert_shows(&["al0@example.com", "acme", "down for repairs"]);
            page.assert_hides(&["Private words", "calls to it are paused"]);
            for (role, tenant) in [(Role::Staff, "default"), (Role::SuperAdmin, "rival")] {
                site.operator(role, tenant).open(path).await.assert_hides(&["al0@"]);
            }
        }
        let health = site.operator(Role::Staff, "default").open("/admin/health").await;
        health.assert_shows(&["Degraded", "down for repairs"]);
    }

    async fn retry_is_for_one_or_all_and_never_for_an_expired_link(store: TestDatabase) {
        let mut site = Site::start(&store).await;
        site.enqueue("default", mail("bo", "A link").expires_in(Duration::from_mins(15))).await;
        site.enqueue("default", mail("bo", "Blocked")).await;
        site.enqueue("default", mail("bo", "Active")).await;
        site.enqueue("acme", mail("al", "Welcome")).await;
        assert_eq!(site.relay_after(25 * 3_600).await, Depth { waiting: 0, failed: 4 });
        site.is_up.store(true, Relaxed);
        site.enqueue("default", mail("busy", "Later")).await;
        site.relay_after(0).await;

        let mut owner = site.operator(Role::SuperAdmin, "default");
        let list = owner.open("/admin/outbox").await;
        let context = site.running.context().clone();
        let queued = async || {
            context.outbox.list(&mut context.db.read().await.unwrap(), None, 9).await.unwrap()
        };
        let [link, .., busy] = &queued().await[..] else { panic!("four are queued") };
        for message in [link, busy] {
            owner.submit(&list, &format!("/admin/outbox/{}/retry", message.id)).await;
        }
        assert_eq!(site.relay_after(0).await, Depth { waiting: 1, failed: 4 });
        assert_eq!(queued().await[3].attempts, 2);

        owner.submit(&list, "/admin/outbox/retry").await.assert_shows(&["4 messages", "Expired"]);
        assert_eq!(site.relay_after(0).await, Depth { waiting: 1, failed: 1 });
        let mut subjects = Vec::new();
        for _ in 0..3 {
            subjects.push(site.next_subject().await);
        }
        subjects.retain(|subject| subject != "Welcome");
        assert_eq!(subjects, ["Blocked", "Active"]);
    }
}

#[tokio::test]
async fn a_server_that_is_slow_to_confirm_or_never_does_gets_a_mail_once() {
    let store = TestDatabase::sqlite();
    let site = Site::start(&store).await;
    site.is_up.store(true, Relaxed);
    for name in ["slow", "silent"] {
        site.enqueue("default", mail(name, "Hi")).await;
    }
    assert_eq!(site.relay_after(0).await, Depth { waiting: 0, failed: 1 });
    let list = site.operator(Role::Admin, "default").open("/admin/outbox").await;
    list.assert_shows(&["silent@example.com", "may have been delivered"]);
}
