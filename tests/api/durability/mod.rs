//! Crashes, torn files and old formats, on real files. `src/store/simulation` has the faulty disk.

mod decisions;
mod index;
mod migrations;
mod notes;
mod writers;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use turnstore::{Begin, Check, Error, FlushId, FlushPhase, Reader, Sequence, Session, Store};

use crate::support::{Fixture, copy_folder, files, texts, user};

const HEADER_BYTES: usize = 44;

/// A store's log without its index, to be damaged.
struct Wreck(TempDir);

impl Wreck {
    /// The log of the store in `folder` as it is now, which is what kill -9 would leave.
    fn of(folder: &Path) -> Self {
        let copy = TempDir::new().unwrap();
        copy_folder(&folder.join("log"), &copy.path().join("log"));
        Self(copy)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn segments(&self) -> Vec<PathBuf> {
        files(&self.path().join("log"))
    }

    fn bytes(&self) -> Vec<Vec<u8>> {
        self.segments().iter().map(|path| fs::read(path).unwrap()).collect()
    }

    /// `change` gets a segment's bytes, and where each of its frames is.
    fn edit(&self, segment: usize, change: impl FnOnce(&mut Vec<u8>, &[Range<usize>])) {
        let mut bytes = self.bytes().swap_remove(segment);
        let frames = frames(&bytes);
        change(&mut bytes, &frames);
        fs::write(&self.segments()[segment], bytes).unwrap();
    }

    /// Requires a reader and then a writer to show `kept`, and a new message to last. Returns the
    /// torn bytes that each recovery recorded.
    fn recovers(&self, kept: &[&str]) -> Vec<u64> {
        let read = || Reader::open(self.path()).unwrap();
        let before = self.bytes();
        assert_eq!(texts(read().session("s").unwrap().transcript()), kept);
        assert!(self.bytes() == before, "a reader changed the log");

        let store = Store::open(self.path()).unwrap();
        store.session("s").unwrap().append(&[user("new")]).unwrap();
        store.close().unwrap();
        assert_eq!(texts(read().session("s").unwrap().transcript()), [kept, &["new"]].concat());
        let events = read().events(Sequence(1)).map(Result::unwrap);
        events.filter_map(|event| event.facts["torn_bytes"].as_u64()).collect()
    }

    /// Requires a reader and a writer to refuse it in the same words, and to leave it as it is.
    fn refusal(&self) -> Error {
        let before = self.bytes();
        let refusal = Reader::open(self.path()).unwrap_err();
        assert_eq!(Store::open(self.path()).unwrap_err().to_string(), refusal.to_string());
        assert!(self.bytes() == before, "a refused log was changed");
        refusal
    }
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize
}

fn frames(segment: &[u8]) -> Vec<Range<usize>> {
    let frame = |at: usize| {
        let end = || at + 24 + word(segment, at + 4) + word(segment, at + 8);
        (segment.get(at) == Some(&0xf5)).then(|| at..end())
    };
    std::iter::successors(frame(HEADER_BYTES), |last| frame(last.end)).collect()
}

/// Ends `bytes` with the checksum of the rest of them.
fn set_checksum(bytes: &mut [u8]) {
    let (covered, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc32fast::hash(covered).to_le_bytes();
}

/// Each text as a commit of its own.
fn say(session: &Session, texts: &[&str]) {
    texts.iter().for_each(|text| drop(session.append(&[user(text)]).unwrap()));
}

fn saying(texts: &[&str]) -> Fixture {
    let fixture = Fixture::new();
    say(&fixture.session(), texts);
    fixture
}

fn begin_flush(session: &Session) -> FlushId {
    let how = Begin::new(FlushPhase::Preflight).force(true);
    session.begin_flush(&Check::new(100_000), &how).unwrap().flush
}
