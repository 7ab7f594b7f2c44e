use super::*;
use crate::Tool;
use crate::limits::MAX_MESSAGE_BYTES;

#[tokio::test]
async fn a_conversation_with_tools_is_sent_in_the_chat_format() {
    let (server, model) = serve([Response::text("done")]);
    let calls = vec![ToolCall::new("a", "note", r#"{"n":1}"#), ToolCall::new("b", "note", "{oops")];
    let mut request = ModelRequest::new(vec![
        ChatMessage::System("be brief".into()),
        ChatMessage::Assistant { text: "hi".into(), calls: vec![] },
        ChatMessage::User("save".into()),
        ChatMessage::Assistant { text: String::new(), calls },
        ChatMessage::ToolResult { call_id: "a".into(), text: "saved".into() },
    ]);
    request.tools = vec![Tool::new("note", "Saves.", Value::Null)];
    request.max_tokens = Some(64);

    let reply = model.with_api_key(" key\r\n").complete(&request).await.unwrap();

    assert_eq!((reply.text.as_str(), reply.usage_tokens), ("done", 15));
    let sent = &server.requests()[0];
    assert_eq!(sent.target, "/v1/chat/completions");
    assert_eq!(sent.header("authorization"), Some("Bearer key"));
    let call = |id, arguments| {
        let function = json!({"name": "note", "arguments": arguments});
        json!({"id": id, "type": "function", "function": function})
    };
    let expected = json!({
        "model": "org/tiny:1b", "stream": false, "max_tokens": 64,
        "messages": [
            {"role": "system", "content": "be brief"},
            {"role": "assistant", "content": "hi"},
            {"role": "user", "content": "save"},
            {"role": "assistant", "content": "",
             "tool_calls": [call("a", r#"{"n":1}"#), call("b", r#"{"input":"{oops"}"#)]},
            {"role": "tool", "tool_call_id": "a", "content": "saved"},
        ],
        "tools": [{"type": "function", "function": {
            "name": "note", "description": "Saves.",
            "parameters": {"type": "object", "properties": {}},
        }}],
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn a_plain_request_has_no_key_tools_or_limit() {
    let server = ChatServer::start([Response::text("hi")]);
    let model = OpenAiModel::new("local/m", &format!("{}/?v=2", server.base_url())).unwrap();
    model.with_api_key("").complete(&hello()).await.unwrap();
    let sent = &server.requests()[0];
    assert_eq!(sent.target, "/v1/chat/completions?v=2");
    assert_eq!(sent.header("authorization"), None);
    let messages = json!([{"role": "user", "content": "hello"}]);
    assert_eq!(sent.body, json!({"model": "m", "stream": false, "messages": messages}));
}

#[tokio::test]
async fn tool_calls_are_read_in_every_spelling_and_get_distinct_ids() {
    let message = json!({"content": null, "tool_calls": [
        {"id": "a", "index": 0, "function": {"name": "text", "arguments": "{\"n\":1}"}},
        {"id": "a", "index": 0, "function": {"name": "object", "arguments": {"n": 2}}},
        {"function": {"name": "null", "arguments": null}},
        {"id": "", "function": {"name": "broken", "arguments": "{\"n\":"}},
    ]});
    let reply = reply_to(Response::message(message)).await.unwrap();
    let calls: Vec<_> = reply.calls.iter().map(|call| (&*call.name, &*call.arguments)).collect();
    assert_eq!(
        calls,
        [("text", r#"{"n":1}"#), ("object", r#"{"n":2}"#), ("null", "{}"), ("broken", r#"{"n":"#)]
    );
    let ids: std::collections::HashSet<_> = reply.calls.iter().map(|call| &*call.id).collect();
    assert!(ids.len() == 4 && ids.contains("a") && !ids.contains(""), "{ids:?}");
    assert_eq!(reply.text, "");
}

#[tokio::test]
async fn text_is_read_from_blocks_and_without_usage() {
    let body = r#"{"usage": null, "error": null, "choices": [{"finish_reason": "length", "message":
        {"tool_calls": null, "refusal": null, "content": [{"type": "thinking", "text": "hm"},
        {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}}]}"#;
    let reply = reply_to(Response::raw(200, "application/json", body)).await.unwrap();
    assert_eq!(reply, ModelReply { cut_off: true, ..ModelReply::new("ab", vec![]) });
}

#[tokio::test]
async fn a_success_that_holds_no_answer_is_an_error() {
    let ended = |reason| {
        let choice = json!({"message": {"content": ""}, "finish_reason": reason});
        Response::json(200, &json!({"choices": [choice]}))
    };
    let cases = [
        (Response::raw(200, "text/html", "<h1>Sign in</h1>"), "<h1>Sign in</h1>"),
        (Response::raw(200, "application/json", "[".repeat(100_000)), "not a chat completion"),
        (Response::json(200, &json!({"choices": []})), "holds no message"),
        (Response::error(200, "no credit"), "reported an error: no credit"),
        (Response::message(json!({"refusal": "I cannot"})), "refused: I cannot"),
        (Response::message(json!({"tool_calls": [{"id": "a"}]})), "has no name"),
        (ended("length"), "ran out of tokens"),
        (ended("content_filter"), "stopped the reply: content_filter"),
        (Response::raw(200, "text/plain", vec![b' '; MAX_MESSAGE_BYTES + 1]), "is over"),
    ];
    for (response, cause) in cases {
        assert!(assert_fails(reply_to(response).await, cause).contains("HTTP 200, but"));
    }
}

#[tokio::test]
async fn an_error_gives_the_status_and_the_servers_own_words() {
    let bodies = [
        json!({"error": {"message": "no such model"}}).to_string(),
        json!({"error": "no such model"}).to_string(),
        json!({"object": "error", "message": "no such model"}).to_string(),
        json!({"detail": "no such model"}).to_string(),
        "no such\u{1b}model\n".into(),
    ];
    for body in bodies {
        let result = reply_to(Response::raw(404, "application/json", body)).await;
        assert!(assert_fails(result, "tiny:1b").ends_with("failed: HTTP 404: no such model"));
    }
}

#[tokio::test]
async fn an_endless_error_is_cut_short() {
    let endless = Response::raw(400, "text/plain", "語".repeat(100_000)).then_stall();
    let message = assert_fails(reply_to(endless).await, "HTTP 400: 語語");
    assert!(message.len() < 800 && message.ends_with('…'), "{message}");
}

#[test]
fn a_name_needs_a_provider_and_a_model() {
    for name in ["", "tiny", "/tiny", "local/"] {
        let error = OpenAiModel::new(name, "http://localhost/v1").unwrap_err();
        assert_eq!(error.code(), ErrorCode::BadSettings);
        assert!(error.to_string().contains("provider/model"), "{error}");
    }
}
