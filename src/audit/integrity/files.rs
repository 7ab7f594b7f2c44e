//! The segment files of a log that may be damaged: which there are, and reading what can be read.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, OnceLock};

use super::report::LogPlace;
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::ids::Sequence;
use crate::log::disk::{Access, Disk, DiskFile};
use crate::log::segment::{self, Header};
use crate::log::segments::Segments;
use crate::log::window::{SEQUENTIAL, Window};

const SECTOR_BYTES: u64 = 4096;
/// What a bad sector gives, on Linux and macOS alike.
const EIO: i32 = 5;

pub(super) fn place(disk: &dyn Disk, first: Sequence, byte: u64, sequence: Sequence) -> LogPlace {
    let file = disk.path().join(segment::name(first)).display().to_string();
    LogPlace { file, byte, sequence }
}

pub(super) fn length(disk: &dyn Disk, first: Sequence) -> Option<u64> {
    Some(disk.path().join(segment::name(first)).metadata().ok()?.len())
}

/// The segments of the store that most belong to, and those of any other. Fails if there are
/// none, or if one is of a newer format.
pub(super) fn list(disk: &Arc<dyn Disk>) -> Result<(Vec<Sequence>, Vec<Sequence>)> {
    let firsts = segment::list(&**disk)?;
    if firsts.is_empty() {
        // This says that there is no store, unless one has just been made.
        return Segments::open(disk.clone()).and_then(|_| list(disk));
    }
    let (mut stores, mut votes) = (HashMap::new(), HashMap::new());
    for &first in &firsts {
        if let Some(header) = SegmentFile::open(&**disk, first)?.and_then(|file| file.header) {
            stores.insert(first, header.store);
            votes.entry(header.store).or_insert((0, Reverse(first))).0 += 1;
        }
    }
    let ours = votes.into_iter().max_by_key(|(_, votes)| *votes).map(|(store, _)| store);
    Ok(firsts.into_iter().partition(|first| stores.get(first).is_none_or(|it| Some(*it) == ours)))
}

/// One segment, as it was when it was opened: a rewrite puts another file in its place.
pub(super) struct SegmentFile {
    /// `None` if it is damaged.
    pub header: Option<Header>,
    /// Measured before the file was opened.
    pub length: Option<u64>,
    file: Arc<Patient>,
}

impl SegmentFile {
    /// `None` if a live writer has joined it to the one before.
    pub(super) fn open(disk: &dyn Disk, first: Sequence) -> Result<Option<Self>> {
        let (length, name) = (length(disk, first), segment::name(first));
        let (header, file) = match Header::read(disk, first) {
            Ok((header, file)) => (Some(header), file),
            Err(error) if error.code() == ErrorCode::UnsupportedFormat => return Err(error),
            Err(_) if !segment::list(disk)?.contains(&first) => return Ok(None),
            Err(_) => {
                (None, disk.open(&name, Access::Read).or_cannot("open", &disk.path().join(&name))?)
            }
        };
        let file = Patient { file, length: length.unwrap_or(0), unreadable: OnceLock::new() };
        Ok(Some(Self { header, length, file: Arc::new(file) }))
    }

    pub(super) fn window(&self) -> Window {
        Window::new(self.file.clone(), SEQUENTIAL)
    }

    /// Whether the disk has refused to read a part of it.
    pub(super) fn has_bad_sectors(&self) -> bool {
        self.file.unreadable.get().is_some()
    }
}

/// Nothing may be anchored or copied that a power loss could still take back. A failing disk must
/// still be read, so this only warns.
pub(super) fn settle(disk: &dyn Disk, file: &dyn DiskFile) {
    use io::ErrorKind::{InvalidInput, ReadOnlyFilesystem};
    if let Err(cause) = file.sync()
        && !matches!(cause.kind(), InvalidInput | ReadOnlyFilesystem)
    {
        tracing::warn!("{}", Error::io("sync", disk.path(), &cause));
    }
}

/// Reads bad sectors as zeros, which then fail their checksums like any other damage.
struct Patient {
    file: Arc<dyn DiskFile>,
    length: u64,
    unreadable: OnceLock<()>,
}

impl DiskFile for Patient {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let is_bad_sector = |cause: &io::Error| cause.raw_os_error() == Some(EIO);
        match self.file.read(offset, buffer) {
            Err(cause) if is_bad_sector(&cause) && offset < self.length => {}
            read => return read,
        }
        let (mut at, end) = (offset, self.length.min(offset + buffer.len() as u64));
        while at < end {
            let until = end.min((at + 1).next_multiple_of(SECTOR_BYTES));
            let sector = &mut buffer[(at - offset) as usize..(until - offset) as usize];
            match self.file.read(at, sector) {
                Ok(count) => sector[count..].fill(0),
                Err(cause) if is_bad_sector(&cause) => {
                    sector.fill(0);
                    self.unreadable.get_or_init(|| ());
                }
                Err(cause) => return Err(cause),
            }
            at = until;
        }
        Ok((end - offset) as usize)
    }

    fn write(&self, _: u64, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn length(&self) -> io::Result<u64> {
        self.file.length()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }
}
