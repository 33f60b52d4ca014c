//! The relay's transactions, and the state that they share.

pub(crate) mod health;
pub(crate) mod push;
pub(crate) mod sign_up;
pub(crate) mod subscriptions;

use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{Database, DbError};
use gangway_core::{Clock, Random, Timestamp};
use gangway_join::JoinState;
use gangway_market::Reader;
use gangway_web::Context;

use self::health::BalanceCache;
use self::push::Pusher;
use crate::domain::limits::Client;
use crate::settings::Settings;
use crate::store::{self, Kind};

const HOUR: Duration = Duration::from_hours(1);

pub(crate) struct RelayState {
    pub settings: Settings,
    pub db: Database,
    pub clock: Clock,
    pub join: Arc<JoinState>,
    pub market: Option<Reader>,
    /// `None` while web push is off.
    pub pusher: Option<Pusher>,
    random: Random,
    started_at: Timestamp,
    balance: BalanceCache,
}

impl RelayState {
    pub(crate) fn new(
        settings: Settings,
        join: Arc<JoinState>,
        market: Option<Reader>,
        pusher: Option<Pusher>,
        context: &Context,
    ) -> Self {
        Self {
            db: context.db.clone(),
            clock: context.clock.clone(),
            random: context.random.clone(),
            started_at: context.clock.now(),
            balance: BalanceCache::default(),
            settings,
            join,
            market,
            pusher,
        }
    }

    /// Counts one call, unless `client` has made `limit` of them within `window`. Returns whether
    /// it may go on.
    async fn admit(
        &self,
        kind: Kind,
        client: Client,
        limit: u32,
        window: Duration,
    ) -> Result<bool, DbError> {
        let now = self.clock.now();
        // A flood is refused without the write lock, which payments need too.
        if store::count(&mut self.db.read().await?, kind, client.0, now).await? >= limit {
            return Ok(false);
        }
        let mut tx = self.db.write().await?;
        if store::count(&mut tx, kind, client.0, now).await? >= limit {
            return Ok(false);
        }
        store::add_count(&mut tx, kind, client.0, now + window).await?;
        tx.commit().await.map(|()| true)
    }
}
