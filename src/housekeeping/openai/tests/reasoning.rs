use super::*;

fn signed_call(id: Option<&str>, signature: &str) -> Value {
    json!({
        "id": id, "type": "function", "function": {"name": "f", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": signature}},
    })
}

/// A conversation in which `reply` was given and its calls were answered.
fn after(reply: ModelReply) -> ModelRequest {
    let mut request = hello();
    request.originals.extend(reply.original.map(|original| (1, original)));
    let result = |call: &ToolCall| ChatMessage::ToolResult {
        call_id: call.id.clone(),
        text: call.name.clone(),
    };
    let results: Vec<_> = reply.calls.iter().map(result).collect();
    request.messages.push(ChatMessage::Assistant { text: reply.text, calls: reply.calls });
    request.messages.extend(results);
    request
}

fn original(reply: &ModelReply) -> Value {
    serde_json::from_str(reply.original.as_ref().unwrap()).unwrap()
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_with_their_message_and_call() {
    let details = json!([{"type": "reasoning.encrypted", "data": "x"}]);
    let message = json!({
        "content": null, "reasoning_content": "", "reasoning": "hm", "reasoning_details": details,
        "annotations": [1], "tool_calls": [signed_call(None, "A"), signed_call(Some(&"i".repeat(41)), "B")],
    });
    let (server, model) = serve([Response::message(message), Response::text("ok")]);
    let reply = model.complete(&hello()).await.unwrap();
    for (at, call) in reply.calls.iter().enumerate() {
        assert_eq!(original(&reply)["tool_calls"][at]["id"], call.id);
    }
    model.complete(&after(reply)).await.unwrap();
    let sent = &server.requests()[1].body["messages"];
    let id = |at: usize| sent[at]["tool_call_id"].as_str();
    let wanted = json!({
        "role": "assistant", "content": "", "reasoning_content": "", "reasoning": "hm",
        "reasoning_details": details, "tool_calls": [signed_call(id(2), "A"), signed_call(id(3), "B")],
    });
    assert_eq!(sent[1], wanted);
    assert_eq!(id(3).unwrap().len(), 40);
}

#[tokio::test]
async fn a_plain_reply_has_no_original() {
    let blank = json!({"content": "a", "reasoning": null, "reasoning_content": "", "reasoning_details": []});
    for response in [Response::message(blank), Response::tool_call("a", "f", &json!({}))] {
        assert_eq!(reply_to(response).await.unwrap().original, None);
    }
}

#[tokio::test]
async fn streamed_reasoning_is_joined() {
    let text = |text: &str| json!({"type": "reasoning.text", "index": 0, "text": text});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "x"});
    let reply = reply_to(Response::deltas(&[
        json!({"reasoning": "Let", "reasoning_details": [text("Let")]}),
        json!({"reasoning": " me", "reasoning_details": [text(" me")]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "S"}]}),
        json!({"reasoning": null, "reasoning_details": [text("Next"), sealed, sealed]}),
        json!({"tool_calls": [signed_call(Some("a"), "A")]}),
        json!({"tool_calls": [signed_call(Some("b"), "B")]}),
    ]));
    let signed = json!({"type": "reasoning.text", "index": 0, "text": "Let me", "signature": "S"});
    let wanted = json!({
        "role": "assistant", "content": "", "reasoning": "Let me",
        "reasoning_details": [signed, text("Next"), sealed, sealed],
        "tool_calls": [signed_call(Some("a"), "A"), signed_call(Some("b"), "B")],
    });
    assert_eq!(original(&reply.await.unwrap()), wanted);
}

#[tokio::test]
async fn a_server_gets_the_reasoning_that_it_asks_for_and_none_that_it_refuses() {
    let lacks = "The `reasoning_content` in the thinking mode must be passed back to the API.";
    let refuses = "'messages.1': property 'reasoning_content' is unsupported";
    for (kept, complaint, mended) in [(None, lacks, Some(" ")), (Some("hm"), refuses, None)] {
        let original = json!({"reasoning_content": kept, "tool_calls": [signed_call(None, "A")]});
        let reply = ModelReply::new("", vec![ToolCall::new("a", "f", "{}")]);
        let request = after(ModelReply { original: Some(original.to_string()), ..reply });
        let refusal = Response::error(400, complaint);
        let (server, model) =
            serve([refusal.clone(), Response::text("ok"), refusal.clone(), refusal]);
        model.complete(&request).await.unwrap();
        assert_fails(model.complete(&request).await, complaint);
        let requests = server.requests();
        let sent: Vec<_> = requests.iter().map(|it| &it.body["messages"][1]).collect();
        let reasoning: Vec<_> = sent.iter().map(|it| it["reasoning_content"].as_str()).collect();
        assert_eq!(reasoning, [kept, mended, kept, mended]);
        assert_eq!(sent[1]["tool_calls"][0], signed_call(Some("a"), "A"));
    }
}

#[tokio::test]
async fn ids_that_a_provider_refuses_are_replaced_in_calls_and_results_alike() {
    let long = |end| format!("call_{}|fc_{end}", "a".repeat(40));
    let ids = [long(1), long(2), String::new(), "functions.f:0".into(), "functions.f:0".into()];
    let calls = ids.iter().enumerate().map(|(at, id)| ToolCall::new(id, format!("f{at}"), "{}"));
    let mut request = after(ModelReply::new("", calls.collect()));
    request.messages.swap(2, 3);
    let (server, model) = serve([Response::text("ok")]);
    model.complete(&request).await.unwrap();
    let sent = server.requests()[0].body["messages"].as_array().unwrap().clone();
    let calls = sent[1]["tool_calls"].as_array().unwrap();
    for call in calls {
        assert!((1..=40).contains(&call["id"].as_str().unwrap().len()), "{call}");
        let results = sent.iter().filter(|it| it["tool_call_id"] == call["id"]);
        assert_eq!(
            results.map(|it| &it["content"]).collect::<Vec<_>>(),
            [&call["function"]["name"]]
        );
    }
    assert_eq!(calls[3]["id"], "functions.f:0");
}

#[tokio::test]
async fn a_reply_says_whether_it_was_cut_off() {
    for (reason, cut_off) in [("length", true), ("model_length", true), ("stop", false)] {
        let choice = json!({"message": {"content": "<think>The"}, "finish_reason": reason});
        let reply = reply_to(Response::json(200, &json!({"choices": [choice]}))).await.unwrap();
        assert_eq!((&*reply.text, reply.cut_off), ("<think>The", cut_off));
    }
}
