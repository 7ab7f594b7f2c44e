//! What counts toward a compaction, and which message each token belongs to.

use serde_json::{Value, json};
use turnstore::Dialect::{self, Anthropic, OpenaiChat, OpenaiResponses, Pi};
use turnstore::{Check, Options};

use super::rules::text;
use super::wire::*;
use super::{Chat, asked, said, small_talk, table};
use crate::support::*;

fn usage(input: u64) -> Value {
    json!({"input_tokens": input, "output_tokens": 10})
}

fn ok() -> Value {
    said("assistant", "ok")
}

fn tokens_of(value: &Value, name: &str) -> u64 {
    value[name].as_u64().unwrap()
}

/// The row's report after a reply with this usage, and the append's warnings.
fn reported(dialect: Dialect, response: &[Value], usage: Value) -> (u64, Value) {
    let chat = Chat::of(dialect, &[asked("q")]);
    let appended = chat.report(response, usage);
    (tokens_of(&chat.row(), "reported_tokens"), appended["warnings"].clone())
}

#[test]
fn usage_is_read_in_the_spellings_of_providers_and_frameworks() {
    let call = |kind| json!({"type": kind, "input_tokens": 40_000, "output_tokens": 100});
    let tokens = json!({"total": 40_000, "cacheRead": 39_000});
    for usage in [
        json!({"prompt_token_count": 40_000, "candidates_token_count": 100}),
        json!({"promptTokenCount": 40_000, "candidatesTokenCount": 100, "thoughtsTokenCount": 500}),
        json!({"input_tokens": 9, "iterations": [{"type": "message", "input_tokens": 9}, call("fallback_message")]}),
        json!({"input": 1000, "output": 100, "reasoning": 50, "cache": {"read": 38_000, "write": 1000}}),
        json!({"inputTokens": 40_000, "outputTokens": 100, "cachedInputTokens": 39_000}),
        json!({"inputTokens": tokens, "outputTokens": {"total": 100}}),
        json!({"input_tokens": 40_000, "cached_input_tokens": 39_000, "output_tokens": 100}),
        json!({"input_tokens": 40_000, "cache_read_tokens": 39_000, "output_tokens": 100}),
    ] {
        assert_eq!(reported(OpenaiChat, &[ok()], usage.clone()), (40_100, Value::Null), "{usage}");
    }
}

#[test]
fn usage_that_cannot_be_read_gets_a_warning_and_zeros_get_none() {
    for usage in [json!({"tokens_in": 900}), json!({"output_tokens": 9}), json!({"input": "900"})] {
        let (tokens, warnings) = reported(Pi, &[ok()], usage.clone());
        assert!(tokens == 0 && text(&warnings[0]).starts_with("usage: no count"), "{warnings}");
        let inside = Chat::new(Pi).append(&[with(ok(), "usage", usage)]);
        assert!(text(&inside["warnings"][0]).starts_with("messages[0].usage: no count"));
    }
    assert_eq!(reported(Pi, &[ok()], json!({"input": 0, "output": 0})), (0, Value::Null));
}

#[test]
fn usage_that_adds_up_a_providers_inner_calls_is_not_believed() {
    let searched = with(usage(333_000), "server_tool_use", json!({"web_search_requests": 5}));
    let blocks = said("assistant", json!([search("s"), found("s"), words("Found.")]));
    let item = json!({"type": "web_search_call", "id": "ws"});
    assert_eq!(reported(Anthropic, &[ok()], searched.clone()).0, 0);
    assert_eq!(reported(Anthropic, std::slice::from_ref(&blocks), usage(333_000)).0, 0);
    assert_eq!(reported(OpenaiResponses, &[item, output("m", "Found.")], usage(333_000)).0, 0);

    let last_call = json!([with(usage(70_000), "type", "message")]);
    assert_eq!(reported(Anthropic, &[blocks], with(searched, "iterations", last_call)).0, 70_010);
    let unused = with(usage(900), "server_tool_use", json!({"web_search_requests": 0}));
    assert_eq!(reported(Anthropic, &[ok()], unused).0, 910);
}

#[test]
fn a_report_that_no_call_can_have_made_costs_no_message() {
    for earlier in [None, Some(4000)] {
        let chat = Chat::of(OpenaiChat, &small_talk(14, 250));
        earlier.map(|tokens| chat.report(&[ok()], usage(tokens)));
        chat.report(&[asked("q"), ok()], usage(900_000));
        let automatic = chat.send("compact", json!({"window": 200_000, "automatic": true}));
        assert_eq!(automatic["error"]["code"], "no_progress");
        assert_eq!(chat.ask("compact", json!({"window": 200_000}))["summarised"], json!([]));
        assert_eq!(chat.check(200_000)["compact"], false);
    }
}

#[test]
fn reasoning_counts_only_if_it_is_sent_again() {
    let details = json!({"reasoning_tokens": 25_000});
    let chat = json!({"prompt_tokens": 3700, "completion_tokens": 25_010, "completion_tokens_details": details});
    assert_eq!(reported(OpenaiChat, &[ok()], chat.clone()).0, 3710);
    assert_eq!(reported(OpenaiChat, &[with(ok(), "reasoning_content", "Hm.")], chat).0, 28_710);
    let items =
        json!({"input_tokens": 3700, "output_tokens": 25_010, "output_tokens_details": details});
    assert_eq!(reported(OpenaiResponses, &[output("m", "42")], items.clone()).0, 3710);
    assert_eq!(reported(OpenaiResponses, &[reasoning("r"), output("m", "42")], items).0, 28_710);
}

#[test]
fn summarising_a_pdf_frees_its_tokens_and_the_other_turns_stay() {
    for (dialect, report) in [
        (Anthropic, 185_000),
        (Anthropic, 198_000),
        (OpenaiChat, 185_000),
        (OpenaiResponses, 185_000),
    ] {
        let chat = Chat::of(dialect, &[file(dialect, 100), ok()]);
        chat.append(&small_talk(24, 250));
        chat.report(&[asked("More."), ok()], usage(report));
        let done = chat.ask("compact", json!({"window": 200_000, "automatic": true}));
        assert_eq!(
            (&done["summarised"], &done["overhead"], &done["last_resort"]),
            (&json!([[1, 2]]), &json!(0), &json!(false))
        );
        assert!(tokens_of(&chat.check(200_000), "projected_tokens") < 7000);
    }
}

#[test]
fn what_a_report_grew_by_belongs_to_the_messages_since_and_stays_with_them() {
    let mut chat = Chat::new(Anthropic);
    chat.report(&[asked("q"), ok()], usage(9000));
    chat.append(&small_talk(3, 250));
    chat.report(&[file(Anthropic, 20), ok()], usage(39_000));
    assert_eq!(chat.check(200_000)["overhead"], 9008);
    let cut = chat.ask("compact", json!({"summary": "Earlier.", "keep_from": 9}));
    assert_eq!((&cut["overhead"], &cut["tokens_after"]), (&json!(9008), &json!(2020)));
    // Of the growth of 30,000, the estimates explain 759 for the turns and 2,018 for the last two.
    let heading = 10;
    for restarts in [false, true] {
        chat.append(&[asked("Never mind.")]);
        chat.ask("pop", json!({}));
        if restarts {
            chat.it.restart()
        } else {
            chat.it.crash()
        };
        assert_eq!(chat.row()["extra_tokens"], 27_223 + heading);
    }
    assert_eq!(chat.ask("context", json!({}))["entries"][1]["extra_tokens"], 27_223);
    chat.erase(9);
    assert_eq!(chat.row()["extra_tokens"], heading);
}

#[test]
fn hidden_thinking_is_no_overhead() {
    let chat = Chat::new(Anthropic);
    for _ in 0..60 {
        chat.append(&[
            asked("Why?"),
            said("assistant", json!([thinking("s"), words(&filler(50))])),
        ]);
    }
    chat.report(&[asked("More."), ok()], usage(185_000));
    let done = chat.ask("compact", json!({"window": 200_000, "automatic": true}));
    assert_eq!(
        (&done["overhead"], &done["last_resort"], &done["extra_tokens_after"]),
        (&json!(0), &json!(false), &json!(0))
    );

    // Where the usage tells the size of the thinking, the rest of a first report is overhead.
    let chat = Chat::of(Anthropic, &[asked("Why?")]);
    let thought = said("assistant", json!([thinking("s"), words("Because.")]));
    chat.report(&[thought], json!({"input_tokens": 5001, "output_tokens": 3000}));
    assert_eq!(chat.check(200_000)["overhead"], 5000);
}

#[test]
fn a_report_of_a_truncated_prompt_hides_no_overflow() {
    let chat = Chat::of(OpenaiChat, &small_talk(20, 2000));
    chat.report(&[asked("Next."), ok()], json!({"prompt_eval_count": 16_386, "eval_count": 3}));
    let verdict = chat.check(32_768);
    assert_eq!(
        (&verdict["overflowing"], &verdict["projected_tokens"]),
        (&json!(true), &json!(40_063))
    );
    let done = chat.ask("compact", json!({"window": 32_768, "automatic": true}));
    assert!(tokens_of(&done, "tokens_after") < 24_576);
    assert_eq!(chat.check(200_000)["compact"], false);
}

#[test]
fn a_rewind_keeps_the_reports_of_what_remains_and_a_reset_the_overhead() {
    for (op, fields, projected) in [("rewind", json!({"to": 2}), 20_010), ("reset", json!({}), 0)] {
        let chat = Chat::new(Anthropic);
        chat.report(&[asked("q"), ok()], usage(20_000));
        chat.report(&[asked("q"), ok()], usage(20_020));
        chat.ask(op, fields);
        assert_eq!(chat.row()["projected_tokens"], projected);
        chat.append(&[asked(&filler(15_000))]);
        let verdict = chat.check(32_000);
        assert_eq!(
            (&verdict["compact"], &verdict["overhead"]),
            (&json!(true), &json!(20_008)),
            "{op}"
        );
    }
}

#[test]
fn a_declared_overhead_counts_once_and_lowers_the_target() {
    let chat = Chat::of(OpenaiChat, &small_talk(40, 400));
    let declared = json!({"window": 32_768, "overhead": 9000, "automatic": true});
    let projected =
        || chat.it.session().check(&Check::new(32_768).overhead(9000)).unwrap().projected_tokens;
    assert_eq!((projected(), &chat.check(32_768)["compact"]), (25_120, &json!(false)));
    chat.report(&[ok()], usage(26_000));
    assert_eq!(projected(), 26_010);
    let done = chat.ask("compact", declared);
    assert_eq!((&done["overhead"], &done["target"]), (&json!(9000), &json!(3288)));
}

#[test]
fn dense_text_counts_near_its_real_size_and_its_entry_keeps_the_estimate() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut drawn = |count, from: &str| -> String {
        (0..count).map(|_| char::from(from.as_bytes()[random.usize(..from.len())])).collect()
    };
    let base64 = drawn(8000, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    let hashes: String = (0..200).map(|_| drawn(40, "0123456789abcdef") + "\n").collect();
    let code = include_str!("../support/mod.rs").to_owned();
    // What o200k counts in such text, over a quarter of its length.
    for (text, ratio) in
        [(base64, 2.7), (hashes, 2.35), (table(1000), 3.1), (code, 1.0), (filler(900), 1.0)]
    {
        let chat = Chat::of(OpenaiChat, &[asked(&text)]);
        let estimate = text.len().div_ceil(4) as u64;
        assert_eq!(chat.it.session().context().unwrap()[0].tokens(), estimate);
        assert_eq!(chat.row()["projected_tokens"], estimate);
        let counted = tokens_of(&chat.check(200_000), "projected_tokens") as f64 / estimate as f64;
        assert!((counted / ratio - 1.0).abs() < 0.1, "{counted} for {}", &text[..40]);
    }
}

#[test]
fn a_dense_result_makes_a_compaction_due_and_is_trimmed_by_its_real_size() {
    let chat = Chat::of(Anthropic, &[asked("q"), said("assistant", json!([tool_use("a")]))]);
    chat.append(&[answer(Anthropic, "a", &table(1500))]);
    assert_eq!(
        chat.ask("compact", json!({"window": 8000, "automatic": true}))["trimmed"],
        json!([3])
    );
    assert_eq!(chat.check(8000)["compact"], false);
}

#[test]
fn system_messages_count_by_the_estimate_or_by_the_callers_counter() {
    let counting = Options::default().token_counter(|text| text.len() as u64);
    for (options, role, tokens) in
        [(Options::default(), "system", 3000), (counting, "developer", 12_000)]
    {
        let chat = Chat { it: Fixture::with_options(options), dialect: OpenaiChat };
        chat.append(&[said(role, filler(3000))]);
        let (verdict, entry) = (chat.check(2000), &chat.it.session().context().unwrap()[0]);
        assert_eq!(
            (&verdict["compact"], &verdict["projected_tokens"]),
            (&json!(true), &json!(tokens))
        );
        assert_eq!((entry.tokens(), entry.extra_tokens()), (0, tokens));
    }
}

#[test]
fn a_counter_that_fails_writes_nothing() {
    let it =
        Fixture::with_options(Options::default().try_token_counter(|_| Err("no model".into())));
    let error = it.session().append(&[user("q")]).unwrap_err();
    assert_eq!(error.to_string(), "messages[0]: the token counter failed: no model");
    assert!(it.store.reader().sessions().unwrap().is_empty());
}

#[test]
fn system_messages_that_pile_up_are_summarised_but_for_the_first_and_the_newest() {
    let chat = Chat::new(OpenaiChat);
    let reminder = |turn| said("developer", format!("Turn {turn}. {}", filler(125)));
    (0..40).for_each(|turn| {
        drop(chat.append(&[reminder(turn), asked("q"), said("assistant", filler(50))]))
    });
    chat.ask("compact", json!({"window": 4000, "automatic": true}));
    let context = chat.context();
    assert!(
        context[0] == reminder(0)
            && context.contains(&reminder(39))
            && !context.contains(&reminder(1))
    );
    assert_eq!(chat.check(4000)["compact"], false);
}

#[test]
fn a_compaction_is_due_before_the_bytes_pass_the_limit_and_brings_them_under_it() {
    let image = json!([{"type": "image", "mimeType": "image/png", "data": "A".repeat(90_000)}]);
    let screenshot = [
        response(Pi, "", "", &["a".into()], &json!({})).remove(0),
        with(answer(Pi, "a", ""), "content", image.clone()),
    ];
    for round in [screenshot, [said("user", image), ok()]] {
        let chat = Chat::with(Pi, "context: {compactAtBytes: '1mb'}");
        for count in 1..=12 {
            chat.append(&round);
            assert_eq!(chat.check(200_000)["compact"], count == 12);
        }
        chat.ask("compact", json!({"window": 200_000, "automatic": true}));
        assert_eq!(chat.check(200_000)["compact"], false);
    }
}

#[test]
fn the_default_byte_limit_is_below_the_32_mb_that_anthropic_takes() {
    let image = json!([{"type": "image", "mimeType": "image/png", "data": "A".repeat(26_000_000)}]);
    assert_eq!(Chat::of(Pi, &[said("user", image)]).check(200_000)["overflowing"], true);
}

#[test]
fn a_report_over_the_window_is_believed_where_a_file_explains_it() {
    let chat = Chat::new(Anthropic);
    chat.report(&small_talk(5, 100), usage(1000));
    chat.report(&[file(Anthropic, 20), ok()], usage(32_500));
    chat.ask("compact", json!({"window": 32_000, "automatic": true}));
    assert!(!json!(chat.context()).to_string().contains("file_id"));
}

#[test]
fn reports_that_stay_low_and_keep_growing_are_no_truncation() {
    let chat = Chat::new(OpenaiChat);
    let image =
        said("user", json!([{"type": "image_url", "image_url": {"url": "a", "detail": "low"}}]));
    (1..=15).for_each(|turn| drop(chat.report(&[image.clone(), ok()], usage(turn * 100))));
    assert_eq!(chat.check(32_768)["projected_tokens"], 1510);
}

#[test]
fn thinking_that_the_context_leaves_out_does_not_count() {
    let long = json!({"input_tokens": 1000, "output_tokens": 25_000});
    assert_eq!(reported(OpenaiResponses, &[reasoning("r")], long.clone()).0, 1000);
    assert_eq!(reported(Anthropic, &[said("assistant", json!([thinking("s")]))], long).0, 1000);

    let chat = Chat::new(Anthropic);
    for turn in 0..8 {
        let turn_messages =
            [asked("Why?"), said("assistant", json!([thinking("s"), words("So.")]))];
        chat.report(
            &turn_messages,
            json!({"input_tokens": 1 + turn * 3001, "output_tokens": 3000}),
        );
    }
    chat.append(&[asked("And?"), ok()]);
    chat.erase(1);
    assert_eq!(chat.row()["extra_tokens"], 0);
}
