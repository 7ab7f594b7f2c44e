//! Taking an anchor, reading it back, and what it proves.

use std::path::Path;

use tempfile::TempDir;
use turnstore::audit::{Anchor, FindingKind, anchor, salvage, verify};
use turnstore::{ErrorCode, Store};

use super::{alternating, varied, verified};
use crate::support::{Fixture, Wreck, code, user};

fn anchored(folder: &Path) -> Anchor {
    anchor(folder, |_| {}).unwrap()
}

/// Each problem's kind, with the session that it names.
fn failures(folder: &Path, anchor: &Anchor) -> Vec<(FindingKind, String)> {
    let problems = verify(folder, Some(anchor), |_| {}).unwrap().problems.into_iter();
    problems.map(|it| (it.kind, it.sessions[0].session.as_str().to_owned())).collect()
}

#[test]
fn a_store_that_has_grown_extends_its_anchor() {
    let fixture = varied();
    let anchor = anchored(fixture.path());
    let store = Store::open(fixture.path()).unwrap();
    store.session("s").unwrap().reset(None).unwrap();
    store.session("new").unwrap().append(&[user("Hello")]).unwrap();
    let report = verify(fixture.path(), Some(&anchor), |_| {}).unwrap();
    assert_eq!((report.ok, report.proven), (true, Some(2)));
}

#[test]
fn a_log_cut_at_a_commit_passes_alone_but_not_against_an_anchor() {
    let fixture = alternating(4);
    let (anchor, wreck) = (anchored(fixture.path()), Wreck::of(fixture.path()));
    wreck.edit(0, |bytes, frames| bytes.truncate(frames[0].end));
    assert!(verified(wreck.path()).ok);
    let expected = [(FindingKind::CutShort, "a".into()), (FindingKind::Removed, "b".into())];
    assert_eq!(failures(wreck.path(), &anchor), expected);
}

#[test]
fn another_store_with_the_same_words_is_a_rewrite() {
    let anchor = anchored(alternating(4).path());
    let expected = ["a", "b"].map(|key| (FindingKind::Rewritten, key.into()));
    assert_eq!(failures(alternating(4).path(), &anchor), expected);
}

#[test]
fn after_a_salvage_only_sessions_with_a_gap_need_a_new_anchor() {
    let (fixture, to) = (alternating(10), TempDir::new().unwrap());
    let (before, wreck) = (anchored(fixture.path()), Wreck::of(fixture.path()));
    wreck.edit(0, |bytes, frames| bytes[frames[5].start] = 0);
    assert_eq!(code(anchor(wreck.path(), |_| {})), ErrorCode::Damaged);

    salvage(wreck.path(), &to, |_| {}).unwrap();
    assert_eq!(failures(to.path(), &before), [(FindingKind::Unproven, "b".into())]);
    assert_eq!(failures(to.path(), &anchored(to.path())), []);
}

#[test]
fn it_reads_back_as_an_editor_saves_it_and_with_any_key() {
    let fixture = Fixture::new();
    let empty = anchored(fixture.path());
    assert_eq!(empty.to_string().parse::<Anchor>().unwrap(), empty);
    for key in ["会話 🦀", "a\n\u{1b}[2J\u{9b}\u{202e}"] {
        fixture.store.session(key).unwrap().append(&[user("A")]).unwrap();
    }
    let anchor = anchored(fixture.path());
    let text = anchor.to_string();
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
    let saved = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n\r\n"));
    assert_eq!(saved.parse::<Anchor>().unwrap(), anchor);
}

#[test]
fn a_broken_or_empty_anchor_is_refused_by_line() {
    let text = anchored(alternating(2).path()).to_string();
    for (text, place) in [(&text[..text.len() - 9], "line 2"), ("\n", "line 1")] {
        let error = text.parse::<Anchor>().unwrap_err();
        assert!(error.to_string().starts_with(place), "{error}");
    }
}
