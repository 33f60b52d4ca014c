//! A change to the book, gathered while the book is still being read and then made all at once.
//!
//! It holds only what differs, so reading every trader again does not take a second book's memory.

use std::collections::HashSet;

use super::{Book, Trader};

pub(crate) struct Revision {
    outdated: HashSet<String>,
    fresh: Vec<Trader>,
}

impl Revision {
    /// Takes out the orders of `accounts`, but for those that are [found](Self::found) again.
    pub(crate) fn of(accounts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { outdated: accounts.into_iter().map(Into::into).collect(), fresh: Vec::new() }
    }

    /// Notes how `traders` differ from `book`, which must not change until this is applied.
    pub(crate) fn found(&mut self, traders: Vec<Trader>, book: &Book) {
        for mut trader in traders {
            let entries: Vec<_> = book.entries_of(&trader.account).collect();
            if trader.share_with(&entries) {
                self.outdated.remove(&trader.account);
            } else {
                self.fresh.push(trader);
            }
        }
    }

    pub(crate) fn apply(self, book: &mut Book) {
        self.outdated.iter().for_each(|account| book.remove(account));
        self.fresh.into_iter().for_each(|trader| book.add(trader));
    }
}
