//! A copy of a log, to be damaged.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{copy_folder, files};

pub const HEADER_BYTES: usize = 44;

/// A store's log without its index, to be damaged.
pub struct Wreck(pub TempDir);

impl Wreck {
    /// The log of the store in `folder` as it is now, which is what kill -9 would leave.
    pub fn of(folder: &Path) -> Self {
        let copy = TempDir::new().unwrap();
        copy_folder(&folder.join("log"), &copy.path().join("log"));
        Self(copy)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn segments(&self) -> Vec<PathBuf> {
        files(&self.path().join("log"))
    }

    pub fn bytes(&self) -> Vec<Vec<u8>> {
        self.segments().iter().map(|path| fs::read(path).unwrap()).collect()
    }

    /// Starts a new segment at this frame of another, as if that had been full there.
    pub fn split(&self, segment: usize, at: usize) {
        let bytes = self.bytes().swap_remove(segment);
        let start = frames(&bytes)[at].start;
        // A sequence number below 128 is the first byte of a frame's head.
        let first = bytes[start + 20];
        let checked = |bytes: &[u8]| [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat();
        let prefix = checked(&[0xf5, 0, 1, 3, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        let seal = [prefix, checked(&[first, 1, 0])].concat();
        self.edit(segment, |bytes, _| drop(bytes.splice(start.., seal)));
        let header = checked(&[&bytes[..28], &u64::from(first).to_le_bytes(), &[0; 4]].concat());
        let path = self.path().join(format!("log/{first:020}.seg"));
        fs::write(path, [&header, &bytes[start..]].concat()).unwrap();
    }

    /// `change` gets a segment's bytes, and where each of its frames is.
    pub fn edit(&self, segment: usize, change: impl FnOnce(&mut Vec<u8>, &[Range<usize>])) {
        let mut bytes = self.bytes().swap_remove(segment);
        let frames = frames(&bytes);
        change(&mut bytes, &frames);
        fs::write(&self.segments()[segment], bytes).unwrap();
    }
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize
}

pub fn frames(segment: &[u8]) -> Vec<Range<usize>> {
    let frame = |at: usize| {
        let end = || at + 24 + word(segment, at + 4) + word(segment, at + 8);
        (segment.get(at) == Some(&0xf5)).then(|| at..end())
    };
    std::iter::successors(frame(HEADER_BYTES), |last| frame(last.end)).collect()
}
