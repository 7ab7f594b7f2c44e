use super::super::events::Events;
use super::*;
use crate::limits::MAX_MESSAGE_BYTES;

const HALF: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"half\"}}]}\n\n";

fn events(body: impl Into<Vec<u8>>) -> Response {
    Response::raw(200, "text/event-stream; charset=utf-8", body)
}

async fn stream(model: &OpenAiModel) -> (Vec<String>, Result<ModelReply>) {
    let mut pieces = Vec::new();
    let result = model.stream(&hello(), |text| pieces.push(text.to_owned())).await;
    (pieces, result)
}

fn call_delta(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}

#[tokio::test]
async fn text_interleaved_calls_and_usage_survive_any_chunk_size() {
    let response = Response::deltas(&[
        json!({"role": "assistant", "content": null}),
        json!({"content": "日本"}),
        json!({"content": " 🦀", "reasoning_content": "hm"}),
        call_delta(Some(0), Some("a"), Some("first"), ""),
        call_delta(Some(u64::MAX), Some("b"), Some("second"), "{\"y\""),
        call_delta(Some(0), None, None, "{\"x\":1}"),
        call_delta(Some(u64::MAX), Some("b"), Some("second"), ":2}"),
    ]);
    let calls =
        [ToolCall::new("a", "first", "{\"x\":1}"), ToolCall::new("b", "second", "{\"y\":2}")];
    let sizes = [1, 2, 7, 4096];
    let (server, model) = serve(sizes.map(|bytes| response.clone().in_chunks_of(bytes)));
    for _ in sizes {
        let (pieces, reply) = stream(&model).await;
        assert_eq!(pieces, ["日本", " 🦀"]);
        let ModelReply { text, calls: made, usage_tokens, usage, .. } = reply.unwrap();
        assert_eq!((&*text, &made[..], usage_tokens), ("日本 🦀", &calls[..], 15));
        assert!(usage.unwrap().contains("prompt_tokens"));
    }
    let sent = &server.requests()[0].body;
    assert_eq!(sent["stream"], true);
    assert_eq!(sent["stream_options"], json!({"include_usage": true}));
}

#[tokio::test]
async fn calls_stay_apart_when_their_index_is_repeated_or_missing() {
    let (_server, model) = serve([Response::deltas(&[
        call_delta(Some(0), Some("a"), Some("f"), "1"),
        call_delta(Some(0), Some("b"), Some("f"), "2"),
        call_delta(None, None, Some("f"), "3"),
        call_delta(None, None, None, "4"),
        call_delta(None, None, Some("f"), "5"),
    ])]);
    let calls = stream(&model).await.1.unwrap().calls;
    assert_eq!(
        calls.iter().map(|call| &*call.arguments).collect::<Vec<_>>(),
        ["1", "2", "34", "5"]
    );
}

#[test]
fn events_are_the_same_at_every_pair_of_cuts() {
    let bytes =
        "\u{feff}data:é\r\n\r\n: ping\n\nevent: x\rdata:a\r\ndata:🦀\r\rdata:cut".as_bytes();
    for first in 0..=bytes.len() {
        for second in first..=bytes.len() {
            let mut events = Events::default();
            let chunks = [&bytes[..first], &bytes[first..second], &bytes[second..]];
            assert_eq!(chunks.map(|chunk| events.push(chunk)).concat(), ["é\n", "a\n🦀\n"]);
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_fails_and_repeats_no_text() {
    let cases = [
        (events(HALF), "the stream ended early"),
        (events(format!("{HALF}data: {{\"choi")), "the stream ended early"),
        (events(HALF).cut(), "the connection broke"),
        (events(format!("{HALF}data: {{\"error\":\"oom\"}}\n\ndata: [DONE]\n\n")), "error: oom"),
        (events(format!("{HALF}error: {{\"message\":\"oom\"}}\n\ndata: [DONE]\n\n")), "error: oom"),
        (events(HALF.to_owned() + &"x".repeat(MAX_MESSAGE_BYTES)), "the reply is over"),
    ];
    for (response, cause) in cases {
        let (server, model) = serve([response, Response::text("again")]);
        let (pieces, result) = stream(&model).await;
        assert_fails(result, cause);
        assert_eq!((pieces, server.requests().len()), (vec!["half".to_owned()], 1));
    }
}

#[tokio::test]
async fn a_stream_may_end_by_done_by_a_finish_reason_or_come_whole() {
    let finished = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n";
    let done = events(format!("{HALF}data: [DONE]\n\n")).then_stall();
    for response in [done, events(format!("{HALF}{finished}")), Response::text("half")] {
        let busy = Response::error(503, "loading").header("Retry-After", "0");
        let (_server, model) = serve([busy, response]);
        let (pieces, reply) = stream(&model).await;
        assert_eq!((pieces.concat(), reply.unwrap().text), ("half".into(), "half".into()));
    }
}

#[tokio::test]
async fn text_is_handed_over_before_the_stream_ends() {
    let (_server, model) = serve([events(HALF).then_stall()]);
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let call = tokio::spawn(async move {
        model.stream(&hello(), |text| sender.send(text.to_owned()).unwrap()).await
    });
    assert_eq!(receiver.recv().await.unwrap(), "half");
    assert!(!call.is_finished());
}
