//! The JSON of a request.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use super::reasoning::{self, REASONING_CONTENT};
use crate::housekeeping::{ChatMessage, ModelRequest};
use crate::message::{Dialect, ToolCall};

#[derive(Default)]
pub(super) struct Options {
    pub stream: bool,
    /// Whether the limit is sent as `max_completion_tokens`. OpenAI's reasoning models refuse
    /// `max_tokens`, but it comes first: Ollama and older llama.cpp ignore the newer name, and a
    /// refusal can be noticed where a limit that is ignored cannot.
    pub limit_renamed: bool,
    /// The fields of reasoning that the server has refused, as it may those of another provider.
    pub refused: Vec<&'static str>,
    /// Whether the server wants `reasoning_content` even where another model made the calls.
    pub needs_reasoning: bool,
}

impl Options {
    /// Follows a server that complains of fields of reasoning: it lacks them, or does not take them.
    pub(super) fn heed(&mut self, complaint: &str) {
        let lowercase = complaint.to_lowercase();
        let is_missing = ["missing", "passed back"].iter().any(|words| lowercase.contains(words));
        for name in reasoning::named_in(complaint) {
            match is_missing {
                true => self.needs_reasoning |= name == REASONING_CONTENT,
                false => self.refused.push(name),
            }
        }
    }
}

pub(super) fn body(model: &str, request: &ModelRequest, options: &Options) -> String {
    let mut body = json!({"model": model, "stream": options.stream});
    body["messages"] = messages(request, options).into();
    // Some servers refuse an empty list, here and in `tool_calls`.
    if !request.tools.is_empty() {
        body["tools"] =
            request.tools.iter().map(|tool| tool.definition(Dialect::OpenaiChat)).collect();
    }
    if let Some(tokens) = request.max_tokens {
        let name = if options.limit_renamed { "max_completion_tokens" } else { "max_tokens" };
        body[name] = tokens.into();
    }
    if options.stream {
        body["stream_options"] = json!({"include_usage": true});
    }
    body.to_string()
}

fn messages(request: &ModelRequest, options: &Options) -> Vec<Value> {
    // For the id of each call that awaits its result, the ids under which it was sent.
    let mut awaiting = HashMap::<&str, VecDeque<Cow<str>>>::new();
    let mut messages = Vec::with_capacity(request.messages.len());
    for (index, message) in request.messages.iter().enumerate() {
        messages.push(match message {
            ChatMessage::System(text) => json!({"role": "system", "content": text}),
            ChatMessage::User(text) => json!({"role": "user", "content": text}),
            ChatMessage::Assistant { text, calls } => {
                let mut message = assistant(text, calls);
                if let Some(original) = request.originals.get(&index) {
                    let original = serde_json::from_str(original).unwrap_or_default();
                    restore(&mut message, &original, options);
                }
                if options.needs_reasoning && !calls.is_empty() {
                    let reasoning = &mut message[REASONING_CONTENT];
                    if reasoning.as_str().is_none_or(str::is_empty) {
                        // Some take an empty text for none.
                        *reasoning = " ".into();
                    }
                }
                awaiting.clear();
                for (at, id) in call_ids(calls, index).into_iter().enumerate() {
                    message["tool_calls"][at]["id"] = id.as_ref().into();
                    awaiting.entry(&calls[at].id).or_default().push_back(id);
                }
                message
            }
            ChatMessage::ToolResult { call_id, text } => {
                let id = awaiting.get_mut(call_id.as_str()).and_then(VecDeque::pop_front);
                let id = id.as_deref().unwrap_or(call_id);
                json!({"role": "tool", "tool_call_id": id, "content": text})
            }
        });
    }
    messages
}

/// Ids that the provider takes, for the calls of the message at `index`.
fn call_ids(calls: &[ToolCall], index: usize) -> Vec<Cow<'_, str>> {
    let (rules, mut used) = (Dialect::OpenaiChat.grammar().call_ids, HashSet::new());
    let mut ids = Vec::with_capacity(calls.len());
    for (at, ToolCall { id, .. }) in calls.iter().enumerate() {
        let salt = || format!("_{index}_{at}");
        let id = rules.map_or(id.into(), |rules| rules.fit(id, salt, |id| used.contains(id)));
        used.insert(id.clone());
        ids.push(id);
    }
    ids
}

/// Puts the reasoning and signatures of `original` back into the message that was made from it.
fn restore(message: &mut Value, original: &Value, options: &Options) {
    let copy = |from: &Value, to: &mut Value| {
        for (name, value) in reasoning::fields(from).filter(|it| !options.refused.contains(&it.0)) {
            to[name] = value.clone();
        }
    };
    copy(original, message);
    let made = original["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
    let Some(Value::Array(calls)) = message.get_mut("tool_calls") else { return };
    // Ids may repeat or have been mended, so the order decides unless a call was left out.
    let are_all_there = made.len() == calls.len();
    for (at, call) in calls.iter_mut().enumerate() {
        let from = match are_all_there {
            true => made.get(at),
            false => made.iter().find(|it| it["id"] == call["id"]),
        };
        from.into_iter().for_each(|from| copy(from, call));
    }
}

pub(super) fn assistant(text: &str, calls: &[ToolCall]) -> Value {
    let mut message = json!({"role": "assistant", "content": text});
    if !calls.is_empty() {
        message["tool_calls"] = calls.iter().map(call).collect();
    }
    message
}

fn call(call: &ToolCall) -> Value {
    // Local servers parse the arguments of past calls, and one that is not an object would fail
    // every later request of the conversation.
    let arguments = match serde_json::from_str(&call.arguments) {
        Ok(Value::Object(_)) => call.arguments.clone(),
        _ => json!({"input": call.arguments}).to_string(),
    };
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}
