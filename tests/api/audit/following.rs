use std::time::Duration;

use turnstore::{EventRecord, Events, Prune, Reader, Revision, Sequence, SessionKey};

use super::{SECRET, flush};
use crate::support::{Fixture, filler, user};

/// All that is there now.
fn drain(events: &mut Events) -> Vec<EventRecord> {
    events.wait(Duration::ZERO).unwrap();
    events.map(Result::unwrap).collect()
}

fn places(events: &[EventRecord]) -> Vec<String> {
    let place = |it: &EventRecord| match it.session.as_ref().zip(it.revision) {
        Some((key, revision)) => format!("{key}@{revision}"),
        None => it.kind.to_owned(),
    };
    events.iter().map(place).collect()
}

fn prune(fixture: &Fixture, key: &str) {
    fixture.store.prune(&Prune::default().sessions(vec![SessionKey::new(key).unwrap()])).unwrap();
}

/// Runs `test` through the writer's index, and through the files alone.
fn with_each_reader(test: impl Fn(&Fixture, Reader)) {
    let fixture = Fixture::new();
    test(&fixture, fixture.store.reader());
    let fixture = Fixture::new();
    test(&fixture, Reader::open(fixture.path()).unwrap());
}

#[test]
fn a_subscription_goes_on_across_an_erase_and_a_prune() {
    with_each_reader(|fixture, reader| {
        let (session, other) = (fixture.session(), fixture.store.session("t").unwrap());
        let mut events = reader.events(Sequence(1));
        other.append(&[user(&filler(500))]).unwrap();
        session.append(&[user("a")]).unwrap();
        assert_eq!(places(&drain(&mut events)), ["t@1", "s@1"]);

        session.append(&[user(SECRET)]).unwrap();
        session.erase(&[Revision(1), Revision(2)], "asked").unwrap();
        let seen = drain(&mut events);
        assert_eq!(places(&seen), ["s@2", "s@3", "rewritten"]);
        assert_eq!((&seen[0].message, &seen[0].content), (&None, &vec![None]));

        other.append(&[user("never seen")]).unwrap();
        prune(fixture, "t");
        session.append(&[user("b")]).unwrap();
        assert_eq!(places(&drain(&mut events)), ["pruned", "rewritten", "s@4"]);
        assert!(!events.wait(Duration::from_millis(1)).unwrap());
    });
}

#[test]
fn resuming_from_any_number_gives_exactly_the_rest() {
    with_each_reader(|fixture, reader| {
        for round in 1..=3 {
            fixture.store.session("t").unwrap().append(&[user("gone"), user("gone")]).unwrap();
            fixture.session().append(&[user("a")]).unwrap();
            fixture.session().erase(&[Revision(round)], "asked").unwrap();
        }
        flush(&fixture.session(), "private");
        prune(fixture, "t");

        let all = drain(&mut reader.events(Sequence(0)).private(true));
        assert_eq!(all.iter().filter(|it| it.session.is_some()).count(), 11);
        for from in 0..all.last().unwrap().sequence.0 + 3 {
            let rest = all.iter().filter(|it| it.sequence.0 >= from && !it.private);
            assert_eq!(
                drain(&mut reader.events(Sequence(from))),
                rest.cloned().collect::<Vec<_>>()
            );
        }
    });
}

#[test]
fn a_rewrite_in_the_middle_of_a_long_read_loses_and_repeats_nothing() {
    with_each_reader(|fixture, reader| {
        fixture.session().append(&vec![user(&filler(100_000)); 9]).unwrap();
        reader.refresh().unwrap();
        let mut events = reader.events(Sequence(1));
        let mut seen = vec![events.next().unwrap().unwrap()];
        fixture.session().erase(&[Revision(1), Revision(8)], "asked").unwrap();
        seen.extend(drain(&mut events));
        seen.extend(drain(&mut events));
        assert_eq!(seen.iter().map(|it| it.sequence.0).collect::<Vec<_>>(), Vec::from_iter(1..=11));
    });
}

#[test]
fn a_sessions_subscription_starts_before_it_and_starts_again_with_its_key() {
    with_each_reader(|fixture, reader| {
        let mut events = reader.session("s").unwrap().events(Revision(2));
        assert!(drain(&mut events).is_empty());
        fixture.session().append(&[user("a"), user("b")]).unwrap();
        flush(&fixture.session(), "private");
        fixture.session().append(&[user("c")]).unwrap();
        assert_eq!(places(&drain(&mut events)), ["s@2", "s@8"]);

        prune(fixture, "s");
        assert!(drain(&mut events).is_empty());
        fixture.session().append(&[user("new")]).unwrap();
        assert_eq!(places(&drain(&mut events)), ["s@1"]);
    });
}

#[test]
fn a_follower_keeps_up_with_a_writer_that_erases_and_prunes_meanwhile() {
    const ROUNDS: u64 = 15;
    with_each_reader(|fixture, reader| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..ROUNDS {
                    fixture.store.session("t").unwrap().append(&[user("gone")]).unwrap();
                    let revision = fixture.session().append(&[user(SECRET)]).unwrap().revision;
                    fixture.session().erase(&[revision], "asked").unwrap();
                    prune(fixture, "t");
                }
            });
            let (mut events, mut revisions) = (reader.events(Sequence(1)), Vec::new());
            while revisions.last() != Some(&(2 * ROUNDS)) {
                assert!(events.wait(Duration::from_secs(120)).unwrap());
                let event = events.next().unwrap().unwrap();
                if event.session.is_some_and(|key| key.as_str() == "s") {
                    revisions.push(event.revision.unwrap().0);
                }
            }
            assert_eq!(revisions, Vec::from_iter(1..=2 * ROUNDS));
        });
    });
}
