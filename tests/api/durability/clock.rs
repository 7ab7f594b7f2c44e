//! A write under a wrong clock dates only itself.

use std::time::Duration;

use turnstore::audit::{salvage, verify};
use turnstore::{Check, Compact, Prune, Reader, Sequence};

use super::{begin_flush, say};
use crate::support::{Fixture, Wreck, turns};

const NOW: &str = "2026-04-11T12:00:00Z";
const AHEAD: &str = "2036-04-11T12:00:00Z";

/// Writes a message at each time, and returns the kind and the time of every event.
fn dated(fixture: &Fixture, times: &[&str]) -> Vec<String> {
    for time in times {
        fixture.set_time(time);
        say(&fixture.session(), &["Tick"]);
    }
    assert_eq!(verify(fixture.path(), None, |_| {}).unwrap().problems, []);
    let events = fixture.store.reader().events(Sequence(1)).map(Result::unwrap);
    events.map(|it| format!("{} {}", it.kind, it.time.format("%Y %H:%M"))).collect()
}

#[test]
fn a_clock_that_is_put_right_is_believed_and_that_is_on_record() {
    let fixture = Fixture::new();
    let (now, ahead) = ("message 2026 12:00", "message 2036 12:00");
    let set_back = "clock_set_back 2026 12:00";
    assert_eq!(dated(&fixture, &[NOW, AHEAD, NOW, NOW]), [now, ahead, set_back, now, now]);
    let record = fixture.store.reader().events(Sequence(3)).next().unwrap().unwrap();
    assert!(record.facts["from"].as_str().unwrap().starts_with("2036-04-11"));
}

#[test]
fn a_small_step_back_and_a_clock_that_was_never_set_keep_the_order() {
    let times = [NOW, "2026-04-11T09:00:00Z", "1970-01-01T00:00:00Z", "2026-04-11T12:01:00Z"];
    let held = "message 2026 12:00";
    assert_eq!(dated(&Fixture::new(), &times), [held, held, held, "message 2026 12:01"]);
}

#[test]
fn a_session_that_was_written_under_it_ages_like_any_other_after_a_restart() {
    let mut fixture = Fixture::new();
    dated(&fixture, &[AHEAD]);
    fixture.restart();
    dated(&fixture, &[NOW]);
    let old = Prune::default().older_than(Duration::from_secs(3600));
    assert_eq!(fixture.store.reader().prunable(&old).unwrap(), []);
    fixture.wait(3601);
    assert_eq!(fixture.store.prune(&old).unwrap().len(), 1);
}

#[test]
fn no_flush_and_no_cooldown_lasts_until_the_wrong_time_comes() {
    let fixture = Fixture::with("policy: 'percent', percent: {minMessages: 0}");
    let (session, check) = (fixture.session(), Check::new(10_000));
    fixture.set_time(AHEAD);
    turns(&session, 20, 460);
    session.compact(&check, Compact::Manual).unwrap();
    while session.row().unwrap().projected_tokens < 9000 {
        turns(&session, 1, 100);
    }
    begin_flush(&session);
    assert!(!session.check(&check).unwrap().compact);

    fixture.set_time(NOW);
    assert!(session.check(&check).unwrap().compact);
    assert_eq!(session.row().unwrap().open_flush, None);
}

#[test]
fn a_log_that_has_lost_the_record_is_salvaged_and_verifies() {
    let fixture = Fixture::new();
    dated(&fixture, &[AHEAD, NOW, NOW]);
    fixture.store.close().unwrap();
    let (wreck, to) = (Wreck::of(fixture.path()), tempfile::tempdir().unwrap());
    wreck.edit(0, |bytes, frames| bytes[frames[1].clone()].fill(0));
    salvage(wreck.path(), &to, |_| {}).unwrap();
    assert_eq!(verify(&to, None, |_| {}).unwrap().problems, []);
    assert_eq!(Reader::open(&to).unwrap().session("s").unwrap().row().unwrap().messages, 3);
}

#[test]
fn a_write_under_a_clock_that_is_behind_makes_no_session_look_old() {
    let mut fixture = Fixture::new();
    dated(&fixture, &[NOW, "2025-09-01T12:00:00Z"]);
    say(&fixture.store.session("new").unwrap(), &["Hello"]);
    fixture.set_time(NOW);
    fixture.restart();
    let old = Prune::default().older_than(Duration::from_secs(3600));
    assert_eq!(fixture.store.prune(&old).unwrap(), []);
    fixture.wait(3601);
    assert_eq!(fixture.store.prune(&old).unwrap().len(), 2);
}
