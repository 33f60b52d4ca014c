//! Server-sent events, with a buffer for each reader. Nothing waits for a slow reader: it is
//! dropped, and its client reconnects and gets a new snapshot.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use gangway_web::axum::body::{Body, Bytes};
use gangway_web::axum::http::header::CONTENT_TYPE;
use gangway_web::{IntoResponse, Response};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::http::{EVENT_STREAM, cache_control};
use super::wire;

/// How many items a snapshot holds.
pub(crate) const SNAPSHOT_ITEMS: usize = 50;
/// How many events a reader may fall behind.
pub(crate) const CAPACITY: usize = 500;
pub(crate) const KEEPALIVE_EVERY: Duration = Duration::from_secs(25);
const KEEPALIVE: Bytes = Bytes::from_static(b":keepalive\n\n");

/// One event as it goes over the wire. Its clones share the bytes, however many readers there are.
#[derive(Clone)]
pub(crate) struct SseEvent(Bytes);

impl SseEvent {
    pub(crate) fn new(event: &str, data: &impl Serialize) -> Self {
        Self::written(event, |line| wire::write(line, data))
    }

    /// `write` appends one line of JSON.
    pub(crate) fn written(event: &str, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = format!("event: {event}\ndata: ").into_bytes();
        write(&mut bytes);
        bytes.extend_from_slice(b"\n\n");
        Self(bytes.into())
    }

    /// Several events, to be sent as one.
    pub(crate) fn joined(events: &[Self]) -> Self {
        Self(events.iter().flat_map(|event| event.0.iter().copied()).collect())
    }

    /// A response that holds only this event.
    pub(crate) fn into_response(self) -> Response {
        response(self.0.into())
    }
}

/// The sending end of a stream. Dropping it ends the stream, and discards unread events.
pub(crate) struct Subscriber(mpsc::Sender<SseEvent>);

/// The receiving end of a stream.
pub(crate) struct Subscription(mpsc::Receiver<SseEvent>);

pub(crate) fn open() -> (Subscriber, Subscription) {
    let (sender, receiver) = mpsc::channel(CAPACITY);
    (Subscriber(sender), Subscription(receiver))
}

impl Subscriber {
    /// Returns false if the reader has left or its buffer is full. Drop the subscriber then.
    #[must_use]
    pub(crate) fn send(&self, frame: &SseEvent) -> bool {
        self.0.try_send(frame.clone()).is_ok()
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.0.is_closed()
    }
}

/// Adds a reader to a list. Closed readers are removed before the list grows, so they cannot pile
/// up on a quiet stream, and adding stays cheap.
pub(crate) fn enlist<T>(readers: &mut Vec<T>, reader: T, subscriber: impl Fn(&T) -> &Subscriber) {
    if readers.len() == readers.capacity() {
        readers.retain(|reader| subscriber(reader).is_open());
        readers.reserve(readers.len());
    }
    readers.push(reader);
}

impl Subscription {
    /// A response that sends `snapshot`, and then every event since [`open`].
    pub(crate) fn after(self, snapshot: SseEvent) -> Response {
        let mut keepalive = interval_at(Instant::now() + KEEPALIVE_EVERY, KEEPALIVE_EVERY);
        keepalive.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let events =
            stream::unfold((self.0, keepalive), |(mut frames, mut keepalive)| async move {
                if frames.is_closed() {
                    return None;
                }
                let bytes = tokio::select! {
                    frame = frames.recv() => frame?.0,
                    _ = keepalive.tick() => KEEPALIVE,
                };
                Some((bytes, (frames, keepalive)))
            });
        let frames = stream::iter([snapshot.0]).chain(events);
        response(Body::from_stream(frames.map(Ok::<_, Infallible>)))
    }
}

fn response(body: Body) -> Response {
    (cache_control("no-store, no-transform"), [(CONTENT_TYPE, EVENT_STREAM)], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reader_may_fall_five_hundred_events_behind_and_no_more() {
        let (subscriber, events) = open();
        let mut events =
            events.after(SseEvent::new("snapshot", &[0; 0])).into_body().into_data_stream();
        assert_eq!(events.next().await.unwrap().unwrap(), "event: snapshot\ndata: []\n\n");

        let taken = (0..600).take_while(|number| subscriber.send(&SseEvent::new("tick", number)));
        assert_eq!(taken.count(), 500);
        assert_eq!(events.next().await.unwrap().unwrap(), "event: tick\ndata: 0\n\n");
        drop(subscriber);
        assert!(events.next().await.is_none(), "a snapshot is worth more than a stale backlog");
    }
}
