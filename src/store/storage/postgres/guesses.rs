//! The sessions as this process last saw them, so that a write need not load its session first.
//! Nothing is ever shown from here, and a wrong guess only makes a commit conflict.

use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

use crate::event::Event;
use crate::ids::SessionKey;
use crate::projection::session::SessionState;

const SESSIONS: usize = 1024;

/// A load also tells the database's time, which is then not much older than this.
const GOOD_FOR: Duration = Duration::from_secs(300);

pub(super) struct Guesses(Cache<SessionKey, Guess>);

#[derive(Clone)]
struct Guess {
    state: SessionState,
    loaded: Instant,
    /// The last load found that another process had written, so the next guess would be wrong too.
    is_shared: bool,
}

impl Guesses {
    pub(super) fn new() -> Self {
        Self(Cache::new(SESSIONS))
    }

    pub(super) fn get(&self, key: &SessionKey) -> Option<SessionState> {
        self.0
            .get(key)
            .filter(|it| !it.is_shared && it.loaded.elapsed() < GOOD_FOR)
            .map(|it| it.state)
    }

    pub(super) fn loaded(&self, state: &SessionState) {
        let is_shared = self.0.peek(&state.key).is_some_and(|it| it.state.chain != state.chain);
        let guess = Guess { state: state.clone(), loaded: Instant::now(), is_shared };
        self.0.insert(state.key.clone(), guess);
    }

    /// These events of one session were committed onto `base`.
    pub(super) fn committed(&self, base: &SessionState, events: &[Event]) {
        if let Some(mut guess) = self.0.peek(&base.key).filter(|it| it.state.chain == base.chain) {
            events.iter().for_each(|event| guess.state.apply(event));
            self.0.insert(base.key.clone(), guess);
        }
    }
}
