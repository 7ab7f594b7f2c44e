//! What the AI SDK and LangChain do between a runtime and its provider, written apart from the
//! store's own reading of their messages.

use serde_json::{Value, json};
use turnstore::Dialect::{self, AiSdk, Langchain};

use super::rules::{blocks, list, text};
use super::said;
use super::wire::{chat_call, with, words};

pub fn is_framework(dialect: Dialect) -> bool {
    matches!(dialect, AiSdk | Langchain)
}

pub fn wrapped(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data})
}

/// The messages in which the framework keeps one of Anthropic's. Any other dialect keeps it as it is.
pub fn kept(dialect: Dialect, message: &Value) -> Vec<Value> {
    let (role, content) = (text(&message["role"]), blocks(message));
    let runs =
        content.chunk_by(|a, b| (a["type"] == "tool_result") == (b["type"] == "tool_result"));
    let is_results = |run: &[Value]| run[0]["type"] == "tool_result";
    match (dialect, role) {
        (AiSdk, "system") => {
            vec![said(role, content.iter().map(|it| text(&it["text"])).collect::<String>())]
        }
        (AiSdk, _) if content.is_empty() => vec![message.clone()],
        (AiSdk, _) => {
            let role = |run| if is_results(run) { "tool" } else { role };
            runs.map(|run| said(role(run), run.iter().map(ai_sdk_part).collect::<Value>()))
                .collect()
        }
        (Langchain, "assistant") => {
            let calls = content.iter().filter(|block| block["type"] == "tool_use");
            let calls: Value = calls
                .map(|it| json!({"name": it["name"], "args": it["input"], "id": it["id"]}))
                .collect();
            vec![wrapped("ai", json!({"content": message["content"], "tool_calls": calls}))]
        }
        (Langchain, "system") => vec![wrapped(role, json!({"content": message["content"]}))],
        (Langchain, _) if content.is_empty() => vec![wrapped("human", json!({"content": []}))],
        (Langchain, _) => {
            let result = |it: &Value| {
                wrapped(
                    "tool",
                    json!({"content": it["content"], "tool_call_id": it["tool_use_id"]}),
                )
            };
            runs.flat_map(|run| match is_results(run) {
                true => run.iter().map(result).collect(),
                false => vec![wrapped("human", json!({"content": run}))],
            })
            .collect()
        }
        _ => vec![message.clone()],
    }
}

fn ai_sdk_part(block: &Value) -> Value {
    let own = |part, options: Value| with(part, "providerOptions", json!({"anthropic": options}));
    let call = json!({"type": "tool-call", "toolCallId": block["id"], "toolName": block["name"], "input": block["input"]});
    let result = |kind: &str| {
        let output = json!({"type": kind, "value": block["content"]});
        json!({"type": "tool-result", "toolCallId": block["tool_use_id"], "toolName": "read", "output": output})
    };
    match text(&block["type"]) {
        "tool_use" if block["caller"].is_object() => {
            let caller =
                json!({"type": "code_execution_20260120", "toolId": block["caller"]["tool_id"]});
            own(call, json!({"caller": caller}))
        }
        "tool_use" => call,
        "server_tool_use" => with(call, "providerExecuted", true),
        "tool_result" => result("text"),
        "web_search_tool_result" => with(result("json"), "toolName", "web_search"),
        "thinking" => {
            own(json!({"type": "reasoning", "text": ""}), json!({"signature": block["signature"]}))
        }
        "compaction" => own(
            words(text(&block["content"])),
            json!({"type": "compaction", "signature": block["signature"]}),
        ),
        "document" => {
            let data = json!({"anthropic": block["source"]["file_id"]});
            json!({"type": "file", "mediaType": "application/pdf", "data": data})
        }
        _ if block["citations"].is_array() => {
            own(words(text(&block["text"])), json!({"citations": block["citations"]}))
        }
        _ => words(text(&block["text"])),
    }
}

/// What the framework sends to Anthropic, or why it refuses to. Any other dialect is sent as it is.
pub fn sent(dialect: Dialect, messages: &[Value]) -> Result<Vec<Value>, String> {
    let mut sent = Vec::new();
    match dialect {
        AiSdk => {
            for message in messages {
                let role = match text(&message["role"]) {
                    "tool" if message["content"].is_array() => "user",
                    role @ ("user" | "assistant") => role,
                    _ => return Err(format!("the AI SDK refuses {message}")),
                };
                let content: Vec<_> =
                    blocks(message).iter().filter_map(|it| block_of(it, role)).collect();
                if message["role"] != "tool" || !content.is_empty() {
                    sent.push(said(role, content));
                }
            }
            sent.extend(decided(messages)?);
        }
        Langchain => {
            for message in messages.iter().skip_while(|it| it["type"] == "system") {
                sent.push(from_langchain(message)?);
            }
        }
        _ => sent = messages.to_vec(),
    }
    Ok(sent)
}

fn block_of(part: &Value, role: &str) -> Option<Value> {
    let (own, id) = (&part["providerOptions"]["anthropic"], &part["toolCallId"]);
    let call =
        |kind| json!({"type": kind, "id": id, "name": part["toolName"], "input": part["input"]});
    let output = &part["output"];
    let content = &output[if output["type"] == "execution-denied" { "reason" } else { "value" }];
    let result = |kind| json!({"type": kind, "tool_use_id": id, "content": content});
    Some(match text(&part["type"]) {
        "tool-approval-request" | "tool-approval-response" => return None,
        "text" if part["text"] == "" && role == "assistant" => return None,
        "text" if own["type"] == "compaction" => {
            json!({"type": "compaction", "content": part["text"], "signature": own["signature"]})
        }
        "text" if own["citations"].is_array() => {
            with(words(text(&part["text"])), "citations", own["citations"].clone())
        }
        "tool-call" if part["providerExecuted"] == true => call("server_tool_use"),
        "tool-call" if own["caller"].is_object() => {
            with(call("tool_use"), "caller", json!({"tool_id": own["caller"]["toolId"]}))
        }
        "tool-call" => call("tool_use"),
        "tool-result" if role == "assistant" => result("web_search_tool_result"),
        "tool-result" => result("tool_result"),
        "reasoning" => json!({"type": "thinking", "thinking": "", "signature": own["signature"]}),
        "file" if part["data"].is_object() => {
            let source = json!({"type": "file", "file_id": part["data"]["anthropic"]});
            json!({"type": "document", "source": source})
        }
        _ => part.clone(),
    })
}

/// The results of the calls that the AI SDK runs first, because the last message decides them.
fn decided(messages: &[Value]) -> Result<Option<Value>, String> {
    let parts: Vec<_> = messages.iter().flat_map(blocks).collect();
    let last = messages.last().map(blocks).unwrap_or_default();
    let find = |kind: &str, key: &str, id: &Value| {
        let found = parts.iter().rfind(|it| it["type"] == kind && it[key] == *id);
        found.ok_or(format!("the AI SDK finds no {kind} for {id}"))
    };
    let mut results = Vec::new();
    for verdict in last.iter().filter(|it| it["type"] == "tool-approval-response") {
        let id =
            &find("tool-approval-request", "approvalId", &verdict["approvalId"])?["toolCallId"];
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": "Done."});
        let is_run = find("tool-call", "toolCallId", id)?["providerExecuted"] != true
            && last.iter().all(|it| it["toolCallId"] != *id);
        results.extend((is_run && !results.contains(&result)).then_some(result));
    }
    Ok((!results.is_empty()).then(|| said("user", results)))
}

fn langchain_calls(data: &Value) -> impl Iterator<Item = &Value> {
    list(&data["tool_calls"]).iter().chain(list(&data["invalid_tool_calls"]))
}

fn from_langchain(message: &Value) -> Result<Value, String> {
    let data = &message["data"];
    Ok(match text(&message["type"]) {
        "human" => said("user", data["content"].clone()),
        "tool" => {
            let id = &data["tool_call_id"];
            said(
                "user",
                json!([{"type": "tool_result", "tool_use_id": id, "content": data["content"]}]),
            )
        }
        "ai" => {
            let mut content = blocks(data);
            content.retain(|it| it["type"] != "text" || !text(&it["text"]).trim().is_empty());
            // It gives each result its call's toolset.
            content
                .iter_mut()
                .for_each(|it| drop(it.as_object_mut().unwrap().remove("toolset_name")));
            for call in langchain_calls(data).filter(|it| !text(&it["name"]).is_empty()) {
                let input = if call["args"].is_object() { call["args"].clone() } else { json!({}) };
                let is_it = |it: &&mut Value| it["type"] == "tool_use" && it["id"] == call["id"];
                match content.iter_mut().find(is_it) {
                    Some(block) => block["input"] = input,
                    None => content.push(json!({"type": "tool_use", "id": call["id"], "name": call["name"], "input": input})),
                }
            }
            said("assistant", content)
        }
        _ => return Err(format!("LangChain refuses {message}")),
    })
}

/// The calls and results of what was `sent`, as the framework gives them to OpenAI's chat.
pub fn for_chat(messages: &[Value], sent: &[Value]) -> Vec<Value> {
    // LangChain passes these on as the model wrote them.
    let invalid = messages.iter().flat_map(|it| list(&it["data"]["invalid_tool_calls"]));
    let invalid: Vec<_> = invalid.collect();
    let one = |message: &Value| {
        let of_kind =
            |kind: &'static str| blocks(message).into_iter().filter(move |it| it["type"] == kind);
        let results: Vec<_> = of_kind("tool_result")
            .map(|it| json!({"role": "tool", "tool_call_id": it["tool_use_id"], "content": ""}))
            .collect();
        let call = |block: Value| {
            let written = invalid.iter().find(|it| it["id"] == block["id"]);
            chat_call(text(&block["id"]), written.map_or("{}", |it| text(&it["args"])))
        };
        let (calls, plain) =
            (of_kind("tool_use").map(call).collect::<Vec<_>>(), said(text(&message["role"]), ""));
        match (results.is_empty(), calls.is_empty()) {
            (false, _) => results,
            (true, false) => vec![with(plain, "tool_calls", calls)],
            (true, true) => vec![plain],
        }
    };
    sent.iter().flat_map(one).collect()
}
