//! Opening a log for reading or writing: finding its end, and folding what the cache lacks.

use std::path::Path;
use std::sync::Arc;

use super::cache::Cache;
use super::catalog::Catalog;
use super::live::Live;
use super::options::Options;
use crate::error::{IoContext, Result};
use crate::event::codec;
use crate::event::fact::StoreFact;
use crate::log::recovery::{Tail, survey};
use crate::log::scan::Scan;
use crate::log::segment::Segments;
use crate::log::writer::Writer;
use crate::log::{Location, Position};

/// Is told the events done and the events in all.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// What a writer makes of the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Index {
    Reuse,
    Rebuild,
    /// Even a new one fails, so the catalog stays in memory.
    Without,
}

/// Folds the log from where the catalog stands to its end.
fn fold(
    catalog: &mut Catalog,
    segments: &Segments,
    tail: Tail,
    options: &Options,
    progress: Progress<'_>,
) -> Result<()> {
    let end = tail.end;
    if catalog.position.next >= end.next {
        return Ok(());
    }
    // Nothing may be reported or cached that a power loss could still take back.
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
    let (first, mut scan) =
        (catalog.position.next.0, Scan::new(segments, catalog.position, end.next)?);
    while let Some(frame) = scan.next()? {
        let event =
            codec::decode(&frame).map_err(|error| error.at(segments.place(frame.location)))?;
        catalog.apply(&event, frame.location)?;
        catalog.position = frame.end();
        // The next opening trusts all that the index covers, and the rest is yet to be written again.
        let is_proven = frame.location < Location { segment: last, offset: tail.unproven_from };
        let least_events = options.tuning.batch_events.saturating_mul(16);
        if event.ends_commit && is_proven && catalog.wants_saving(least_events) {
            catalog.save(segments)?;
        }
        if event.sequence.0 % 1024 == 0 {
            progress(event.sequence.0 - first, end.next.0 - first);
        }
    }
    catalog.position = scan.position();
    progress(end.next.0 - first, end.next.0 - first);
    Ok(())
}

impl Live {
    fn new(
        segments: Arc<Segments>,
        log: Option<Writer>,
        catalog: Catalog,
        options: &Arc<Options>,
    ) -> Self {
        Self {
            segments,
            log,
            options: options.clone(),
            catalog: catalog.into(),
            spoiled: false.into(),
        }
    }

    /// Opens the log alone, with no lock and no write. Goes on from `earlier` if that still holds.
    pub(super) fn for_reading(
        folder: &Path,
        options: &Arc<Options>,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let mut earlier = earlier.map(|live| (live.segments, live.catalog.into_inner()));
        loop {
            let (segments, tail) = survey(&options.disk(folder), |now| {
                earlier.take_if(|(then, _)| !now.extends(then));
                earlier.as_ref().map_or(Position::START, |(_, catalog)| catalog.position)
            })?;
            let mut catalog =
                earlier.take().map_or_else(|| Catalog::empty(None, false), |(_, catalog)| catalog);
            match fold(&mut catalog, &segments, tail, options, &mut |_, _| {}) {
                // The writer has rewritten a segment under us.
                Err(error) if error.is_stale_index() => {}
                folded => {
                    return folded.map(|()| Self::new(segments.into(), None, catalog, options));
                }
            }
        }
    }

    /// Takes over the log as it stands. The caller holds the store's lock.
    pub(super) fn for_writing(
        folder: &Path,
        options: &Arc<Options>,
        index: Index,
        progress: Progress<'_>,
    ) -> Result<(Self, Tail)> {
        let mut index = if options.tuning.use_cache { index } else { Index::Without };
        let (segments, tail, catalog) = loop {
            match derive(folder, options, index, progress) {
                Err(cause) if cause.is_stale_index() && index == Index::Reuse => {
                    tracing::warn!("{cause}; rebuilding it from the log");
                    index = Index::Rebuild;
                }
                Err(cause) if cause.is_stale_index() && index == Index::Rebuild => {
                    tracing::warn!("{cause}; going on without it");
                    index = Index::Without;
                }
                derived => break derived?,
            }
        };
        let segments = Arc::new(segments);
        let log = Writer::resume(segments.clone(), tail, options.tuning.segment_bytes)?;
        Ok((Self::new(segments, Some(log), catalog, options), tail))
    }

    /// Says so if the last writer did not close the store.
    pub(super) fn note_recovery(&self, tail: Tail) -> Result<()> {
        let torn_bytes = tail.torn_bytes;
        if torn_bytes > 0 {
            let place = self.segments.place(tail.end.location);
            tracing::warn!(
                "cut {torn_bytes} bytes of an unfinished commit from the end of the log, at {place}"
            );
        }
        if torn_bytes > 0 || self.catalog()?.ledger.unclosed {
            self.record(StoreFact::Recovered { torn_bytes }, None)?;
        }
        Ok(())
    }
}

fn derive(
    folder: &Path,
    options: &Options,
    index: Index,
    progress: Progress<'_>,
) -> Result<(Segments, Tail, Catalog)> {
    let (disk, cached) = (options.disk(folder), folder.join("index"));
    // This comes first, so that a store of a newer format is refused untouched.
    let segments = Segments::open(disk.clone())?;
    let mut catalog = match index {
        Index::Reuse => Catalog::resume(Cache::open(&cached)?, &segments)?,
        Index::Rebuild => {
            Catalog::empty(Some(Cache::discard(&cached).and_then(|()| Cache::open(&cached))?), true)
        }
        Index::Without => Catalog::empty(None, true),
    };
    let (segments, tail) = survey(&disk, |_| catalog.position)?;
    fold(&mut catalog, &segments, tail, options, progress)?;
    Ok((segments, tail, catalog))
}
