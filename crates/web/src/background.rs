//! What an app adds to the kernel's own workers.

use std::sync::Arc;

use gangway_core::ledger::{Projection, Projector};
use gangway_core::outbox::{Handler, Handlers};
use gangway_core::worker::Job;

use crate::{Context, Parts};

impl Parts {
    /// Has the relay hand the intents of `channel` to `handler`.
    pub fn outbox_handler(self, channel: &'static str, handler: impl Handler) -> Self {
        self.offer(Handlers::from([(channel, Arc::new(handler) as Arc<dyn Handler>)]))
    }

    /// Feeds `projection` from every chain in the app's database, as a [chore](Self::chore).
    pub fn projection<P: Projection>(self, context: &Context, projection: P) -> Self {
        self.chore(Job::local(P::NAME, Projector::new(Arc::new(context.db.clone()), projection)))
    }

    /// Adds a job with no lease that can catch up at any time. It runs in the background, or, with
    /// `WORKERS=http`, only when `POST /worker/<its name>` is called.
    pub fn chore(self, job: Job) -> Self {
        self.offer(job)
    }
}
