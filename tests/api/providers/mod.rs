//! Every context is one that its provider accepts, and no session gets stuck.

mod agents;
mod ai_sdk;
mod anthropic;
mod converting;
mod counts;
mod frameworks;
mod histories;
mod langchain;
mod openai;
mod overflow;
mod pi;
mod provider;
mod rules;
mod staying;
mod wire;

use serde_json::{Value, json};
use turnstore::protocol::{Access, respond};
use turnstore::{Dialect, Entry, Select};

use crate::support::*;

const DIALECTS: [Dialect; 6] = {
    use Dialect::*;
    [Anthropic, OpenaiResponses, OpenaiChat, Pi, AiSdk, Langchain]
};

/// How many seeds a random test runs.
fn seeds(usual: u64) -> u64 {
    std::env::var("TURNSTORE_AGENT_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

fn values(entries: &[Entry]) -> Vec<Value> {
    entries.iter().map(|entry| serde_json::from_str(entry.message()).unwrap()).collect()
}

/// A session in one dialect, driven by JSON requests.
struct Chat {
    it: Fixture,
    dialect: Dialect,
}

impl Chat {
    fn new(dialect: Dialect) -> Self {
        Self::with(dialect, "")
    }

    fn with(dialect: Dialect, settings: &str) -> Self {
        Self { it: Fixture::with(settings), dialect }
    }

    fn of(dialect: Dialect, messages: &[Value]) -> Self {
        let chat = Self::new(dialect);
        chat.append(messages);
        chat
    }

    /// The reply, even if it is a refusal.
    fn send(&self, op: &str, mut fields: Value) -> Value {
        (fields["op"], fields["session"]) = (op.into(), "s".into());
        let reply = respond(&self.it.store, fields.to_string().as_bytes(), Access::Full);
        serde_json::from_str(&reply.json).unwrap()
    }

    #[track_caller]
    fn ask(&self, op: &str, fields: Value) -> Value {
        let reply = self.send(op, fields);
        assert_eq!(reply["ok"], true, "{reply}");
        reply
    }

    fn append(&self, messages: &[Value]) -> Value {
        self.ask("append", json!({"dialect": self.dialect, "messages": messages}))
    }

    fn report(&self, messages: &[Value], usage: Value) -> Value {
        self.ask("append", json!({"dialect": self.dialect, "messages": messages, "usage": usage}))
    }

    fn erase(&self, revision: u64) {
        self.ask("erase", json!({"revisions": [revision], "reason": "a secret"}));
    }

    fn check(&self, window: u64) -> Value {
        self.ask("check", json!({"window": window}))
    }

    fn row(&self) -> Value {
        self.ask("row", json!({}))["row"].clone()
    }

    /// The messages of the context, which must meet the provider's rules.
    #[track_caller]
    fn context(&self) -> Vec<Value> {
        self.view(Select::default())
    }

    #[track_caller]
    fn view(&self, select: Select) -> Vec<Value> {
        self.checked(self.dialect, select)
    }

    /// The same in any dialect.
    #[track_caller]
    fn converted(&self, to: Dialect) -> Vec<Value> {
        self.checked(to, Select::default().dialect(to))
    }

    #[track_caller]
    fn checked(&self, dialect: Dialect, select: Select) -> Vec<Value> {
        let messages = values(&self.it.session().context_with(&select).unwrap());
        if let Err(fault) = rules::check(dialect, &messages) {
            panic!("{dialect:?}: {fault} in {}", json!(messages));
        }
        messages
    }
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn asked(text: &str) -> Value {
    said("user", text)
}

/// Turns in which each reply has `tokens`.
fn small_talk(turns: usize, tokens: usize) -> Vec<Value> {
    let turn = |turn| [asked(&format!("Question {turn}")), said("assistant", filler(tokens))];
    (0..turns).flat_map(turn).collect()
}

/// Rows of small numbers, which have about three times the tokens of their estimate.
fn table(rows: usize) -> String {
    (0..rows).map(|row| format!("{},{},{}\n", row * 37 % 100, row % 10, row * 53 % 97)).collect()
}
