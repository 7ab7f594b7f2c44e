//! What to make of a clock that shows an earlier time than it has shown before.

use serde::{Deserialize, Serialize};

use super::session::SessionState;
use crate::ids::Sequence;

/// Up to this far back, the log keeps its last time until the clock has caught up. That covers a
/// correction by a time server, and a mistake about summer time.
const HELD_MS: i64 = 3 * 60 * 60 * 1000;

/// The start of 2025. No store is older, so a clock before this has merely never been set.
const EARLIEST_MS: i64 = 1_735_689_600_000;

/// Whether `then_ms` is to be taken for the reading of a clock that was wrong, and has been put right.
pub(crate) fn is_set_back(then_ms: i64, now_ms: i64) -> bool {
    now_ms >= EARLIEST_MS && then_ms.saturating_sub(now_ms) > HELD_MS
}

/// A point in the log at which the time went back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SetBack {
    pub sequence: Sequence,
    pub from_ms: i64,
    pub to_ms: i64,
}

/// The latest time at which the conversation can have last changed. Once the clock has again
/// reached a time that it was set back from, it may have been the earlier reading that was wrong.
pub(crate) fn latest_activity(session: &SessionState, set_backs: &[SetBack], now_ms: i64) -> i64 {
    let is_in_doubt = |it: &&SetBack| {
        it.sequence < session.sequence && it.to_ms <= session.active_ms && it.from_ms <= now_ms
    };
    set_backs.iter().filter(is_in_doubt).map(|it| it.from_ms).fold(session.active_ms, i64::max)
}
