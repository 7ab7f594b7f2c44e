//! From a message's JSON to [`Parsed`], with one reader for each dialect.

mod pi;

use std::borrow::Cow;

use super::json::{Document, Node};
use super::{Dialect, Parsed, Role, ToolCall, ToolResult, usage};
use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_MESSAGE_BYTES;

/// Reads one message. Refuses what is past a limit (`TooLarge`), or is not a JSON object of the
/// dialect (`BadRequest`).
pub(crate) fn parse(json: &str, dialect: Dialect) -> Result<Parsed> {
    if json.len() > MAX_MESSAGE_BYTES {
        let (bytes, limit) = (json.len(), MAX_MESSAGE_BYTES >> 20);
        let cause = format!("the message has {bytes} bytes, and the limit is {limit} MiB");
        return Err(Error::new(ErrorCode::TooLarge, cause));
    }
    read(Document::parse(json)?.root(), dialect)
}

pub(super) fn read(message: Node, dialect: Dialect) -> Result<Parsed> {
    if !message.is_object() {
        return Err(Error::bad_request("a message must be a JSON object"));
    }
    let mut parsed = match dialect {
        Dialect::Pi => pi::read(message)?,
        _ => return Err(Error::bad_request("this dialect is not read yet")),
    };
    if parsed.role == Role::Assistant {
        parsed.reported_tokens = usage::report(message.get("usage"));
    }
    parsed.tokens = parsed.estimated_tokens();
    Ok(parsed)
}

fn role_of(message: Node<'_>) -> Result<Cow<'_, str>> {
    let role = message.get("role");
    if !role.is_string() {
        return Err(Error::bad_request("a message must have a `role` that is a string"));
    }
    Ok(role.text())
}

/// A call whose arguments are a JSON value in the message.
fn call(id: Node, name: &str, arguments: Node) -> ToolCall {
    let arguments = if arguments.is_set() { arguments.compact() } else { "{}".to_owned() };
    ToolCall::new(id.text(), name, arguments)
}

impl Parsed {
    fn of(role: Role) -> Self {
        let name = match role {
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::ToolResult => "toolResult",
            Role::System => "system",
            Role::Other => "custom",
        };
        Self { role, role_name: name.into(), ..Self::default() }
    }

    /// Adds a text block, if `text` is a string.
    fn push_text(&mut self, text: Node) {
        if !text.is_string() {
            return;
        }
        self.block_starts.push(self.text.len());
        if self.text.is_empty() {
            self.text = text.text().into_owned();
        } else {
            self.text.push_str(&text.text());
        }
    }

    /// Reads `content` that is a string or a list of blocks.
    fn push_content(&mut self, content: Node, push_block: fn(&mut Self, Node)) {
        self.push_text(content);
        for block in content.items() {
            push_block(self, block);
        }
    }

    /// Adds a result, whose text is the text blocks from the one numbered `first_block` on.
    fn push_result(&mut self, first_block: usize, call_id: Node, tool: Node, is_error: bool) {
        let starts = &self.block_starts[first_block..];
        let ends = starts.iter().copied().skip(1).chain([self.text.len()]);
        let blocks: Vec<_> =
            starts.iter().zip(ends).map(|(&at, end)| &self.text[at..end]).collect();
        self.results.push(ToolResult {
            call_id: call_id.text().into_owned(),
            tool: tool.is_string().then(|| tool.text().into_owned()),
            text: blocks.join("\n"),
            is_error,
        });
    }

    /// Whether this is an assistant message in whose `content` there is nothing at all.
    fn lacks_content(&self, content: Node) -> bool {
        self.role == Role::Assistant
            && self.text.is_empty()
            && self.calls.is_empty()
            && content.items().all(|block| block.kind().ends_with("text") || !block.is_object())
    }
}
