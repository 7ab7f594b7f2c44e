use turnstore::protocol::At;

use crate::support::{Fixture, texts, user};

fn seen_at(fixture: &Fixture, time: &str) -> Vec<String> {
    texts(time.parse::<At>().unwrap().view(&fixture.session()).unwrap().transcript())
}

#[test]
fn a_time_takes_in_all_that_had_happened_by_then_in_any_zone() {
    let fixture = Fixture::new();
    fixture.session().append(&[user("a"), user("b")]).unwrap();
    fixture.wait(3600);
    fixture.session().append(&[user("c")]).unwrap();
    fixture.wait(3600);
    fixture.session().reset(None).unwrap();

    for (time, seen) in [
        ("2026-04-11T11:59:59.999Z", &[][..]),
        ("2026-04-11T12:00:00Z", &["a", "b"]),
        ("2026-04-11T20:59:59+08:00", &["a", "b"]),
        ("2026-04-11T21:00+08:00", &["a", "b", "c"]),
        ("2026-04-11T13:00Z", &["a", "b", "c"]),
        ("9999-01-01T00:00:00Z", &[]),
    ] {
        assert_eq!(seen_at(&fixture, time), seen, "{time}");
    }
}

#[test]
fn a_clock_that_goes_back_does_not_reorder_history() {
    let fixture = Fixture::new();
    fixture.session().append(&[user("a")]).unwrap();
    fixture.wait(-7200);
    fixture.session().append(&[user("b")]).unwrap();

    assert!(seen_at(&fixture, "2026-04-11T11:00:00Z").is_empty());
    assert_eq!(seen_at(&fixture, "2026-04-11T12:00:00Z"), ["a", "b"]);
}

#[test]
fn a_time_without_its_zone_is_refused_rather_than_guessed() {
    for text in ["2026-04-11T12:00:00", "2026-04-11", "yesterday", "-1", ""] {
        assert!(text.parse::<At>().unwrap_err().to_string().contains("with its zone"), "{text}");
    }
}
