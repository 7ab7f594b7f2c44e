//! A lock for each name, which exists only while somebody holds it or waits for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::{ArcMutexGuard, Mutex, RawMutex};

pub(super) struct Locks<K>(Mutex<HashMap<K, Arc<Mutex<()>>>>);

pub(super) struct Held<'a, K: Eq + Hash> {
    locks: &'a Locks<K>,
    name: K,
    /// `None` only while it is being dropped.
    guard: Option<ArcMutexGuard<RawMutex, ()>>,
}

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash> Locks<K> {
    pub(super) fn lock(&self, name: &K) -> Held<'_, K> {
        let lock = self.0.lock().entry(name.clone()).or_default().clone();
        Held { locks: self, name: name.clone(), guard: Some(lock.lock_arc()) }
    }
}

impl<K: Eq + Hash> Drop for Held<'_, K> {
    fn drop(&mut self) {
        self.guard = None;
        let mut locks = self.locks.0.lock();
        if locks.get(&self.name).is_some_and(|lock| Arc::strong_count(lock) == 1) {
            locks.remove(&self.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn one_name_has_one_holder_and_leaves_nothing_behind() {
        let (locks, is_held) = (Locks::default(), AtomicBool::new(false));
        let others: Vec<_> = (1..10_000).map(|name| locks.lock(&name)).collect();
        let take = || {
            let _held = locks.lock(&0);
            assert!(!is_held.swap(true, Ordering::SeqCst));
            std::thread::yield_now();
            is_held.store(false, Ordering::SeqCst);
        };
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| (0..500).for_each(|_| take()))));
        });
        drop(others);
        assert!(locks.0.lock().is_empty());
    }
}
