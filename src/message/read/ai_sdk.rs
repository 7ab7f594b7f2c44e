//! The `ModelMessage` of Vercel's AI SDK.

use super::calls::call;
use super::role::{role_of, unknown_role};
use crate::error::{Error, Result};
use crate::message::build::is_ai_sdk_error;
use crate::message::json::Node;
use crate::message::{Parsed, Role};

const DENIED: &str = "The call was not approved.";

pub(super) fn read(message: Node) -> Result<Parsed> {
    let content = message.get("content");
    let (role, fits, wanted) = match &*role_of(message)? {
        "user" => (Role::User, content.is_string() || content.is_array(), "a string or a list"),
        "assistant" => {
            (Role::Assistant, content.is_string() || content.is_array(), "a string or a list")
        }
        "tool" => (Role::ToolResult, content.is_array(), "a list of `tool-result` parts"),
        "system" => (Role::System, content.is_string(), "a string"),
        other => return Err(unknown_role(other, "user, assistant, tool or system")),
    };
    if !fits {
        return Err(Error::bad_request(format!("the `content` of this role must be {wanted}")));
    }
    content.items().try_for_each(refuse_old_keys)?;
    let mut parsed = Parsed::of(role);
    parsed.push_content(content, push_part);
    parsed.hollow = role == Role::Assistant
        && parsed.text.trim().is_empty()
        && content.items().all(|part| part.kind() == "text");
    Ok(parsed)
}

/// Version 5 of the SDK renamed these, and no later one reads the old names.
fn refuse_old_keys(part: Node) -> Result<()> {
    let kind = part.kind();
    let (old, new) = match &*kind {
        "tool-call" => ("args", "input"),
        "tool-result" => ("result", "output"),
        _ => return Ok(()),
    };
    if part.get(new).is_set() || !part.get(old).is_set() {
        return Ok(());
    }
    Err(Error::bad_request(format!(
        "a `{kind}` part has `{old}`, as in version 4 of the AI SDK; a ModelMessage has `{new}`"
    )))
}

fn push_part(parsed: &mut Parsed, part: Node) {
    match (&*part.kind(), parsed.role) {
        ("reasoning", Role::Assistant) => {
            const SEALS: [&str; 4] =
                ["signature", "redactedData", "reasoningEncryptedContent", "itemId"];
            let options = part.get("providerOptions").fields();
            let mut seals = options.flat_map(|(_, own)| SEALS.map(|key| own.get(key)));
            let seal = seals.find(|seal| seal.is_set()).unwrap_or(part.get("signature"));
            parsed.push_thinking(&part.get("text").text(), seal);
        }
        ("tool-call", Role::Assistant) if part.get("providerExecuted").is_true() => {
            parsed.push_other(part.get("input"));
        }
        ("tool-call", Role::Assistant) => {
            let name = part.get("toolName").text();
            parsed.calls.push(call(part.get("toolCallId"), &name, part.get("input")));
        }
        ("tool-result", Role::Assistant) => {
            parsed.ran_tools = true;
            parsed.push_other(part.get("output"));
        }
        ("tool-result", Role::ToolResult) => push_result(parsed, part),
        // The model never reads these.
        ("tool-approval-request" | "tool-approval-response", _) => {}
        _ => push_plain_part(parsed, part),
    }
}

fn push_result(parsed: &mut Parsed, part: Node) {
    let (first_block, output) = (parsed.block_starts.len(), part.get("output"));
    let (kind, value) = (output.kind(), output.get("value"));
    match &*kind {
        "content" => parsed.push_content(value, push_plain_part),
        "execution-denied" if output.get("reason").is_string() => {
            parsed.push_text(output.get("reason"));
        }
        "execution-denied" => parsed.push_str(DENIED),
        "text" | "error-text" if value.is_string() => parsed.push_text(value),
        "" if output.is_string() => parsed.push_text(output),
        "" => parsed.push_str(&output.compact()),
        _ => parsed.push_str(&value.compact()),
    }
    let is_error = is_ai_sdk_error(&kind);
    parsed.push_result(first_block, part.get("toolCallId"), part.get("toolName"), is_error);
    let is_reference =
        |inner: Node| inner.get("providerOptions").get("anthropic").kind() == "tool-reference";
    if value.items().any(is_reference) {
        parsed.last_result_loads_tools();
    }
}

fn push_plain_part(parsed: &mut Parsed, part: Node) {
    let kind = part.kind();
    if kind == "text" {
        parsed.push_text(part.get("text"));
    } else if part.get("data").kind() == "text" {
        parsed.push_other(part.get("data"));
    } else if kind.contains("image") || kind.contains("file") {
        parsed.images += 1;
        parsed.is_opaque |=
            !kind.contains("image") && !part.get("mediaType").text().starts_with("image");
    } else {
        parsed.push_other(part);
    }
}
