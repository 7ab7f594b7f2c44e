//! What a fork gets, and what it does not.

use turnstore::audit::{Search, search};
use turnstore::{
    Append, Check, Compact, Describe, Durability, ErrorCode, Options, Reader, Revision, Row, Select,
};

use super::{chat, fork, labels, open};
use crate::audit::{SECRET, begin, flush};
use crate::support::*;

fn hits(it: &Fixture, key: &str, text: &str) -> usize {
    let scope = Search::default().session(open(it, key).key().clone()).private(true);
    search(&it.store.reader(), text, &scope).unwrap().count()
}

fn counts(row: &Row) -> [u64; 6] {
    let Row { messages, projected_tokens, reported_tokens, active_bytes, compactions, .. } = *row;
    [messages, projected_tokens, reported_tokens, active_bytes, compactions, row.cycle.0]
}

#[test]
fn it_has_the_context_the_counts_and_the_owner_and_then_goes_its_own_way() {
    let mut it = Fixture::new();
    let source = chat(&it, "s", "one");
    source.describe(&Describe::default().labels(labels(&[("pinned", "yes")]))).unwrap();
    turns(&source, 30, 900);
    source.compact(&Check::new(32_768), Compact::Automatic).unwrap();
    source.append_with(&[reply("Done")], &Append::default().usage_tokens(20_000)).unwrap();
    let (then, context) = (source.row().unwrap(), jsons(source.context()));
    source.append(&[user("In the source")]).unwrap();
    it.wait(60);

    let row = source.fork("fork", Some(then.revision)).unwrap();
    assert_eq!((counts(&row), row.revision.0), (counts(&then), then.revision.0 + 1));
    assert_eq!((row.owner, row.title, row.labels), (then.owner, None, labels(&[])));
    assert_eq!((row.created - then.created).num_seconds(), 60);
    let from = row.forked_from.unwrap();
    assert_eq!((from.session.as_str(), from.revision), ("s", then.revision));

    open(&it, "fork").append(&[user("In the fork")]).unwrap();
    source.reset(None).unwrap();
    it.crash();
    let expected = [context, vec![user("In the fork")]].concat();
    for reader in [it.store.reader(), Reader::open(it.path()).unwrap()] {
        assert_eq!(jsons(reader.session("fork").unwrap().context()), expected);
    }
}

#[test]
fn it_copies_no_message() {
    let it = Fixture::new();
    let log_bytes = || {
        let bytes = Wreck::of(it.path()).bytes().remove(0);
        frames(&bytes).last().unwrap().end
    };
    let cost = |key: &str, rounds| {
        turns(&open(&it, key), rounds, 100);
        let before = log_bytes();
        open(&it, key).fork(format!("{key}2"), None).unwrap();
        log_bytes() - before
    };
    let (short, long) = (cost("a", 1), cost("b", 200));
    // Larger counts take more bytes.
    assert!(short.max(long) < 200, "{short} and {long} bytes");
}

#[test]
fn a_compaction_in_it_summarises_what_it_inherited_and_leaves_the_source_alone() {
    let it = Fixture::new();
    let source = it.session();
    turns(&source, 30, 900);
    let (fork, before) = (fork(&it, &source, "fork", None), jsons(source.context()));
    let done = fork.compact(&Check::new(32_768), Compact::Automatic).unwrap();
    assert!(done.tokens_after < done.tokens_before && !done.summarised.is_empty());
    assert_valid(&fork.context().unwrap());
    assert_eq!(jsons(fork.transcript()), jsons(source.transcript()));
    assert_eq!(jsons(source.context()), before);
}

#[test]
fn the_flushes_and_titles_of_its_source_stay_there() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    source.describe(&Describe::default().title(SECRET)).unwrap();
    let done = flush(&source, SECRET);
    let open_one = {
        turns(&source, 30, 900);
        source.compact(&Check::new(32_768), Compact::Automatic).unwrap();
        begin(&source)
    };
    source.append_with(&[reply(SECRET)], &Append::default().flush(open_one)).unwrap();
    let fork = fork(&it, &source, "fork", None);

    let row = fork.row().unwrap();
    assert_eq!((row.open_flush, row.flush_marker), (None, None));
    assert_eq!(fork.flushes().unwrap(), []);
    assert_eq!(fork.compactions().unwrap()[0].flush, None);
    for flush in [done, open_one] {
        assert!(fork.context_with(&Select::default().flush(flush)).is_err());
        assert!(fork.append_with(&[reply("Mine")], &Append::default().flush(flush)).is_err());
    }
    for revision in 1..=row.revision.0 {
        let view = fork.at(Revision(revision));
        let events = Vec::from_iter(view.events(Revision(1)).private(true));
        let all = (view.row().unwrap(), view.context().unwrap(), view.flushes().unwrap(), events);
        assert!(!format!("{all:?}").contains(SECRET), "at {revision}");
    }
    let hits = |key, text| hits(&it, key, text);
    assert_eq!((hits("fork", SECRET), hits("fork", "At noon")), (0, hits("s", "At noon")));
    assert!(hits("s", SECRET) >= 3 && hits("s", "At noon") >= 1);
    assert_eq!(source.row().unwrap().open_flush, Some(open_one));
    flush(&fork, "Its own note");
    assert_eq!(fork.flushes().unwrap().len(), 1);
}

#[test]
fn forks_of_forks_go_to_any_depth() {
    let mut it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
    let (mut newest, depth) = (it.session(), 300);
    for number in 0..depth {
        newest.append(&[user(&number.to_string())]).unwrap();
        newest = fork(&it, &newest, &format!("fork {number}"), None);
    }
    it.restart();
    let newest = open(&it, newest.key().as_str());
    assert_eq!(texts(newest.transcript()), Vec::from_iter((0..depth).map(|it| it.to_string())));

    // One from an inherited revision needs only the session that holds it.
    let row = newest.fork("early", Some(Revision(3))).unwrap();
    assert_eq!(row.forked_from.unwrap().session.as_str(), "fork 0");
    assert_eq!(texts(open(&it, "early").context()), ["0", "1"]);
}

#[test]
fn one_from_revision_0_is_empty() {
    let it = Fixture::new();
    let fork = fork(&it, &chat(&it, "s", "one"), "fork", Some(0));
    assert_eq!(fork.append(&[user("Hello")]).unwrap().revision, Revision(2));
    assert_eq!(texts(fork.context()), ["Hello"]);
    assert_eq!(fork.row().unwrap().owner.as_deref(), Some("one"));
}

#[test]
fn a_refused_fork_writes_nothing() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    source.keyed("k").fork("taken", None).unwrap();
    let before = it.store.reader().sessions().unwrap();
    for (refused, field) in [
        (source.fork("taken", None), "to: "),
        (source.fork("s", None), "to: "),
        (source.fork("x".repeat(513), None), "to: "),
        (source.fork("new", Some(Revision(4))), "at: "),
    ] {
        let error = refused.unwrap_err();
        assert!(error.to_string().starts_with(field), "{error}");
    }
    assert_eq!(code(open(&it, "nobody").fork("new", None)), ErrorCode::NoSuchSession);
    assert_eq!(code(source.expecting(Revision(2)).fork("new", None)), ErrorCode::RevisionConflict);
    assert_eq!(code(source.keyed("k").fork("taken", Some(Revision(2)))), ErrorCode::KeyConflict);
    assert_eq!(it.store.reader().sessions().unwrap(), before);
}

#[test]
fn it_is_not_told_the_reason_for_an_erasure_from_before_it() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    source.erase(&[Revision(2)], SECRET).unwrap();
    fork(&it, &source, "fork", None);
    assert_eq!([hits(&it, "s", SECRET), hits(&it, "fork", SECRET)], [1, 0]);
}

#[test]
fn its_row_at_an_inherited_revision_has_its_own_creation_time() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    it.wait(60);
    let fork = fork(&it, &source, "fork", None);
    let (created, answered) = (fork.row().unwrap().created, source.row().unwrap().last_active);
    let times = |at| fork.at(Revision(at)).row().map(|it| (it.created, it.last_active)).unwrap();
    assert_eq!([times(1), times(3)], [(created, created), (created, answered)]);
}
