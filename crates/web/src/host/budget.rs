//! A limit on concurrent work, in total and for each holder. A request over the limit is refused,
//! not queued.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) struct Budget<K> {
    capacity: usize,
    share: usize,
    taken: Mutex<Taken<K>>,
}

struct Taken<K> {
    in_all: usize,
    /// Never has more entries than the budget's capacity.
    by_holder: HashMap<K, usize>,
}

pub(super) enum Exhausted {
    Budget,
    Share,
}

/// One unit of a budget. Dropping it frees the unit.
pub(super) struct Permit<K: Hash + Eq> {
    budget: Arc<Budget<K>>,
    holder: Option<K>,
}

impl<K: Hash + Eq + Clone> Budget<K> {
    pub(super) fn new(capacity: usize, share: usize) -> Arc<Self> {
        let taken = Mutex::new(Taken { in_all: 0, by_holder: HashMap::new() });
        Arc::new(Self { capacity, share, taken })
    }

    pub(super) fn take(self: &Arc<Self>, holder: &K) -> Result<Permit<K>, Exhausted> {
        let holder = (self.share < self.capacity).then(|| holder.clone());
        let mut taken = self.taken.lock();
        if taken.in_all >= self.capacity {
            return Err(Exhausted::Budget);
        }
        if let Some(holder) = &holder {
            if taken.by_holder.get(holder).is_some_and(|held| *held >= self.share) {
                return Err(Exhausted::Share);
            }
            *taken.by_holder.entry(holder.clone()).or_default() += 1;
        }
        taken.in_all += 1;
        Ok(Permit { budget: self.clone(), holder })
    }
}

impl<K: Hash + Eq> Drop for Permit<K> {
    fn drop(&mut self) {
        let mut taken = self.budget.taken.lock();
        taken.in_all -= 1;
        if let Some(holder) = &self.holder
            && let Some(held) = taken.by_holder.get_mut(holder)
        {
            *held -= 1;
            if *held == 0 {
                taken.by_holder.remove(holder);
            }
        }
    }
}
