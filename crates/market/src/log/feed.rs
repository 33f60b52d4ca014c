//! Tells the readers in this process that ingestion has advanced.
//!
//! The feed says only which block the tables have reached. Readers find what changed by each row's
//! `changed_block`, so a slow reader, or one on another instance, misses nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gangway_chain::Block;
use gangway_core::Timestamp;
use gangway_core::worker::Wake;
use gangway_graphene::BlockId;
use tokio::sync::watch;

use super::Cursor;

/// The state of ingestion. It is published after the commit that it describes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The last block that was applied; 0 before the first.
    pub indexed_block: u32,
    /// It changes when the tables are derived again. Anything read before is then out of date.
    pub generation: u64,
    /// Whether the first catch-up has ended.
    pub is_caught_up: bool,
    /// The quorum's head as last polled.
    pub head_block: Option<u32>,
    /// Whether no quorum answered when the head was last asked for.
    pub is_cut_off: bool,
    /// When that last began.
    pub last_cut_off_at: Option<Timestamp>,
    pub indexed_id: Option<BlockId>,
    /// When the last block that was applied was made.
    pub indexed_at: Option<Timestamp>,
}

/// Publishes the [`Status`] and the reversible blocks. Its clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    status: watch::Sender<Status>,
    reversible: watch::Sender<Arc<[Block]>>,
    polls: Arc<AtomicU64>,
    /// Wakes the view updater when the tables or the reversible blocks have changed.
    pub changed: Wake,
}

impl Feed {
    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// The blocks after the last final one, given whole at each change. Empty during a catch-up.
    pub fn reversible(&self) -> watch::Receiver<Arc<[Block]>> {
        self.reversible.subscribe()
    }

    pub(crate) fn publish(&self, cursor: &Cursor) {
        let has_changed = self.status.send_if_modified(|status| {
            let before = *status;
            // Two tasks publish, and one may have read its cursor before the other's commit.
            if (cursor.generation, cursor.block()) >= (status.generation, status.indexed_block) {
                (status.generation, status.indexed_block) = (cursor.generation, cursor.block());
                status.indexed_id = cursor.position.map(|it| it.id);
                status.indexed_at = cursor.position.map(|it| it.time.timestamp());
                status.is_caught_up |= cursor.is_caught_up;
            }
            *status != before
        });
        if has_changed {
            self.changed.wake();
        }
    }

    pub(crate) fn publish_head(&self, head: u32) {
        self.status.send_if_modified(|status| {
            let before = *status;
            (status.head_block, status.is_cut_off) = (Some(head), false);
            *status != before
        });
    }

    /// Says that no quorum answered when the head was asked for.
    pub(crate) fn publish_cut_off(&self, now: Timestamp) {
        self.status.send_if_modified(|status| {
            let has_begun = !status.is_cut_off;
            if has_begun {
                (status.is_cut_off, status.last_cut_off_at) = (true, Some(now));
            }
            has_begun
        });
    }

    /// The cursor is published first, so a block that is no longer reversible is already in the
    /// tables.
    pub(crate) fn publish_poll(&self, cursor: &Cursor, head: u32, reversible: Vec<Block>) {
        self.polls.fetch_add(1, Relaxed);
        self.publish(cursor);
        self.publish_head(head);
        self.publish_reversible(&reversible);
    }

    pub(crate) fn publish_reversible(&self, blocks: &[Block]) {
        if **self.reversible.borrow() != *blocks {
            self.reversible.send_replace(blocks.into());
            self.changed.wake();
        }
    }

    /// How many polls this process's indexer has completed.
    pub(crate) fn polls(&self) -> u64 {
        self.polls.load(Relaxed)
    }
}
