//! The steps of a compaction.

use serde_json::json;
use turnstore::{Check, Compact, EntryKind, Revision};

use super::{Runtime, said, sound};
use crate::support::*;

const NO_FLUSH: &str = "memoryFlush: {enabled: false}";

fn summaries(runtime: &Runtime) -> Vec<String> {
    let context = runtime.it.session().context().unwrap();
    of_kind(&context, EntryKind::Summary).iter().map(|it| it.text().to_owned()).collect()
}

#[test]
fn any_process_can_take_the_next_step() {
    let mut runtime = Runtime::compaction_due("").with("model", "mine");
    let (mut step, mut purposes) = (runtime.start(), Vec::new());
    while step["step"] == "call_model" {
        purposes.push(step["purpose"].as_str().unwrap().to_owned());
        runtime.it.restart();
        let answer = format!("Part {}.", purposes.len());
        let usage = json!({"input_tokens": 100, "output_tokens": 1});
        step = sound(
            runtime.send(json!({"ticket": step["ticket"], "answer": answer, "usage": usage})),
        );
    }
    assert!(purposes.len() > 3 && purposes[0] == "flush");
    assert_eq!(step["compaction"]["flush"], step["flushed"]["flush"]);
    assert_eq!(step["compaction"]["summarised_by"], "mine");
    assert_eq!(
        step["messages"],
        runtime.request(json!({"op": "context", "messages_only": true}))["messages"]
    );
    assert!((2..=purposes.len()).all(|part| said(&step).contains(&format!("Part {part}."))));
    let totals = runtime.it.session().usage().unwrap();
    assert_eq!(totals.iter().map(|it| it.input).sum::<u64>(), 100 * purposes.len() as u64);
}

#[test]
fn a_small_model_is_given_pieces_that_fit_and_nothing_is_skipped() {
    let runtime = Runtime::new(NO_FLUSH, json!({"when": "before_call", "summary_window": 2048}));
    for turn in 0..30 {
        let text = format!("MARK{turn}. {}", filler(900));
        runtime.it.session().append(&[user(&text), reply("Yes")]).unwrap();
    }
    let (mut step, mut all) = (runtime.start(), String::new());
    while step["step"] == "call_model" {
        assert!(said(&step).len() as u64 / 4 + step["max_tokens"].as_u64().unwrap() < 2048);
        all += &said(&step);
        step = runtime.answer(&step, filler(5000));
    }
    all += &said(&step);
    assert!((0..30).all(|turn| all.contains(&format!("MARK{turn}."))));
    assert!(step["compaction"]["tokens_after"].as_u64() <= step["compaction"]["target"].as_u64());
}

#[test]
fn no_piece_is_larger_than_a_segment_may_be() {
    let settings = format!("{NO_FLUSH}, summary: {{segmentTokens: 1000}}");
    let runtime = Runtime::new(&settings, json!({"when": "before_call", "as": "openai-chat"}));
    turns(&runtime.it.session(), 14, 2000);
    let mut step = runtime.start();
    assert_eq!(step["purpose"], "summary");
    while step["step"] == "call_model" {
        assert!(step["messages"][1]["content"].as_str().unwrap().len() <= 4000);
        step = runtime.answer(&step, "Tides.");
    }
}

#[test]
fn thinking_aloud_is_not_the_summary_but_a_tag_that_is_spoken_of_stays() {
    let spoken_of = "The parser drops `<think>` and `</think>` tags. It keeps a <think> in text.";
    for (answer, kept) in [
        ("<think>\nThe user wants a summary.\n</think>\n\nTides.", "Tides."),
        ("The user wants a summary.\n</think>\nTides.", "Tides."),
        ("<think>Hm.</think>One.\n<think>Hm.</think>Two.", "One.\nTwo."),
        ("One. <think>Hm.</think>Two.\n<think>And", "One. Two."),
        ("One. It strips \"</think>\" from replies.", "One. It strips \"</think>\" from replies."),
        (spoken_of, spoken_of),
    ] {
        let runtime = Runtime::compaction_due(NO_FLUSH);
        runtime.finish(runtime.start(), answer);
        assert_eq!(summaries(&runtime)[0], kept);
    }
}

#[test]
fn a_summary_that_is_missing_in_any_way_changes_nothing() {
    let runtime = Runtime::compaction_due(NO_FLUSH);
    let second = runtime.answer(&runtime.start(), "Tides.");
    for (mut request, cause) in [
        (json!({"answer": "The user", "cut_off": true}), "cut off"),
        (json!({"answer": "<think>The user"}), "empty summary"),
        (json!({"answer": []}), "empty summary"),
        (json!({"failed": "Down."}), "Down."),
    ] {
        request["ticket"] = second["ticket"].clone();
        let error = &runtime.send(request)["error"];
        assert_eq!(error["code"], "model_failed");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(runtime.revision(), 48);
    // The ticket is still good, so a driver may try another model.
    assert!(runtime.finish(second, "Tides.")["compaction"].is_object());
}

#[test]
fn text_that_is_erased_meanwhile_is_not_sent_and_the_plan_is_made_again() {
    let runtime = Runtime::new(NO_FLUSH, json!({"when": "before_call"}));
    let session = runtime.it.session();
    turns(&session, 25, 900);
    session.append(&[user("SECRET"), reply("Yes")]).unwrap();
    turns(&session, 35, 900);
    let mut step = runtime.start();
    assert!(!said(&step).contains("SECRET"));
    session.erase(&[Revision(51)], "asked for").unwrap();
    step = runtime.answer(&step, "STALE");
    while step["step"] == "call_model" {
        assert!(!said(&step).contains("SECRET"));
        step = runtime.answer(&step, "Tides.");
    }
    assert!(step["compaction"].is_object() && !said(&step).contains("STALE"));
}

#[test]
fn of_two_runtimes_that_compact_at_once_one_commits_and_both_get_the_context() {
    let runtime = Runtime::compaction_due(NO_FLUSH);
    let (one, other) = (runtime.start(), runtime.start());
    let (won, lost) = (runtime.finish(one, "One."), runtime.finish(other, "Other."));
    assert!(won["compaction"].is_object() && lost["no_progress"].is_string());
    assert_eq!(won["messages"], lost["messages"]);
}

#[test]
fn a_refusal_for_length_frees_room_until_there_is_none() {
    let runtime = Runtime::new(NO_FLUSH, json!({"when": "overflow", "by_rule": true}));
    turns(&runtime.it.session(), 4, 900);
    let done = sound(runtime.send(json!({"tokens": 40_000})));
    assert_eq!(
        (&done["compaction"]["trigger"], &done["compaction"]["tokens_before"]),
        (&json!("overflow"), &json!(40_000))
    );
    let last = (0..20).map(|_| runtime.send(json!({}))).find(|reply| reply["ok"] == false);
    assert_eq!(last.unwrap()["error"]["code"], "context_overflow");
}

#[test]
fn the_settings_name_the_model_for_summaries() {
    for (settings, name) in [
        ("summary: {model: 'test/ours'}, model: 'test/theirs'", "test/ours"),
        ("model: 'test/theirs'", "test/theirs"),
    ] {
        assert_eq!(
            Runtime::compaction_due(&format!("{NO_FLUSH}, {settings}")).start()["model"],
            name
        );
    }
}

#[test]
fn a_refusal_says_nothing_of_a_context_that_another_writer_has_made_since() {
    for (settings, resets) in [(NO_FLUSH, false), ("", false), ("", true)] {
        let runtime =
            Runtime::compaction_due(settings).with("when", "overflow").with("tokens", 15_000);
        let (session, step) = (runtime.it.session(), runtime.start());
        if resets {
            session.reset(None).unwrap();
            session.append(&[user("Anew.")]).unwrap();
        } else {
            session.compact(&Check::new(8192), Compact::Automatic).unwrap();
        }
        let context = jsons(session.context());
        assert!(runtime.finish(step, "Tides.")["no_progress"].is_string());
        assert_eq!(jsons(session.context()), context);
    }
}

#[test]
fn calls_that_the_provider_refuses_as_too_long_are_made_smaller() {
    for (count, purpose) in [(12, "flush"), (32, "summary")] {
        let runtime = Runtime::new("", json!({"when": "manual", "window": 8192}));
        turns(&runtime.it.session(), count, 450);
        let (mut step, mut refused) = (runtime.start(), Vec::new());
        while step["step"] == "call_model" {
            // It counts three times the estimate.
            let tokens = said(&step).len() * 3 / 4;
            step = if tokens > 8192 {
                refused.push(step["purpose"].clone());
                let failed = format!("prompt is too long: {tokens} tokens > 8192 maximum");
                sound(runtime.send(json!({"ticket": step["ticket"], "failed": failed})))
            } else {
                runtime.answer(&step, "Tides.")
            };
        }
        assert_eq!(refused, [purpose]);
        assert!(
            step["flushed"]["outcome"] == "completed" && step["compaction"].is_object(),
            "{step}"
        );
    }
}

#[test]
fn a_provider_that_refuses_every_call_as_too_long_ends_in_an_error() {
    let runtime = Runtime::compaction_due("");
    let refuse = |step: &serde_json::Value| {
        Some(runtime.send(json!({"ticket": step["ticket"], "failed": "prompt is too long"})))
    };
    let last =
        std::iter::successors(Some(runtime.start()), refuse).take(12).find(|it| it["ok"] == false);
    assert_eq!(last.unwrap()["error"]["code"], "model_failed");
}

#[test]
fn a_model_that_stays_silent_leaves_the_summary_to_the_rule() {
    let [silent, by_rule] = [false, true].map(|by_rule| {
        let runtime = Runtime::compaction_due(NO_FLUSH).with("by_rule", by_rule);
        runtime.finish(runtime.start(), "NO_REPLY")["messages"].clone()
    });
    assert_eq!(silent, by_rule);
}

#[test]
fn a_compaction_of_many_steps_is_not_planned_again_for_each() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering};

    // Planning counts the headings and carried texts with the store's counter.
    let counted = Arc::new(AtomicU64::new(0));
    let counter = counted.clone();
    let it = Fixture::with_options(turnstore::Options::default().token_counter(move |text| {
        counter.fetch_add(1, Ordering::Relaxed);
        text.len().div_ceil(4) as u64
    }));
    turns(&it.session(), 100, 600);
    let fields = json!({"when": "before_call", "window": 8192, "plan": {"persists": "none"}});
    let runtime = Runtime { it, fields };
    let (mut step, mut steps_that_planned) = (runtime.start(), Vec::new());
    while step["step"] == "call_model" {
        counted.store(0, Ordering::Relaxed);
        step = runtime.answer(&step, "Tides.");
        steps_that_planned.push(counted.load(Ordering::Relaxed) > 0);
    }
    let [true, between @ .., true] = &steps_that_planned[..] else {
        panic!("{steps_that_planned:?}")
    };
    assert!(between.len() > 10 && !between.contains(&true));
}
