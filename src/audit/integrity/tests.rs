//! What takes more than a flipped byte to make: forged logs, a wrong index, and bad sectors.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::new_log::NewLog;
use super::salvage::salvage_log;
use super::source::log_of;
use super::{FindingKind, anchor, rebuild, verify};
use crate::event::codec::{self, Record};
use crate::event::fact::Fact;
use crate::event::{Event, Hash, content};
use crate::ids::{Revision, Sequence};
use crate::log::Position;
use crate::log::disk::{Access, Disk, DiskFile, create_folder};
use crate::log::frame::{Payload, Stamp};
use crate::log::recovery::survey;
use crate::log::scan::Scan;
use crate::{Options, Store};

/// `a` and `b` take turns: `a` has the odd events.
fn store(messages: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    let store = Store::open(&folder).unwrap();
    for index in 0..messages {
        let message = format!(r#"{{"role":"user","content":"Message {index}"}}"#);
        store.session(["a", "b"][index % 2]).unwrap().append(&[message]).unwrap();
    }
    folder
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Chains {
    Kept,
    Recomputed,
}

/// A copy of the log with sound checksums. `edit` changes an event, or says `false` to drop it.
fn forge(
    folder: &Path,
    chains: Chains,
    edit: impl Fn(&mut Event, &mut content::Packed) -> bool,
) -> TempDir {
    let to = TempDir::new().unwrap();
    create_folder(&to.path().join("log")).unwrap();
    let mut log = NewLog::create(log_of(to.path())).unwrap();
    let (segments, tail, ()) = survey(&log_of(folder), |_| Ok((Position::START, ()))).unwrap();
    let mut scan = Scan::new(&segments, Position::START, tail.end.next).unwrap();
    let mut heads = std::collections::HashMap::<_, Hash>::new();
    while let Some(frame) = scan.next().unwrap() {
        let (mut event, record) = (codec::decode(&frame).unwrap(), Record::of(&frame).unwrap());
        let body = scan.body(&frame).unwrap().to_vec();
        let mut packed = content::Packed { parts: record.parts, body };
        let mut payload = Payload::filler(1);
        if edit(&mut event, &mut packed) {
            let head = heads.entry(event.common.session).or_default();
            payload = codec::encode(&mut event, packed, head).unwrap();
            if chains == Chains::Kept {
                payload.record[..size_of::<Hash>()].copy_from_slice(&record.chain);
            }
            if !matches!(event.fact, Fact::Store(_)) {
                *head = event.chain;
            }
        }
        log.push(&payload, Stamp::alone(event.sequence)).unwrap();
    }
    log.finish().unwrap();
    to
}

fn reword(event: &mut Event, packed: &mut content::Packed) -> bool {
    if event.sequence == Sequence(3) {
        *packed = content::pack(&[r#"{"role":"user","content":"Message 9"}"#]).unwrap();
    }
    true
}

/// Each problem's kind and sessions, with the anchor of `original` if there is one.
fn problems(folder: &TempDir, original: Option<&TempDir>) -> Vec<(FindingKind, String)> {
    let anchor = original.map(|original| anchor(original, |_| {}).unwrap());
    let problems = verify(folder, anchor.as_ref(), |_| {}).unwrap().problems.into_iter();
    let keys = |all: &[super::Affected]| all.iter().map(|it| it.session.as_str()).collect();
    problems.map(|problem| (problem.kind, keys(&problem.sessions))).collect()
}

#[test]
fn a_faithful_copy_passes() {
    let original = store(6);
    let copy = forge(original.path(), Chains::Recomputed, |_, _| true);
    assert_eq!(problems(&copy, Some(&original)), []);
}

#[test]
fn new_words_with_new_checksums_break_the_chain() {
    let forged = forge(store(6).path(), Chains::Kept, reword);
    assert_eq!(problems(&forged, None)[0], (FindingKind::Altered, "a".into()));
}

#[test]
fn new_words_under_the_old_hash_are_found() {
    let forged = forge(store(6).path(), Chains::Kept, |event, packed| {
        let old = packed.parts.first().map(|part| part.hash);
        reword(event, packed);
        packed.parts.iter_mut().zip(old).for_each(|(part, old)| part.hash = old);
        true
    });
    assert_eq!(problems(&forged, None), [(FindingKind::Altered, "a".into())]);
}

#[test]
fn new_words_or_times_with_new_chains_pass_alone_but_not_against_an_anchor() {
    let original = store(6);
    let backdate = |event: &mut Event, _: &mut content::Packed| {
        event.common.recorded_ms = (event.sequence == Sequence(3)).then_some(0);
        true
    };
    for forged in [
        forge(original.path(), Chains::Recomputed, reword),
        forge(original.path(), Chains::Recomputed, backdate),
    ] {
        assert_eq!(problems(&forged, None), []);
        assert_eq!(problems(&forged, Some(&original)), [(FindingKind::Rewritten, "a".into())]);
    }
}

#[test]
fn events_dropped_with_no_record_are_found() {
    let original = store(6);
    let dropping = |sequences: &[u64]| {
        let keeps = |event: &mut Event, _: &mut _| !sequences.contains(&event.sequence.0);
        let forged = forge(original.path(), Chains::Kept, keeps);
        assert_eq!(problems(&forged, None)[0].0, FindingKind::Altered);
        problems(&forged, Some(&original)).pop().unwrap()
    };
    assert_eq!(dropping(&[3]), (FindingKind::Unproven, "a".into()));
    assert_eq!(dropping(&[6]), (FindingKind::CutShort, "b".into()));
    assert_eq!(dropping(&[2, 4, 6]), (FindingKind::Removed, "b".into()));
}

#[test]
fn content_erased_with_no_record_is_found() {
    let forged = forge(store(6).path(), Chains::Kept, |event, packed| {
        let is_chosen = |_| event.common.revision == Revision(2) && event.common.session.0 == 2;
        *packed = content::erase(&packed.parts, &packed.body, is_chosen).unwrap();
        true
    });
    assert_eq!(problems(&forged, None), [(FindingKind::Altered, "b".into())]);
}

#[test]
fn an_index_that_a_writer_would_trust_is_compared_with_the_log() {
    let folder = store(6);
    crate::store::storage::local::inspection::falsify_row(folder.path(), Sequence(2));
    assert_eq!(problems(&folder, None), [(FindingKind::IndexDiffers, "b".into())]);
    rebuild(&folder, Options::default(), |_| {}).unwrap();
    assert_eq!(problems(&folder, None), []);
}

/// Cannot read the second 4 KiB of any file.
struct Failing<T: ?Sized>(Arc<T>);

impl Disk for Failing<dyn Disk> {
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        assert_eq!(access, Access::Read);
        Ok(Arc::new(Failing(self.0.open(name, access)?)))
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        panic!("the source is only read")
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        panic!("the source is only read")
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskFile for Failing<dyn DiskFile> {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match offset < 8192 && offset + buffer.len() as u64 > 4096 {
            true => Err(io::Error::from_raw_os_error(5)),
            false => self.0.read(offset, buffer),
        }
    }

    fn length(&self) -> io::Result<u64> {
        self.0.length()
    }

    fn write(&self, _: u64, _: &[u8]) -> io::Result<()> {
        panic!("the source is only read")
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        panic!("the source is only read")
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_salvage_reads_on_both_sides_of_a_bad_sector() {
    let (folder, to) = (store(100), TempDir::new().unwrap());
    let disk: Arc<dyn Disk> = Arc::new(Failing(log_of(folder.path())));
    let report = salvage_log(
        &disk,
        &crate::store::location::Location::Folder(folder.path()),
        to.path(),
        &mut |_| {},
    )
    .unwrap();
    let [gap] = &report.gaps[..] else { panic!("{report:?}") };
    let (first, last) = gap.lost.unwrap();
    assert!(1 < first.0 && last.0 < 60, "{gap:?}");
    // All but the gap, its own event, and the close.
    assert_eq!(report.events, 100 - (last.0 - first.0 + 1) + 2);
}

/// `store(6)`, and the forks `c` of `a` at its last revision and `d` of `b` at its second.
fn forked_store() -> TempDir {
    let folder = store(6);
    let store = Store::open(&folder).unwrap();
    store.session("a").unwrap().fork("c", None).unwrap();
    store.session("b").unwrap().fork("d", Some(Revision(2))).unwrap();
    folder
}

#[test]
fn a_fork_gives_away_a_source_that_was_rewritten_with_new_chains() {
    let original = forked_store();
    let rewording = |sequence| {
        let forged = forge(original.path(), Chains::Recomputed, |event, packed| {
            if event.sequence == Sequence(sequence) {
                *packed = content::pack(&[r#"{"role":"user","content":"Message 9"}"#]).unwrap();
            }
            true
        });
        problems(&forged, None)
    };
    assert_eq!(rewording(3), [(FindingKind::Altered, "c".into())]);
    assert_eq!(rewording(2), [(FindingKind::Altered, "d".into())]);
    assert_eq!(rewording(6), [], "no fork has this event");
}

#[test]
fn a_fork_whose_source_was_dropped_with_no_record_is_found() {
    let original = forked_store();
    let forged = forge(original.path(), Chains::Kept, |it, _| it.common.session.0 != 1);
    assert_eq!(problems(&forged, None)[0].0, FindingKind::Altered);
    let found = problems(&forged, Some(&original));
    assert!(found.contains(&(FindingKind::Unproven, "c".into())), "{found:?}");
}
