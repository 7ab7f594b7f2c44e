//! The driver for plain threads, and the one for tokio beside it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use turnstore::housekeeping::{
    Answer, ChatMessage, Housekeep, Housekeeper, ModelReply, ModelRequest, When,
};
use turnstore::{Check, FlushOutcome, Revision, ToolCall};

use crate::support::*;

fn model(request: &ModelRequest) -> ModelReply {
    match (request.tools.is_empty(), request.messages.last()) {
        (true, _) => ModelReply::new("Tides.", Vec::new()),
        (_, Some(ChatMessage::ToolResult { .. })) => ModelReply::new("NO_REPLY", Vec::new()),
        _ => ModelReply::new("", vec![ToolCall::new("c", "remember", r#"{"text":"Tabs."}"#)]),
    }
}

#[tokio::test]
async fn both_drivers_write_the_same_events_and_come_to_the_same_context() {
    let (plain, on_tokio, check) = (Fixture::new(), Fixture::new(), Check::new(32_768));
    for it in [&plain, &on_tokio] {
        turns(&it.session(), 40, 700);
    }
    let before = Housekeep::new(When::BeforeCall, check.clone()).model("test/main");
    let done = before.run(&plain.session(), |call| model(&call.request()).into()).unwrap();
    let keeper =
        Housekeeper::default().model(Scripted::new("test/main", None, |it| Some(Ok(model(it)))));
    let prepared = keeper.before_model_call(&on_tokio.session().into(), &check).await.unwrap();

    assert_eq!(done.flushed.unwrap().saved.notes, ["Tabs."]);
    assert_eq!(done.compaction.unwrap().summarised_by, "test/main");
    assert_eq!(jsons(Ok(done.context)), jsons(Ok(prepared.context)));
    let kinds = |it: &Fixture| -> Vec<_> {
        it.session().events(Revision(1)).private(true).map(|event| event.unwrap().kind).collect()
    };
    assert_eq!(kinds(&plain), kinds(&on_tokio));
}

#[test]
fn a_model_that_panics_leaves_no_flush_open() {
    let it = Fixture::new();
    turns(&it.session(), 2, 10);
    let now = Housekeep::new(When::BeforeReset, Check::new(32_768));
    let run = || now.run(&it.session(), |_| -> Answer { panic!("the model's client has a bug") });
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    assert_eq!(it.session().flushes().unwrap()[0].outcome, Some(FlushOutcome::Interrupted));
}

#[tokio::test]
async fn openclaws_summary_model_is_used_only_if_it_can_be_reached() {
    for (given, author) in [
        (Scripted::saying("test/cheap", "Named."), "test/cheap"),
        (Scripted::failing("test/cheap"), "test/main"),
        (Scripted::saying("test/other", "Named."), "test/main"),
    ] {
        let it = Fixture::with("memoryFlush: {enabled: false}, model: 'test/cheap'");
        turns(&it.session(), 30, 900);
        let keeper =
            Housekeeper::default().model(Scripted::saying("test/main", "Main.")).named_model(given);
        let prepared = keeper.before_model_call(&it.session().into(), &Check::new(32_768)).await;
        assert_eq!(prepared.unwrap().compaction.unwrap().summarised_by, author);
    }
}

#[cfg(feature = "openai")]
#[tokio::test]
async fn a_flush_sends_back_reasoning_and_signatures_and_only_ids_that_fit() {
    use std::sync::Arc;

    use serde_json::{Value, json};
    use turnstore::housekeeping::openai::OpenAiModel;

    use crate::support::chat_server::{ChatServer, Response};

    let server = ChatServer::answering(|request| {
        let messages = request.body["messages"].as_array().unwrap();
        let calls = messages.iter().flat_map(|it| it["tool_calls"].as_array()).flatten();
        if calls.into_iter().any(|call| call["id"].as_str().unwrap().len() > 40) {
            return Response::error(400, "string too long");
        }
        let [.., asked, last] = &messages[..] else { return Response::error(400, "too few") };
        let is_signed = |it: &Value| {
            it["reasoning_content"] == "Hm." && it["tool_calls"][0]["extra_content"] == "SIGNED"
        };
        let function = json!({"name": "remember", "arguments": r#"{"text":"Tabs."}"#});
        let call =
            json!({"id": "c", "type": "function", "function": function, "extra_content": "SIGNED"});
        match (last["role"] == "tool", is_signed(asked)) {
            (true, true) => Response::text("NO_REPLY"),
            (true, false) => Response::error(400, "the signature is missing"),
            _ => Response::message(
                json!({"role": "assistant", "reasoning_content": "Hm.", "tool_calls": [call]}),
            ),
        }
    });
    let it = Fixture::new();
    let id = format!("call_{}|fc_{}", "a".repeat(24), "0".repeat(50));
    it.session()
        .append(&[user("Go"), call(&[&id], "read", "a"), result(&id, "A"), reply("Done")])
        .unwrap();
    let model = OpenAiModel::new("local/thinker", &server.base_url()).unwrap();
    let keeper = Housekeeper::default().model(Arc::new(model));
    let flushed =
        keeper.flush_now(&it.session().into(), &Check::new(32_768)).await.unwrap().unwrap();
    assert_eq!((flushed.saved.error, flushed.saved.notes), (None, vec!["Tabs.".to_owned()]));
}
