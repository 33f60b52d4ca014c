//! A seller that writes each fact into a table of its own.

use std::sync::Arc;

use gangway_core::db::{Database, Json, Migrations, WriteTx};
use gangway_core::outbox::Undelivered;
use gangway_core::{async_trait, sql};
use gangway_pay::{Fact, Notice, Seller};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) const MIGRATIONS: [Migrations; 2] = [
    gangway_pay::MIGRATIONS,
    Migrations::new("shop", &["CREATE TABLE shop_news (position BIGINT, app TEXT, notice TEXT)"]),
];

#[derive(Clone, Default)]
pub(crate) struct Shop {
    pub(crate) name: &'static str,
    pub(crate) mood: Arc<Mutex<Mood>>,
    /// Told when the hook hangs, and after a follow-up.
    pub(crate) signal: Arc<Notify>,
    pub(crate) committed: Arc<Mutex<Vec<Notice>>>,
}

/// What the hook does once it has written its row.
#[derive(Clone, Copy, Default)]
pub(crate) enum Mood {
    #[default]
    Works,
    FailsOn(&'static str),
    Hangs,
}

#[async_trait]
impl Seller for Shop {
    async fn record(&self, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()> {
        let (app, json) = (self.name, Json(notice));
        tx.execute(sql!("INSERT INTO shop_news SELECT COUNT(*), $1, $2 FROM shop_news", app, json))
            .await?;
        let mood = *self.mood.lock();
        match mood {
            Mood::FailsOn(it) if it == notice.checkout.reference => anyhow::bail!("out of stock"),
            Mood::Works | Mood::FailsOn(_) => Ok(()),
            Mood::Hangs => {
                self.signal.notify_one();
                std::future::pending().await
            }
        }
    }

    fn committed(&self, notice: &Notice) {
        self.committed.lock().push(notice.clone());
    }

    async fn follow_up(&self, _: &Notice) -> Result<(), Undelivered> {
        self.signal.notify_one();
        Ok(())
    }
}

impl Shop {
    pub(crate) async fn notices(&self, db: &Database) -> Vec<Notice> {
        let query =
            sql!("SELECT notice FROM shop_news WHERE app = $1 ORDER BY position", self.name);
        let rows: Vec<Json<Notice>> = db.read().await.unwrap().all(query).await.unwrap();
        rows.into_iter().map(|row| row.0).collect()
    }

    /// Each committed fact, in a few words.
    pub(crate) async fn news(&self, db: &Database) -> Vec<String> {
        let describe = |notice: Notice| match notice.fact {
            Fact::Pending => "pending".to_owned(),
            Fact::Closed => "closed".to_owned(),
            Fact::Paid(it) => format!("{} {}", it.flaw.map_or("paid", |it| it.as_str()), it.amount),
            Fact::RefundSucceeded(it) => format!("refunded {}", it.amount),
            Fact::RefundFailed(it) => format!("not refunded {}", it.amount),
            Fact::RefundedAtProvider(it) => format!("refunded outside {}", it.amount),
            Fact::Disputed(it) => format!("disputed {}", it.amount),
        };
        self.notices(db).await.into_iter().map(describe).collect()
    }
}
