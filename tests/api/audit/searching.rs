use serde_json::json;
use turnstore::audit::{Hit, Search, search};
use turnstore::{Append, Dialect, ErrorCode, Reader, Revision, SessionKey};

use super::{SECRET, flush, found, summarise, trim};
use crate::support::{Fixture, code, filler, reply, user};

fn hits(dialect: Dialect, message: &str, texts: &[&str]) -> Vec<Option<Hit>> {
    let fixture = Fixture::new();
    fixture.session().append_with(&[message], &Append::default().dialect(dialect)).unwrap();
    let first = |text: &&str| {
        search(&fixture.store.reader(), text, &Search::default())
            .unwrap()
            .next()
            .map(Result::unwrap)
    };
    texts.iter().map(first).collect()
}

#[track_caller]
fn check(dialect: Dialect, message: impl ToString, matches: &[&str], misses: &[&str]) {
    let texts = [matches, misses].concat();
    let hits = hits(dialect, &message.to_string(), &texts);
    let hit = texts.iter().zip(hits).filter(|(_, hit)| hit.is_some()).map(|(text, _)| *text);
    assert_eq!(hit.collect::<Vec<_>>(), matches);
}

#[test]
fn text_is_matched_as_people_read_it_and_not_as_json_writes_it() {
    let message =
        r#"{"role":"user","content":"say \"hi\"\r\nto C:\\dir\/caf\u00e9 \ud83d\ude00 \ud83d"}"#;
    let matches = ["say \"hi\"", "\"hi\"\nto", "\"hi\" to", r"C:\dir/café", "😀"];
    check(Dialect::Pi, message, &matches, &["u00e9", r"\n", "role", "user", "content", "\":\""]);
}

#[test]
fn case_does_not_count_in_any_script() {
    let matches = ["STRASSE", "οδος", "οδοσ", "привет", "istanbul", "東京"];
    check(Dialect::Pi, user("Straße ΟΔΟΣ ПРИВЕТ İSTANBUL 東京都"), &matches, &["京東"]);
}

#[test]
fn thinking_arguments_shell_output_and_details_are_searched() {
    let assistant = json!({"role": "assistant", "model": "m-one", "timestamp": 171717, "content": [
        {"type": "thinking", "thinking": "pondered", "thinkingSignature": "c2lnbmVk"},
        {"type": "text", "text": "split ac"}, {"type": "text", "text": "ross blocks"},
        {"type": "toolCall", "id": "call_9", "name": "deploy",
         "arguments": {"id": "in-an-id", "pin": 482913, "env": [{"type": "a\"b"}]}}]});
    let matches = ["pondered", "across blocks", "deploy", "in-an-id", "482913", "a\"b"];
    check(Dialect::Pi, assistant, &matches, &["c2lnbmVk", "call_9", "171717", "toolCall", "pin"]);

    let shell = json!({"role": "bashExecution", "command": "printenv", "output": "TOKEN=abc"});
    check(Dialect::Pi, shell, &["printenv", "token=abc"], &["bashExecution"]);

    let result = json!({"role": "toolResult", "toolCallId": "1", "details": {"diff": "+hunter2"},
        "content": [{"type": "text", "text": r#"{"password":"caf\u00e9"}"#}]});
    check(Dialect::Pi, result, &["hunter2", "café", "password"], &["diff"]);
}

#[test]
fn arguments_that_are_json_in_a_string_are_decoded() {
    let function = json!({"name": "run", "arguments": r#"{"script":"a\n\"\u00e9\""}"#});
    let message = json!({"role": "assistant", "tool_calls": [{"id": "1", "function": function}]});
    check(Dialect::OpenaiChat, message, &["a\n\"é\""], &["script", "u00e9"]);

    let cut_short = json!({"type": "function_call", "call_id": "1", "name": "run", "arguments": "{\"key\":\"sk-1"});
    check(Dialect::OpenaiResponses, cut_short, &["sk-1"], &["function_call"]);
}

#[test]
fn encoded_attachments_are_passed_over_and_text_documents_are_not() {
    let url = "data:image/png;base64,QUJDREVG";
    let document = json!({"type": "document", "source": {"type": "text", "data": "plain"}});
    let image = json!({"type": "image", "source": {"type": "base64", "data": "QUJDREVG"}});
    let text = json!({"type": "text", "text": "plain"});
    for (dialect, content) in [
        (
            Dialect::Pi,
            json!([text, {"type": "image", "data": "QUJDREVG", "mimeType": "image/png"}]),
        ),
        (Dialect::OpenaiChat, json!([text, {"type": "image_url", "image_url": {"url": url}}])),
        (Dialect::Anthropic, json!([document, image])),
    ] {
        check(dialect, json!({"role": "user", "content": content}), &["plain"], &["QUJD", "png"]);
    }
}

#[test]
fn the_deepest_json_and_the_largest_numbers_hide_nothing() {
    let nested = format!("{}1e999,\"deep\"{}", "[".repeat(127), "]".repeat(127));
    let message = format!(r#"{{"role":"toolResult","toolCallId":"1","details":{nested}}}"#);
    check(Dialect::Pi, message, &["deep"], &["shallow"]);
}

#[test]
fn an_excerpt_is_short_and_marks_the_match_where_folding_changed_lengths() {
    let text = format!("{} Straße\n\n ΟΔΟΣ {}", "İß  ".repeat(500), filler(500));
    let hit = hits(Dialect::Pi, &user(&text), &["strasse οδος"]).remove(0).unwrap();
    assert_eq!(&hit.excerpt[hit.matched.clone()], "Straße\n\n ΟΔΟΣ");
    assert!(hit.excerpt.starts_with('…') && hit.excerpt.ends_with('…'));
    assert!(hit.excerpt.chars().count() < 130);
}

#[test]
fn history_that_no_view_shows_is_found_and_flushes_only_when_asked() {
    let fixture = Fixture::new();
    let (session, reader) = (fixture.session(), fixture.store.reader());
    let trimmed = trim(&session, SECRET).revision.0;
    let flush = flush(&session, SECRET).0;
    let summary = summarise(&session, &format!("It was {SECRET}"));
    let rewound = session.append(&[user(SECRET)]).unwrap().revision.0;
    session.rewind(summary).unwrap();
    session.reset(None).unwrap();

    assert!(session.context().unwrap().is_empty());
    assert_eq!(found(&reader, SECRET, false), [3, trimmed, summary.0, rewound]);
    assert_eq!(
        found(&reader, SECRET, true),
        [3, trimmed, flush + 1, flush + 2, summary.0, rewound]
    );
    assert!(found(&reader, "toolCallId", true).is_empty(), "a trimmed copy is JSON too");
}

#[test]
fn a_hit_says_where_when_and_whose_it_is() {
    let fixture = Fixture::new();
    fixture.store.session("other").unwrap().append(&[user("a needle")]).unwrap();
    fixture.session().append(&[user("Hello"), reply("a needle")]).unwrap();
    flush(&fixture.session(), "one needle");

    let beside = Reader::open(fixture.path()).unwrap();
    let scope = Search::default().private(true).session(SessionKey::new("s").unwrap());
    let hits: Vec<_> = search(&beside, "NEEDLE", &scope).unwrap().map(Result::unwrap).collect();
    assert_eq!(hits.len(), 3);
    assert_eq!((hits[0].revision, hits[0].role.as_deref()), (Revision(2), Some("assistant")));
    assert_eq!(
        json!(hits[2]),
        json!({"session": "s", "revision": 5, "kind": "note", "role": null, "private": true,
               "time": "2026-04-11T12:00:00Z", "flush": 3, "excerpt": "one needle"})
    );
}

#[test]
fn blank_text_and_an_unknown_session_are_refused() {
    let fixture = Fixture::new();
    let reader = fixture.store.reader();
    assert_eq!(code(search(&reader, " \n", &Search::default())), ErrorCode::BadRequest);
    let scope = Search::default().session(SessionKey::new("nobody").unwrap());
    assert_eq!(code(search(&reader, "x", &scope)), ErrorCode::NoSuchSession);
}
