//! `Kernel::start`: which apps run, where their tables go, and what a refusal leaves behind.

use std::time::Duration;

use gangway_kernel::core::config::{Config, Env};
use gangway_kernel::core::db::Migrations;
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::worker::{Job, Worker};
use gangway_kernel::core::{async_trait, sql, test_on_both_databases};
use gangway_kernel::web::{App, Context, Fatal, Gate, Parts, Route};
use gangway_kernel::{Kernel, Launch, Running};
use tokio::net::{TcpListener, TcpStream};

/// Does what `SHOP_MOOD` says.
struct Shop;

#[async_trait]
impl App for Shop {
    const NAME: &'static str = "shop";
    type Settings = String;

    fn configure(&self, config: &mut Config) -> Option<String> {
        config.required("SHOP_MOOD")
    }

    async fn start(&self, mood: String, _: Context) -> Result<Parts, Fatal> {
        match &*mood {
            "refuse" => Err(Fatal::preflight("the key is wrong")),
            "panic" => panic!("a bug"),
            _ => Ok(Parts::new()
                .routes((), [Route::get("/shop", Gate::Open, async || "open")])
                .job(Job::local("clerk", Clerk(mood)))),
        }
    }
}

struct Clerk(String);

#[async_trait]
impl Worker for Clerk {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        match &*self.0 {
            "crash" => panic!("a bug"),
            "hang" => std::future::pending().await,
            _ => Ok(Duration::MAX),
        }
    }
}

struct Index;

#[async_trait]
impl App for Index {
    const NAME: &'static str = "index";
    const OWN_SQLITE_FILE: bool = true;
    type Settings = u8;

    fn configure(&self, config: &mut Config) -> Option<u8> {
        config.required("INDEX_FROM")
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![Migrations::new("index", &["CREATE TABLE index_rows (n BIGINT)"])]
    }

    async fn start(&self, _: u8, context: Context) -> Result<Parts, Fatal> {
        context.db.read().await?.all::<u8>(sql!("SELECT n FROM index_rows")).await?;
        Ok(Parts::new())
    }
}

async fn start(store: &TestDatabase, env: &[(&str, &str)]) -> Result<Running, Fatal> {
    let env = env.iter().copied().collect::<Env>().with("DATABASE_URL", store.url());
    let launch = Launch::new(env).listener(TcpListener::bind("127.0.0.1:0").await.unwrap());
    let kernel = Kernel::new().default_apps("shop").app(Shop).app(Index);
    tokio::spawn(kernel.start(launch)).await.unwrap()
}

async fn shop_status(running: &Running) -> u16 {
    let url = format!("http://{}/shop", running.address());
    running.context().outbound.get(&url).send().await.unwrap().status
}

test_on_both_databases! {
    async fn an_app_that_is_off_needs_no_config_and_serves_nothing(store: TestDatabase) {
        let running = start(&store, &[("SHOP_MOOD", "fine")]).await.unwrap();
        assert_eq!(running.public_origin(), format!("http://localhost:{}", running.address().port()));
        assert_eq!(shop_status(&running).await, 200);
        running.shutdown().await;

        let running = start(&store, &[("APPS", "index"), ("INDEX_FROM", "1")]).await.unwrap();
        assert_eq!(shop_status(&running).await, 404);
        let mut shared = running.context().db.read().await.unwrap();
        let is_shared = shared.all::<u8>(sql!("SELECT n FROM index_rows")).await.is_ok();
        assert_eq!(is_shared, store.url().starts_with("postgres"));
    }
}

#[tokio::test]
async fn every_apps_faults_come_together_before_any_file_is_made() {
    let store = TestDatabase::sqlite();
    let fatal =
        start(&store, &[("APPS", "shop,index,blog"), ("LOG_LEVEL", "loud")]).await.unwrap_err();
    let expected = "LOG_LEVEL: must be debug, info, warn or error; \
                    APPS: there is no app `blog`; choose from shop,index; \
                    SHOP_MOOD: is required; INDEX_FROM: is required";
    assert_eq!(fatal, Fatal::config(expected));
    assert!(!std::fs::exists(&store.url()["sqlite://".len()..]).unwrap());
}

#[tokio::test]
async fn a_refused_start_leaves_the_database_free() {
    let store = TestDatabase::sqlite();
    for (mood, expected) in [
        ("refuse", Fatal::preflight("the key is wrong")),
        ("panic", Fatal::startup("an app panicked while starting")),
    ] {
        assert_eq!(start(&store, &[("SHOP_MOOD", mood)]).await.unwrap_err(), expected);
    }
    assert_eq!(shop_status(&start(&store, &[("SHOP_MOOD", "fine")]).await.unwrap()).await, 200);
}

#[tokio::test]
async fn a_worker_that_panics_ends_the_service() {
    let store = TestDatabase::sqlite();
    let running = start(&store, &[("SHOP_MOOD", "crash")]).await.unwrap();
    assert_eq!(running.until_signal().await.unwrap_err().to_string(), "a worker crashed");
}

#[tokio::test]
async fn shutdown_does_not_wait_for_good_on_a_step_or_a_client() {
    let store = TestDatabase::sqlite();
    let running = start(&store, &[("SHOP_MOOD", "hang")]).await.unwrap();
    let silent = TcpStream::connect(running.address()).await.unwrap();
    assert_eq!(shop_status(&running).await, 200);
    let shutdown = tokio::time::timeout(Duration::from_secs(60), running.shutdown());
    shutdown.await.unwrap();
    assert_eq!(silent.peek(&mut [0]).await.unwrap(), 0);
    start(&store, &[("SHOP_MOOD", "fine")]).await.unwrap().shutdown().await;
}
