//! A context in another dialect than the one that it was appended in.

use fastrand::Rng;
use serde_json::{Value, json};
use turnstore::Dialect::{self, AiSdk, Anthropic, Langchain, OpenaiChat, OpenaiResponses, Pi};
use turnstore::{Append, Begin, Check, Durability, Entry, EntryKind, FlushPhase, Options, Select};

use super::frameworks::{is_framework, kept, wrapped};
use super::histories::{messages, reshape};
use super::rules::{list, text};
use super::wire::*;
use super::{Chat, DIALECTS, asked, said, seeds, values};
use crate::support::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUg==";
const PDF: &str = "JVBERi0xLjQK";

fn entries(chat: &Chat, select: Select) -> Vec<Entry> {
    chat.it.session().context_with(&select).unwrap()
}

fn unsynced(dialect: Dialect) -> Chat {
    let it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
    Chat { it, dialect }
}

/// A user's message, a response with two calls, their results and a final reply.
fn turn(dialect: Dialect, name: &str) -> Vec<Value> {
    let wire = if is_framework(dialect) { Anthropic } else { dialect };
    let ids = [format!("{name}|{}", "x".repeat(70)), "same".to_owned()];
    let mut messages = vec![asked(&format!("Ask {name}"))];
    messages.extend(response(wire, name, &format!("Look {name}"), &ids, &json!({"path": name})));
    messages.extend([0, 1].map(|it| answer(wire, &ids[it], &format!("Result {it} {name}"))));
    messages.extend(response(wire, &format!("{name}b"), &format!("End {name}"), &[], &json!({})));
    messages.iter().flat_map(|it| kept(dialect, it)).collect()
}

#[test]
fn any_history_in_any_dialects_is_valid_in_every_dialect_and_so_are_its_pages() {
    let seeds = seeds(1);
    let sources = DIALECTS.map(Some).into_iter().chain([None; 3]).enumerate();
    for ((nth, source), seed) in sources.flat_map(|it| (0..seeds).map(move |seed| (it, seed))) {
        println!("{source:?} ({nth}), seed {seed}");
        let (mut chat, random) = (unsynced(Pi), &mut Rng::with_seed(seed * 10 + nth as u64));
        for _ in 0..20 {
            chat.dialect = source.unwrap_or(DIALECTS[random.usize(..DIALECTS.len())]);
            chat.append(&messages(chat.dialect, random));
            if random.u32(..5) == 0 {
                reshape(&chat, random);
            }
            for to in DIALECTS {
                let (select, limit) = (Select::default().dialect(to), random.usize(1..8));
                let whole = chat.converted(to);
                let page = chat.checked(to, select.limit(limit));
                assert!(whole.ends_with(&page) && page.len() >= limit.min(whole.len()));
                assert!(source != Some(to) || whole == chat.context());
                for entry in entries(&chat, select).iter().chain(&entries(&chat, select.raw(true)))
                {
                    assert!(entry.dialect() == to && !entry.role().is_empty(), "{entry:?}");
                }
            }
        }
    }
}

#[test]
fn words_calls_and_results_cross_and_each_context_starts_with_the_one_before() {
    for (first, second) in DIALECTS.into_iter().flat_map(|it| DIALECTS.map(|other| (it, other))) {
        let mut chat = unsynced(first);
        chat.append(&turn(first, "a"));
        let before = DIALECTS.map(|to| chat.converted(to));
        chat.dialect = second;
        chat.append(&turn(second, "b"));
        for (to, before) in DIALECTS.into_iter().zip(before) {
            assert!(chat.converted(to).starts_with(&before), "{first:?}, {second:?}, {to:?}");
            let entries = entries(&chat, Select::default().dialect(to));
            let said: Vec<_> =
                entries.iter().map(Entry::text).filter(|it| !it.is_empty()).collect();
            let wanted =
                |it| ["Ask", "Look", "Result 0", "Result 1", "End"].map(|w| format!("{w} {it}"));
            assert_eq!(said, [wanted("a"), wanted("b")].concat());
            let calls = entries.iter().flat_map(Entry::calls).map(|it| &it.arguments);
            assert!(
                calls.eq(["a", "a", "b", "b"].map(|it| json!({"path": it}).to_string()).iter())
            );
            assert!(entries.iter().all(|it| it.kind() == EntryKind::Message));
            assert_eq!(tokens(&entries), tokens(&chat.it.session().context().unwrap()));
        }
    }
}

#[test]
fn pages_of_a_converted_context_add_up_to_the_whole() {
    for (from, to) in DIALECTS.into_iter().flat_map(|it| DIALECTS.map(|other| (it, other))) {
        let chat = unsynced(from);
        chat.append(&[turn(from, "a"), turn(from, "b"), turn(from, "c")].concat());
        let mut all: Vec<Entry> = Vec::new();
        loop {
            let select = Select::default().dialect(to).limit(2);
            let page =
                entries(&chat, all.first().map_or(select, |it| select.before(it.revision())));
            if page.is_empty() {
                break;
            }
            all.splice(..0, page);
        }
        assert_eq!(values(&all), chat.converted(to), "{from:?} as {to:?}");
    }
}

#[test]
fn only_its_own_provider_gets_thinking_and_hosted_work_and_gets_them_byte_for_byte() {
    let reply = said("assistant", json!([thinking("sig"), search("s"), found("s"), citing("s")]));
    let spaced = serde_json::to_string_pretty(&reply).unwrap();
    let chat = Chat::of(Anthropic, &[asked("q")]);
    chat.it.session().append_with(&[&spaced], &Append::default().dialect(Anthropic)).unwrap();
    let later = [
        asked("And?"),
        reasoning("rs"),
        json!({"type": "web_search_call", "id": "ws"}),
        output("m", "So."),
    ];
    chat.ask("append", json!({"dialect": OpenaiResponses, "messages": later}));

    let plain =
        [asked("q"), said("assistant", "It is so."), asked("And?"), said("assistant", "So.")];
    assert_eq!(chat.converted(OpenaiChat), plain);
    assert_eq!(chat.converted(OpenaiResponses), [&plain[..2], &later].concat());
    let anthropic = entries(&chat, Select::default().dialect(Anthropic));
    assert_eq!(anthropic[1].message(), spaced);
    assert_eq!(values(&anthropic[3..]), [said("assistant", json!([words("So.")]))]);
}

#[test]
fn images_and_files_cross_from_every_form_or_are_named() {
    let (png, pdf) =
        (format!("data:image/png;base64,{PNG}"), format!("data:application/pdf;base64,{PDF}"));
    let source = |kind, data| json!({"type": "base64", "media_type": kind, "data": data});
    let forms = [
        (
            Anthropic,
            json!([{"type": "image", "source": source("image/png", PNG)}, {"type": "document", "source": source("application/pdf", PDF), "title": "a.pdf"}]),
        ),
        (
            OpenaiChat,
            json!([{"type": "image_url", "image_url": {"url": png}}, {"type": "file", "file": {"filename": "a.pdf", "file_data": pdf}}]),
        ),
        (
            OpenaiResponses,
            json!([{"type": "input_image", "image_url": png, "detail": "auto"}, {"type": "input_file", "filename": "a.pdf", "file_data": pdf}]),
        ),
        (
            AiSdk,
            json!([{"type": "file", "data": PNG, "mediaType": "image/png"}, {"type": "file", "data": PDF, "mediaType": "application/pdf", "filename": "a.pdf"}]),
        ),
        (
            Langchain,
            json!([{"type": "image", "base64": PNG, "mime_type": "image/png"}, {"type": "file", "base64": PDF, "mime_type": "application/pdf", "filename": "a.pdf"}]),
        ),
    ];
    let message = |dialect, content: &Value| match dialect {
        Langchain => wrapped("human", json!({"content": content})),
        _ => said("user", content.clone()),
    };
    for (from, content) in &forms {
        let chat = Chat::of(*from, &[message(*from, content)]);
        for (to, content) in &forms {
            assert_eq!(chat.converted(*to), [message(*to, content)], "{from:?} as {to:?}");
        }
        let pi = &chat.converted(Pi)[0]["content"];
        assert_eq!(pi[0], json!({"type": "image", "data": PNG, "mimeType": "image/png"}));
        assert!(text(&pi[1]["text"]).ends_with(" a.pdf application/pdf]"), "{pi}");
    }

    let url = "https://example.com/a.png";
    let notes = json!({"type": "text", "media_type": "text/plain", "data": "High at noon."});
    for (from, block, to, wanted) in [
        (AiSdk, json!({"type": "image", "image": PNG}), Anthropic, forms[0].1[0].clone()),
        (
            AiSdk,
            json!({"type": "image", "image": url}),
            OpenaiChat,
            json!({"type": "image_url", "image_url": {"url": url}}),
        ),
        (AiSdk, json!({"type": "image", "image": url}), Pi, words(&format!("[image {url}]"))),
        (
            AiSdk,
            json!({"type": "file", "data": "AAAA", "mediaType": "audio/wav"}),
            OpenaiChat,
            json!({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}),
        ),
        (
            AiSdk,
            json!({"type": "file", "data": "AAAA", "mediaType": "image/bmp"}),
            Anthropic,
            words("[file image/bmp]"),
        ),
        (
            OpenaiChat,
            json!({"type": "file", "file": {"file_id": "f1"}}),
            OpenaiResponses,
            json!({"type": "input_file", "file_id": "f1"}),
        ),
        (
            OpenaiChat,
            json!({"type": "file", "file": {"file_id": "f1"}}),
            Anthropic,
            words("[file f1]"),
        ),
        (
            Anthropic,
            json!({"type": "document", "source": {"type": "file", "file_id": "f1"}}),
            OpenaiChat,
            words("[document f1]"),
        ),
        (
            Anthropic,
            json!({"type": "document", "source": notes, "title": "Tides"}),
            OpenaiChat,
            words("[document Tides]\nHigh at noon."),
        ),
    ] {
        let chat = Chat::of(from, &[said("user", json!([block, words("Look.")]))]);
        assert_eq!(chat.converted(to)[0]["content"][0], wanted, "{block} as {to:?}");
    }
}

#[test]
fn a_result_keeps_its_error_flag_its_tool_and_its_image() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}});
    let results = json!([
        with(tool_result("a", "No such file."), "is_error", true),
        tool_result("b", json!([words("Seen."), image])),
        words("Hurry.")
    ]);
    let chat = Chat::of(
        Anthropic,
        &[
            asked("q"),
            said("assistant", json!([tool_use("a"), tool_use("b")])),
            said("user", results),
        ],
    );
    for (to, at, flag, wanted) in [
        (Pi, 2, "/isError", json!(true)),
        (Pi, 2, "/toolName", json!("read")),
        (OpenaiChat, 2, "/content", json!("Error: No such file.")),
        (OpenaiResponses, 3, "/output", json!("Error: No such file.")),
        (AiSdk, 2, "/content/0/output/type", json!("error-text")),
        (AiSdk, 3, "/content/0/toolName", json!("read")),
        (Langchain, 2, "/data/status", json!("error")),
    ] {
        let context = chat.converted(to);
        assert_eq!(context[at].pointer(flag), Some(&wanted), "{to:?}");
        // Where a result can hold no image, a user's message after the results does.
        let is_apart = matches!(to, OpenaiChat | Langchain);
        let holder = context[context.len() - 2].to_string();
        assert!(holder.contains(PNG) && holder.contains("Seen.") != is_apart, "{holder}");
        assert!(context.last().unwrap().to_string().contains("Hurry."));
    }
}

#[test]
fn the_final_result_of_a_running_tool_is_not_taken_for_a_repeat() {
    let started = said("user", json!([with(tool_result("a", "Started."), "status", "running")]));
    let call = said("assistant", json!([tool_use("a")]));
    let chat = Chat::of(Anthropic, &[asked("q"), call, started, answer(Anthropic, "a", "Done.")]);
    let context = chat.converted(OpenaiChat);
    assert_eq!(context[2]["content"], "Started.");
    assert!(text(&context[3]["content"]).ends_with("call a]\nDone."));
}

#[test]
fn a_call_for_responses_has_an_id_and_a_name_that_openai_takes() {
    let call =
        json!({"type": "toolCall", "id": "c|".repeat(40), "name": "files.read", "arguments": {}});
    let chat = Chat::of(Pi, &[asked("q"), said("assistant", json!([call]))]);
    let item = &chat.converted(OpenaiResponses)[1];
    assert!(text(&item["call_id"]).len() <= 64 && item["name"] == "files_read", "{item}");
}

#[test]
fn items_about_a_providers_own_state_do_not_cross() {
    let request =
        json!({"type": "mcp_approval_request", "id": "r", "name": "f", "arguments": "{}"});
    let items = [json!({"id": "__fake_id__"}), json!({"type": "compaction"}), asked("q"), request];
    assert_eq!(Chat::of(OpenaiResponses, &items).converted(Anthropic), [asked("q")]);
}

#[test]
fn a_system_message_becomes_a_users_where_the_list_cannot_hold_one() {
    let chat = Chat::of(OpenaiChat, &[said("developer", "Be brief."), asked("q")]);
    for to in [Anthropic, AiSdk] {
        assert_eq!(chat.converted(to), [asked("[system]\nBe brief."), asked("q")]);
    }
    assert_eq!(chat.converted(OpenaiResponses)[0], said("system", "Be brief."));
    assert_eq!(chat.converted(Langchain)[0], wrapped("system", json!({"content": "Be brief."})));
}

#[test]
fn summaries_the_past_and_a_flush_in_another_dialect_are_converted_too() {
    let chat = Chat::of(Anthropic, &[turn(Anthropic, "a"), turn(Anthropic, "b")].concat());
    let ask = |mut fields: Value| {
        (fields["as"], fields["messages_only"]) = ("openai-chat".into(), true.into());
        list(&chat.ask("context", fields)["messages"]).to_vec()
    };
    let before = ask(json!({}));
    assert_eq!(before, chat.converted(OpenaiChat));
    chat.ask("compact", json!({"summary": "Earlier.", "keep_from": 6}));
    assert_eq!(ask(json!({"at": 10})), before);
    assert_eq!(chat.converted(Pi)[0]["role"], "compactionSummary");
    assert!(text(&chat.converted(Langchain)[0]["data"]["content"]).ends_with("Earlier."));

    let how = Begin::new(FlushPhase::PostReply).force(true);
    let flush = chat.it.session().begin_flush(&Check::new(32_000), &how).unwrap().flush;
    let private = turn(OpenaiChat, "c");
    chat.ask("append", json!({"dialect": OpenaiChat, "messages": private, "flush": flush}));
    let view = ask(json!({"flush": flush}));
    assert!(view.starts_with(&ask(json!({}))) && text(&view.last().unwrap()["content"]) == "End c");
    for to in DIALECTS {
        chat.checked(to, Select::default().flush(flush).dialect(to));
    }
    let refused = chat.send("context", json!({"as": "gemini"}));
    assert!(text(&refused["error"]["message"]).starts_with("as: unknown variant"), "{refused}");
}

#[test]
fn text_around_a_hosted_search_is_parted_but_a_cited_sentence_is_not() {
    let blocks =
        json!([words("Let me look."), search("s"), found("s"), words("So: "), citing("s")]);
    for from in [Anthropic, AiSdk, Langchain] {
        let history = [asked("q"), said("assistant", blocks.clone())];
        let history: Vec<_> = history.iter().flat_map(|it| kept(from, it)).collect();
        let context = Chat::of(from, &history).converted(OpenaiChat);
        assert_eq!(context[1]["content"], "Let me look.\n\nSo: It is so.", "{from:?}");
    }
}

#[test]
fn data_crosses_as_json_text_and_a_shells_output_crosses_once() {
    let row = json!({"type": "row", "v": 7});
    let chat = Chat::of(Anthropic, &[said("user", json!([row]))]);
    assert_eq!(chat.converted(OpenaiChat), [asked(&row.to_string())]);

    let call = json!({"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}});
    let run = json!({"stdout": "a.txt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}});
    let output = json!({"type": "shell_call_output", "call_id": "a", "output": [run]});
    let chat = Chat::of(OpenaiResponses, &[asked("q"), call, output]);
    assert_eq!(chat.converted(OpenaiChat)[2]["content"], "a.txt");
}
