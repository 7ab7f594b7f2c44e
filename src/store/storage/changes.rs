//! Waking those who follow a session or the whole store, and nobody else.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::ids::SessionKey;
use crate::projection::session::SessionState;

/// How often to look for the commits of another process, since nothing can tell of them.
pub(super) const POLL: Duration = Duration::from_millis(50);

/// Those who watch, by session. `None` stands for the whole store.
#[derive(Default)]
pub(super) struct Watchers(Mutex<HashMap<Option<SessionKey>, Weak<Signal>>>);

#[derive(Default)]
struct Signal {
    count: Mutex<u64>,
    threads: Condvar,
    tasks: Notify,
}

/// Says when there may be new events. It can be wrong that there are, but not that there are none.
pub(crate) struct Watch {
    signal: Arc<Signal>,
    seen: u64,
    /// How long to wait at most, where another process writes and cannot tell us.
    poll: Option<Duration>,
}

impl Signal {
    fn raise(&self) {
        *self.count.lock() += 1;
        self.threads.notify_all();
        self.tasks.notify_waiters();
    }
}

impl Watchers {
    pub(super) fn watch(&self, session: Option<&SessionKey>, poll: Option<Duration>) -> Watch {
        let mut signals = self.0.lock();
        if signals.len() == signals.capacity() {
            signals.retain(|_, signal| signal.strong_count() > 0);
        }
        let known = signals.entry(session.cloned()).or_default();
        let signal = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&signal);
        let seen = *signal.count.lock();
        Watch { signal, seen, poll }
    }

    /// Wakes those who watch this session, and those who watch the store.
    pub(super) fn wake(&self, session: Option<&SessionKey>) {
        let signals = self.0.lock();
        let keys = session.map(|key| Some(key.clone())).into_iter().chain([None]);
        keys.filter_map(|key| signals.get(&key)?.upgrade()).for_each(|signal| signal.raise());
    }

    /// For a commit to this session and some others, or with `None` one of the store itself.
    pub(super) fn wake_for(&self, base: Option<&SessionState>, others: &[SessionKey]) {
        others.iter().for_each(|key| self.wake(Some(key)));
        match base {
            Some(session) => self.wake(Some(&session.key)),
            None => self.wake_all(),
        }
    }

    /// What somebody is watching now.
    #[cfg(feature = "postgres")]
    pub(super) fn watched(&self) -> Vec<Option<SessionKey>> {
        let signals = self.0.lock();
        signals.iter().filter(|(_, it)| it.strong_count() > 0).map(|it| it.0.clone()).collect()
    }

    pub(super) fn wake_all(&self) {
        self.0.lock().values().filter_map(Weak::upgrade).for_each(|signal| signal.raise());
    }
}

impl Watch {
    /// To be called before each read, so that a commit during the read is not slept through.
    pub(crate) fn mark_seen(&mut self) {
        self.seen = *self.signal.count.lock();
    }

    /// Returns after `timeout`, or sooner if there may be a commit that has not been seen.
    pub(crate) fn wait(&self, timeout: Duration) {
        let timeout = self.poll.map_or(timeout, |poll| poll.min(timeout));
        let mut count = self.signal.count.lock();
        self.signal.threads.wait_while_for(&mut count, |count| *count == self.seen, timeout);
    }

    /// Ready once there may be a commit that has not been seen.
    pub(crate) async fn changed(&self) {
        if let Some(poll) = self.poll {
            return tokio::time::sleep(poll).await;
        }
        let mut raised = pin!(self.signal.tasks.notified());
        raised.as_mut().enable();
        if *self.signal.count.lock() == self.seen {
            raised.await;
        }
    }
}
