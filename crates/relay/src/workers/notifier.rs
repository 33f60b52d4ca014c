//! Puts Market's notices in the outbox, once for each account and transaction.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_core::async_trait;
use gangway_core::db::ReadTx;
use gangway_core::lease::Fence;
use gangway_core::outbox::{Intent, Outbox};
use gangway_core::worker::LeasedWorker;
use gangway_graphene::Digest;
use gangway_market::{Bookmark, Notice, Reader};

use crate::domain::limits::DAY;
use crate::domain::message::Language;
use crate::service::RelayState;
use crate::service::push::{CHANNEL, Push};
use crate::store::{self, Kind};

const STEP_EVERY: Duration = Duration::from_secs(1);
/// A block's time may be this much before the moment at which its transactions were sent.
const BLOCK_INTERVAL: Duration = Duration::from_secs(3);

pub(crate) struct Notifier {
    pub relay: Arc<RelayState>,
    pub market: Reader,
    pub outbox: Outbox,
    pub max_age: Duration,
    pub bookmark: Bookmark,
}

impl Notifier {
    pub(crate) const LEASE: &str = "relay.notifier";

    /// The messages to queue for `notice`. There are none if that has been done.
    async fn pushes_for(&self, tx: &mut ReadTx, notice: &Notice) -> Result<Vec<Push>> {
        let subscriptions = store::subscriptions_of(tx, &notice.account).await?;
        let Some(newest) = subscriptions.first() else { return Ok(Vec::new()) };
        if store::count(tx, Kind::NoticeQueued, id_of(notice), self.relay.clock.now()).await? > 0 {
            return Ok(Vec::new());
        }
        let message = Language::closest_to(&newest.locale).word(notice);
        let wanting = subscriptions.into_iter().filter(|it| {
            !it.muted.contains(&message.category) && it.created_at <= notice.at + BLOCK_INTERVAL
        });
        let pushes = wanting.map(|it| Push {
            account: it.account,
            endpoint: it.endpoint,
            message: message.clone(),
        });
        Ok(pushes.collect())
    }
}

fn id_of(notice: &Notice) -> [u8; 32] {
    Digest::of(format!("{} {}", notice.account, notice.trx_id)).0
}

#[async_trait]
impl LeasedWorker for Notifier {
    async fn step(&mut self, fence: &Fence) -> Result<Duration> {
        let (db, now) = (&self.relay.db, self.relay.clock.now());
        let (notices, bookmark) = self.market.notices(self.bookmark, now - self.max_age).await?;
        for notice in &notices {
            let pushes = self.pushes_for(&mut db.read().await?, notice).await?;
            if pushes.is_empty() {
                continue;
            }
            let mut tx = db.write_fenced(fence).await?;
            store::add_count(&mut tx, Kind::NoticeQueued, id_of(notice), now + DAY).await?;
            for push in &pushes {
                self.outbox.enqueue(&mut tx, Intent::new(CHANNEL, push)?.kind("Web push")).await?;
            }
            tx.commit().await?;
        }
        self.bookmark = bookmark;
        Ok(STEP_EVERY)
    }
}
