//! Opening a log for reading or writing: finding its end, and folding what the index lacks.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use super::index::{Database, Index};
use super::open_log::OpenLog;
use super::reserve::Reserve;
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::event::content::random;
use crate::event::fact::StoreFact;
use crate::log::disk::{create_folder, sync_folder};
use crate::log::recovery::{Tail, survey};
use crate::log::scan::Scan;
use crate::log::segment::{self, Segments};
use crate::log::writer::{self, Writer};
use crate::log::{Location, Position};
use crate::store::Options;

/// Is told the events done and the events in all.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// What a writer makes of the index that was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Saved {
    Reuse,
    Rebuild,
    /// Even a new one fails, so the index stays in memory.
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
fn fold(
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
    while let Some(frame) = scan.next()? {
        let event = super::session::decode(segments, &frame)?;
        index.apply(&event, frame.location)?;
        index.position = frame.end();
        // The next opening trusts all that the index covers, and the rest is yet to be written again.
        let is_proven = frame.location < Location { segment: last, offset: tail.unproven_from };
        let least_events = options.tuning.batch_events.saturating_mul(16);
        if event.ends_commit && is_proven && index.wants_saving(least_events) {
            index.save(segments)?;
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
    fn new(
        segments: Arc<Segments>,
        writer: Option<Writer>,
        index: Index,
        options: &Arc<Options>,
    ) -> Self {
        Self {
            segments,
            writer,
            options: options.clone(),
            index: index.into(),
            spoiled: false.into(),
        }
    }

    /// Opens the log alone, with no lock and no write. Goes on from `earlier` if that still holds.
    pub(super) fn for_reading(
        folder: &Path,
        options: &Arc<Options>,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let mut earlier = earlier.map(|log| (log.segments, log.index.into_inner()));
        loop {
            let (segments, tail) = survey(&options.disk(folder), |now| {
                earlier.take_if(|(then, _)| !now.extends(then));
                earlier.as_ref().map_or(Position::START, |(_, index)| index.position)
            })?;
            let mut index =
                earlier.take().map_or_else(|| Index::empty(None, false), |(_, index)| index);
            match fold(&mut index, &segments, tail, options, &mut |_, _| {}) {
                // The writer has rewritten a segment under us.
                Err(error) if error.is_stale_index() || segments.are_outdated() => {}
                folded => {
                    return folded.map(|()| Self::new(segments.into(), None, index, options));
                }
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
        let (segments, tail, index) = loop {
            match derive(folder, options, saved, progress) {
                Err(cause) if cause.is_stale_index() && saved == Saved::Reuse => {
                    tracing::warn!("{cause}; rebuilding it from the log");
                    saved = Saved::Rebuild;
                }
                Err(cause) if cause.is_stale_index() && saved == Saved::Rebuild => {
                    tracing::warn!("{cause}; going on without it");
                    // What there is of it may be taking the last room on the disk.
                    let _ = Database::discard(&folder.join("index"));
                    saved = Saved::Without;
                }
                derived => break derived?,
            }
        };
        let segments = Arc::new(segments);
        let writer = Writer::resume(segments.clone(), tail, options.tuning.segment_bytes)?;
        Ok((Self::new(segments, Some(writer), index, options), tail))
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
    let (disk, files) = (options.disk(folder), folder.join("index"));
    // This comes first, so that a store of a newer format is refused untouched.
    let segments = Segments::open(disk.clone())?;
    let mut index = match saved {
        Saved::Reuse => Index::resume(Database::open(&files)?, &segments)?,
        Saved::Rebuild => Index::empty(
            Some(Database::discard(&files).and_then(|()| Database::open(&files))?),
            true,
        ),
        Saved::Without => Index::empty(None, true),
    };
    let (segments, tail) = survey(&disk, |_| index.position)?;
    fold(&mut index, &segments, tail, options, progress)?;
    Ok((segments, tail, index))
}
