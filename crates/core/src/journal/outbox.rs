//! Effects that follow a commit. An intent is stored in the transaction that calls for it, and the
//! [`Relay`] delivers it at least once.
//!
//! ```
//! # use gangway_core::{Clock, Random, mail::Email, outbox::{Intent, Outbox}};
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let store = gangway_core::testing::TestDatabase::sqlite();
//! # let db = store.open(&[]).await;
//! # let outbox = Outbox::new(Clock::system(), Random::system());
//! let email = Email::new("bo@example.com".parse()?, "Your order is ready")
//!     .paragraph("Thank you for waiting.")
//!     .action("See the order", "https://shop.example.com/orders/7".parse()?);
//! let mut tx = db.write().await?;
//! // … the change, and its ledger entry …
//! outbox.enqueue(&mut tx, Intent::email(&email)?.about("order-7")).await?;
//! tx.commit().await?;
//! # Ok(())
//! # }
//! ```

mod intent;
mod relay;
pub(super) mod store;

use std::time::Duration;

use jiff::Timestamp;

pub use self::intent::{Delivery, Handler, Intent, InvalidIntent, Message, Undelivered};
pub use self::relay::{Handlers, Relay};
use crate::db::{DbError, FromRow, ReadTx, WriteTx};
use crate::{Clock, Id, Random, Tenant, sql};

/// No longer than providers remember an idempotency key.
const MAX_LIFETIME: Duration = Duration::from_hours(24);

/// The outbox of whichever tenant a transaction belongs to.
#[derive(Clone, Debug)]
pub struct Outbox {
    clock: Clock,
    random: Random,
}

/// How many intents are undelivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Those that the relay will try.
    pub waiting: u64,
    /// Those that it has given up on.
    pub failed: u64,
}

/// An undelivered intent, as an operator may see it.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
#[non_exhaustive]
pub struct Queued {
    /// Its id.
    pub id: Id,
    /// Its channel.
    pub channel: String,
    /// What it is about.
    pub subject: String,
    /// How often it has been tried.
    pub attempts: u32,
    /// When it was enqueued.
    pub created_at: Timestamp,
    /// When it is tried next. `None` once the relay has given up.
    pub due_at: Option<Timestamp>,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

impl Outbox {
    /// A handle that holds no state.
    pub fn new(clock: Clock, random: Random) -> Self {
        Self { clock, random }
    }

    /// Stores `intent`, and returns its id. It is delivered only if `tx` commits.
    ///
    /// # Errors
    ///
    /// If the statement fails. `tx` must then be dropped.
    pub async fn enqueue(&self, tx: &mut WriteTx, intent: Intent) -> Result<Id, DbError> {
        let message = self.message(tx.tenant(), intent);
        tx.execute(message.insert()).await.map(|_| message.id)
    }

    /// Builds the message that [`enqueue`](Self::enqueue) stores, for a store that is not SQL.
    pub fn message(&self, tenant: &Tenant, intent: Intent) -> Message {
        let Intent { channel, subject, payload, lifetime } = intent;
        let now = self.clock.now();
        Message {
            id: Id::generate(&self.clock, &self.random),
            tenant: tenant.clone(),
            channel: channel.to_owned(),
            subject,
            payload,
            attempts: 0,
            created_at: now,
            expires_at: self.clock.after(lifetime),
            due_at: Some(now),
            error: None,
        }
    }

    /// Resets a failed message as [`retry`](Self::retry) does, for a store that is not SQL.
    pub fn renewed(&self, failed: Message) -> Message {
        let (due_at, expires_at) = (Some(self.clock.now()), self.clock.after(MAX_LIFETIME));
        Message { attempts: 0, due_at, expires_at, ..failed }
    }

    /// Up to `limit` undelivered intents whose ids follow `after`, oldest first.
    pub async fn list(
        &self,
        tx: &mut ReadTx,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        list(tx, after, limit).await
    }

    /// Gives a failed intent another 24 hours. Returns whether there was one with this id.
    pub async fn retry(&self, tx: &mut WriteTx, id: Id) -> Result<bool, DbError> {
        let statement = sql!(
            "UPDATE core_outbox SET attempts = 0, due_at = $3, expires_at = $4
             WHERE tenant = $1 AND id = $2 AND due_at IS NULL",
            tx.tenant(),
            id,
            self.clock.now(),
            self.clock.after(MAX_LIFETIME),
        );
        Ok(tx.execute(statement).await? == 1)
    }

    /// Deletes every undelivered intent about `subject`, and returns how many there were.
    pub async fn erase(&self, tx: &mut WriteTx, subject: &str) -> Result<u64, DbError> {
        let statement = sql!(
            "DELETE FROM core_outbox WHERE tenant = $1 AND subject = $2",
            tx.tenant(),
            subject
        );
        tx.execute(statement).await
    }
}

pub(crate) async fn list(
    tx: &mut ReadTx,
    after: Option<Id>,
    limit: u32,
) -> Result<Vec<Queued>, DbError> {
    let query = sql!(
        "SELECT id, channel, subject, attempts, created_at, due_at, error FROM core_outbox
         WHERE tenant = $1 AND id > COALESCE($2, '') ORDER BY id LIMIT $3",
        tx.tenant(),
        after,
        limit,
    );
    tx.all(query).await
}
