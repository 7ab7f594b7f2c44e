//! Publishing the index beside the appends, so that none of them waits for a table to be written.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::index::{Index, Shelf};
use crate::error::Result;
use crate::log::segments::Segments;
use crate::log::writer::Writer;

/// Its thread lives only while it writes one table.
pub(super) struct Publisher {
    job: Job,
    thread: Mutex<Option<JoinHandle<Result<()>>>>,
    has_threads: bool,
}

#[derive(Clone)]
struct Job {
    shelf: Arc<Shelf>,
    segments: Arc<Segments>,
    log: Arc<Writer>,
    /// A table has proved damaged, so the index must be derived again.
    is_spoiled: Arc<AtomicBool>,
}

impl Job {
    fn run(&self, sync: fn(&Writer) -> Result<()>) -> Result<()> {
        self.shelf.publish(&self.segments, || sync(&self.log)).inspect_err(|cause| {
            self.is_spoiled.fetch_or(cause.is_stale_index(), Ordering::Relaxed);
        })
    }
}

/// The log is whole whatever becomes of the index, so a failure is no caller's error. The warning
/// comes from a caller's thread, where that caller's log can hear it.
pub(super) fn warn_of(published: Result<()>) {
    if let Err(cause) = published {
        tracing::warn!("the index was not published: {cause}");
    }
}

impl Publisher {
    pub(super) fn new(
        index: &Index,
        segments: &Arc<Segments>,
        log: &Arc<Writer>,
        has_threads: bool,
    ) -> Self {
        let (shelf, segments, log) = (index.shelf.clone(), segments.clone(), log.clone());
        let job = Job { shelf, segments, log, is_spoiled: Arc::default() };
        Self { job, thread: Mutex::default(), has_threads }
    }

    pub(super) fn is_spoiled(&self) -> bool {
        self.job.is_spoiled.load(Ordering::Relaxed)
    }

    pub(super) fn spoil(&self) {
        self.job.is_spoiled.store(true, Ordering::Relaxed);
    }

    /// Starts to publish what has changed, unless the last batch is still being written.
    pub(super) fn start(&self, index: &mut Index) {
        let mut running = self.thread.lock();
        if running.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return;
        }
        finish(running.take());
        if index.end_batch(&self.job.segments).is_err() {
            return self.spoil();
        }
        let (job, named) =
            (self.job.clone(), thread::Builder::new().name("turnstore-index".into()));
        let run = move || job.run(Writer::sync_in_background);
        *running = self.has_threads.then(|| named.spawn(run).ok()).flatten();
        if running.is_none() {
            warn_of(self.job.run(Writer::sync_in_background));
        }
    }

    /// Returns once all that has changed is published. Commits go on meanwhile.
    pub(super) fn publish(&self, index: &Mutex<Index>) -> Result<()> {
        index.lock().end_batch(&self.job.segments)?;
        self.job.run(Writer::sync)
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        // The next writer must have the folder to itself.
        finish(self.thread.get_mut().take());
    }
}

fn finish(thread: Option<JoinHandle<Result<()>>>) {
    if let Some(Ok(published)) = thread.map(JoinHandle::join) {
        warn_of(published);
    }
}
