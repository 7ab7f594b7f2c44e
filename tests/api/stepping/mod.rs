//! The housekeeper as a step function, through the `housekeep` request and on plain threads.

mod flushes;
mod requests;
mod summaries;
mod threads;

use serde_json::{Value, json};
use turnstore::protocol::{Access, respond};

use crate::support::*;

/// A runtime that sends the same fields with each step.
struct Runtime {
    it: Fixture,
    fields: Value,
}

impl Runtime {
    fn new(settings: &str, fields: Value) -> Self {
        Self { it: Fixture::with(settings), fields }
    }

    /// A short conversation in which a flush is due, and no compaction.
    fn flush_due(dialect: &str, settings: &str) -> Self {
        let this = Self::new(settings, json!({"when": "after_reply"}));
        let messages = json!([
            {"role": "user", "content": "Use tabs."},
            {"role": "assistant", "content": "Tabs it is."},
        ]);
        let usage = json!({"input_tokens": 21_000});
        this.request(
            json!({"op": "append", "dialect": dialect, "messages": messages, "usage": usage}),
        );
        this
    }

    /// A conversation whose compaction is due, and has several segments.
    fn compaction_due(settings: &str) -> Self {
        let this = Self::new(settings, json!({"when": "before_call", "window": 8192}));
        turns(&this.it.session(), 24, 600);
        this
    }

    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    fn request(&self, mut request: Value) -> Value {
        if request["session"].is_null() {
            request["session"] = "s".into();
        }
        let reply = respond(&self.it.store, request.to_string().as_bytes(), Access::Runtime);
        serde_json::from_str(&reply.json).unwrap()
    }

    /// The reply, even if it is a refusal.
    fn send(&self, more: Value) -> Value {
        let mut request = json!({"op": "housekeep", "window": 32_768});
        for fields in [&self.fields, &more] {
            request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
        self.request(request)
    }

    #[track_caller]
    fn start(&self) -> Value {
        sound(self.send(json!({})))
    }

    #[track_caller]
    fn answer(&self, step: &Value, answer: impl Into<Value>) -> Value {
        sound(self.send(json!({"ticket": step["ticket"], "answer": answer.into()})))
    }

    /// Gives the same answer to each call, and returns the last step.
    #[track_caller]
    fn finish(&self, mut step: Value, answer: &str) -> Value {
        while step["step"] == "call_model" {
            step = self.answer(&step, answer);
        }
        step
    }

    fn revision(&self) -> u64 {
        self.it.session().row().unwrap().revision.0
    }

    fn notes(&self) -> String {
        self.it.memory("memory/2026-04-11.md")
    }
}

#[track_caller]
fn sound(reply: Value) -> Value {
    assert_eq!(reply["ok"], true, "{reply}");
    reply
}

fn said(step: &Value) -> String {
    step["messages"].to_string()
}

fn remembering(text: &str) -> Value {
    let call =
        json!({"type": "toolCall", "id": "c", "name": "remember", "arguments": {"text": text}});
    json!([{"role": "assistant", "content": [call]}])
}
