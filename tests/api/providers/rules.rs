//! What providers enforce on a list of messages, written apart from the store's own reading of it.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use turnstore::Dialect;

use super::frameworks;

macro_rules! must {
    ($holds:expr, $($fault:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($fault)*));
        }
    };
}

pub fn check(dialect: Dialect, messages: &[Value]) -> Result<(), String> {
    match dialect {
        Dialect::Anthropic => anthropic(messages),
        Dialect::OpenaiChat => chat(messages),
        Dialect::OpenaiResponses => responses(messages),
        Dialect::AiSdk | Dialect::Langchain => {
            let sent = frameworks::sent(dialect, messages)?;
            anthropic(&sent)?;
            chat(&frameworks::for_chat(messages, &sent))
        }
        _ => {
            // pi and OpenClaw drop a failed reply before they send. Other runtimes do not.
            let failed = |it: &&Value| matches!(text(&it["stopReason"]), "aborted" | "error");
            pi(messages)?;
            pi(&messages.iter().filter(|it| !failed(it)).cloned().collect::<Vec<_>>())
        }
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn blocks(message: &Value) -> Vec<Value> {
    match &message["content"] {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        content => list(content).to_vec(),
    }
}

pub fn is_thinking(block: &Value) -> bool {
    matches!(text(&block["type"]), "thinking" | "redacted_thinking")
}

/// Anthropic joins neighbours of one role into a turn.
pub fn turns(messages: &[Value]) -> Vec<(&str, Vec<Value>)> {
    let turns = messages.chunk_by(|a, b| a["role"] == b["role"]);
    turns.map(|turn| (text(&turn[0]["role"]), turn.iter().flat_map(blocks).collect())).collect()
}

fn is_json(arguments: &Value) -> bool {
    serde_json::from_str::<Value>(text(arguments)).is_ok()
}

/// What an Anthropic request has shown so far.
#[derive(Default)]
struct Seen {
    toolsets: HashMap<String, Value>,
    due: HashSet<String>,
    running: HashSet<String>,
    hosts: HashSet<String>,
    open_hosts: HashSet<String>,
    urls: HashSet<String>,
    search_results: Vec<Value>,
    cache_marks: usize,
}

fn anthropic(messages: &[Value]) -> Result<(), String> {
    for message in messages {
        must!(!blocks(message).is_empty(), "a message has no content");
        must!(message.as_object().unwrap().len() == 2, "a message has further fields");
    }
    let (turns, mut seen) = (turns(messages), Seen::default());
    for (n, (role, blocks)) in turns.iter().enumerate() {
        let is_result = |block: &Value| block["type"] == "tool_result";
        let is_recap =
            |block: &Value| block["type"] == "compaction" && block["signature"].is_string();
        must!(n > 0 || *role == "user" || is_recap(&blocks[0]), "the first turn is no user's");
        must!(!blocks[usize::from(n == 0)..].iter().any(is_recap), "a compaction is not first");
        match *role {
            "system" => {
                must!(turns[n - 1].0 == "user", "turn {n}: system does not follow the user");
                let next = turns.get(n + 1);
                must!(next.is_none_or(|it| it.0 == "assistant"), "turn {n}: input after system");
            }
            "assistant" => {
                must!(!is_thinking(blocks.last().unwrap()), "turn {n} ends in thinking");
            }
            _ => {
                must!(blocks.is_sorted_by_key(|it| !is_result(it)), "turn {n}: results come late");
                let is_held = !seen.open_hosts.is_empty() && !blocks.iter().all(is_result);
                must!(!is_held, "turn {n}: input while a server call is open");
            }
        }
        let mut due = std::mem::take(&mut seen.due);
        for block in blocks {
            seen.block(role, block, &mut due).map_err(|fault| format!("turn {n}: {fault}"))?;
        }
        must!(due.is_empty(), "turn {n} does not answer {due:?}");
    }
    must!(seen.due.is_empty(), "{:?} is unanswered at the end", seen.due);
    // The runtime marks its system prompt and its tools.
    must!(seen.cache_marks + 2 <= 4, "too many cache marks");
    Ok(())
}

impl Seen {
    fn block(
        &mut self,
        role: &str,
        block: &Value,
        due: &mut HashSet<String>,
    ) -> Result<(), String> {
        let (id, answers) = (text(&block["id"]).to_owned(), text(&block["tool_use_id"]));
        self.cache_marks += usize::from(block["cache_control"].is_object());
        must!(block.as_object().unwrap().values().all(|it| !it.is_null()), "a field is null");
        match text(&block["type"]) {
            "text" => {
                let words = text(&block["text"]);
                must!(!if role == "assistant" { words } else { words.trim() }.is_empty(), "blank");
            }
            "tool_use" => {
                let is_plain = id.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
                must!(is_plain && !id.is_empty(), "the id {id:?} is malformed");
                must!(block["input"].is_object(), "the input of {id} is no object");
                let host = block["caller"]["tool_id"].as_str();
                must!(host.is_none_or(|it| self.hosts.contains(it)), "{id} has lost its caller");
                let earlier = self.toolsets.insert(id.clone(), block["toolset_name"].clone());
                must!(earlier.is_none(), "the id {id} is repeated");
                self.due.insert(id);
            }
            "tool_result" => {
                must!(due.remove(answers) | self.running.remove(answers), "no call for {answers}");
                must!(block["toolset_name"] == self.toolsets[answers], "{answers}: wrong toolset");
                if block["status"] == "running" {
                    self.running.insert(answers.to_owned());
                }
                let found =
                    list(&block["content"]).iter().filter(|it| it["type"] == "search_result");
                self.search_results.extend(found.map(|it| it["source"].clone()));
            }
            "server_tool_use" => {
                self.hosts.insert(id.clone());
                self.open_hosts.insert(id);
            }
            "web_search_tool_result" | "tool_search_tool_result" => {
                must!(self.open_hosts.remove(answers), "no server call for {answers}");
                self.urls.extend(list(&block["content"]).iter().map(|it| text(&it["url"]).into()));
            }
            _ => {}
        }
        for citation in list(&block["citations"]) {
            let is_there = match citation["search_result_index"].as_u64() {
                Some(index) => self.search_results.get(index as usize) == Some(&citation["source"]),
                None => self.urls.contains(text(&citation["url"])),
            };
            must!(is_there, "nothing is there for the citation {citation}");
        }
        Ok(())
    }
}

/// Each call is answered straight after its message, and no result stands anywhere else.
fn paired<'a>(
    messages: &'a [Value],
    calls: impl Fn(&'a Value) -> Vec<&'a str>,
    answers: impl Fn(&'a Value) -> Option<&'a str>,
) -> Result<(), String> {
    let mut due = Vec::new();
    for (n, message) in messages.iter().enumerate() {
        if let Some(id) = answers(message) {
            due.remove(
                due.iter().position(|it| *it == id).ok_or(format!("{n}: no call for {id}"))?,
            );
        } else {
            must!(due.is_empty(), "{n}: no result for {due:?}");
            due = calls(message);
        }
    }
    must!(due.is_empty(), "no result for {due:?} at the end");
    Ok(())
}

fn pi(messages: &[Value]) -> Result<(), String> {
    must!(messages.iter().all(|it| it["content"] != json!([])), "a message has no content");
    paired(
        messages,
        |it| {
            let calls = list(&it["content"]).iter().filter(|block| block["type"] == "toolCall");
            calls.map(|call| text(&call["id"])).collect()
        },
        |it| it["toolCallId"].as_str(),
    )
}

fn chat(messages: &[Value]) -> Result<(), String> {
    for (n, message) in messages.iter().enumerate() {
        let calls = list(&message["tool_calls"]);
        must!(!message["content"].is_null() || !calls.is_empty(), "{n}: no content");
        must!(message["tool_calls"] != json!([]), "{n}: an empty list of calls");
        let ids: HashSet<_> = calls.iter().map(|call| text(&call["id"])).collect();
        must!(ids.len() == calls.len(), "{n}: an id is repeated");
        must!(ids.iter().all(|id| (1..=40).contains(&id.len())), "{n}: an id is too long");
        must!(calls.iter().all(|it| is_json(&it["function"]["arguments"])), "{n}: bad arguments");
    }
    paired(
        messages,
        |it| list(&it["tool_calls"]).iter().map(|call| text(&call["id"])).collect(),
        |it| it["tool_call_id"].as_str(),
    )
}

fn responses(items: &[Value]) -> Result<(), String> {
    let (mut ids, mut programs, mut open) = (HashSet::new(), HashSet::new(), Vec::new());
    for (n, item) in items.iter().enumerate() {
        let (kind, call) = (text(&item["type"]), text(&item["call_id"]));
        must!(item["id"].as_str().is_none_or(|id| ids.insert(id)), "{n}: its id is repeated");
        must!(item.as_object().unwrap().values().all(|it| !it.is_null()), "{n}: a field is null");
        let caller = item["caller"]["caller_id"].as_str();
        must!(caller.is_none_or(|id| programs.contains(id)), "{n}: its program is missing");
        must!(kind != "function_call" || is_json(&item["arguments"]), "{n}: bad arguments");
        match kind {
            "program" => drop(programs.insert(call)),
            "program_output" => {
                must!(programs.contains(call), "{n}: its program is missing");
            }
            "function_call" | "custom_tool_call" | "computer_call" => {
                must!(kind != "computer_call" || item["id"].is_string(), "{n}: it needs its id");
                open.push((format!("{kind}_output"), call, item["async"] == true));
            }
            _ if kind.ends_with("_call_output") => {
                open.sort_by_key(|(.., may_wait)| *may_wait);
                let asked = open.iter().position(|it| (&*it.0, it.1) == (kind, call));
                open.remove(asked.ok_or(format!("{n}: no call of its type for {call}"))?);
            }
            "reasoning" if item["id"].is_string() => {
                let next = items[n..].iter().find(|it| it["type"] != "reasoning");
                let is_made = |it: &Value| it["id"].is_string() && it["role"] != "user";
                must!(next.is_some_and(is_made), "{n}: reasoning without what followed it");
            }
            "compaction_trigger" => {
                must!(n + 1 == items.len(), "{n}: the trigger is not last");
            }
            _ => {}
        }
    }
    must!(open.iter().all(|(.., may_wait)| *may_wait), "no output for {open:?}");
    Ok(())
}

#[test]
fn the_rules_refuse_what_providers_refuse() {
    use Dialect::*;

    use super::{asked, said};
    let thinks = said("assistant", json!([{"type": "thinking", "thinking": "", "signature": "s"}]));
    let calls = json!({"role": "assistant", "content": [{"type": "toolCall", "id": "a"}]});
    let mut aborted = calls.clone();
    aborted["stopReason"] = "aborted".into();
    for (dialect, messages, fault) in [
        (Anthropic, vec![asked(" ")], "blank"),
        (Anthropic, vec![asked("q"), thinks], "ends in thinking"),
        (Anthropic, vec![said("assistant", "a")], "first turn"),
        (OpenaiChat, vec![json!({"role": "tool", "tool_call_id": "a", "content": ""})], "no call"),
        (OpenaiResponses, vec![json!({"type": "reasoning", "id": "r"}), asked("q")], "reasoning"),
        (AiSdk, vec![said("system", "s"), asked("q")], "refuses"),
        (Langchain, ["human", "system"].map(|it| json!({"type": it})).to_vec(), "refuses"),
        (Pi, vec![calls], "no result"),
        (Pi, vec![aborted, json!({"role": "toolResult", "toolCallId": "a"})], "no call"),
    ] {
        assert!(check(dialect, &messages).unwrap_err().contains(fault), "{fault}");
    }
}
