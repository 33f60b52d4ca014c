//! A service in this process, made of whatever parts a test hands it.

use gangway_kernel::core::async_trait;
use gangway_kernel::core::config::{Config, Env};
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::web::{App, Context, Fatal, Parts};
use gangway_kernel::{Kernel, Launch, Running};
use parking_lot::Mutex;
use tokio::net::TcpListener;

pub(crate) struct Shop(Mutex<Parts>);

impl Shop {
    pub(crate) fn of(parts: Parts) -> Self {
        Self(parts.into())
    }
}

#[async_trait]
impl App for Shop {
    const NAME: &'static str = "shop";
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), _: Context) -> Result<Parts, Fatal> {
        Ok(std::mem::take(&mut self.0.lock()))
    }
}

pub(crate) async fn start(store: &TestDatabase, env: Env, parts: Parts) -> Result<Running, Fatal> {
    let clock = gangway_kernel::core::ManualClock::new("2026-01-02T03:04:05Z".parse().unwrap());
    let launch = Launch::new(env.with("DATABASE_URL", store.url())).clock(clock.clock());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    Kernel::new().app(Shop::of(parts)).start(launch.listener(listener)).await
}
