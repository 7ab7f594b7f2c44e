//! Originals, the bound on a reply, and recall as a tool.

use serde_json::json;
use turnstore::{Compact, ErrorCode, Options, RecallNext};

use super::*;
use crate::support::*;

#[test]
fn the_ranges_in_a_compacted_context_open_the_originals() {
    let it = Fixture::new();
    let (session, output) = (it.session(), format!("{}the end", filler(2500)));
    session
        .append(&[user("Read it."), call(&["c"], "read", "a.txt"), result("c", &output)])
        .unwrap();
    save(&session, &["A note."]);
    session.append(&[reply("Done.")]).unwrap();
    for round in 0..30 {
        session
            .append(&[user(&format!("Question {round}. {}", filler(100))), reply("Yes.")])
            .unwrap();
    }
    session.compact(&Check::new(4096), Compact::Manual).unwrap();
    let ranges: Vec<_> = session.context().unwrap().iter().filter_map(|it| it.covers()).collect();
    let (from, to) = (ranges[0].0, ranges[1].1);

    let opened = found(&session, Recall::originals(from, to).max_tokens(9000));
    assert_eq!(opened[..4], ["Read it.", "[call of read]\npath: a.txt", &output, "Done."]);
    assert_eq!(found(&session, Recall::originals(Revision(5), Revision(5))), ["A note."]);
    let inside = Recall::query("read end").within(Revision(3), Revision(3));
    assert!(matches!(&found(&session, inside)[..], [only] if only.ends_with("the end")));
}

#[test]
fn pages_keep_within_their_tokens_and_add_up_to_the_whole() {
    let counted = Options::default().token_counter(|text| text.len() as u64 / 2);
    for (it, bytes_a_token) in [(Fixture::new(), 4), (Fixture::with_options(counted), 2)] {
        let session = it.session();
        let said = ["short".to_owned(), filler(900), "\"潮\"\n😀".repeat(300), "last".to_owned()];
        said.iter().for_each(|text| _ = say(&session, text));
        for tokens in [1, 40, 300, 1000] {
            let (mut next, mut whole) = (Some((Revision(1), 0)), String::new());
            while let Some((from, offset)) = next.take() {
                let page = Recall::originals(from, Revision(99)).offset(offset).max_tokens(tokens);
                let page = session.recall(&page).unwrap();
                let text: String = page.hits.iter().map(|hit| &*hit.text).collect();
                let held = if tokens < 300 { text.clone() } else { json!(page).to_string() };
                assert!(held.chars().count() as u64 <= tokens * bytes_a_token, "{tokens}: {held}");
                whole += &text;
                if let Some(RecallNext::Originals { from, offset, .. }) = page.next {
                    assert!(page.more.unwrap().contains(&format!("from={from}, to=99")));
                    next = Some((from, offset));
                }
            }
            assert_eq!(whole, said.concat());
        }
    }
}

#[test]
fn skipping_goes_on_where_a_reply_ended() {
    let it = Fixture::new();
    let session = it.session();
    (0..25).for_each(|it| _ = say(&session, &format!("Buoy {it}. {}", filler(it * 5))));
    let all = session.recall(&Recall::query("buoy").limit(25)).unwrap();
    assert_eq!((all.hits.len(), all.more), (25, None));
    let (mut next, mut hits) = (Some(0), Vec::new());
    while let Some(skip) = next {
        let page = session.recall(&Recall::query("buoy").max_tokens(400).skip(skip)).unwrap();
        assert!(json!(page).to_string().len() <= 1600);
        hits.extend(page.hits);
        next = page.next.map(|next| match next {
            RecallNext::Hits { skip, .. } => skip,
            other => panic!("{other:?}"),
        });
    }
    assert_eq!(hits, all.hits);
}

#[test]
fn a_bad_request_names_its_field() {
    let it = Fixture::new();
    say(&it.session(), "Hello.");
    let cases = [
        (json!({}), "give a `query`, or `from` and `to`"),
        (json!({"query": " "}), "query: it is blank"),
        (json!({"query": "a".repeat(65_537)}), "query: it has 65537 bytes; the limit is 65536"),
        (json!({"to": 1}), "to: it needs `from`"),
        (json!({"from": 1, "to": 0}), "from: it must not be after `to`"),
        (json!({"from": 2}), "from: there is no revision 2: the session ends at 1"),
        (json!({"query": "a", "limit": 0}), "limit: it must be at least 1"),
        (json!({"query": "a", "max_tokens": 0}), "max_tokens: it must be at least 1"),
        (json!({"query": "a", "sources": []}), "sources: name at least one"),
    ];
    for (mut request, message) in cases {
        (request["op"], request["session"]) = ("recall".into(), "s".into());
        assert_eq!(ask(&it, Access::Full, request)["error"]["message"], message);
    }
    let nobody = it.store.session("nobody").unwrap();
    assert_eq!(code(nobody.recall(&Recall::query("a"))), ErrorCode::NoSuchSession);
}

#[test]
fn a_call_in_each_dialect_gets_a_result_that_can_be_appended_and_is_never_recalled() {
    let it = Fixture::new();
    let input = json!({"query": "gate", "from": 0, "session": "", "skip": null});
    let (id, name, arguments) = ("c1", "recall", input.to_string());
    let calls = [
        (
            "pi",
            "/parameters",
            json!({"type": "toolCall", "id": id, "name": name, "arguments": input}),
        ),
        (
            "anthropic",
            "/input_schema",
            json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        ),
        (
            "openai-chat",
            "/function/parameters",
            json!({"type": "function", "id": id, "function": {"name": name, "arguments": arguments}}),
        ),
        (
            "openai-responses",
            "/parameters",
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
        ),
        (
            "ai-sdk",
            "/inputSchema",
            json!({"type": "tool-call", "toolCallId": id, "toolName": name, "input": {"query": "gate"}}),
        ),
        (
            "langchain",
            "/function/parameters",
            json!({"type": "tool_call", "id": id, "name": name, "args": {"query": "gate"}}),
        ),
    ];
    for (dialect, schema, call) in calls {
        let tool = &ask(
            &it,
            Access::Runtime,
            json!({"op": "tool", "name": name, "dialect": dialect}),
        )["tool"];
        assert_eq!(tool.pointer(schema).unwrap()["properties"]["query"]["type"], "string");
        let append = |message: &Value| {
            let request = json!({"op": "append", "session": dialect, "dialect": dialect, "messages": [message]});
            assert_eq!(ask(&it, Access::Runtime, request)["ok"], true);
        };
        append(&match dialect {
            "langchain" => json!({"type": "human", "data": {"content": "The gate code is 4711."}}),
            _ => json!({"role": "user", "content": "The gate code is 4711."}),
        });
        append(&match dialect {
            "langchain" => json!({"type": "ai", "data": {"content": "", "tool_calls": [call]}}),
            "openai-responses" => call.clone(),
            "openai-chat" => json!({"role": "assistant", "tool_calls": [call]}),
            _ => json!({"role": "assistant", "content": [call]}),
        });
        let answer = ask(
            &it,
            Access::Runtime,
            json!({"op": "answer_recall", "session": dialect, "call": call}),
        );
        let text = answer["text"].as_str().unwrap();
        assert!(
            text.ends_with("[revision 1, 2026-04-11 12:00, user]\nThe gate code is 4711."),
            "{text}"
        );
        append(&answer["message"]);

        let session = it.store.session(dialect).unwrap();
        assert_eq!(texts(session.context())[2..], [text]);
        session.erase(&[Revision(1)], "asked").unwrap();
        assert_eq!(find(&session, "gate 4711"), [""; 0]);
        assert_eq!(found(&session, Recall::originals(Revision(3), Revision(3))), [""; 0]);
    }
}

#[test]
fn a_mistake_of_the_model_is_an_error_result_and_one_of_the_sender_is_refused() {
    let it = Fixture::new();
    say(&it.session(), "Hello.");
    let answer = |input: Value, tokens: u64| {
        let call = json!({"type": "tool_use", "id": "c", "name": "recall", "input": input});
        ask(
            &it,
            Access::Full,
            json!({"op": "answer_recall", "session": "s", "call": call, "max_tokens": tokens}),
        )
    };
    let long = json!({"query": "a".repeat(70_000)});
    for input in
        [json!({}), json!({"from": "first"}), json!({"from": 9}), json!({"query": 3}), long]
    {
        assert_eq!(answer(input, 500)["message"]["content"][0]["is_error"], true);
    }
    assert!(answer(json!({"from": "1"}), 500)["text"].as_str().unwrap().ends_with("Hello."));
    assert_eq!(answer(json!({"from": 1}), 0)["error"]["code"], "bad_request");
}

#[test]
fn a_query_searches_on_from_a_revision_and_finds_another_servers_recall() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, "Which toasters are unsafe?");
    session
        .append(&[call(&["c"], "mcp__safety__recall", "x"), result("c", "Toaster T4.")])
        .unwrap();
    let asked = serde_json::json!({"op": "recall", "session": "s", "query": "toaster", "from": 2});
    let hits = ask(&it, Access::Runtime, asked)["hits"].clone();
    assert_eq!((hits[0]["text"].as_str(), hits[1].is_null()), (Some("Toaster T4."), true));
}

#[test]
fn an_error_does_not_quote_all_of_a_models_arguments() {
    let it = Fixture::new();
    say(&it.session(), "Hello.");
    let cut_off = serde_json::json!(format!("{{\"query\":\"{}", "x ".repeat(20_000)));
    let call = turnstore::ToolCall::new("c", "recall", cut_off.to_string());
    let error = it.session().answer_recall(&call, &Default::default()).unwrap_err().to_string();
    assert!(error.len() < 300 && error.contains("expected an object"), "{error}");
}
