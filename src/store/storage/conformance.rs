//! What every back end must do, through the trait alone. A new one adds a line at the end.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

use super::commit::Commit;
use super::local::{Local, Saved};
use super::{Outcome, Storage};
use crate::event::fact::{Erasure, Fact, PublicFact, StoreFact};
use crate::event::session::{ForkPoint, Forked};
use crate::event::{Event, RequestMark};
use crate::ids::SessionId;
use crate::policy::decision::{Draft, Origin};
use crate::projection::History;
use crate::projection::listing::Place;
use crate::projection::session::SessionState;
use crate::view::Content;
use crate::{Describe, ErrorCode, List, Options, Order, Revision, Sequence, SessionKey};

fn key(name: &str) -> SessionKey {
    SessionKey::new(name).unwrap()
}

fn state(storage: &dyn Storage, name: &str) -> SessionState {
    storage.session(&key(name)).unwrap().state
}

fn draft(fact: PublicFact, text: &str) -> Draft<'_> {
    Draft { fact: Fact::Public(fact), parts: vec![text.into()], origin: Origin::default() }
}

fn texts(texts: &[&str], request: Option<RequestMark>) -> Commit {
    Commit::new(texts.iter().map(|it| draft(PublicFact::Opaque, it)).collect(), request).unwrap()
}

/// `None` on a conflict.
fn commit(storage: &dyn Storage, base: Option<&SessionState>, it: Commit) -> Option<Vec<Event>> {
    let Outcome::Queued(events, mark) = storage.commit(base, it).unwrap() else { return None };
    storage.durable(mark).unwrap();
    Some(events)
}

fn add(storage: &dyn Storage, name: &str, added: &[&str]) -> Vec<Event> {
    commit(storage, Some(&state(storage, name)), texts(added, None)).unwrap()
}

fn prune(storage: &dyn Storage, it: SessionState) -> bool {
    commit(storage, None, Commit::of_store(StoreFact::Pruned(vec![it.into()]), None)).is_some()
}

/// Commits one event that has no content.
fn state_fact(storage: &dyn Storage, name: &str, fact: PublicFact) {
    let it = Commit::new(vec![Draft { parts: Vec::new(), ..draft(fact, "") }], None).unwrap();
    commit(storage, Some(&state(storage, name)), it).unwrap();
}

fn fork(storage: &dyn Storage, source: &str, name: &str) {
    let SessionState { id, key, revision, chain, cycle, .. } = state(storage, source);
    let forked = Forked {
        from: ForkPoint { id, key, revision, chain },
        snapshot: Default::default(),
        cycle,
        compactions: 0,
        compacted_ms: None,
        erased: Revision(0),
        owner: None,
    };
    state_fact(storage, name, PublicFact::Forked(forked.into()));
}

fn keys(states: Vec<SessionState>) -> Vec<String> {
    states.into_iter().map(|state| state.key.into()).collect()
}

fn listed(storage: &dyn Storage) -> Vec<String> {
    let mut keys = Vec::new();
    storage.list(&mut |state| keys.push(state.key.into())).unwrap();
    keys
}

/// The texts of at most `count` events.
fn fed(storage: &dyn Storage, next: &mut Sequence, count: usize) -> Vec<String> {
    let (mut texts, mut left) = (Vec::new(), count);
    let fed = storage.feed(next, false, &mut |event| {
        texts.extend(event.content.into_iter().flatten());
        left -= 1;
        if left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    fed.map(|()| texts).unwrap()
}

fn a_session_stays_as_it_was_loaded(storage: &dyn Storage) {
    let first = add(storage, "a", &["one", "two"]);
    let loaded = storage.session(&key("a")).unwrap();
    add(storage, "a", &["three"]);
    assert_eq!(loaded.event(Revision(2)).unwrap().as_ref(), first.last());
    assert_eq!(loaded.first_part(Revision(1)).unwrap().unwrap(), "one");
    assert_eq!(loaded.event(Revision(3)).unwrap(), None);
    assert_eq!(state(storage, "b").revision, Revision(0));
}

fn a_commit_on_an_outdated_state_writes_nothing(storage: &dyn Storage) {
    let absent = state(storage, "a");
    add(storage, "a", &["one"]);
    let old = state(storage, "a");
    add(storage, "a", &["two"]);
    for base in [&absent, &old] {
        assert_eq!(commit(storage, Some(base), texts(&["late"], None)), None);
    }
    assert!(!prune(storage, old));
    assert_eq!(storage.last().unwrap(), Sequence(2));

    let pruned = state(storage, "a");
    assert!(prune(storage, pruned.clone()));
    assert_eq!(commit(storage, Some(&pruned), texts(&["late"], None)), None);
}

fn a_request_is_found_in_its_own_session_only(storage: &dyn Storage) {
    let other = add(storage, "b", &["other"])[0].common.session;
    let mark = RequestMark { key: [1; 16], shape: [2; 8] };
    let base = state(storage, "a");
    let first = commit(storage, Some(&base), texts(&["one", "two"], Some(mark))).unwrap().remove(0);
    assert_eq!(storage.request(other, &mark.key).unwrap(), None);
    assert_eq!(storage.request(first.common.session, &mark.key).unwrap(), Some(first));
}

fn the_feed_starts_and_stops_anywhere(storage: &dyn Storage) {
    let all: Vec<_> = (1..=400).map(|number| number.to_string()).collect();
    for (index, four) in all.iter().map(String::as_str).collect::<Vec<_>>().chunks(4).enumerate() {
        add(storage, ["a", "b"][index % 2], four);
    }
    for from in 1..=398 {
        let mut next = Sequence(from as u64);
        assert_eq!(fed(storage, &mut next, 3), all[from - 1..][..3]);
        assert_eq!(next.0, from as u64 + 3);
    }
}

fn listing_lets_commits_pass(storage: &dyn Storage) {
    let names = ["c", "a", "d", "b"];
    for name in [names, names].concat().into_iter().take(7) {
        add(storage, name, &["one"]);
    }
    let mut seen: Vec<String> = Vec::new();
    std::thread::scope(|scope| {
        let listing = storage.list(&mut |state| {
            seen.push(state.key.into());
            let (sender, done) = mpsc::channel();
            scope.spawn(move || sender.send(add(storage, "a", &["more"])));
            done.recv_timeout(Duration::from_secs(60)).expect("a commit waits for the listing");
        });
        listing.unwrap();
    });
    assert_eq!(seen, names);
}

fn an_intent_hides_at_once_and_a_loaded_session_outlives_the_removal(storage: &dyn Storage) {
    add(storage, "gone", &["old"]);
    add(storage, "a", &[&["secret"][..], &["kept"; 300]].concat());
    let loaded = storage.session(&key("a")).unwrap();
    let erasure = Erasure { events: vec![Revision(1)], parts: Vec::new(), snapshot: None };
    let intent = Commit::new(vec![draft(PublicFact::Erased(erasure), "why")], None).unwrap();
    commit(storage, Some(&loaded.state), intent).unwrap();
    assert!(prune(storage, state(storage, "gone")));
    for _ in ["before", "after"] {
        assert_eq!(listed(storage), ["a"]);
        assert_eq!(storage.session(&key("a")).unwrap().content(Revision(1)).unwrap(), [None]);
        assert_eq!(fed(storage, &mut Sequence(1), 2), ["kept"]);
        storage.remove().unwrap();
    }
    for revision in [300, 2, 200].map(Revision) {
        assert_eq!(loaded.first_part(revision).unwrap().unwrap(), "kept");
    }
}

fn a_page_has_each_session_once_and_where_it_now_belongs(storage: &dyn Storage) {
    let give = |name, owner| {
        let facts = Describe::default().owner(owner).facts().unwrap();
        state_fact(storage, name, PublicFact::Described(facts.into()));
    };
    ["c", "a", "moved", "d", "gone", "b"].into_iter().for_each(|name| give(name, "one"));
    give("moved", "two");
    state_fact(storage, "a", PublicFact::Reset(Default::default()));
    assert!(prune(storage, state(storage, "gone")));

    let in_pairs = |list: List| {
        let mut all = Vec::new();
        loop {
            let after = all.last().map(|last| Place::of(last, list.order));
            match storage.page(&list, after.as_ref(), 2).unwrap() {
                page if page.is_empty() => return keys(all),
                page => all.extend(page),
            }
        }
    };
    let of = |owner| List::default().owner(owner);
    for _ in ["before", "after"] {
        assert_eq!(keys(storage.page(&of("one"), None, 2).unwrap()), ["a", "b"]);
        assert_eq!(in_pairs(of("one")), ["a", "b", "c", "d"]);
        assert_eq!(in_pairs(of("one").order(Order::Recent)), ["a", "b", "d", "c"]);
        assert_eq!(in_pairs(of("two")), ["moved"]);
        assert_eq!(in_pairs(List::default().order(Order::Recent)), ["a", "b", "d", "moved", "c"]);
        storage.remove().unwrap();
    }
}

fn a_key_that_is_used_again_before_its_removal_stays_in_its_lists(storage: &dyn Storage) {
    let names = Vec::from_iter((10..40).map(|it| it.to_string()));
    let give = |name: &str| {
        let facts = Describe::default().owner("one").facts().unwrap();
        state_fact(storage, name, PublicFact::Described(facts.into()));
    };
    for name in &names {
        give(name);
        assert!(prune(storage, state(storage, name)));
        give(name);
    }
    storage.remove().unwrap();
    assert_eq!(keys(storage.page(&List::default().owner("one"), None, 99).unwrap()), names);
}

fn a_fork_is_found_from_its_source_and_reads_through_it(storage: &dyn Storage) {
    let source = add(storage, "a", &["one", "two"])[0].common.session;
    fork(storage, "a", "b");
    fork(storage, "b", "c");
    add(storage, "a", &["not inherited"]);
    assert_eq!(add(storage, "c", &["own"])[0].common.revision, Revision(5));
    let loaded = storage.session(&key("c")).unwrap();
    let text = |revision| loaded.first_part(Revision(revision)).unwrap().unwrap();
    assert_eq!([text(2), text(5)], ["two", "own"]);

    let forks = |id: SessionId| keys(storage.forks(&[id]).unwrap());
    let middle = state(storage, "b").id;
    assert_eq!([forks(source), forks(middle)], [["b"], ["c"]]);
    assert_eq!(storage.session_by_id(loaded.state.id).unwrap().unwrap().state, loaded.state);
    assert!(prune(storage, loaded.state.clone()));
    assert!(forks(middle).is_empty() && storage.session_by_id(loaded.state.id).unwrap().is_none());
}

fn a_commit_to_several_sessions_needs_each_as_it_was_seen(storage: &dyn Storage) {
    add(storage, "a", &["one"]);
    add(storage, "b", &["one"]);
    let both = |other: SessionState| {
        let erased = || {
            let erasure = Erasure { events: vec![Revision(1)], parts: Vec::new(), snapshot: None };
            vec![draft(PublicFact::Erased(erasure), "why")]
        };
        let it = Commit::new(erased(), None).unwrap().and(vec![(other, erased())]).unwrap();
        commit(storage, Some(&state(storage, "a")), it)
    };
    let old = state(storage, "b");
    add(storage, "b", &["two"]);
    assert_eq!((both(old), storage.last().unwrap()), (None, Sequence(3)));

    let events = both(state(storage, "b")).unwrap();
    let places =
        events.iter().map(|it| (it.common.session.0, it.common.revision.0, it.ends_commit));
    assert_eq!(Vec::from_iter(places), [(2, 3, false), (1, 2, true)]);
}

fn a_commit_wakes_only_those_who_watch_it(storage: &dyn Storage) {
    let watches = [Some(&key("a")), None, Some(&key("b"))].map(|it| storage.changes(it));
    let are_woken = || {
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        watches.each_ref().map(|it| std::pin::pin!(it.changed()).poll(&mut context).is_ready())
    };
    assert_eq!(are_woken(), [false; 3]);
    add(storage, "a", &["one"]);
    assert_eq!(are_woken(), [true, true, false]);
    storage.close().unwrap();
    assert_eq!(are_woken(), [true; 3]);
    assert_eq!(storage.last().unwrap_err().code(), ErrorCode::MustReopen);
}

/// Runs every check on a new store, which `$with` gives to the function that it is called with.
macro_rules! conforms {
    ($name:ident, $with:expr $(, #[$skip:meta])?) => {
        conforms!($name, $with, [$(#[$skip])?] a_session_stays_as_it_was_loaded
            a_commit_on_an_outdated_state_writes_nothing
            a_request_is_found_in_its_own_session_only
            the_feed_starts_and_stops_anywhere
            listing_lets_commits_pass
            an_intent_hides_at_once_and_a_loaded_session_outlives_the_removal
            a_page_has_each_session_once_and_where_it_now_belongs
            a_key_that_is_used_again_before_its_removal_stays_in_its_lists
            a_fork_is_found_from_its_source_and_reads_through_it
            a_commit_to_several_sessions_needs_each_as_it_was_seen
            a_commit_wakes_only_those_who_watch_it);
    };
    ($name:ident, $with:expr, $skip:tt $($check:ident)*) => {
        mod $name {
            $(conforms!(@one $with, $skip $check);)*
        }
    };
    (@one $with:expr, [$($skip:tt)*] $check:ident) => {
        #[test] $($skip)* fn $check() { $with(super::$check) }
    };
}

/// With small segments and batches, so that rows are both in memory and in tables.
fn in_a_folder(saved: Saved, batch_events: u64, check: fn(&dyn Storage)) {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), Options::default());
    (options.tuning.segment_bytes, options.tuning.batch_events) = (4000, batch_events);
    check(&Local::for_writing(folder.path(), options, saved, &mut |_, _| {}).unwrap());
}

conforms!(local, |check| super::in_a_folder(super::Saved::Reuse, 1, check));
conforms!(local_in_longer_batches, |check| super::in_a_folder(super::Saved::Reuse, 6, check));
conforms!(local_without_tables, |check| super::in_a_folder(super::Saved::Without, 1, check));

#[cfg(feature = "postgres")]
fn in_a_database(check: fn(&dyn Storage)) {
    let server =
        std::env::var("TURNSTORE_POSTGRES").expect("TURNSTORE_POSTGRES must name a server");
    let schema = u64::from_le_bytes(crate::event::content::random().unwrap());
    let url = format!("{}?schema=test_{schema}", server.split_once("//").unwrap().1);
    let (address, options) = (super::postgres::Address::parse(&url).unwrap(), Options::default());
    check(
        &super::postgres::Postgres::for_writing(&address, options, false, &mut |_, _| {}).unwrap(),
    );
}

#[cfg(feature = "postgres")]
conforms!(postgres, super::in_a_database, #[ignore = "needs TURNSTORE_POSTGRES"]);
