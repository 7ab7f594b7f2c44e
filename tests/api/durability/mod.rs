//! Crashes, torn files and old formats, on real files. The local back end has a simulated
//! disk of its own.

mod clock;
mod decisions;
mod index;
pub mod migrations;
mod notes;
mod removals;
mod writers;

use turnstore::{Begin, Check, Error, FlushId, FlushPhase, Reader, Sequence, Session, Store};

use crate::support::{Fixture, HEADER_BYTES, Wreck, frames, texts, user};

impl Wreck {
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
