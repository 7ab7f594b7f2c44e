//! `salvage` keeps all that the damage does not touch.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;
use turnstore::audit::{FindingKind, Salvaged, Stage, salvage};
use turnstore::{Check, Compact, ErrorCode, Reader, Revision, Sequence, Store};

use super::{alternating, history, kinds, shown, shown_in, varied, verified};
use crate::support::{
    Fixture, HEADER_BYTES, Wreck, assert_valid, code, copy_folder, frames, reply, texts, turns,
    user,
};

/// Requires the source to stay as it is, and the new store to verify and to take writes.
fn salvaged(wreck: &Wreck) -> (Salvaged, TempDir) {
    let (before, to) = (wreck.bytes(), TempDir::new().unwrap());
    let report = salvage(wreck.path(), &to, |_| {}).unwrap();
    assert!(wreck.bytes() == before, "the source was changed");

    let copy = Wreck::of(to.path());
    let store = Store::open(copy.path()).unwrap();
    shown(&store.reader()).unwrap();
    for row in store.reader().sessions().unwrap() {
        let session = store.session(&row.session).unwrap();
        assert_valid(&session.context().unwrap());
        assert!(session.append(&[user("Again")]).unwrap().revision > row.revision);
    }
    store.close().unwrap();
    assert_eq!(verified(copy.path()).problems, []);
    (report, to)
}

/// Each event of a session as its number, revision, hash and message.
fn events(folder: &Path) -> BTreeSet<(u64, Option<Revision>, String, Option<String>)> {
    let events = history(&Reader::open(folder).unwrap()).unwrap().into_iter();
    events.map(|it| (it.sequence.0, it.revision, it.hash, it.message)).collect()
}

#[test]
fn a_sound_store_is_copied_whole_with_its_workspace() {
    let (fixture, to) = (varied(), TempDir::new().unwrap());
    let report = salvage(fixture.path(), &to, |_| {}).unwrap();
    assert_eq!((report.gaps, report.notes, report.sessions), (vec![], vec![], 2));
    assert_eq!(shown_in(to.path()), shown_in(fixture.path()));
    let memory = fs::read_to_string(to.path().join("workspace/memory/2026-04-11.md"));
    assert_eq!(memory.unwrap(), "It is mended.\n");
}

#[test]
fn zeros_in_the_middle_cost_only_the_commits_that_they_touch() {
    let fixture = alternating(40);
    let (wreck, mut touched) = (Wreck::of(fixture.path()), Vec::new());
    wreck.edit(0, |bytes, frames| {
        let zeros = 2048..2560;
        let overlaps = |at: &usize| frames[*at].start < zeros.end && zeros.start < frames[*at].end;
        touched.extend((0..frames.len()).filter(overlaps).map(|at| at as u64 + 1));
        bytes[zeros].fill(0);
    });
    let lost = Some((Sequence(touched[0]), Sequence(*touched.last().unwrap())));
    assert_eq!(verified(wreck.path()).problems[0].lost, lost);

    let (report, to) = salvaged(&wreck);
    let mut expected = events(fixture.path());
    expected.retain(|event| !touched.contains(&event.0));
    assert_eq!(events(to.path()), expected);
    assert_eq!(report.gaps.iter().map(|gap| gap.lost).collect::<Vec<_>>(), [lost]);

    let recorded = verified(to.path()).notes.swap_remove(0);
    assert_eq!((recorded.kind, recorded.lost), (FindingKind::Gap, lost));
    assert_eq!(recorded.sessions, report.gaps[0].sessions);
    let stretches = recorded.sessions.iter().flat_map(|session| &session.revisions);
    let revisions: u64 = stretches.map(|(first, last)| last.0 - first.0 + 1).sum();
    assert_eq!(revisions, touched.len() as u64);
}

#[test]
fn the_loss_of_any_frame_costs_its_commit_and_no_more() {
    let fixture = varied();
    let whole = events(fixture.path());
    for (segment, bytes) in Wreck::of(fixture.path()).bytes().iter().enumerate() {
        for (index, frame) in frames(bytes).into_iter().enumerate() {
            for at in [frame.start, frame.end - 1] {
                let wreck = Wreck::of(fixture.path());
                wreck.edit(segment, |bytes, _| bytes[at] ^= 0xff);
                let (report, to) = salvaged(&wreck);
                let left = events(to.path());
                let is_reported = |sequence| {
                    let mut lost = report.gaps.iter().filter_map(|gap| gap.lost);
                    lost.any(|(first, last)| (first.0..=last.0).contains(sequence))
                };
                let missing: Vec<_> = whole.difference(&left).map(|event| event.0).collect();
                let place = format!("frame {index} of segment {segment}: {missing:?}");
                assert!(left.is_subset(&whole) && missing.iter().all(is_reported), "{place}");
                // Only two commits have more than one event.
                let commits = [&[1, 2, 3][..], &[17, 18]];
                assert!(missing.len() <= 1 || commits.contains(&&missing[..]), "{place}");
            }
        }
    }
}

#[test]
fn what_is_left_of_any_missing_segment_or_wiped_header_is_saved() {
    let fixture = varied();
    for segment in 0..3 {
        let wreck = Wreck::of(fixture.path());
        wreck.edit(segment, |bytes, frames| bytes[..frames[0].start].fill(0));
        assert_eq!(shown_in(salvaged(&wreck).1.path()), shown_in(fixture.path()));

        let first = |path: &PathBuf| path.file_stem()?.to_str()?.parse().ok();
        let firsts: Vec<u64> = wreck.segments().iter().filter_map(first).collect();
        let gone = firsts[segment]..firsts.get(segment + 1).copied().unwrap_or(u64::MAX);
        fs::remove_file(&wreck.segments()[segment]).unwrap();
        let mut expected = events(fixture.path());
        expected.retain(|event| !gone.contains(&event.0));
        assert_eq!(events(salvaged(&wreck).1.path()), expected);
    }
}

#[test]
fn a_session_with_a_gap_is_counted_compacted_and_salvaged_again() {
    let fixture = Fixture::new();
    turns(&fixture.session(), 40, 200);
    fixture.store.close().unwrap();
    let wreck = Wreck::of(fixture.path());
    wreck.edit(0, |bytes, frames| bytes[frames[20].start] = 0);
    let (_, to) = salvaged(&wreck);

    let store = Store::open(&to).unwrap();
    let session = store.session("s").unwrap();
    let tokens: u64 = session.context().unwrap().iter().map(|entry| entry.tokens()).sum();
    assert_eq!(json!(session.row().unwrap())["projected_tokens"], tokens);
    assert_eq!(session.row().unwrap().messages, 78);
    session.compact(&Check::new(8192), Compact::Automatic).unwrap();
    session.append(&[reply("Last")]).unwrap();
    store.close().unwrap();

    let wreck = Wreck::of(to.path());
    wreck.edit(0, |bytes, frames| bytes[frames[50].start] = 0);
    let (_, to) = salvaged(&wreck);
    assert_eq!(kinds(&verified(to.path()).notes)[..2], [FindingKind::Gap; 2]);
    let transcript = texts(Reader::open(&to).unwrap().session("s").unwrap().transcript());
    assert_eq!((transcript.len(), &*transcript[76]), (77, "Last"));
}

#[test]
fn it_writes_into_no_folder_that_holds_something() {
    let fixture = varied();
    let before = shown_in(fixture.path());
    for to in [fixture.path().to_owned(), fixture.path().join("log/../log/copy")] {
        assert_eq!(code(salvage(fixture.path(), to, |_| {})), ErrorCode::BadRequest);
    }
    assert_eq!(shown_in(fixture.path()), before);
}

#[test]
fn a_salvage_starts_again_if_an_erase_cuts_a_segment_short_meanwhile() {
    let fixture = Fixture::new();
    for text in ["Kept", "A secret"] {
        fixture.session().append(&[user(text)]).unwrap();
    }
    let (source, to) = (Wreck::of(fixture.path()), tempfile::tempdir().unwrap());
    fixture.session().erase(&[Revision(2)], "asked").unwrap();
    // As a full disk leaves it: the first segment keeps its header, and a piece follows it.
    let pieces = Wreck::of(fixture.path());
    pieces.split(0, 1);
    pieces.edit(0, |bytes, _| {
        bytes[..HEADER_BYTES].copy_from_slice(&source.bytes()[0][..HEADER_BYTES])
    });
    let mut change = Some(|| copy_folder(pieces.path(), source.path()));
    salvage(source.path(), &to, |now| {
        // At the end of the first pass.
        let is_due = now.stage == Stage::Checking && now.done == now.total;
        if let Some(change) = change.take_if(|_| is_due) {
            change();
        }
    })
    .unwrap();
    assert!(change.is_none());
    assert_eq!(
        texts(Reader::open(&to).unwrap().session("s").unwrap().transcript()),
        ["Kept", "[erased]"]
    );
}
