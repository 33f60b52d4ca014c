//! An indexer that a test steps by hand.

use std::sync::Arc;

use gangway_chain::{Pool, Transport};
use gangway_core::config::{Config, Env};
use gangway_core::db::{FromRow, Sql};
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, Random};
use gangway_market::{Digest, Feed, Indexer, MIGRATIONS, Settings, Status};
use gangway_testkit::Replay;
use gangway_web::Context;

pub(crate) struct Index {
    pub context: Context,
    pub settings: Settings,
    pub feed: Feed,
    pub indexer: Indexer,
}

impl Index {
    /// On SQLite this is `store`'s own file, not the one beside it that the kernel gives Market.
    pub(crate) async fn open(
        store: &TestDatabase,
        env: Env,
        nodes: Arc<dyn Transport>,
        clock: Clock,
    ) -> Self {
        let mut config = Config::new(env);
        let settings = Settings::read(&mut config);
        let settings = config.finish(settings).unwrap();
        let db = store.open(&[MIGRATIONS]).await;
        let context = Context::new(db, clock.clone(), Random::system()).unwrap();
        let (pool, feed) =
            (Arc::new(Pool::new(settings.pool.clone(), nodes, clock)), Feed::default());
        let indexer = Indexer::new(settings.clone(), pool, feed.clone(), &context);
        Self { context, settings, feed, indexer }
    }

    /// The corpus, as far as `node` calls it final.
    pub(crate) async fn of_corpus(store: &TestDatabase, node: &Arc<Replay>) -> Self {
        let mut index =
            Self::open(store, Replay::morphit_env(), node.clone(), Clock::system()).await;
        index.catch_up().await;
        index
    }

    pub(crate) async fn catch_up(&mut self) {
        while self.indexer.advance(None).await.unwrap().is_zero() {}
    }

    pub(crate) fn status(&self) -> Status {
        *self.feed.status().borrow()
    }

    pub(crate) async fn digest(&self) -> Digest {
        Digest::of(&self.context.db, &self.settings).await.unwrap()
    }

    pub(crate) async fn all<T: FromRow>(&self, query: Sql) -> Vec<T> {
        self.context.db.read().await.unwrap().all(query).await.unwrap()
    }
}
