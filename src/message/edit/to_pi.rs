//! Another dialect's message in the pi shape, as an export keeps it. No provider reads an export, so
//! unlike a converted context it has the thinking, the reported total, and names and text as they were.

use std::borrow::Cow;

use super::results::results;
use crate::error::Result;
use crate::message::build::UNKNOWN_TOOL;
use crate::message::json::{Document, Node, quote};
use crate::message::read::read;
use crate::message::{Dialect, Parsed, Role, neutral, pi_shape};

/// The message in the pi shape, for export. Borrows for pi. `time_ms` fills `timestamp`.
pub(crate) fn to_pi(json: &str, dialect: Dialect, time_ms: i64) -> Result<Vec<Cow<'_, str>>> {
    if dialect == Dialect::Pi {
        return Ok(vec![Cow::Borrowed(json)]);
    }
    let document = Document::parse(json)?;
    let message = document.root();
    let parsed = read(message, dialect)?;
    let content = dialect.body(message).get("content");
    let user = |blocks| pi_shape::input("user", &pi_shape::list(blocks), time_ms);
    let messages = match parsed.role {
        Role::Other if dialect == Dialect::OpenaiResponses => {
            let kind = message.kind();
            let note = format!("[{}]", if kind.is_empty() { "item" } else { &kind });
            vec![pi_shape::custom(dialect.name(), &note, time_ms)]
        }
        Role::Assistant => {
            let (thinking, total) = (&parsed.thinking, parsed.usage.total);
            vec![pi_shape::assistant(thinking, &parsed.text, &parsed.calls, total, time_ms)]
        }
        Role::System => vec![pi_shape::input("system", &quote(&parsed.text), time_ms)],
        Role::User | Role::Other => vec![user(blocks(content))],
        Role::ToolResult => {
            let mut messages = tool_results(message, dialect, &parsed, time_ms);
            if dialect == Dialect::Anthropic {
                messages.extend(Some(blocks(content)).filter(|it| !it.is_empty()).map(user));
            }
            // Each message of the transcript has its place in the file, even one that says nothing.
            if messages.is_empty() {
                messages.push(pi_shape::custom(dialect.name(), "[item]", time_ms));
            }
            messages
        }
    };
    Ok(messages.into_iter().map(Cow::Owned).collect())
}

fn tool_results(message: Node, dialect: Dialect, parsed: &Parsed, time_ms: i64) -> Vec<String> {
    let both = results(message, dialect).into_iter().zip(&parsed.results);
    both.map(|(object, result)| {
        let attached = neutral::attachments(object, dialect);
        let attached = attached.iter().map(|piece| piece.block(Dialect::Pi, true));
        let content =
            pi_shape::list([pi_shape::text_block(&result.text)].into_iter().chain(attached));
        let tool = result.tool.as_deref().unwrap_or(UNKNOWN_TOOL);
        pi_shape::result(&result.call_id, tool, &content, result.is_error, time_ms)
    })
    .collect()
}

/// The blocks of a user's content, apart from tool results.
fn blocks(content: Node) -> Vec<String> {
    let convert = |block: Node| match block.get("text") {
        text if text.is_string() => pi_shape::text_block(&text.text()),
        _ => neutral::piece(block).block(Dialect::Pi, false),
    };
    let blocks = content.items().filter(|block| block.kind() != "tool_result");
    blocks.chain(content.is_string().then_some(content)).map(convert).collect()
}
