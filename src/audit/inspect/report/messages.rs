//! A message of any dialect, laid out for reading.

use std::collections::HashMap;

use super::block::{Block, Fold, Part};
use super::words::{count, opening};
use crate::event::Event;
use crate::event::fact::MessageFacts;
use crate::message::json::Document;
use crate::message::{self, Parsed, Role, ToolCall};
use crate::silence::Disposition;
use crate::view::calls::{self, Target};

/// Remembers the tool of each call, since not every dialect repeats it in the result.
#[derive(Default)]
pub(super) struct Messages {
    tools: HashMap<String, String>,
}

impl Messages {
    pub(super) fn block(
        &mut self,
        event: &Event,
        facts: &MessageFacts,
        parsed: Option<&Parsed>,
    ) -> Block {
        let (class, title) = match (facts.role, parsed) {
            (Role::User, _) if !facts.starts_turn => ("other", "Added by the runtime"),
            (Role::User, _) => ("user", "User"),
            (Role::Assistant, _) => ("assistant", "Assistant"),
            (Role::ToolResult, _) => ("tool", "Tool result"),
            (Role::System, _) => ("other", "System"),
            (Role::Other, Some(Parsed { shell: Some(_), .. })) => ("other", "Shell"),
            (Role::Other, Some(parsed)) => ("other", &*parsed.role_name),
            (Role::Other, None) => ("other", "Message"),
        };
        let mut block = Block::new(event, class, title);
        block.tokens = Some(count(facts.tokens, "token"));
        for (applies, class, text) in [
            (facts.is_silent(), "quiet", "silent"),
            (facts.turn.background && !is_restated(event, facts), "plain", "background"),
            (is_restated(event, facts), "plain", "restated by the next compaction"),
            (facts.excluded, "plain", "kept from the model"),
            (facts.disposition() == Some(Disposition::Failed), "bad", "failed"),
            (facts.hollow, "plain", "empty"),
        ] {
            if applies {
                block.tag(class, text);
            }
        }
        match parsed {
            Some(parsed) => self.fill(&mut block, parsed),
            None => block.quote("", None, Fold::UnlessShort),
        }
        block
    }

    fn fill(&mut self, block: &mut Block, parsed: &Parsed) {
        let mut add = |class, label: &str, text: &str, fold| {
            if !text.trim().is_empty() {
                block.parts.push(Part::new(class, label, text, fold));
            }
        };
        add("aside", "thinking", &parsed.thinking, Fold::Always);
        add("prose", "", &own_text(parsed), Fold::IfVeryLong);
        add("code", "other content", &parsed.other_content, Fold::UnlessShort);
        add("code error", "error", parsed.failure.as_deref().unwrap_or(""), Fold::UnlessShort);
        if let Some(shell) = &parsed.shell {
            add("code", "$", &shell.command, Fold::UnlessShort);
            add(output_class(shell.failed), "output", &shell.output, Fold::UnlessShort);
        }
        for call in &parsed.calls {
            self.tools.insert(call.id.clone(), call.name.clone());
            block.parts.push(call_part(call));
        }
        for result in &parsed.results {
            let tool = result.tool.as_ref().or(self.tools.get(&result.call_id));
            let (class, tool) = (output_class(result.is_error), tool.map_or("", String::as_str));
            let label = if result.is_error { &format!("{tool} failed") } else { tool };
            block.parts.push(Part::new(class, label, &result.text, Fold::UnlessShort));
        }
        if parsed.images > 0 {
            block.tag("plain", format!("{}, not shown", count(parsed.images.into(), "attachment")));
        }
    }
}

/// An import has no background turns, but for what a compaction wrote for the model alone.
pub(super) fn is_restated(event: &Event, facts: &MessageFacts) -> bool {
    event.common.source.is_some() && facts.turn.background
}

fn output_class(failed: bool) -> &'static str {
    if failed { "code error" } else { "code" }
}

/// The text blocks that are not inside a result. Anthropic lets the user's words follow results.
fn own_text(parsed: &Parsed) -> String {
    let ends = parsed.block_starts.iter().copied().skip(1).chain([parsed.text.len()]);
    let blocks = parsed.block_starts.iter().zip(ends).map(|(&at, end)| &parsed.text[at..end]);
    let results: Vec<_> = parsed.results.iter().map(|result| &*result.text).collect();
    let results = results.join("\n");
    let mut unseen = &*results;
    let own = blocks.filter(|block| match unseen.trim_start().strip_prefix(block.trim_start()) {
        Some(rest) => {
            unseen = rest;
            false
        }
        None => true,
    });
    own.collect::<Vec<_>>().join(if parsed.role == Role::Assistant { "" } else { "\n" })
}

fn call_part(call: &ToolCall) -> Part {
    let label = format!("→ {}", call.name);
    let mut part = Part::new("code call", &label, &arguments(&call.arguments), Fold::UnlessShort);
    if let Some((start, _)) = &mut part.folded
        && let Some(Target::Path(it) | Target::Command(it) | Target::Query(it)) =
            calls::target(call)
    {
        *start = opening(&it);
    }
    part
}

/// One argument a line, with its strings decoded so that code reads as code.
fn arguments(json: &str) -> String {
    let document = Document::parse(json);
    let Some(root) = document.as_ref().ok().map(Document::root).filter(|it| it.is_object()) else {
        return json.to_owned();
    };
    let lines = root.fields().map(|(name, value)| {
        let text = if value.is_string() { value.text() } else { value.raw().into() };
        format!("{}:{}{text}\n", name.text(), if text.contains('\n') { "\n" } else { " " })
    });
    lines.collect()
}

/// What the model reads of a trimmed message.
pub(super) fn trimmed_text(json: &str, facts: &MessageFacts) -> String {
    let parsed = message::parse(json, facts.dialect).unwrap_or_default();
    let calls = parsed.calls.iter().map(|call| format!("{} {}", call.name, call.arguments));
    let text = parsed.shell.map_or(parsed.text, |shell| shell.output);
    let lines: Vec<_> = Some(text).filter(|it| !it.is_empty()).into_iter().chain(calls).collect();
    lines.join("\n")
}
