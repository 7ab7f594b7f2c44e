//! Opening a log for reading or writing: finding its end, and folding what the index lacks.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use super::decoding::decode;
use super::index::Index;
use super::open_log::OpenLog;
use super::publisher::Publisher;
use super::reserve::Reserve;
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::event::content::random;
use crate::event::fact::StoreFact;
use crate::log::disk::{create_folder, sync_folder};
use crate::log::recovery::{Tail, survey};
use crate::log::scan::Scan;
use crate::log::segment;
use crate::log::segments::Segments;
use crate::log::writer::{self, Writer};
use crate::log::{Location, Position};
use crate::store::Options;
use crate::store::storage::Progress;
use crate::store::storage::cache::Cache;

/// What is made of the index that was published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Saved {
    Reuse,
    Rebuild,
    /// The index stays in memory, because even a new one fails, or a reader has found it damaged.
    Without,
}

/// Takes the writer's lock on the folder of the log, which unlike a lock file cannot be deleted.
fn lock(folder: &Path) -> Result<File> {
    let log = folder.join("log");
    let lock = File::open(&log).or_cannot("open", &log)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(cause)) => Err(Error::io("lock", &log, &cause)),
        Err(TryLockError::WouldBlock) => Err(Error::new(
            ErrorCode::Locked,
            format!(
                "{} is locked: another writer has it open; stop that one, or send it the request \
                 (reading works beside it)",
                folder.display()
            ),
        )),
    }
}

/// Takes the writer's lock, and creates the store if there is none and that is wanted.
pub(super) fn claim(folder: &Path, options: &Options) -> Result<File> {
    let disk = options.disk(folder);
    if options.create {
        create_folder(&folder.join("log")).or_cannot("create", folder)?;
    } else {
        Segments::open(disk.clone())?;
    }
    let lock = lock(folder)?;
    if segment::list(&*disk)?.is_empty() {
        // Whoever made the folders may not have synced them. The parent may be unreadable.
        sync_folder(folder).or_cannot("sync", folder)?;
        let _ = sync_folder(&folder.join(".."));
        writer::create(&*disk, random()?)?;
    }
    Ok(lock)
}

/// Folds the log from where the index stands to its end.
pub(super) fn fold(
    index: &mut Index,
    segments: &Segments,
    tail: Tail,
    options: &Options,
    progress: Progress<'_>,
) -> Result<()> {
    let end = tail.end;
    if index.position.next >= end.next {
        return Ok(());
    }
    // Nothing may be reported or saved that a power loss could still take back.
    let last = end.location.segment;
    match segments.window(last, 0)?.file().sync() {
        // A file system that cannot be written has nothing to sync.
        Err(cause)
            if matches!(
                cause.kind(),
                std::io::ErrorKind::InvalidInput | std::io::ErrorKind::ReadOnlyFilesystem
            ) => {}
        synced => synced.or_cannot("sync", &segments.path(last))?,
    }
    let (first, mut scan) = (index.position.next.0, Scan::new(segments, index.position, end.next)?);
    let mut segment = segments.header(index.position.location.segment)?;
    while let Some(frame) = scan.next()? {
        if segment.first != frame.location.segment {
            segment = segments.header(frame.location.segment)?;
        }
        let event = decode(segments, &frame)?;
        index.apply(&event, segment, frame.location.offset..frame.end().location.offset)?;
        index.position = frame.end();
        // The next opening trusts all that the index covers, and the rest is yet to be written again.
        let is_proven = frame.location < Location { segment: last, offset: tail.unproven_from };
        let least_events = options.tuning.batch_events.saturating_mul(64);
        if event.ends_commit && is_proven && index.wants_batch(least_events) {
            index.end_batch(segments)?;
            let published = index.shelf.publish(segments, || Ok(()));
            published.map_err(|cause| Error::stale_index(cause.to_string()))?;
        }
        if event.sequence.0 % 1024 == 0 {
            progress(event.sequence.0 - first, end.next.0 - first);
        }
    }
    index.position = scan.position();
    progress(end.next.0 - first, end.next.0 - first);
    Ok(())
}

impl OpenLog {
    /// Opens the log with no lock and no write. It goes on from `earlier` if that still holds, else
    /// from the published index if that does, and else folds the whole log.
    pub(super) fn for_reading(
        folder: &Path,
        options: &Arc<Options>,
        mut saved: Saved,
        mut earlier: Option<Self>,
    ) -> Result<Self> {
        let (disk, published) = (options.disk(folder), options.index_disk(folder));
        loop {
            let (segments, tail, (mut index, cache)) = survey(&disk, |now| {
                let start = match earlier.take().filter(|log| now.extends(&log.segments)) {
                    Some(log) => (log.index.into_inner(), log.cache),
                    None => {
                        let index =
                            (saved == Saved::Reuse).then(|| Index::resume(&*published, now));
                        let index = index.transpose().inspect_err(|why| tracing::debug!("{why}"));
                        let index = index.ok().flatten().flatten().unwrap_or_default();
                        (index, Cache::new(options.cache_bytes, options.recall_bytes).into())
                    }
                };
                Ok((start.0.position, start))
            })?;
            match fold(&mut index, &segments, tail, options, &mut |_, _| {}) {
                Ok(()) => {
                    let (segments, options, index) =
                        (segments.into(), options.clone(), index.into());
                    return Ok(Self { segments, writing: None, options, index, cache });
                }
                // The writer has rewritten a segment under us.
                Err(_) if segments.are_outdated() => {}
                Err(cause) if cause.is_stale_index() && saved == Saved::Reuse => {
                    saved = Saved::Without
                }
                Err(cause) => return Err(cause),
            }
        }
    }

    /// Takes over the log as it stands. The caller holds the store's lock.
    pub(super) fn for_writing(
        folder: &Path,
        options: &Arc<Options>,
        saved: Saved,
        progress: Progress<'_>,
    ) -> Result<(Self, Tail)> {
        let mut saved = if options.tuning.saves_index { saved } else { Saved::Without };
        let (segments, tail, mut index) = loop {
            match derive(folder, options, saved, progress) {
                Err(cause) if cause.is_stale_index() && saved == Saved::Reuse => {
                    tracing::warn!("{cause}; rebuilding it from the log");
                    saved = Saved::Rebuild;
                }
                Err(cause) if cause.is_stale_index() && saved == Saved::Rebuild => {
                    tracing::warn!("{cause}; going on without it");
                    // What there is of it may be taking the last room on the disk.
                    Index::discard(options.index_disk(folder));
                    saved = Saved::Without;
                }
                derived => break derived?,
            }
        };
        let segments = Arc::new(segments);
        let writer = Writer::resume(segments.clone(), tail, options.tuning.segment_bytes)?.into();
        let publisher = Publisher::new(&index, &segments, &writer, options.tuning.has_threads);
        if index.wants_batch(options.tuning.batch_events) {
            publisher.start(&mut index);
        }
        let (writing, cache) = (
            Some((writer, publisher)),
            Cache::new(options.cache_bytes, options.recall_bytes).into(),
        );
        Ok((Self { segments, writing, options: options.clone(), index: index.into(), cache }, tail))
    }

    /// The same, and records it if the last writer did not close the store.
    pub(super) fn recover(
        folder: &Path,
        options: &Arc<Options>,
        saved: Saved,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let mut attempt = || {
            let (log, tail) = Self::for_writing(folder, options, saved, progress)?;
            log.note_recovery(tail).map(|()| log)
        };
        match attempt() {
            Err(cause) if cause.is_disk_full() => {
                Reserve::of(folder).release();
                attempt()
            }
            opened => opened,
        }
    }

    fn note_recovery(&self, tail: Tail) -> Result<()> {
        let torn_bytes = tail.torn_bytes;
        if torn_bytes > 0 {
            let place = self.segments.place(tail.end.location);
            tracing::warn!(
                "cut {torn_bytes} bytes of an unfinished commit from the end of the log, at {place}"
            );
        }
        if torn_bytes > 0 || self.index()?.store.unclosed {
            self.record(StoreFact::Recovered { torn_bytes })?;
        }
        Ok(())
    }
}

fn derive(
    folder: &Path,
    options: &Options,
    saved: Saved,
    progress: Progress<'_>,
) -> Result<(Segments, Tail, Index)> {
    let published = options.index_disk(folder);
    let (segments, tail, mut index) = survey(&options.disk(folder), |segments| {
        // This comes first, so that a store of a newer format is refused untouched.
        segments.headers_from(Position::START.next)?;
        let resumed = (saved == Saved::Reuse).then(|| Index::resume(&*published, segments));
        let index = resumed.transpose()?.flatten().unwrap_or_default();
        Ok((index.position, index))
    })?;
    index.keeps_requests = true;
    if saved != Saved::Without {
        (create_folder(published.path()).or_cannot("create", published.path()))
            .and_then(|()| index.take_over(published))
            .map_err(|cause| Error::stale_index(cause.to_string()))?;
    }
    fold(&mut index, &segments, tail, options, progress)?;
    Ok((segments, tail, index))
}
