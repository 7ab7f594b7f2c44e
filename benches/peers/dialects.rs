//! The corpus is in pi's shape. This says the same in each of the others.

use serde_json::{Value, json};
use turnstore::Dialect;

use crate::Result;
use crate::corpus::Corpus;

pub const DIALECTS: [(&str, Dialect); 4] = [
    ("pi", Dialect::Pi),
    ("chat", Dialect::OpenaiChat),
    ("responses", Dialect::OpenaiResponses),
    ("anthropic", Dialect::Anthropic),
];

/// The first `count` messages or items of the corpus, in `dialect`.
pub fn messages(corpus: &Corpus, dialect: Dialect, count: usize) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for json in corpus.talk(0) {
        if messages.len() >= count {
            break;
        }
        match dialect {
            Dialect::Pi => messages.push(json.to_owned()),
            _ => messages.extend(
                convert(&serde_json::from_str(json)?, dialect).iter().map(Value::to_string),
            ),
        }
    }
    messages.truncate(count);
    Ok(messages)
}

fn convert(pi: &Value, dialect: Dialect) -> Vec<Value> {
    let blocks =
        |kind| pi["content"].as_array().into_iter().flatten().filter(move |it| it["type"] == kind);
    let texts = blocks("text").filter_map(|block| block["text"].as_str());
    let text: String = pi["content"].as_str().into_iter().chain(texts).collect();
    let (said, id) = (Some(&text).filter(|text| !text.is_empty()), &pi["toolCallId"]);
    let calls = blocks("toolCall").map(|call| (&call["id"], &call["name"], &call["arguments"]));
    match (pi["role"].as_str(), dialect) {
        (Some("user"), _) => vec![json!({"role": "user", "content": text})],
        (Some("toolResult"), Dialect::OpenaiChat) => {
            vec![json!({"role": "tool", "tool_call_id": id, "content": text})]
        }
        (Some("toolResult"), Dialect::OpenaiResponses) => {
            vec![json!({"type": "function_call_output", "call_id": id, "output": text})]
        }
        (Some("toolResult"), _) => {
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": text});
            vec![json!({"role": "user", "content": [result]})]
        }
        (Some("assistant"), Dialect::OpenaiChat) => {
            let calls = Vec::from_iter(calls.map(|(id, name, arguments)| {
                let function = json!({"name": name, "arguments": arguments.to_string()});
                json!({"id": id, "type": "function", "function": function})
            }));
            vec![match calls.is_empty() {
                true => json!({"role": "assistant", "content": text}),
                false => json!({"role": "assistant", "content": said, "tool_calls": calls}),
            }]
        }
        (Some("assistant"), Dialect::OpenaiResponses) => {
            let reply = said.map(|text| {
                let part = json!({"type": "output_text", "text": text, "annotations": []});
                json!({"type": "message", "role": "assistant", "status": "completed", "content": [part]})
            });
            let calls = calls.map(|(id, name, arguments)| {
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()})
            });
            reply.into_iter().chain(calls).collect()
        }
        (Some("assistant"), _) => {
            let calls = calls.map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
            let reply = said.map(|text| json!({"type": "text", "text": text}));
            vec![
                json!({"role": "assistant", "content": Vec::from_iter(reply.into_iter().chain(calls))}),
            ]
        }
        _ => Vec::new(),
    }
}
