//! What pi and OpenClaw need of a context.

use serde_json::json;
use turnstore::Dialect::Pi;
use turnstore::{Entry, Select};

use super::wire::*;
use super::{Chat, DIALECTS, asked, said, small_talk};

#[test]
fn a_summary_has_the_time_of_its_compaction() {
    let chat = Chat::of(Pi, &small_talk(12, 250));
    chat.it.set_time("2026-05-01T00:00:00Z");
    chat.ask("compact", json!({"window": 4000}));
    chat.it.wait(60);
    assert_eq!(chat.context()[0]["timestamp"], 1_777_593_600_000_i64);
}

#[test]
fn a_failed_reply_is_sent_without_its_calls_so_that_nothing_depends_on_it() {
    let aborted = |text| {
        with(response(Pi, "", text, &["a".into()], &json!({})).remove(0), "stopReason", "aborted")
    };
    let history =
        [asked("q"), aborted(""), asked("Again."), aborted("Let me"), answer(Pi, "a", "It ran.")];
    let chat = Chat::of(Pi, &history);
    let context = chat.context();
    let spoken = with(said("assistant", json!([words("Let me")])), "stopReason", "aborted");
    assert_eq!(context[..3], [asked("q"), asked("Again."), spoken]);
    let told = words("[turnstore: a result of the earlier tool call a]\nIt ran.");
    assert_eq!((context.len(), &context[3]["content"]), (4, &json!([told])));
    for to in DIALECTS {
        chat.converted(to);
        let entries = chat.it.session().context_with(&Select::default().dialect(to)).unwrap();
        let said: Vec<_> = entries.iter().map(Entry::text).collect();
        assert_eq!(said, ["q", "Again.", "Let me", told["text"].as_str().unwrap()], "{to:?}");
        assert!(entries.iter().all(|it| it.calls().is_empty()), "{to:?}");
    }
}
