//! What a commit means to those who wait: streams, and engines. It reaches those of this process
//! directly, and those of other instances through the database.

use std::collections::{BTreeMap, BTreeSet};

use gangway_core::db::{Heard, Topic, WriteTx};
use gangway_core::worker::Wake;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::feed::Feed;
use crate::view::ScanView;
use crate::{Rail, Reference, store};

const TOPIC: Topic<News> = Topic::new("join");

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct News {
    /// Those whose streams should read again.
    pub orders: BTreeSet<Reference>,
    /// The chains whose engines have new work.
    pub engines: BTreeSet<Rail>,
    pub scans: BTreeMap<Rail, ScanView>,
}

impl News {
    /// Other instances hear it if `tx` commits.
    pub(crate) async fn announce(&self, tx: &mut WriteTx) -> store::Result<()> {
        if *self == Self::default() { Ok(()) } else { tx.announce(&TOPIC, self).await }
    }
}

/// Those who wait in this process.
pub(crate) struct Audience {
    feed: Feed,
    engines: BTreeMap<Rail, Wake>,
}

impl Audience {
    pub(crate) fn of(context: &Context) -> Self {
        let engines = context.chains.iter().map(|(&rail, chain)| (rail, chain.wake.clone()));
        Self { feed: context.feed.clone(), engines: engines.collect() }
    }

    /// From now on it hears other instances and commands too.
    pub(crate) fn subscribe(context: &Context) {
        let audience = Self::of(context);
        context.db.subscribe(&TOPIC, move |heard| match heard {
            Heard::News(news) => audience.tell(news),
            Heard::Gap => {
                audience.feed.anything_changed();
                audience.engines.values().for_each(Wake::wake);
            }
        });
    }

    pub(crate) fn tell(&self, news: News) {
        news.orders.into_iter().for_each(|order| self.feed.order_changed(order));
        news.scans.into_iter().for_each(|(chain, scan)| self.feed.scan_moved(chain, scan));
        news.engines.iter().filter_map(|chain| self.engines.get(chain)).for_each(Wake::wake);
    }
}
