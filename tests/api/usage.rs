//! The row's token usage is derived, so it cannot go stale.

use serde_json::json;
use turnstore::{
    Append, Begin, Check, Compact, Cut, Cycle, FlushPhase, Options, Revision, Session,
};

use crate::support::*;

fn reporting(tokens: u64) -> String {
    let usage = json!({"input": tokens - 60, "cacheRead": 30, "cacheWrite": 20, "output": 10});
    json!({"role": "assistant", "content": "Done", "usage": usage}).to_string()
}

fn usage(session: &Session) -> (u64, u64, u64) {
    let row = session.row().unwrap();
    (row.projected_tokens, row.reported_tokens, row.estimated_tokens)
}

#[test]
fn projected_is_the_latest_report_and_the_estimate_after_it() {
    let it = Fixture::new();
    let session = it.session();
    session.append(&[user(&filler(100))]).unwrap();
    assert_eq!(usage(&session), (100, 0, 100));
    session.append(&[reporting(5000), user(&filler(7))]).unwrap();
    assert_eq!(usage(&session), (5007, 5000, 7));
    session
        .append_with(&[reply("Yes"), user(&filler(3))], &Append::default().usage_tokens(6000))
        .unwrap();
    assert_eq!(usage(&session), (6003, 6000, 3));
}

#[test]
fn an_aborted_reply_with_zero_usage_does_not_reset_the_count() {
    let it = Fixture::new();
    let zero = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0});
    let aborted =
        json!({"role": "assistant", "content": [], "stopReason": "aborted", "usage": zero});
    it.session()
        .append(&[user("Go"), reporting(170_000), aborted.to_string(), result("c", &filler(8000))])
        .unwrap();
    let verdict = it.session().check(&Check::new(200_000)).unwrap();
    assert_eq!((verdict.projected_tokens, verdict.flush, verdict.compact), (178_000, true, false));
}

#[test]
fn a_report_from_before_a_compaction_does_not_come_back_after_a_crash() {
    let check = Check::new(200_000);
    for is_own_cut in [false, true] {
        let mut it = Fixture::new();
        it.session()
            .append(&[user(&filler(500)), reply("One"), user("Two"), reporting(240_000)])
            .unwrap();
        match is_own_cut {
            true => it.session().cut(&Cut::new("Earlier.", Revision(3))).unwrap(),
            false => it.session().compact(&check, Compact::Manual).unwrap(),
        };
        it.crash();
        let (row, verdict) = (it.session().row().unwrap(), it.session().check(&check).unwrap());
        assert_eq!(
            (row.cycle, row.reported_tokens, verdict.flush, verdict.compact),
            (Cycle(1), 0, false, false)
        );
        assert!(row.projected_tokens < 510, "{row:?}");
    }
}

#[test]
fn a_reset_voids_the_report_and_a_pop_or_a_rewind_uncovers_the_one_that_held_then() {
    let it = Fixture::new();
    let session = it.session();
    session
        .append(&[user(&filler(10)), reporting(1000), user(&filler(20)), reporting(2000)])
        .unwrap();
    session.pop().unwrap();
    assert_eq!(usage(&session), (1020, 1000, 20));
    session.rewind(Revision(4)).unwrap();
    assert_eq!(usage(&session), (2000, 2000, 0));
    session.append(&[reporting(3000)]).unwrap();
    session.reset(Some(Revision(3))).unwrap();
    assert_eq!(usage(&session), (22, 0, 22));
}

#[test]
fn a_flush_changes_no_count() {
    let it = Fixture::new();
    it.session().append(&[user("Go"), reporting(21_000)]).unwrap();
    let before = it.session().row().unwrap();
    let flush = it
        .session()
        .begin_flush(&Check::new(32_768), &Begin::new(FlushPhase::PostReply))
        .unwrap()
        .flush;
    it.session()
        .append_with(&[user(&filler(900)), reporting(30_000)], &Append::default().flush(flush))
        .unwrap();
    let after = it.session().row().unwrap();
    assert_eq!(
        (after.projected_tokens, after.messages, after.active_bytes),
        (21_000, 2, before.active_bytes)
    );
    assert_eq!(
        it.session().check(&Check::new(32_768).flush(flush)).unwrap().projected_tokens,
        30_000
    );
}

#[test]
fn han_characters_are_a_token_each() {
    let it = Fixture::new();
    it.session().append(&[user(&"潮".repeat(160))]).unwrap();
    assert_eq!(usage(&it.session()).0, 160);
}

#[test]
fn active_bytes_are_the_json_of_the_context() {
    let it = Fixture::new();
    let hidden = json!({"role": "bashExecution", "command": "ls", "output": "a", "excludeFromContext": true});
    it.session()
        .append(&[user(&filler(90)), reply("One"), hidden.to_string(), user("Two")])
        .unwrap();
    let json_bytes = || jsons(it.session().context()).concat().len() as u64;
    assert_eq!(
        (it.session().row().unwrap().active_bytes, it.session().context().unwrap().len()),
        (json_bytes(), 3)
    );
    it.session().cut(&Cut::new("Earlier.", Revision(4))).unwrap();
    assert_eq!(it.session().row().unwrap().active_bytes, json_bytes());
}

#[test]
fn a_callers_counter_is_used_and_does_not_rewrite_the_past() {
    let it = Fixture::with_options(
        Options::default().token_counter(|text| text.split(' ').count() as u64),
    );
    it.session().append(&[user("a b c d e")]).unwrap();
    it.session().append_with(&[user("f")], &Append::default().tokens(vec![100])).unwrap();
    assert_eq!(
        turnstore::Reader::open(it.path()).unwrap().sessions().unwrap()[0].projected_tokens,
        105
    );
    assert_eq!(it.session().cut(&Cut::new("x y z", Revision(2))).unwrap().tokens_after, 103);
}
