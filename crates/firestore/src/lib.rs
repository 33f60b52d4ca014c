//! The document store on Firestore, through its REST API. The kernel's feature `firestore` turns it
//! on.
//!
//! A change reads what it depends on, and commits only if none of that has been written since.
//! Nothing is locked, so a process that dies blocks no other.

#![warn(missing_docs)]

mod client;
mod documents;
mod fields;
mod layout;
mod ledger;
mod location;
mod outbox;
mod shapes;

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context as _, bail, ensure};
use client::{Client, Write};
use fields::{Field, Fields};
use gangway_core::db::{Access, DbError, Turns};
use gangway_core::ledger::Ledger;
use gangway_core::outbox::Outbox;
use gangway_core::{Clock, Random, Tenant, Timestamp};
pub use location::FirestoreUrl;
use parking_lot::Mutex;

const LAYOUT_VERSION: u64 = 1;

/// Documents, ledger and outbox in one Firestore database.
pub struct Firestore {
    url: FirestoreUrl,
    client: Client,
    ledger: Ledger,
    outbox: Outbox,
    clock: Clock,
    /// Only one of two concurrent appends to a chain can succeed, so this process queues its own.
    appenders: Turns,
    /// The relay's lanes queue too, since all of them would claim the same message.
    claimant: tokio::sync::Mutex<()>,
    swept_at: Mutex<HashMap<Tenant, Timestamp>>,
}

impl Firestore {
    /// Signs in, and sets the database up if it is new. It touches no other program's collections.
    ///
    /// # Errors
    /// If Firestore cannot be reached, an index is missing, or a newer release wrote the data.
    pub async fn open(
        url: &FirestoreUrl,
        access: Access,
        clock: Clock,
        random: Random,
    ) -> anyhow::Result<Self> {
        let store = Self {
            url: url.clone(),
            client: Client::connect(url).await?,
            ledger: Ledger::new(clock.clone(), random.clone()),
            outbox: Outbox::new(clock.clone(), random),
            clock,
            appenders: Turns::default(),
            claimant: <_>::default(),
            swept_at: <_>::default(),
        };
        let layout = store.client.get(layout::VERSION).await?;
        let version = layout.map(|found| found.fields.get::<u64>("version")).transpose()?;
        match version {
            None if access == Access::Inspector => {
                bail!("{url} was never set up. Check its name; `serve` sets up a new one")
            }
            None => {
                let fields = Fields::default().with("version", &LAYOUT_VERSION);
                store.client.commit(&[Write::put(layout::VERSION, fields)]).await?;
            }
            Some(version) => ensure!(version == LAYOUT_VERSION, "{url} needs a newer release"),
        }
        if access != Access::Inspector {
            let remedy = "a query that needs an index failed. Deploy firestore.indexes.json, and \
                          wait until its indexes are built";
            store.try_indexes().await.context(remedy)?;
        }
        Ok(store)
    }

    /// Runs each query that needs an index, so that a missing one is found at the start. An index
    /// covers every collection of its name, so any tenant will do.
    async fn try_indexes(&self) -> Result<(), DbError> {
        for shape in shapes::ALL.iter().filter(|shape| shape.needs_an_index()) {
            let blanks = vec![String::new().encode(); shape.equal.len()];
            self.client.query(&shape.of(&Tenant::default(), blanks), 1).await?;
        }
        Ok(())
    }
}

impl fmt::Debug for Firestore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.url, f)
    }
}
