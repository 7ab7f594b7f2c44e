//! Forks as the auditor's and the operator's tools see them.

use std::path::Path;

use tempfile::TempDir;
use turnstore::audit::{Anchor, FindingKind, anchor, salvage, verify};
use turnstore::interop::{self, Import};
use turnstore::{Describe, List, Prune, Reader, Revision, SessionKey, Store};

use super::{chat, fork, listed, open};
use crate::audit::{SECRET, flush, summarise};
use crate::support::*;

/// `s` has events 1 to 3 and 6, and `fork` has 4 and 5. Each is a commit of its own.
fn forked() -> Fixture {
    let it = Fixture::new();
    let source = it.session();
    for text in ["One", "Two", "Three"] {
        source.append(&[user(text)]).unwrap();
    }
    fork(&it, &source, "fork", Some(2)).append(&[user("Its own")]).unwrap();
    source.append(&[user("Four")]).unwrap();
    it.store.close().unwrap();
    it
}

/// Each problem's kind, with the sessions that it names.
fn problems(folder: &Path, anchor: Option<&Anchor>) -> Vec<(FindingKind, Vec<String>)> {
    let problems = verify(folder, anchor, |_| {}).unwrap().problems.into_iter();
    problems
        .map(|it| (it.kind, it.sessions.iter().map(|it| it.session.to_string()).collect()))
        .collect()
}

fn salvaged_without(it: &Fixture, event: usize) -> TempDir {
    let (wreck, to) = (Wreck::of(it.path()), TempDir::new().unwrap());
    wreck.edit(0, |bytes, frames| bytes[frames[event - 1].start] = 0);
    salvage(wreck.path(), &to, |_| {}).unwrap();
    assert_eq!(problems(to.path(), None), []);
    to
}

#[test]
fn an_anchor_holds_through_new_forks_erasures_and_prunes() {
    let mut it = forked();
    let anchor = anchor(it.path(), |_| {}).unwrap();
    it.restart();
    fork(&it, &open(&it, "fork"), "deeper", None).erase(&[Revision(1)], "asked").unwrap();
    let report = verify(it.path(), Some(&anchor), |_| {}).unwrap();
    assert_eq!((report.ok, report.proven), (true, Some(2)));
    let forks = ["fork", "deeper"].map(|key| SessionKey::new(key).unwrap());
    it.store.prune(&Prune::default().sessions(forks.into())).unwrap();
    assert_eq!(problems(it.path(), Some(&anchor)), []);
}

#[test]
fn an_anchor_notes_what_is_erased_of_that_which_a_fork_inherited() {
    let mut it = forked();
    let anchor = anchor(it.path(), |_| {}).unwrap();
    it.restart();
    open(&it, "s").erase(&[Revision(2), Revision(3)], "asked").unwrap();
    let notes = verify(it.path(), Some(&anchor), |_| {}).unwrap().notes;
    let note = notes.iter().find(|note| note.message.starts_with("anchored content")).unwrap();
    let erased = note.sessions.iter().map(|it| (it.session.as_str(), it.revisions.clone()));
    let (two, three) = (Revision(2), Revision(3));
    assert_eq!(Vec::from_iter(erased), [("s", vec![(two, three)]), ("fork", vec![(two, two)])]);
}

#[test]
fn a_salvage_costs_a_fork_only_what_it_inherited_of_the_loss() {
    let it = forked();
    let before = anchor(it.path(), |_| {}).unwrap();
    for (event, kept, unproven) in [
        (1, &["Two", "Its own"][..], &["s", "fork"][..]),
        (2, &["One", "Its own"], &["s", "fork"]),
        (3, &["One", "Two", "Its own"], &["s"]),
    ] {
        let to = salvaged_without(&it, event);
        let store = Store::open(&to).unwrap();
        let fork = store.session("fork").unwrap();
        assert_eq!(texts(fork.context()), kept, "without {event}");
        fork.append(&[user("Again")]).unwrap();
        let failed = problems(to.path(), Some(&before)).into_iter().flat_map(|(_, keys)| keys);
        assert_eq!(Vec::from_iter(failed), unproven, "without {event}");
        assert_eq!(problems(to.path(), Some(&anchor(&to, |_| {}).unwrap())), []);
    }
}

#[test]
fn damage_to_an_inherited_event_names_the_fork_too() {
    let wreck = Wreck::of(forked().path());
    wreck.edit(0, |bytes, frames| bytes[frames[0].start] = 0);
    let mut named = problems(wreck.path(), None).remove(0).1;
    named.sort();
    assert_eq!(named, ["fork", "s"]);
}

#[test]
fn a_fork_that_loses_its_first_event_keeps_its_key_and_its_own_messages() {
    let to = salvaged_without(&forked(), 4);
    let reader = Reader::open(&to).unwrap();
    assert_eq!(listed(&reader, &List::default()), "fork s");
    assert_eq!(texts(reader.session("fork").unwrap().transcript()), ["Its own"]);
}

#[test]
fn an_export_of_a_fork_stands_alone_and_has_only_its_own_title() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    flush(&source, SECRET);
    summarise(&source, "Tides came up.");
    let fork = fork(&it, &source, "fork", None);
    fork.describe(&Describe::default().title("Its own")).unwrap();
    fork.append(&[user("More")]).unwrap();
    let text: String = interop::export(&fork).map(Result::unwrap).collect();
    assert!(text.lines().next().unwrap().contains(r#""forkedFrom":{"sessionKey":"s","#));
    assert!(text.contains(r#""name":"Its own""#));
    assert!(!text.contains(SECRET) && !text.contains("About s"));

    let (other, file) = (Fixture::new(), it.path().join("fork.jsonl"));
    std::fs::write(&file, text).unwrap();
    Import::find([&file], |_| {}).run(&other.store, |_| {}).unwrap();
    assert_eq!(texts(open(&other, "fork").context()), texts(fork.context()));
    assert_eq!(texts(open(&other, "fork").transcript()), texts(fork.transcript()));
}

#[cfg(feature = "report")]
#[test]
fn the_report_of_a_fork_marks_what_it_inherited() {
    use turnstore::audit::{Report, report};
    let it = Fixture::new();
    let source = chat(&it, "<i>s", "one");
    flush(&source, SECRET);
    let fork = fork(&it, &source, "fork", None);
    let marked = Describe::default().title("<i>t").owner("<i>o").parent("<i>s");
    fork.describe(&marked.labels(super::labels(&[("<i>n", "<i>v")]))).unwrap();
    fork.append(&[user("More")]).unwrap();
    let page = report(&fork, &Report::default().private(true)).unwrap();
    assert_eq!(page.matches(">inherited<").count(), 2);
    assert!(page.contains("A fork of &#60;i&#62;s at revision 8") && page.contains("At noon."));
    for text in ["t", "o", "n", "v"] {
        assert!(
            page.contains(&format!("&#60;i&#62;{text}")) && !page.contains(&format!("<i>{text}"))
        );
    }
    assert!(!page.contains(SECRET) && !page.contains("About"));
}
