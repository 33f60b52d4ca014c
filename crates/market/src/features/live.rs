//! Who is listening to what. A stream starts with a snapshot and has no ids: events may repeat,
//! and a client that has lost its place connects again.

use gangway_core::Timestamp;

use super::chat::stream as chats;
use super::operators::stream as directory;
pub(crate) use super::operators::stream::DirectoryResponse;
use super::orders::book::Book;
use super::orders::stream as orders;
pub(crate) use super::peek::{Sighting, sightings};
pub(crate) use crate::protocol::sse::SseEvent;

/// How many items a snapshot holds.
pub(crate) const SNAPSHOT_ITEMS: usize = 50;

#[derive(Default)]
pub(crate) struct Hub {
    pub(crate) orders: orders::Orders,
    pub(crate) chats: chats::Chats,
    pub(crate) directory: directory::Directory,
}

impl Hub {
    pub(crate) fn drop_readers(&mut self) {
        self.orders.drop_readers();
        self.chats.drop_readers();
    }

    /// For once a minute: forgets what is over, and repeats what is new.
    pub(crate) fn tidy(&mut self, book: &Book, now: Timestamp) {
        self.orders.tidy(book, now);
        self.chats.tidy(now);
    }
}
