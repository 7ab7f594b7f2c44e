//! Builds a reply from a completion, or from the chunks of a streamed one.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::{Failure, complaint};
use super::reasoning::{self, Fields};
use super::request;
use crate::housekeeping::ModelReply;
use crate::message::Incomplete;
use crate::message::{self, ToolCall};

/// A completion or a chunk. Every field is optional, since some server omits it or sends null.
#[derive(Deserialize)]
struct Completion {
    choices: Option<Vec<Choice>>,
    usage: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Part>,
    delta: Option<Part>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Part {
    content: Option<Content>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallPart>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "content is neither text nor a list of blocks")]
enum Content {
    Text(String),
    Blocks(Vec<Value>),
}

#[derive(Deserialize)]
struct CallPart {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    /// JSON text in a string, or the JSON itself.
    arguments: Option<Box<RawValue>>,
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Draft {
    reply: ModelReply,
    /// The reasoning and signatures of the message, and of each of its calls.
    reasoning: Fields,
    signatures: Vec<Fields>,
    refusal: String,
    finish_reason: Option<String>,
    has_message: bool,
    /// For each `index` in the stream, the position of the call that it last named.
    open_calls: HashMap<Option<u64>, usize>,
}

impl Draft {
    /// Reads a completion that was not streamed.
    pub(super) fn whole(json: &str) -> Result<ModelReply, Failure> {
        let mut draft = Self::default();
        draft.add(json)?;
        if !draft.has_message {
            return Err(Failure::quoting("the reply holds no message", complaint(json)));
        }
        draft.finish()
    }

    /// Takes in one completion or chunk, and returns the text that it added.
    pub(super) fn add(&mut self, json: &str) -> Result<&str, Failure> {
        let completion: Completion = serde_json::from_str(json).map_err(|cause| {
            let quote = format!("{cause}: {}", complaint(json));
            Failure::quoting("the reply is not a chat completion", quote)
        })?;
        if completion.error.is_some() {
            return Err(Failure::quoting("the server reported an error", complaint(json)));
        }
        // A report that cannot be read is no reason to lose the reply: the estimate stands in.
        if let Some(json) = completion.usage
            && let Ok(usage) = message::Usage::parse(json.get())
            // Providers count little or none of the reasoning in the next call.
            && let reported = usage.total.saturating_sub(usage.reasoning)
            && reported >= self.reply.usage_tokens.max(1)
        {
            (self.reply.usage_tokens, self.reply.usage) = (reported, Some(json.get().to_owned()));
        }

        let start = self.reply.text.len();
        if let Some(choice) = completion.choices.into_iter().flatten().next() {
            let is_delta = choice.delta.is_some();
            if let Some(part) = choice.delta.or(choice.message) {
                // Parsed again without types, so that an odd field of reasoning cannot cost the reply.
                let all: Value = serde_json::from_str(json).unwrap_or_default();
                let as_sent = &all["choices"][0][if is_delta { "delta" } else { "message" }];
                self.add_part(part, as_sent, is_delta);
            }
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                self.finish_reason = Some(reason);
            }
        }
        Ok(&self.reply.text[start..])
    }

    fn add_part(&mut self, part: Part, as_sent: &Value, is_delta: bool) {
        reasoning::gather(&mut self.reasoning, as_sent, is_delta);
        self.has_message = true;
        match part.content {
            Some(Content::Text(text)) => self.reply.text += &text,
            Some(Content::Blocks(blocks)) => {
                let texts = blocks.iter().filter(|block| block["type"] == "text");
                self.reply.text.extend(texts.filter_map(|block| block["text"].as_str()));
            }
            None => {}
        }
        self.refusal.extend(part.refusal);
        for (index, call) in part.tool_calls.into_iter().flatten().enumerate() {
            let at = self.add_call(call, is_delta);
            self.signatures.resize_with(self.reply.calls.len(), Fields::new);
            reasoning::gather(&mut self.signatures[at], &as_sent["tool_calls"][index], is_delta);
        }
    }

    /// Returns the position of the call that `part` belongs to.
    fn add_call(&mut self, part: CallPart, is_delta: bool) -> usize {
        let function = part.function.unwrap_or_default();
        let (id, name) = (part.id.unwrap_or_default(), function.name.unwrap_or_default());
        let calls = &mut self.reply.calls;
        // Some servers give every call the same index, or none, so the index alone is not enough.
        let continued = self.open_calls.get(&part.index).copied().filter(|&at| {
            let open = &calls[at];
            let is_other = match (id.is_empty(), part.index) {
                (false, _) => !open.id.is_empty() && open.id != id,
                (true, None) => !name.is_empty(),
                (true, Some(_)) => false,
            };
            is_delta && !is_other
        });
        let at = continued.unwrap_or_else(|| {
            calls.push(ToolCall::default());
            calls.len() - 1
        });
        self.open_calls.insert(part.index, at);

        let call = &mut calls[at];
        if call.id.is_empty() {
            call.id = id;
        }
        if call.name.is_empty() {
            call.name = name;
        }
        if let Some(raw) = function.arguments {
            call.arguments +=
                serde_json::from_str::<String>(raw.get()).as_deref().unwrap_or(raw.get());
        }
        at
    }

    /// Whether the server has said why the model stopped.
    pub(super) fn has_ended(&self) -> bool {
        self.finish_reason.is_some()
    }

    pub(super) fn finish(self) -> Result<ModelReply, Failure> {
        let Self { mut reply, reasoning, signatures, refusal, finish_reason, has_message, .. } =
            self;
        let incomplete = finish_reason.as_deref().and_then(Incomplete::of);
        reply.cut_off = incomplete == Some(Incomplete::CutOff);
        let is_empty = reply.text.trim().is_empty() && reply.calls.is_empty();
        // Passed on as replies, these would count as a finished flush or become a summary.
        match finish_reason.as_deref() {
            _ if !has_message => return Err(Failure::new("the stream holds no message")),
            _ if !refusal.is_empty() => return Err(Failure::quoting("the model refused", refusal)),
            Some(reason) if incomplete == Some(Incomplete::Stopped) => {
                return Err(Failure::quoting("the server stopped the reply", reason));
            }
            _ if reply.cut_off && is_empty => {
                return Err(Failure::new("the model ran out of tokens before it answered"));
            }
            _ => {}
        }
        let mut ids = HashSet::new();
        for call in &mut reply.calls {
            if call.name.is_empty() {
                return Err(Failure::new("a tool call has no name"));
            }
            if call.id.is_empty() || !ids.insert(call.id.clone()) {
                // Random, so that it also differs from the ids of earlier rounds and runs.
                call.id = format!("call_{:016x}", RandomState::new().hash_one(&call.name));
            }
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
        }
        reply.original = original(&reply, reasoning, signatures);
        Ok(reply)
    }
}

/// The reply as a message with its reasoning and signatures, if it has any.
fn original(reply: &ModelReply, mut reasoning: Fields, signatures: Vec<Fields>) -> Option<String> {
    // Beside calls, even an empty text must go back.
    reasoning.retain(|_, value| value != "" || !reply.calls.is_empty());
    if reasoning.is_empty() && signatures.iter().all(Fields::is_empty) {
        return None;
    }
    let mut message = request::assistant(&reply.text, &reply.calls);
    for (at, (call, signature)) in reply.calls.iter().zip(signatures).enumerate() {
        let sent = &mut message["tool_calls"][at];
        sent["function"]["arguments"] = call.arguments.as_str().into();
        sent.as_object_mut()?.extend(signature);
    }
    message.as_object_mut()?.extend(reasoning);
    Some(message.to_string())
}
