//! A site whose only app keeps files.

use std::sync::{Arc, OnceLock};

use gangway_core::config::{Config, Env, Key};
use gangway_core::db::Migrations;
use gangway_core::testing::TestDatabase;
use gangway_core::{Id, ManualClock, Timestamp, async_trait};
use gangway_files::{Accept, Audience, FileError, FileId, Files, KEYS, MIGRATIONS, Settings};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_web::{App, Context, Fatal, Parts};
use tokio::net::TcpListener;

const WORKER_TOKEN: &str = "a token of more than thirty-two characters";

pub(crate) struct Shop {
    pub files: Arc<OnceLock<Files>>,
    /// Adds the pages.
    pub mount: fn(Parts, &Files, &Context) -> Parts,
}

#[async_trait]
impl App for Shop {
    const NAME: &'static str = "shop";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        KEYS.to_vec()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Some(Settings::read(config))
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let files = self.files.get_or_init(|| Files::new(settings, &context));
        Ok((self.mount)(files.mount(Parts::new()), files, &context))
    }
}

pub(crate) struct Site {
    pub files: Files,
    pub clock: ManualClock,
    pub running: Running,
}

impl Site {
    /// Its chores run only when [`run`](Self::run) asks for them.
    pub(crate) async fn start(store: &TestDatabase, env: Env) -> Self {
        let env = (env.with("DATABASE_URL", store.url()).with("FILES_MAX_MB", 2))
            .with("COOKIE_INTEGRITY_KEY", "5a".repeat(32))
            .with("WORKERS", "http")
            .with("WORKER_TOKEN", WORKER_TOKEN);
        let (files, clock) =
            (Arc::default(), ManualClock::new(Timestamp::constant(1_800_000_000, 0)));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch = Launch::new(env).clock(clock.clock()).listener(listener);
        let shop = Shop { files: Arc::clone(&files), mount: crate::forms::mount };
        let running = Kernel::new().app(shop).start(launch).await.unwrap();
        Self { files: files.get().unwrap().clone(), clock, running }
    }

    pub(crate) async fn keep(
        &self,
        (name, bytes): (&str, &[u8]),
        accept: Accept,
        (audience, owner): (Audience, Option<Id>),
    ) -> Result<FileId, FileError> {
        let received = self.files.receive(name, bytes, accept).await?;
        let mut tx = self.running.context().db.write().await.unwrap();
        let id = received.keep(&mut tx, audience, owner).await.unwrap();
        tx.commit().await.unwrap();
        Ok(id)
    }

    pub(crate) async fn publish(&self, name: &str, bytes: &[u8]) -> FileId {
        self.keep((name, bytes), Accept::Any, (Audience::Anyone, None)).await.unwrap()
    }

    pub(crate) async fn get(&self, path: &str) -> reqwest::Response {
        client().get(format!("{}{path}", self.running.public_origin())).send().await.unwrap()
    }

    pub(crate) async fn run(&self, chore: &str) {
        let url = format!("{}/worker/{chore}", self.running.public_origin());
        client()
            .post(url)
            .bearer_auth(WORKER_TOKEN)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    }
}

pub(crate) fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub(crate) fn header<'a>(response: &'a reqwest::Response, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}
