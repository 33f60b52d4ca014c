//! The three ways to sort the book, and an index for each.
//!
//! A cursor holds the sort key of the last row, not an offset. So adding or removing other orders
//! does not shift the next page.

use std::cmp::Reverse;
use std::sync::Arc;

use gangway_core::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::BookEntry;
use crate::features::reviews::rating::Stars;
use crate::protocol::wire::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sort {
    #[default]
    Recent,
    Rating,
    Trades,
}

/// Sorts the best order first: by rank, then by account and permlink.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key<Name>(pub(super) Rank, Name, Name);

/// The owner's rating or trades, then the time of the update. Only orders of one block can tie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(Reverse<Merit>, Reverse<i64>);

type Merit = (Option<Stars>, u32);
pub(super) type SortPosition = Key<Arc<str>>;

impl Sort {
    pub(super) const ALL: [Self; 3] = [Self::Recent, Self::Rating, Self::Trades];

    pub(super) fn key(self, entry: &BookEntry) -> Key<&str> {
        let (listing, rating) = (&entry.listing, entry.reputation().rating.weighted_rating);
        let merit = self.merit(rating, self.count(entry));
        Key::new(merit, listing.updated_at, &listing.account, &listing.permlink)
    }

    fn count(self, entry: &BookEntry) -> u32 {
        let reputation = entry.reputation();
        if self == Self::Trades { reputation.trades } else { reputation.rating.count }
    }

    fn merit(self, rating: Option<Stars>, count: u32) -> Merit {
        match self {
            Self::Recent => (None, 0),
            Self::Rating => (rating, count),
            Self::Trades => (None, count),
        }
    }
}

impl<Name> Key<Name> {
    fn new(merit: Merit, updated_at: Timestamp, account: Name, permlink: Name) -> Self {
        Self(Rank(Reverse(merit), Reverse(updated_at.as_millisecond())), account, permlink)
    }
}

impl SortPosition {
    pub(super) fn of(entry: &BookEntry, sort: Sort) -> Self {
        BookCursor::of(entry, sort).position()
    }

    pub(super) fn precedes(&self, entry: &BookEntry, sort: Sort) -> bool {
        Key(self.0, &*self.1, &*self.2) < sort.key(entry)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BookCursor {
    #[serde(rename = "u")]
    updated_at: Time,
    #[serde(rename = "a")]
    account: Arc<str>,
    #[serde(rename = "p")]
    permlink: Arc<str>,
    #[serde(rename = "s", default)]
    pub sort: Sort,
    #[serde(rename = "c", default)]
    count: Option<u32>,
    #[serde(rename = "r", default)]
    rating: Option<Stars>,
}

impl BookCursor {
    pub(super) fn of(entry: &BookEntry, sort: Sort) -> Self {
        Self {
            updated_at: Time(entry.listing.updated_at),
            account: entry.listing.account.clone(),
            permlink: entry.listing.permlink.clone(),
            sort,
            count: Some(sort.count(entry)),
            rating: entry.reputation().rating.weighted_rating,
        }
    }

    pub(super) fn position(&self) -> SortPosition {
        let merit = self.sort.merit(self.rating, self.count.unwrap_or(0));
        Key::new(merit, self.updated_at.0, self.account.clone(), self.permlink.clone())
    }
}
