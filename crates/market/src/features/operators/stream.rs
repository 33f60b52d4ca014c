//! The directory of instances as last read, and its readers, who are sent each difference.

use std::collections::HashMap;

use gangway_core::Timestamp;
use gangway_web::axum::body::Body;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;
use serde_json::json;

use super::directory::Instance;
use crate::protocol::sse as buffer;
use crate::protocol::sse::{SseEvent, Subscriber};
use crate::protocol::wire::Time;

#[derive(Default)]
pub(crate) struct Directory {
    /// The newest first.
    instances: Vec<Instance>,
    readers: Vec<Subscriber>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Directory)]
pub(crate) struct DirectoryResponse<'a> {
    version: u8,
    directory_updated_at: Time,
    pub(crate) instances: Vec<&'a Instance>,
}

impl Directory {
    pub(crate) fn listing(&self, now: Timestamp) -> DirectoryResponse<'_> {
        let instances = self.instances.iter().collect();
        DirectoryResponse { version: 1, directory_updated_at: Time(now), instances }
    }

    pub(crate) fn join(&mut self, now: Timestamp) -> Body {
        let (subscriber, events) = buffer::open();
        buffer::enlist(&mut self.readers, subscriber, |subscriber| subscriber);
        events.after(SseEvent::new("snapshot", &self.listing(now)))
    }

    pub(crate) fn update(&mut self, instances: Vec<Instance>) {
        let old = std::mem::replace(&mut self.instances, instances);
        let mut gone: HashMap<_, _> = old.iter().map(|it| (&it.origin, it)).collect();
        let mut frames = Vec::new();
        for instance in &self.instances {
            match gone.remove(&instance.origin) {
                None => frames.push(SseEvent::new("instance_added", instance)),
                Some(was) if was != instance => {
                    frames.push(SseEvent::new("instance_updated", instance))
                }
                Some(_) => {}
            }
        }
        let removed = old.iter().filter(|it| gone.contains_key(&it.origin));
        frames.extend(
            removed.map(|it| SseEvent::new("instance_removed", &json!({"origin": it.origin}))),
        );
        self.readers.retain(|subscriber| frames.iter().all(|frame| subscriber.send(frame)));
    }
}
