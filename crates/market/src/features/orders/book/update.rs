//! Brings the book up to date with the tables, without making a request wait.
//!
//! An update reads only what has changed, and holds the book's lock for a few orders at a time. A
//! request may therefore see part of a block. It never sees part of an order, and the cache's block
//! advances only when all of that block is shown. An update that fails can be run again.

use std::collections::HashSet;
use std::sync::Arc;

use gangway_core::Timestamp;
use gangway_core::db::{DbError, ReadTx};
use parking_lot::RwLock;

use super::entry::{ListedOrder, OrderId};
use super::load::{self, Changes};
use super::{Book, BookCache};

const ORDERS_PER_READ: usize = 128;
/// At most about 2 ms of work, for orders with the longest text.
const ORDERS_PER_LOCK: usize = 16;

/// One update, from one snapshot of the tables. Only one may run at a time.
pub(crate) struct Update<'a> {
    pub cache: &'a RwLock<BookCache>,
    pub tx: &'a mut ReadTx,
    pub now: Timestamp,
}

impl Update<'_> {
    /// Reads every order and trader again. The tables are at `block`.
    pub(crate) async fn reload(&mut self, block: u32) -> Result<(), DbError> {
        let mut unlisted: HashSet<_> = self.ids(|_| true);
        let mut after = OrderId::new("", "");
        loop {
            let ids = load::listed_ids(self.tx, &after, ORDERS_PER_READ, self.now).await?;
            let Some(last) = ids.last() else { break };
            let mut accounts: Vec<&str> = ids.iter().map(|id| &*id.account).collect();
            accounts.dedup();
            accounts.retain(|account| **account != *after.account);
            self.read_owners(&accounts).await?;
            self.read_orders(&ids).await?;
            ids.iter().for_each(|id| _ = unlisted.remove(id));
            after = last.clone();
        }
        self.in_steps(unlisted, |book, id| book.remove(&id)).await;
        self.cache.write().block = block;
        Ok(())
    }

    /// Takes in what changed after block `from`, through block `to`. Returns the orders that an op
    /// changed, oldest change first.
    pub(crate) async fn advance(&mut self, from: u32, to: u32) -> Result<Vec<OrderId>, DbError> {
        let changes = Changes::after(self.tx, from, self.now).await?;
        for account in &changes.reputations {
            if self.has_trader(account) {
                self.read_owners(&[account]).await?;
            }
        }
        for account in &changes.profiles {
            if self.has_trader(account) {
                let profile = load::profile(self.tx, account).await?;
                self.cache.write().book.set_profile(account, profile);
            }
        }
        self.read_orders(&changes.edited).await?;
        self.read_orders(&changes.affected).await?;
        self.cache.write().block = to;
        Ok(changes.edited)
    }

    /// Frees the memory of what has expired. No page shows it any more.
    pub(crate) async fn remove_expired(&mut self) {
        let now = self.now;
        self.cache.write().book.withdrawn.retain(|_, until| *until > now);
        let expired: Vec<_> = self.ids(|listing| listing.is_expired(now));
        self.in_steps(expired, |book, id| book.remove(&id)).await;
    }

    /// Puts those of `ids` that are listed in the book, and removes the others.
    pub(crate) async fn read_orders(&mut self, ids: &[OrderId]) -> Result<(), DbError> {
        for ids in ids.chunks(ORDERS_PER_READ) {
            let listed = load::listed(self.tx, ids, self.now).await?;
            for id in listed.keys() {
                if !self.has_trader(&id.account) {
                    self.read_owners(&[&id.account]).await?;
                }
            }
            let unlisted: Vec<_> = ids.iter().filter(|id| !listed.contains_key(id)).collect();
            // Removing comes last, since a trader leaves the book with their last order.
            self.in_steps(listed.into_values().map(Arc::new), Book::put).await;
            self.in_steps(unlisted, Book::remove).await;
        }
        Ok(())
    }

    async fn read_owners(&mut self, accounts: &[&str]) -> Result<(), DbError> {
        for facts in load::owners(self.tx, accounts).await? {
            let outdated = self.cache.write().book.set_owner(facts);
            self.in_steps(outdated, Book::put).await;
        }
        Ok(())
    }

    /// Applies `change` to each item, and lets other tasks run between groups of them.
    async fn in_steps<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        change: impl Fn(&mut Book, T),
    ) {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            {
                let book = &mut self.cache.write().book;
                items.by_ref().take(ORDERS_PER_LOCK).for_each(|item| change(book, item));
            }
            tokio::task::yield_now().await;
        }
    }

    fn has_trader(&self, account: &str) -> bool {
        self.cache.read().book.traders.contains_key(account)
    }

    fn ids<C: FromIterator<OrderId>>(&self, is_wanted: impl Fn(&ListedOrder) -> bool) -> C {
        let cache = self.cache.read();
        let listings = cache.book.entries.iter().flatten().map(|entry| &entry.listing);
        listings.filter(|listing| is_wanted(listing)).map(|listing| listing.id.clone()).collect()
    }
}
