//! Filters, orders and pages.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnstore::{Describe, Durability, List, Options, Order, Prune, Reader, Row, SessionKey};

use super::{chat, keys, labels, listed, open};
use crate::support::*;

fn recent() -> List {
    List::default().order(Order::Recent)
}

fn paged(reader: &Reader, list: &List, limit: usize) -> Vec<Row> {
    let (mut rows, mut list) = (Vec::new(), list.clone().limit(limit));
    loop {
        let page = reader.list(&list).unwrap();
        assert!(page.sessions.len() == limit || page.next.is_none());
        assert!(!page.sessions.is_empty() || rows.is_empty(), "the last page has no `next`");
        rows.extend(page.sessions);
        let Some(next) = page.next else { return rows };
        list = list.after(next);
    }
}

#[test]
fn filters_combine_and_match_whole_values() {
    let it = Fixture::new();
    for (key, owner) in [("web/a", "one"), ("web/b", "one1"), ("app/c", "one"), ("web/d", "one")] {
        chat(&it, key, owner);
    }
    let pinned = Describe::default().labels(labels(&[("pinned", "yes"), ("team", "x")]));
    for key in ["web/b", "app/c", "web/d"] {
        open(&it, key).describe(&pinned.clone().parent("web/a")).unwrap();
    }
    let (reader, all) = (it.store.reader(), List::default);
    assert_eq!(reader.list(&all()).unwrap().sessions, reader.sessions().unwrap());
    assert_eq!(listed(&reader, &all().owner("one")), "app/c web/a web/d");
    assert_eq!(listed(&reader, &recent().owner("one").prefix("web/")), "web/d web/a");
    assert_eq!(listed(&reader, &recent().parent("web/a").owner("one")), "web/d app/c");
    assert_eq!(listed(&reader, &all().labels(labels(&[("team", "x")]))), "app/c web/b web/d");
    assert_eq!(listed(&reader, &all().labels(labels(&[("team", "x"), ("pinned", "")]))), "");
    assert_eq!(listed(&reader, &all().owner("on")), "");
}

#[test]
fn a_page_goes_on_where_the_last_ended_whatever_happened_between_them() {
    let it = Fixture::new();
    for key in ["a", "b", "c", "d", "e"] {
        chat(&it, key, "one");
    }
    let (reader, list) = (it.store.reader(), recent().owner("one").limit(2));
    let first = reader.list(&list).unwrap();
    assert_eq!(keys(&first.sessions), ["e", "d"]);
    chat(&it, "new", "one");
    open(&it, "a").describe(&Describe::default().title("Renamed")).unwrap();
    it.store.prune(&Prune::default().sessions(vec![SessionKey::new("d").unwrap()])).unwrap();
    assert_eq!(listed(&reader, &list.limit(9).after(first.next.unwrap())), "c b a");
}

#[derive(Clone, Debug)]
enum Step {
    /// So many messages; enough of them make the index write out a table.
    Say(usize),
    Give(&'static str),
    Label(&'static str),
    Adopt,
    Prune,
    Wait(i64),
    Restart,
    Crash,
}

fn step() -> impl Strategy<Value = (usize, Step)> {
    let name = || prop::sample::select(&["x", "y"][..]);
    let step = prop_oneof![
        8 => Just(Step::Say(1)),
        1 => Just(Step::Say(600)),
        6 => name().prop_map(Step::Give),
        3 => name().prop_map(Step::Label),
        3 => Just(Step::Adopt),
        1 => Just(Step::Prune),
        3 => (-2..4i64).prop_map(Step::Wait),
        1 => prop::sample::select(vec![Step::Restart, Step::Crash]),
    ];
    (0..12usize, step)
}

/// Compares each kind of list with the plain rows, filtered and sorted here.
fn assert_lists(reader: &Reader, last_step: &BTreeMap<String, usize>) {
    let rows = reader.sessions().unwrap();
    let (all, x) = (List::default, Some("x"));
    type Admits<'a> = &'a dyn Fn(&Row) -> bool;
    let cases: [(List, Admits<'_>); 5] = [
        (all(), &|_| true),
        (all().owner("x"), &|row| row.owner.as_deref() == x),
        (all().parent("root"), &|row| row.parent.is_some()),
        (all().labels(labels(&[("l", "x")])), &|row| row.labels == labels(&[("l", "x")])),
        (all().owner("x").prefix("1"), &|row| {
            row.owner.as_deref() == x && row.session.as_str().starts_with('1')
        }),
    ];
    for (list, admits) in cases {
        let mut expected = Vec::from_iter(rows.iter().filter(|row| admits(row)).cloned());
        assert_eq!(paged(reader, &list, 3), expected, "{list:?}");
        expected.sort_by_key(|row| Reverse((row.last_active, last_step[row.session.as_str()])));
        assert_eq!(paged(reader, &list.clone().order(Order::Recent), 2), expected, "{list:?}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 100, ..Config::default() })]

    #[test]
    fn pages_are_the_rows_filtered_and_sorted(steps in prop::collection::vec(step(), 60..90)) {
        let mut it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
        chat(&it, "root", "y");
        // The step that last changed each conversation, or else that made its session.
        let mut last_step = BTreeMap::from([("root".to_owned(), 0)]);
        for (number, (key, step)) in (1..).zip(steps) {
            let (key, describe) = (key.to_string(), Describe::default());
            let session = open(&it, &key);
            let description = match step {
                Step::Give(owner) => Some(describe.owner(owner).title(owner)),
                Step::Label(value) => Some(describe.labels(labels(&[("l", value)]))),
                Step::Adopt => Some(describe.parent("root")),
                _ => None,
            };
            if let Some(description) = description {
                session.describe(&description).unwrap();
                last_step.entry(key.clone()).or_insert(number);
            }
            match step {
                Step::Say(count) => {
                    session.append(&vec![user("Hello"); count]).unwrap();
                    last_step.insert(key, number);
                }
                Step::Prune if last_step.remove(&key).is_some() => {
                    it.store.prune(&Prune::default().sessions(vec![session.key().clone()])).unwrap();
                }
                Step::Wait(seconds) => it.wait(seconds),
                Step::Restart => it.restart(),
                Step::Crash => it.crash(),
                _ => {}
            }
            assert_lists(&it.store.reader(), &last_step);
            if number % 8 == 0 {
                assert_lists(&Reader::open(it.path()).unwrap(), &last_step);
            }
        }
    }
}
