//! One segment file: its name, its header, and putting it in place.

use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::disk::{Access, Disk, DiskFile};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::ids::Sequence;

/// The newest format of a segment that this version reads. Each segment names its own, and a new
/// kind or kind version of an event does not raise it.
const NEWEST_FORMAT: u32 = 1;
pub(crate) const HEADER_BYTES: usize = 44;
const MAGIC: &[u8; 8] = b"TURNSTOR";
const NAME_DIGITS: usize = 20;
const EXTENSION: &str = ".seg";
/// The names under which segments are written. The log may need a new one during a rewrite.
pub(super) const STARTING: &str = "segment.tmp";
pub(super) const REWRITING: &str = "rewrite.tmp";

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
    /// The header of a new segment. It has the oldest format that can hold it, so that older
    /// versions go on reading it.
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
    format!("{:0NAME_DIGITS$}{EXTENSION}", first.0)
}

/// The first sequence number of each segment file, in order.
pub(crate) fn list(disk: &dyn Disk) -> Result<Vec<Sequence>> {
    let names = match disk.list() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names.or_cannot("list", disk.path())?,
    };
    let first_of = |file: &String| {
        let digits = file.strip_suffix(EXTENSION)?;
        let is_ours =
            digits.len() == NAME_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse().ok().filter(|_| is_ours)
    };
    let mut firsts: Vec<_> = names.iter().filter_map(first_of).collect();
    firsts.sort_unstable();
    // A file that is replaced during the listing can appear twice.
    firsts.dedup();
    Ok(firsts)
}

/// Puts an empty segment in place, whole or not at all.
pub(crate) fn install(disk: &dyn Disk, header: Header) -> Result<Arc<dyn DiskFile>> {
    let draft = Draft::write(disk, STARTING, header, |_| Ok(()))?;
    draft.rename().and_then(|()| sync_names(disk)).map(|()| draft.file)
}

/// A segment that is whole and durable, but does not have its name yet.
pub(super) struct Draft<'a> {
    disk: &'a dyn Disk,
    name: &'static str,
    pub header: Header,
    pub file: Arc<dyn DiskFile>,
}

impl<'a> Draft<'a> {
    /// `fill` writes what follows the header. After any error, nothing has changed.
    pub(super) fn write(
        disk: &'a dyn Disk,
        name: &'static str,
        header: Header,
        fill: impl FnOnce(&dyn DiskFile) -> Result<()>,
    ) -> Result<Self> {
        let path = disk.path().join(name);
        let file = disk.open(name, Access::Create).or_cannot("create", &path)?;
        file.write(0, &header.encode())
            .or_cannot("write", &path)
            .and_then(|()| fill(&*file))
            .and_then(|()| file.sync().or_cannot("sync", &path))
            // The copy may be what has filled the disk.
            .inspect_err(|_| drop(disk.remove(name)))?;
        Ok(Self { disk, name, header, file })
    }

    /// After an error, nothing has changed. [`sync_names`] must follow.
    pub(super) fn rename(&self) -> Result<()> {
        (self.disk.rename(self.name, &name(self.header.first)))
            .or_cannot("rename", &self.disk.path().join(self.name))
            .inspect_err(|_| drop(self.disk.remove(self.name)))
    }
}

/// Its error never says that the disk is full, since that would mean that nothing has changed.
pub(super) fn sync_names(disk: &dyn Disk) -> Result<()> {
    let unsynced = |cause: Error| Error::new(cause.code(), cause.to_string());
    disk.sync().or_cannot("sync", disk.path()).map_err(unsynced)
}

/// Removes the drafts that a crash has left, and makes the names of the others durable.
pub(crate) fn tidy(disk: &dyn Disk) -> Result<()> {
    for draft in [STARTING, REWRITING] {
        match disk.remove(draft) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.or_cannot("remove", &disk.path().join(draft))?,
        }
    }
    disk.sync().or_cannot("sync", disk.path())
}

pub(super) fn damage(path: PathBuf, offset: u64, cause: impl fmt::Display) -> Error {
    Error::damaged(format!(
        "the log is damaged at byte {offset} of {}: {cause}; nothing was changed, \
         see `turnstore verify` and `turnstore salvage`",
        path.display()
    ))
}
