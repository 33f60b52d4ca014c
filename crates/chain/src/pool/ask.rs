//! Puts one question to many nodes, without waiting for the slowest.
//!
//! ```text
//!   A ───●
//!   B ─────● enough ┄┄┄┄ grace ┄┄┄┄┤ return
//!   C ───────────●                     counted
//!   D ─────────────────────────────────────────●   dropped, and marked slow
//! ```
//!
//! A slow node is held in reserve for a minute: it is asked only if the other nodes' answers are
//! not enough. What is enough depends on the question, and is always at least a quorum. After a
//! disagreement the pool waits for every node, since a slow one may have the deciding vote.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::health::Period;
use super::{ChainError, Pool};
use crate::{Node, RpcError};

/// How long the rest are waited for once there is enough.
const GRACE: Duration = Duration::from_millis(250);
/// How long the quick nodes have to give enough, before the slow ones are asked too.
pub(super) const RESERVE_AFTER: Duration = Duration::from_secs(1);
/// How long all nodes are waited for after a disagreement.
const DOUBT: Duration = Duration::from_secs(30);

pub(super) struct Replies<T> {
    /// There may be fewer than a quorum.
    pub answers: Answers<T>,
    pub errors: Vec<RpcError>,
}

/// Which nodes a question waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitFor {
    Enough,
    All,
}

impl Pool {
    /// Asks until a quorum has given the same answer, or every node has replied.
    pub(super) async fn ask_for_agreement<'a, T: PartialEq, F>(
        &'a self,
        question: impl Fn(&'a Node) -> F,
    ) -> Result<Answers<T>, ChainError>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let is_agreed = |answers: &Answers<T>| answers.agreed(|answer| answer).is_some();
        self.quorum_of(self.ask(self.places(), question, is_agreed, WaitFor::Enough).await)
    }

    pub(super) fn quorum_of<T>(&self, replies: Replies<T>) -> Result<Answers<T>, ChainError> {
        match replies.answers.items.len() {
            answered if answered < self.settings.quorum => Err(self.no_quorum(answered)),
            _ => Ok(replies.answers),
        }
    }

    /// Asks those of `places` that are not resting, all at once. The answers are in the pool's
    /// order.
    pub(super) async fn ask<'a, T, F>(
        &'a self,
        places: impl IntoIterator<Item = usize>,
        question: impl Fn(&'a Node) -> F,
        is_enough: impl Fn(&Answers<T>) -> bool,
        wait_for: WaitFor,
    ) -> Replies<T>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let now = self.clock.now();
        let waits_for_all =
            wait_for == WaitFor::All || self.doubt.lock().is_some_and(|doubt| doubt.contains(now));
        let health = |place: usize| self.members[place].health.lock();
        let (mut reserve, mut to_ask): (Vec<_>, Vec<_>) = places
            .into_iter()
            .filter(|&place| !health(place).is_resting(now))
            .partition(|&place| !waits_for_all && health(place).is_slow(now));

        let (mut calls, mut awaited) = (FuturesUnordered::new(), BTreeSet::new());
        let mut answers = Answers { quorum: self.settings.quorum, items: Vec::new() };
        let (mut errors, mut has_enough) = (Vec::new(), false);
        let mut timer = self.transport.sleep(RESERVE_AFTER);
        loop {
            if !has_enough && is_enough(&answers) {
                (has_enough, timer) = (true, self.transport.sleep(GRACE));
            }
            if !has_enough && awaited.is_empty() && to_ask.is_empty() {
                to_ask.append(&mut reserve);
            }
            for place in to_ask.drain(..) {
                let call = self.call(place, question(&self.members[place].node));
                calls.push(call.map(move |reply| (place, reply)));
                awaited.insert(place);
            }
            tokio::select! {
                biased;
                next = calls.next() => {
                    let Some((place, reply)) = next else { break };
                    awaited.remove(&place);
                    match reply {
                        Ok(answer) => answers.items.push((place, answer)),
                        Err(error) => errors.push(error),
                    }
                }
                () = &mut timer => {
                    timer = pending().boxed();
                    if !has_enough {
                        to_ask.append(&mut reserve);
                        continue;
                    }
                    awaited.iter().for_each(|&place| health(place).mark_slow(self.clock.now()));
                    if !waits_for_all {
                        break;
                    }
                }
            }
        }
        answers.items.sort_by_key(|&(place, _)| place);
        Replies { answers, errors }
    }

    /// Makes the next questions wait for every node.
    pub(super) fn doubt(&self) {
        *self.doubt.lock() = Some(Period { from: self.clock.now(), length: DOUBT });
    }
}

/// The answers of the nodes that answered, one each. The pool never returns fewer than a quorum.
#[derive(Clone, Debug)]
pub struct Answers<T> {
    pub(crate) quorum: usize,
    /// Each answer, with its node's index in the pool, which this crate calls its place.
    pub(crate) items: Vec<(usize, T)>,
}

impl<T> Answers<T> {
    /// The value of `view` that a quorum agrees on. `None` if there is none, or if as many nodes
    /// have another.
    pub fn agreed<'a, V: PartialEq>(&'a self, view: impl Fn(&'a T) -> V) -> Option<V> {
        let mut views: Vec<V> = self.items.iter().map(|(_, item)| view(item)).collect();
        let backing = |view: &V| views.iter().filter(|other| *other == view).count();
        let (leader, most) =
            views.iter().map(backing).enumerate().max_by_key(|&(_, count)| count)?;
        let is_tied = views.iter().filter(|view| backing(view) == most).count() > most;
        (most >= self.quorum && !is_tied).then(|| views.swap_remove(leader))
    }

    /// The highest value that a quorum says has been reached. Fewer nodes cannot inflate it.
    pub fn at_least<V: Ord>(&self, value: impl Fn(&T) -> V) -> V {
        let mut values: Vec<V> = self.items.iter().map(|(_, item)| value(item)).collect();
        values.sort_unstable_by(|a, b| b.cmp(a));
        values.swap_remove(self.quorum - 1)
    }

    /// Whether `test` holds for a quorum.
    pub fn quorum_says(&self, test: impl Fn(&T) -> bool) -> bool {
        self.items.iter().filter(|(_, item)| test(item)).count() >= self.quorum
    }
}
