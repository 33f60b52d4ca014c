//! The directory of instances as last read, and its readers, who are sent each difference.

use std::collections::HashMap;

use gangway_core::Timestamp;
use gangway_web::axum::body::Body;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;
use serde_json::json;

use super::directory::Instance;
use crate::protocol::sse as buffer;
use crate::protocol::sse::{Frame, Outlet};
use crate::protocol::wire::Time;

#[derive(Default)]
pub(crate) struct Directory {
    /// The newest first.
    instances: Vec<Instance>,
    readers: Vec<Outlet>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Directory)]
pub(crate) struct Listing<'a> {
    version: u8,
    directory_updated_at: Time,
    pub(crate) instances: Vec<&'a Instance>,
}

impl Directory {
    pub(crate) fn listing(&self, now: Timestamp) -> Listing<'_> {
        let instances = self.instances.iter().collect();
        Listing { version: 1, directory_updated_at: Time(now), instances }
    }

    pub(crate) fn join(&mut self, now: Timestamp) -> Body {
        let (outlet, events) = buffer::open();
        buffer::enlist(&mut self.readers, outlet, |outlet| outlet);
        events.after(Frame::new("snapshot", &self.listing(now)))
    }

    pub(crate) fn update(&mut self, instances: Vec<Instance>) {
        let old = std::mem::replace(&mut self.instances, instances);
        let mut gone: HashMap<_, _> = old.iter().map(|it| (&it.origin, it)).collect();
        let mut frames = Vec::new();
        for instance in &self.instances {
            match gone.remove(&instance.origin) {
                None => frames.push(Frame::new("instance_added", instance)),
                Some(was) if was != instance => {
                    frames.push(Frame::new("instance_updated", instance))
                }
                Some(_) => {}
            }
        }
        let removed = old.iter().filter(|it| gone.contains_key(&it.origin));
        frames.extend(
            removed.map(|it| Frame::new("instance_removed", &json!({"origin": it.origin}))),
        );
        self.readers.retain(|outlet| frames.iter().all(|frame| outlet.send(frame)));
    }
}
