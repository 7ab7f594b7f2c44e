//! The list of segments that make up a log, and their open files.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Bound::{Excluded, Unbounded};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::disk::{Access, Disk, DiskFile};
use super::frame::{Frame, Read};
use super::segment::{Draft, HEADER_BYTES, Header, StoreId, damage, list, name, sync_names};
use super::window::Window;
use super::{Location, Position};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::ids::Sequence;

/// A large store has more segments than a process may have files open.
const OPEN_FILES: usize = 32;
/// More than a seal ever takes.
const SEAL_BYTES: u64 = 48;

/// The segments of one log, as they were when listed or as the writer has changed them.
/// Each is known by its first sequence number.
pub(crate) struct Segments {
    disk: Arc<dyn Disk>,
    store: StoreId,
    files: Mutex<Files>,
    /// The event after the last that was found in them, once the end of the log has been looked for.
    end: Sequence,
    changes: AtomicU64,
}

struct Files {
    /// A header is read when it is first needed. From then on, any other in that file is refused.
    listed: BTreeMap<Sequence, Option<Header>>,
    open: VecDeque<(Header, Arc<dyn DiskFile>)>,
}

impl Segments {
    /// Reads only the first header. Fails with [`ErrorCode::NoStore`] when there is none.
    pub(crate) fn list(disk: Arc<dyn Disk>) -> Result<Self> {
        let mut listed: BTreeMap<_, _> = list(&*disk)?.into_iter().map(|it| (it, None)).collect();
        let Some((&oldest, known)) = listed.iter_mut().next() else {
            let store = disk.path().parent().unwrap_or(disk.path()).display();
            return Err(Error::new(ErrorCode::NoStore, format!("there is no store in {store}")));
        };
        let store = known.insert(Header::read(&*disk, oldest)?.0).store;
        if oldest != Position::START.next {
            let path = disk.path().join(name(oldest));
            return Err(damage(path, 0, "the segments before this one are missing"));
        }
        let files = Files { listed, open: VecDeque::new() }.into();
        Ok(Self { disk, store, files, end: Position::START.next, changes: 0.into() })
    }

    /// The same, and reads every header.
    pub(crate) fn open(disk: Arc<dyn Disk>) -> Result<Self> {
        loop {
            let segments = Self::list(disk.clone())?;
            match segments.headers_from(Position::START.next) {
                Err(error) if error.is_stale_index() => {}
                read => return read.map(|_| segments),
            }
        }
    }

    /// Notes where the log was found to end. The files that were opened before may have been
    /// replaced by a removal that lies before that end, so each is opened and checked again.
    pub(super) fn ending_at(mut self, end: Sequence) -> Self {
        self.files.get_mut().open.clear();
        Self { end, ..self }
    }

    pub(crate) fn disk(&self) -> &Arc<dyn Disk> {
        &self.disk
    }

    pub(crate) fn store(&self) -> StoreId {
        self.store
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> Vec<Sequence> {
        self.files.lock().listed.keys().copied().collect()
    }

    pub(crate) fn holding(&self, sequence: Sequence) -> Sequence {
        let files = self.files.lock();
        files.listed.range(..=sequence).next_back().map_or(Position::START.next, |it| *it.0)
    }

    pub(crate) fn before(&self, segment: Sequence) -> Option<Sequence> {
        self.files.lock().listed.range(..segment).next_back().map(|it| *it.0)
    }

    pub(crate) fn after(&self, segment: Sequence) -> Option<Sequence> {
        self.files.lock().listed.range((Excluded(segment), Unbounded)).next().map(|it| *it.0)
    }

    /// Where the segment that holds `sequence` starts.
    pub(super) fn start_before(&self, sequence: Sequence) -> Position {
        Position::first_in(self.holding(sequence))
    }

    pub(crate) fn header(&self, segment: Sequence) -> Result<Header> {
        let known = self.files.lock().listed.get(&segment).copied().flatten();
        known.map_or_else(|| Ok(self.file(segment)?.0), Ok)
    }

    /// The headers of `segment` and of all segments after it.
    pub(crate) fn headers_from(&self, segment: Sequence) -> Result<Vec<Header>> {
        self.all().into_iter().filter(|it| *it >= segment).map(|it| self.header(it)).collect()
    }

    /// The headers that have been read.
    pub(crate) fn known(&self) -> Vec<Header> {
        self.files.lock().listed.values().flatten().copied().collect()
    }

    /// How often the writer has replaced or removed a segment. A location may be void once this
    /// has moved, so a read that fails is then made again.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    pub(super) fn push(&self, header: Header) {
        self.files.lock().listed.insert(header.first, Some(header));
    }

    /// Puts a copy in its place, durably.
    pub(super) fn replace(&self, copy: &Draft<'_>) -> Result<()> {
        self.change(copy.header.first, Some(copy.header), || copy.rename())
    }

    /// Deletes a segment, durably. The one before it must hold its events by now.
    pub(super) fn remove(&self, segment: Sequence) -> Result<()> {
        let remove = || self.disk.remove(&name(segment)).or_cannot("remove", &self.path(segment));
        self.change(segment, None, remove)
    }

    fn change(
        &self,
        segment: Sequence,
        header: Option<Header>,
        on_disk: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Freeing a file takes long. While this is open, that does not happen under the lock.
        let _old = self.file(segment);
        let mut files = self.files.lock();
        on_disk()?;
        match header {
            Some(_) => files.listed.insert(segment, header),
            None => files.listed.remove(&segment),
        };
        files.open.retain(|(open, _)| open.first != segment);
        self.changes.fetch_add(1, Ordering::Release);
        drop(files);
        sync_names(&*self.disk)
    }

    pub(crate) fn path(&self, segment: Sequence) -> PathBuf {
        self.disk.path().join(name(segment))
    }

    pub(super) fn open_for_writing(&self, segment: Sequence) -> Result<Arc<dyn DiskFile>> {
        self.disk.open(&name(segment), Access::Write).or_cannot("open", &self.path(segment))
    }

    /// Whether every location in `earlier` still holds.
    pub(crate) fn extends(&self, earlier: &Self) -> bool {
        let is_same = |then: Header| self.header(then.first).is_ok_and(|now| now == then);
        let (now, then) = (self.all(), earlier.all());
        // A segment that has been cut short keeps its header.
        let is_cut = now.get(then.len()).is_some_and(|next| *next < earlier.end);
        now.starts_with(&then) && !is_cut && earlier.known().into_iter().all(is_same)
    }

    /// Whether the files have been rewritten since these were listed.
    pub(crate) fn are_outdated(&self) -> bool {
        Self::list(self.disk.clone()).is_ok_and(|now| !now.extends(self))
    }

    /// Whether the file that now has this segment's name is that segment, and ends at `at`.
    pub(crate) fn is_blank(&self, at: Location) -> Result<bool> {
        let ((header, file), mut start) = (Header::read(&*self.disk, at.segment)?, [0; 16]);
        let length = file.read(at.offset, &mut start).and_then(|_| file.length());
        let is_whole = length.or_cannot("read", &self.path(at.segment))? >= at.offset;
        Ok(header == self.header(at.segment)? && is_whole && start == [0; 16])
    }

    pub(super) fn length(&self, segment: Sequence) -> Result<u64> {
        self.file(segment)?.1.length().or_cannot("read", &self.path(segment))
    }

    /// The event that follows the file's last, if the file ends in a seal.
    pub(crate) fn sealed_at(&self, segment: Sequence) -> Result<Option<Sequence>> {
        let (length, mut window) = (self.length(segment)?, self.window(segment, 0)?);
        let from = length.saturating_sub(SEAL_BYTES).max(HEADER_BYTES as u64);
        let mut find = || {
            window.get(from, SEAL_BYTES as usize)?;
            for offset in from..length {
                if let Ok(frame) = Frame::read(&mut window, Location { segment, offset })?
                    && frame.is_seal()
                    && frame.end().location.offset == length
                {
                    return Ok(Some(frame.stamp.sequence));
                }
            }
            Ok(None)
        };
        find().or_cannot("read", &self.path(segment))
    }

    pub(crate) fn place(&self, at: Location) -> String {
        format!("byte {} of {}", at.offset, self.path(at.segment).display())
    }

    pub(crate) fn damage(&self, at: Location, cause: impl fmt::Display) -> Error {
        damage(self.path(at.segment), at.offset, cause)
    }

    /// Treats any fault in what was read at `at` as damage.
    pub(crate) fn sound<T>(&self, at: Location, read: Read<T>) -> Result<T> {
        read.map_err(|cause| Error::io("read", &self.path(at.segment), &cause))?
            .map_err(|fault| self.damage(at, fault))
    }

    pub(crate) fn window(&self, segment: Sequence, read_ahead: usize) -> Result<Window> {
        Ok(Window::new(self.file(segment)?.1, read_ahead))
    }

    /// A segment's file, and the header that says which generation it is of.
    pub(crate) fn file(&self, segment: Sequence) -> Result<(Header, Arc<dyn DiskFile>)> {
        let Files { listed, open } = &mut *self.files.lock();
        if let Some(found) = open.iter().find(|(header, _)| header.first == segment) {
            return Ok(found.clone());
        }
        let moved = || Error::stale_index(format!("{} has changed", self.path(segment).display()));
        let known = listed.get_mut(&segment).ok_or_else(moved)?;
        let (header, file) = Header::read(&*self.disk, segment).map_err(|cause| {
            if list(&*self.disk).is_ok_and(|now| !now.contains(&segment)) { moved() } else { cause }
        })?;
        if header.store != self.store {
            return Err(damage(self.path(segment), 0, "the segment belongs to another store"));
        }
        if *known.get_or_insert(header) != header {
            return Err(moved());
        }
        open.truncate(OPEN_FILES - 1);
        open.push_front((header, file.clone()));
        Ok((header, file))
    }
}
