//! Reading the log itself, and following it as it grows.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::store::command::Shared;
use crate::store::command::following::Cursor;
use crate::store::storage::changes::Watch;
use crate::view::event::EventRecord;

/// An iterator over the events of a store or of one session, which can also follow the log as it
/// grows. They come in the order of the log, and none is missed or repeated.
///
/// Get one from [`Reader::events`](crate::Reader::events) or
/// [`SessionView::events`](crate::SessionView::events). It ends where the log does, and has more
/// after [`Events::wait`]. To resume in another process, start from the number after that of the
/// last event which you handled.
///
/// ```
/// # use std::time::Duration;
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = turnstore::Store::open(&folder)?;
/// let mut events = turnstore::Reader::open(&folder)?.events(turnstore::Sequence(1));
/// store.session("chat")?.append(&[r#"{"role":"user","content":"Hello"}"#])?;
///
/// assert!(events.wait(Duration::from_secs(60))?);
/// assert_eq!(events.next().unwrap()?.kind, "message");
/// # Ok::<(), turnstore::Error>(())
/// ```
pub struct Events {
    commands: Shared,
    private: bool,
    cursor: Cursor,
    watch: Watch,
    batch: VecDeque<EventRecord>,
    /// The last read found nothing.
    is_at_end: bool,
    /// An error has been returned, so the iterator ends rather than repeat it.
    failed: bool,
}

impl Events {
    pub(super) fn new(commands: &Shared, cursor: Cursor, watch: Watch) -> Self {
        let (commands, batch) = (commands.clone(), VecDeque::new());
        Self { commands, private: false, cursor, watch, batch, is_at_end: false, failed: false }
    }

    setters! {
        /// Whether to include the private events, which are those of flushes. The default is false.
        private: bool,
    }

    /// Blocks until there is an event to take, or until `timeout` has passed. Returns whether there
    /// is one.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        self.failed = false;
        loop {
            if self.batch.is_empty() {
                self.commands.storage.refresh()?;
                self.fill()?;
            }
            let left = timeout.saturating_sub(start.elapsed());
            if !self.batch.is_empty() || left.is_zero() {
                return Ok(!self.batch.is_empty());
            }
            self.watch.wait(left);
        }
    }

    /// For async code: waits until there may be an event to take. It reads nothing itself, so
    /// follow it with [`Events::wait`] and a timeout of zero, on a thread that may block.
    pub async fn changed(&mut self) {
        if self.is_at_end {
            self.watch.changed().await;
        }
    }

    /// What precedes an error is handed out first; the next read meets the error again.
    fn fill(&mut self) -> Result<()> {
        self.watch.mark_seen();
        let filled = self.cursor.read(&*self.commands.storage, self.private, &mut self.batch);
        self.is_at_end = self.batch.is_empty();
        if self.is_at_end { filled } else { Ok(()) }
    }
}

impl Iterator for Events {
    type Item = Result<EventRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.batch.is_empty()
            && !self.failed
            && let Err(error) = self.fill()
        {
            self.failed = true;
            return Some(Err(error));
        }
        self.batch.pop_front().map(Ok)
    }
}

impl std::fmt::Debug for Events {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Events").field("private", &self.private).finish_non_exhaustive()
    }
}
