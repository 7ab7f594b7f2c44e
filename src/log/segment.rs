//! Segment files: their names, their headers, and the list of them that makes up a log.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::disk::{Access, Disk, DiskFile};
use super::frame::{Frame, Read};
use super::window::{ONE_FRAME, Window};
use super::{Location, Position};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::ids::Sequence;

/// The newest format of a segment that this version reads. Each segment names its own, and a new
/// kind or kind version of an event does not raise it.
const NEWEST_FORMAT: u32 = 1;
pub(crate) const HEADER_BYTES: usize = 44;
const MAGIC: &[u8; 8] = b"TURNSTOR";
const EXTENSION: &str = ".seg";
const TEMPORARY: &str = "segment.tmp";
/// A large store has more segments than a process may have files open.
const OPEN_FILES: usize = 32;

pub(crate) type StoreId = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// A segment keeps its format when it is rewritten.
    pub format: u32,
    pub store: StoreId,
    pub first: Sequence,
    /// How many times the segment has been rewritten.
    pub generation: u32,
}

impl Header {
    /// That of a new segment. It has the oldest format that can hold it, so that older versions
    /// go on reading it.
    pub(crate) fn new(store: StoreId, first: Sequence) -> Self {
        Self { format: 1, store, first, generation: 0 }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let (format, first) = (self.format.to_le_bytes(), self.first.0.to_le_bytes());
        let mut bytes =
            [&MAGIC[..], &format, &self.store, &first, &self.generation.to_le_bytes()].concat();
        bytes.extend_from_slice(&crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Every format keeps this layout.
    fn decode(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let (fields, checksum) = bytes.split_last_chunk()?;
        let (format, rest) = fields.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (&store, rest) = rest.split_first_chunk()?;
        let (first, rest) = rest.split_first_chunk()?;
        let first = Sequence(u64::from_le_bytes(*first));
        let generation = u32::from_le_bytes(*rest.first_chunk()?);
        let header = Self { format: u32::from_le_bytes(*format), store, first, generation };
        (crc32fast::hash(fields) == u32::from_le_bytes(*checksum)).then_some(header)
    }

    /// Opens the segment that starts at `first`, and reads its header.
    pub(crate) fn read(disk: &dyn Disk, first: Sequence) -> Result<(Self, Arc<dyn DiskFile>)> {
        let path = disk.path().join(name(first));
        let file = disk.open(&name(first), Access::Read).or_cannot("open", &path)?;
        let mut bytes = [0; HEADER_BYTES];
        file.read(0, &mut bytes).or_cannot("read", &path)?;
        match Self::decode(&bytes) {
            Some(Self { format, .. }) if !(1..=NEWEST_FORMAT).contains(&format) => Err(Error::new(
                ErrorCode::UnsupportedFormat,
                format!(
                    "{} is in format {format}, and this turnstore reads up to format \
                     {NEWEST_FORMAT}; upgrade turnstore",
                    path.display()
                ),
            )),
            Some(header) if header.first == first => Ok((header, file)),
            Some(_) => Err(damage(path, 0, "the header belongs to another segment")),
            None => Err(damage(path, 0, "the segment header fails its checksum")),
        }
    }
}

pub(crate) fn name(first: Sequence) -> String {
    format!("{:020}{EXTENSION}", first.0)
}

/// The first sequence number of each segment file, in order.
pub(crate) fn list(disk: &dyn Disk) -> Result<Vec<Sequence>> {
    let names = match disk.list() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names.or_cannot("list", disk.path())?,
    };
    let first_of = |file: &String| {
        let first = file.strip_suffix(EXTENSION)?.parse().ok()?;
        (name(first) == *file).then_some(first)
    };
    let mut firsts: Vec<_> = names.iter().filter_map(first_of).collect();
    firsts.sort_unstable();
    // A file that is replaced during the listing can appear twice.
    firsts.dedup();
    Ok(firsts)
}

/// Puts a segment in place whole or not at all. `fill` writes what follows the header.
/// After an error that says that the disk is full, nothing has changed.
pub(crate) fn install(
    disk: &dyn Disk,
    header: Header,
    fill: impl FnOnce(&dyn DiskFile) -> Result<()>,
) -> Result<Arc<dyn DiskFile>> {
    let file = draft(disk, header, fill)?;
    publish(disk, header).map(|()| file)
}

/// The first half of [`install`]. After any error, nothing has changed.
pub(super) fn draft(
    disk: &dyn Disk,
    header: Header,
    fill: impl FnOnce(&dyn DiskFile) -> Result<()>,
) -> Result<Arc<dyn DiskFile>> {
    let path = disk.path().join(TEMPORARY);
    let file = disk.open(TEMPORARY, Access::Create).or_cannot("create", &path)?;
    file.write(0, &header.encode())
        .or_cannot("write", &path)
        .and_then(|()| fill(&*file))
        .and_then(|()| file.sync().or_cannot("sync", &path))
        // The copy may be what has filled the disk.
        .inspect_err(|_| drop(disk.remove(TEMPORARY)))?;
    Ok(file)
}

/// The second half of [`install`].
pub(super) fn publish(disk: &dyn Disk, header: Header) -> Result<()> {
    disk.rename(TEMPORARY, &name(header.first))
        .or_cannot("rename", &disk.path().join(TEMPORARY))
        .inspect_err(|_| drop(disk.remove(TEMPORARY)))?;
    let unsynced = |cause: Error| Error::new(cause.code(), cause.to_string());
    disk.sync().or_cannot("sync", disk.path()).map_err(unsynced)
}

/// Finishes or undoes an [`install`] that was cut short.
pub(crate) fn tidy(disk: &dyn Disk) -> Result<()> {
    match disk.remove(TEMPORARY) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        removed => removed.or_cannot("remove", &disk.path().join(TEMPORARY))?,
    }
    disk.sync().or_cannot("sync", disk.path())
}

fn damage(path: PathBuf, offset: u64, cause: impl fmt::Display) -> Error {
    Error::damaged(format!(
        "the log is damaged at byte {offset} of {}: {cause}; nothing was changed, \
         see `turnstore verify` and `turnstore salvage`",
        path.display()
    ))
}

/// The segments of one log, as they were when listed or as the writer has added to them.
pub(crate) struct Segments {
    disk: Arc<dyn Disk>,
    store: StoreId,
    headers: RwLock<Vec<Header>>,
    open: Mutex<VecDeque<(usize, Arc<dyn DiskFile>)>>,
}

impl Segments {
    /// Fails with [`ErrorCode::NoStore`] when there are none.
    pub(crate) fn open(disk: Arc<dyn Disk>) -> Result<Self> {
        let headers: Vec<_> = list(&*disk)?
            .into_iter()
            .map(|first| Ok(Header::read(&*disk, first)?.0))
            .collect::<Result<_>>()?;
        let Some(&oldest) = headers.first() else {
            let store = disk.path().parent().unwrap_or(disk.path()).display();
            return Err(Error::new(ErrorCode::NoStore, format!("there is no store in {store}")));
        };
        let path = |header: &Header| disk.path().join(name(header.first));
        if oldest.first != Position::START.next {
            return Err(damage(path(&oldest), 0, "the segments before this one are missing"));
        }
        if let Some(stranger) = headers.iter().find(|header| header.store != oldest.store) {
            return Err(damage(path(stranger), 0, "the segment belongs to another store"));
        }
        Ok(Self { disk, store: oldest.store, headers: headers.into(), open: Mutex::default() })
    }

    pub(crate) fn disk(&self) -> &Arc<dyn Disk> {
        &self.disk
    }

    pub(crate) fn store(&self) -> StoreId {
        self.store
    }

    pub(crate) fn header(&self, segment: usize) -> Option<Header> {
        self.headers.read().get(segment).copied()
    }

    /// Each segment's index and header, oldest first.
    pub(crate) fn each(&self) -> impl Iterator<Item = (usize, Header)> {
        (0..).map_while(|index| Some((index, self.header(index)?)))
    }

    /// Where the segment that holds `sequence` starts.
    pub(crate) fn start_before(&self, sequence: Sequence) -> Position {
        let headers = self.headers.read();
        let segment = headers.partition_point(|header| header.first <= sequence).saturating_sub(1);
        Position::first_in(segment, headers[segment].first)
    }

    /// Grows with every rewrite, so equal values mean that locations still hold.
    pub(crate) fn generations(&self) -> u64 {
        self.headers.read().iter().map(|header| u64::from(header.generation)).sum()
    }

    pub(crate) fn push(&self, header: Header) {
        self.headers.write().push(header);
    }

    pub(crate) fn path(&self, segment: usize) -> PathBuf {
        let file = self.header(segment).map(|header| name(header.first));
        self.disk.path().join(file.unwrap_or_default())
    }

    pub(super) fn open_for_writing(&self, segment: usize) -> Result<Arc<dyn DiskFile>> {
        let file = self.header(segment).map(|header| name(header.first)).unwrap_or_default();
        self.disk.open(&file, Access::Write).or_cannot("open", &self.path(segment))
    }

    /// Whether every location in `earlier` still holds.
    pub(crate) fn extends(&self, earlier: &Self) -> bool {
        self.headers.read().starts_with(&earlier.headers.read())
    }

    /// Whether the files have been rewritten since these were listed.
    pub(crate) fn are_outdated(&self) -> bool {
        Self::open(self.disk.clone()).is_ok_and(|now| !now.extends(self))
    }

    /// Whether the file that now has this segment's name is that segment, and has no frame at `at`.
    pub(crate) fn is_blank(&self, at: Location) -> Result<bool> {
        let Some(listed) = self.header(at.segment) else { return Ok(false) };
        let ((header, file), mut start) = (Header::read(&*self.disk, listed.first)?, [0; 16]);
        file.read(at.offset, &mut start).or_cannot("read", &self.path(at.segment))?;
        Ok(header == listed && start == [0; 16])
    }

    /// Closes a segment that has been replaced, since an open file keeps its space.
    pub(super) fn forget(&self, segment: usize) {
        self.open.lock().retain(|(index, _)| *index != segment);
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

    pub(crate) fn window(&self, segment: usize, read_ahead: usize) -> Result<Window> {
        let mut open = self.open.lock();
        if let Some((_, file)) = open.iter().find(|(index, _)| *index == segment) {
            return Ok(Window::new(file.clone(), read_ahead));
        }
        let listed = self.header(segment).ok_or_else(|| Error::stale_index("no such segment"))?;
        let (header, file) = Header::read(&*self.disk, listed.first)?;
        if header != listed {
            let path = self.path(segment);
            return Err(Error::stale_index(format!("{} was rewritten", path.display())));
        }
        open.truncate(OPEN_FILES - 1);
        open.push_front((segment, file.clone()));
        Ok(Window::new(file, read_ahead))
    }

    /// The frame at `location`, and the window through which to read its body.
    pub(crate) fn frame(&self, location: Location) -> Result<(Frame, Window)> {
        let mut window = self.window(location.segment, ONE_FRAME)?;
        Ok((self.sound(location, Frame::read(&mut window, location))?, window))
    }
}
