//! A move of accounts under writes: instances keep serving while the commands run beside them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use gangway_kernel::accounts::store::{ABSENT, CommitError, Dual, Store, Stores, Write};
use gangway_kernel::accounts::{Accounts, Directory};
use gangway_kernel::core::config::Env;
use gangway_kernel::core::ledger::Event;
use gangway_kernel::core::outbox::{Delivery, Handler, Handlers, Intent, Undelivered};
use gangway_kernel::core::testing::{TestDatabase, TestFirestore};
use gangway_kernel::core::worker::Worker;
use gangway_kernel::core::{Tenant, async_trait};
use gangway_kernel::web::{Context, Parts, Role};
use gangway_kernel::{Kernel, Launch, Running};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{arrival, erasure, eventually, store, traces, write};
use crate::folder::assert_says;
use crate::made_of::Shop;
use crate::process::{on, stdout};

const PASSWORD: &str = "correct horse battery";

/// What the writers share.
#[derive(Default)]
struct Traffic {
    is_over: AtomicBool,
    commits: AtomicUsize,
    /// The guest of each message that was delivered.
    delivered: Mutex<Vec<String>>,
}

#[async_trait]
impl Handler for Traffic {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        self.delivered.lock().push(delivery.read()?);
        Ok(())
    }
}

impl Traffic {
    async fn goes_on(&self) {
        let before = self.commits.load(Relaxed);
        eventually("more commits", async || self.commits.load(Relaxed) > before + 3).await;
    }

    /// Each guest counts as one, and gets a message; every third erases the one before. No commit
    /// may fail but by losing the race for the count. Gives the guests, and whether each is erased.
    async fn run(self: Arc<Self>, store: Dual, writer: usize) -> Vec<(String, bool)> {
        let (tenant, mut guests) = (&Tenant::default(), Vec::<(String, bool)>::new());
        while !self.is_over.load(Relaxed) {
            let (name, count) = (format!("w{writer}g{}", guests.len()), count_in(&store).await);
            let mut changes = arrival(&name);
            changes.writes.push(Write { expected: Some(count), ..write("count", "", Some("{}")) });
            changes.intents.push(Intent::new("pigeon", &name).unwrap());
            match store.commit(tenant, changes).await {
                Err(CommitError::Conflict) => continue,
                outcome => outcome.unwrap(),
            }
            store.commit(&format!("t{writer}").parse().unwrap(), arrival(&name)).await.unwrap();
            if guests.len() % 3 == 1
                && let Some((earlier, is_erased)) = guests.last_mut()
            {
                store.commit(tenant, erasure(earlier)).await.unwrap();
                *is_erased = true;
            }
            guests.push((name, false));
            self.commits.fetch_add(1, Relaxed);
            tokio::time::sleep(Duration::from_millis(150)).await;
        }
        guests
    }
}

async fn count_in(store: &impl Store) -> u64 {
    store.get(&Tenant::default(), "count", "").await.unwrap().map_or(ABSENT, |it| it.version)
}

struct Instance {
    running: Running,
    users: Directory,
}

impl Instance {
    async fn start(env: Env, traffic: &Arc<Traffic>) -> Self {
        let secrets = ["COOKIE_INTEGRITY_KEY", "PASSWORD_PEPPER", "ACCOUNTS_SESSION_KEY"];
        let secrets = secrets.into_iter().chain(["ACCOUNTS_SEAL_KEY"]).zip(1u8..);
        let env =
            secrets.fold(env, |env, (key, byte)| env.with(key, const_hex::encode([byte; 32])));
        let (accounts, pigeon) = (Accounts::new(), traffic.clone() as Arc<dyn Handler>);
        let shop = Shop::of(Parts::new().offer(Handlers::from([("pigeon", pigeon)])));
        let (users, listener) = (accounts.directory(), TcpListener::bind("127.0.0.1:0").await);
        let launch = Launch::new(env.with("RATE_LIMITS", "off")).listener(listener.unwrap());
        let running = Kernel::new().app(accounts).app(shop).start(launch).await.unwrap();
        Self { running, users }
    }

    fn dual(&self) -> Dual {
        let Some(Stores::Dual(dual)) = Stores::of(self.running.context()) else {
            panic!("no mirror")
        };
        dual
    }

    /// Posts as a page's script would, with `cookies`, and adds those that it is given.
    async fn post(&self, cookies: &mut String, path: &str, body: Value) -> Value {
        let (client, origin) =
            (reqwest::Client::builder().no_proxy(), self.running.public_origin());
        let client = client.tls_certs_only([]).build().unwrap();
        let mut send = async |request: reqwest::RequestBuilder| {
            let request = request.header("origin", origin).header("cookie", &*cookies);
            let reply = request.send().await.unwrap();
            for line in reply.headers().get_all("set-cookie") {
                let pair = line.to_str().unwrap().split(';').next().unwrap();
                let name = pair.split_inclusive('=').next().unwrap();
                let kept = cookies.split("; ").filter(|it| !it.is_empty() && !it.starts_with(name));
                *cookies = kept.chain([pair]).collect::<Vec<_>>().join("; ");
            }
            let (status, mut body) = (reply.status(), reply.json::<Value>().await.unwrap());
            assert!(status.is_success(), "{path}: {body}");
            body["data"].take()
        };
        let session = send(client.get(format!("{origin}/v1/auth/session"))).await;
        let token = session["csrf_token"].as_str().unwrap();
        send(client.post(format!("{origin}{path}")).header("x-csrf-token", token).json(&body)).await
    }

    /// Makes a user, who signs in by a link and chooses [`PASSWORD`].
    async fn enrol(&self, email: &str) {
        let (tenant, email, cookies) =
            (&Tenant::default(), email.parse().unwrap(), &mut String::new());
        let user = self.users.find_or_create(tenant, &email, Role::Customer).await.unwrap();
        let link = self.users.sign_in_link(tenant, user.id).await.unwrap().to_string();
        let token = json!({"token": link.split_once("token=").unwrap().1});
        self.post(cookies, "/v1/auth/magic-link/confirm", token).await;
        self.post(cookies, "/v1/auth/password", json!({"new_password": PASSWORD})).await;
    }
}

/// `env` is that of `count` instances whose accounts are at `old`.
async fn moves_under_writes(env: Env, old: &str, count: usize) {
    let (new, traffic) = (TestDatabase::postgres().await, Arc::<Traffic>::default());
    let before = Instance::start(env.clone(), &traffic).await;
    before.enrol("early@example.com").await;
    before.running.shutdown().await;

    let mut instances = Vec::new();
    for _ in 0..count {
        instances.push(
            Instance::start(env.clone().with("ACCOUNTS_MIRROR_URL", new.url()), &traffic).await,
        );
    }
    let writer = |it: usize| tokio::spawn(traffic.clone().run(instances[it % count].dual(), it));
    let writers = [0, 1, 2].map(writer);
    // Another app's entries, which are in the accounts' chain if they share a database.
    let Context { db, ledger, .. } = instances[0].running.context();
    let sell = async || {
        let mut tx = db.write().await.unwrap();
        ledger.append(&mut tx, Event::new("shop.sold", "1").personal("to", "bo")).await.unwrap();
        tx.commit().await.unwrap();
        traffic.goes_on().await;
    };
    sell().await;
    let (copied, ()) = tokio::join!(store("copy --accounts", old, new.url()), sell());
    assert_says(&copied.unwrap(), &["ledger default: intact", "was in use"]);
    sell().await;
    for (from, to) in [(old, new.url()), (new.url(), old), (old, new.url())] {
        let switched = store("switch --accounts", from, to).await.unwrap();
        assert_says(&switched, &["ledger default: intact", "Instances use the destination"]);
        traffic.goes_on().await;
    }
    instances[0].enrol("late@example.com").await;
    traffic.is_over.store(true, Relaxed);
    let mut guests = Vec::new();
    for writer in writers {
        guests.extend(writer.await.unwrap());
    }

    eventually("every message", async || traffic.delivered.lock().len() >= guests.len()).await;
    instances[0].dual().step().await.unwrap();
    let compared = store("compare --accounts", old, new.url()).await;
    assert_eq!(compared.unwrap(), "No differences.\n");
    for instance in instances {
        instance.running.shutdown().await;
    }
    let after = Instance::start(env.with("ACCOUNTS_STORE_URL", new.url()), &traffic).await;
    let Some(Stores::Single(single)) = Stores::of(after.running.context()) else {
        panic!("a site with no mirror has a single store")
    };
    assert_eq!(count_in(&single).await, guests.len() as u64);
    for (name, is_erased) in &guests {
        assert_eq!(traces(&single, name).await, [!is_erased; 2], "{name}");
    }
    for login in ["early@example.com", "late@example.com"] {
        let body = json!({"login": login, "password": PASSWORD});
        after.post(&mut String::new(), "/v1/auth/sign-in", body).await;
    }
    let verdicts = stdout(on(&new, "ledger").arg("verify")).await;
    assert_eq!(verdicts.matches(": intact").count(), 4, "{verdicts}");
    let mut delivered = traffic.delivered.lock().clone();
    delivered.sort();
    guests.sort();
    assert_eq!(delivered, guests.into_iter().map(|(name, _)| name).collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn accounts_move_under_writes_from_sqlite_to_postgres() {
    let old = TestDatabase::sqlite();
    moves_under_writes(Env::new().with("DATABASE_URL", old.url()), old.url(), 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn accounts_move_under_two_instances_writes_from_firestore_to_postgres() {
    let (old, shared) = (TestFirestore::new(), TestDatabase::postgres().await);
    moves_under_writes(old.env(Env::new().with("DATABASE_URL", shared.url())), old.url(), 2).await;
}
